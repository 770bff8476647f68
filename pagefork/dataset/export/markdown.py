"""Each page's image beside its Markdown, with the index and the seek map that Nougat trains from."""

from collections.abc import Sequence

from pagefork.dataset.export.writer import Item, Writer, json_line
from pagefork.formats.markdown import to_markdown

_ROOT = "arxiv"  # Nougat's training looks for images in a folder of this name, whatever they show.


class MarkdownWriter(Writer):
    def indexes(self, split: str) -> list[str]:
        return [f"{split}.jsonl", f"{split}.seek.map"]

    def add(self, item: Item) -> None:
        markdown, image = to_markdown(item.passages()), f"{item.split}/{item.file_name}"
        self.folder.add(f"{_ROOT}/{image}", item.file)
        self.folder.add(f"{_ROOT}/{item.split}/{item.stem}.md", markdown.encode())
        index, seek_map = map(self.folder.stream, self.indexes(item.split))
        # The seek map is a JSON list of the offsets at which the index's lines begin.
        seek_map.write(b", %d" % index.tell() if index.tell() else b"[0")
        index.write(json_line({"image": image, "markdown": markdown, "page": item.page.name}))

    def finish(self, splits: Sequence[str]) -> None:
        for split in splits:
            self.folder.stream(f"{split}.seek.map").write(b"]\n")
