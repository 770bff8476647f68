"""Tasks for Label Studio, and the configuration of a project that corrects them."""

import io
import json
from base64 import b64encode
from collections.abc import Sequence

from pagefork.dataset.export.folder import ExportFolder
from pagefork.dataset.export.writer import Item, LeftOut, Writer
from pagefork.formats.label_studio import CONFIG, to_task

_CONFIG = "config.xml"
_FILE_BYTES = 100 << 20  # Label Studio refuses an upload of more than 250 MB.


class LabelStudioWriter(Writer):
    """A task holds its image, so Label Studio needs no access to any file. `import` can take the copy in `images/`."""

    is_for_correcting = True

    def __init__(self, folder: ExportFolder, categories: Sequence[str]) -> None:
        super().__init__(folder, categories)
        self._files = ["tasks.json"]

    def indexes(self, split: str) -> list[str]:
        return [_CONFIG, self._files[0]]

    def add(self, item: Item) -> None:
        image, jpeg = item.image(), io.BytesIO()
        try:
            image.convert("RGB").save(jpeg, "JPEG", quality=80)
        except OSError:
            raise LeftOut("pages whose image cannot be read, or is too long for a browser") from None
        url = f"data:image/jpeg;base64,{b64encode(jpeg.getvalue()).decode()}"
        self.folder.add(f"images/{item.file_name}", item.file)
        if self.folder.stream(self._files[-1]).tell() > _FILE_BYTES:
            self._files.append(f"tasks-{len(self._files) + 1}.json")
        tasks, task = self.folder.stream(self._files[-1]), to_task(item.page, item.document, url, item.stem, image.size)
        tasks.write((b",\n" if tasks.tell() else b"[\n") + json.dumps(task).encode())

    def finish(self, splits: Sequence[str]) -> None:
        for name in self._files:
            self.folder.stream(name).write(b"\n]\n")
        self.folder.add(_CONFIG, CONFIG.encode())
