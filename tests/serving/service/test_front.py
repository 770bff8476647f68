"""The stream that fills in the front page. `tests/pagefork/viewer` has the page itself."""

import asyncio
import json
from contextlib import aclosing, closing

from hypothesis import given
from hypothesis import strategies as st

from pagefork import Document
from pagefork.events import PageDone
from pagefork.page import Box, Page, Region
from pagefork.serving.reader import Readers
from pagefork.serving.service import front
from pagefork.serving.service.exports import Exports
from pagefork.viewer.preview import preview
from tests.support import samples

_BLOCKS = [
    ("heading", "1 Tides </title>"),
    ("text", "The tide turns"),
    ("item", "• one"),
    ("item", "2. two"),
    ("footnote", "A note."),
    ("formula", "x^2"),
    ("tabular", samples.TABLE),
    ("graphic", None),
    ("page_number", "7"),
]


@given(st.lists(st.lists(st.tuples(st.sampled_from(_BLOCKS), st.booleans()), max_size=5), min_size=1, max_size=5))
def test_the_pieces_make_the_whole_document_after_every_page(layouts):
    exports, pages, figures, messages = Exports(), [], {}, []

    def pieces(format):
        return [
            piece for piece in (*(each[format]["settled"] for each in messages), messages[-1][format]["open"]) if piece
        ]

    for index, layout in enumerate(layouts):
        blocks = tuple(
            Region(n, category, Box(0, 0, 1, 1), n, content, continues=continues)
            for n, ((category, content), continues) in enumerate(layout)
        )
        graphics = [block.id for block in blocks if block.category == "graphic"]
        pages.append(Page("a", index, 600, 800, blocks))
        figures |= {(index, number): "data:image/png;base64,cG5n" for number in graphics}
        messages.append(exports.add(PageDone(pages[-1], dict.fromkeys(graphics, b"png"))))
        document = Document(tuple(pages))
        assert "\n".join(pieces("markdown")) == document.to_markdown()
        assert messages[-1]["html_head"] + "".join(pieces("html")) == document.to_html(figures)
        assert [node for piece in pieces("preview") for node in piece] == preview(document.to_markdown())


def test_a_slow_page_has_heartbeats_and_closing_the_stream_ends_its_parse(tmp_path, monkeypatch):
    monkeypatch.setattr(front, "HEARTBEAT_S", 0.01)
    (tmp_path / "a.pdf").write_bytes(samples.strip_pdf("Ebb"))
    types, ended = [], []

    async def never():
        try:
            yield await asyncio.Future()
        finally:
            ended.append(True)

    async def read(readers):
        async with aclosing(front.stream(never(), readers, tmp_path / "a.pdf", 1)) as lines:
            async for line in lines:
                types.append(json.loads(line)["type"])
                if types[-2:] == ["image", "alive"]:
                    break
        assert ended

    with closing(Readers(1)) as readers:
        asyncio.run(read(readers))
    assert set(types) == {"start", "image", "alive"}
