"""Conversations for LLaMA-Factory and ms-swift: the user shows a page, and the assistant writes its Markdown."""

import html
import json
import re
from collections.abc import Iterable, Sequence

from pagefork.dataset.export.writer import Item, Writer, json_line
from pagefork.formats.markdown import to_markdown
from pagefork.formats.passage import Passage

PROMPT = "<image>Convert this page to Markdown."
_INFO = "dataset_info.json"
_DESCRIPTION = {
    "formatting": "sharegpt",
    "columns": {"messages": "messages", "images": "images"},
    "tags": {"role_tag": "role", "content_tag": "content", "user_tag": "user", "assistant_tag": "assistant"},
}
# The two trainers' placeholders, and the special tokens of chat templates. Neither trainer has a way to escape them.
_RESERVED = re.compile(
    r"(\\?)<(image|video|audio|bbox|ref-object|cot-process|start-image|/?think|/?s|\|\w+\|)>", re.ASCII
)


class ShareGptWriter(Writer):
    def indexes(self, split: str) -> list[str]:
        return [f"{split}.jsonl", _INFO]

    def add(self, item: Item) -> None:
        messages = [{"role": "user", "content": PROMPT}, {"role": "assistant", "content": _answer(item.passages())}]
        self.folder.add(image := f"images/{item.split}/{item.file_name}", item.file)
        self.folder.stream(f"{item.split}.jsonl").write(json_line({"messages": messages, "images": [image]}))

    def finish(self, splits: Sequence[str]) -> None:
        info = {f"pagefork_{split}": {"file_name": f"{split}.jsonl", **_DESCRIPTION} for split in splits}
        self.folder.add(_INFO, json.dumps(info, indent=2).encode() + b"\n")


def _answer(passages: Iterable[Passage]) -> str:
    """Markdown that reads as the page does, and spells no reserved tag."""
    markdown = to_markdown(map(_without_fence, passages))
    # In prose the `<` is already escaped, and the `>` can be too. The rest are in mathematics, which ignores a space.
    return _RESERVED.sub(lambda tag: rf"\<{tag[2]}\>" if tag[1] else f"< {tag[2]}>", markdown)


def _without_fence(passage: Passage) -> Passage:
    """Nothing can be escaped in fenced code. So code with a reserved tag is written as HTML, the way a table is."""
    if passage.category == "code" and _RESERVED.search(passage.content):
        return Passage("tabular", f"<pre><code>{html.escape(passage.content, quote=False)}</code></pre>")
    return passage
