"""The file that `view` writes."""

from typing import Any

from pagefork.storage import files
from pagefork.storage.output import Output
from pagefork.viewer.bundle import file_html, is_viewer


class ViewerFile(Output):
    def __init__(self, location: str) -> None:
        """Raises if another file is in its place."""
        folder, _, self._name = location.rpartition("/")
        super().__init__(folder, self._name)
        self.check(self._name)

    def is_ours(self, name: str) -> bool:
        return is_viewer(files.read(self.location(name), 1024))

    def save(self, data: dict[str, Any]) -> None:
        self.write(self._name, file_html(data).encode())
