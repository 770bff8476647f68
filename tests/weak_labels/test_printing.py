"""Printing through a real Chromium: users' documents, invented ones, and what a page may not reach."""

import argparse
import base64
import io
import socket
import time

import pymupdf
import pytest
from PIL import Image

from pagefork.errors import PageforkError, UnfitMachineError
from pagefork.pipelines import typeset
from pagefork.sandbox.tex import Sandbox
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.chromium import print_pdf
from pagefork.weak_labels.printing.document import FORMULAS
from pagefork.weak_labels.printing.invented.sheets import invented_html
from pagefork.weak_labels.printing.look import draw_look
from pagefork.weak_labels.printing.markup import css_string
from pagefork.weak_labels.printing.variant import label_invented
from pagefork.weak_labels.typesetting.documents import read_document
from pagefork.weak_labels.typesetting.style import BROWSER, load_styles
from pagefork.weak_labels.typesetting.variant import label_document

TIDES = """\
# Tides of the north

## How they are measured

A gauge stands at the end of each pier, and it is read every hour.[^1]

- Spring tides follow the new moon.
- Neap tides follow the quarters.

| Port | Spring | Neap |
| --- | --- | --- |
| Leith | | 2.4 |
| Wick | 3.1 | 1.4 |

$$h = a + b$$

![](own.png)

Figure 1. Leith from its pier

[^1]: The oldest is of brass.
"""


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def was_called(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


def save_picture(file):
    Image.effect_noise((200, 150), 60).save(file)
    return file


def printed(file, seed=0):
    source = read_document(PaperInput(file.stem, file.as_uri()))
    return label_document(f"{file.stem}@browser.0", source, 60, style=BROWSER, seed=seed)


def contents(paper, category):
    return [block.content for page, _ in paper.pages for block in page.blocks if block.category == category]


def sandbox(folder, timeout_s=60):
    return Sandbox(folder, time.monotonic() + timeout_s)


def test_each_part_of_a_document_gets_its_label(tmp_path):
    save_picture(tmp_path / "own.png")
    (tmp_path / "tides.md").write_text(TIDES)
    paper = printed(tmp_path / "tides.md")
    assert [page.problems for page, _ in paper.pages] == [()] * len(paper.pages)
    assert [text.lower() for text in contents(paper, "title")] == ["tides of the north"]
    assert [text.lower() for text in contents(paper, "heading")] == ["how they are measured"]
    assert [text.split()[1] for text in contents(paper, "item")] == ["Spring", "Neap"]
    assert "<tr><td>Leith</td><td></td><td>2.4</td></tr>" in contents(paper, "tabular")[0]
    assert len(contents(paper, "graphic")) == 1
    assert contents(paper, "figure_caption") == ["Figure 1. Leith from its pier"]
    assert contents(paper, "footnote") == ["$^{1}$ The oldest is of brass."]
    assert paper.left_out == (FORMULAS,)


def test_text_stays_text_and_nothing_outside_the_folder_is_loaded(tmp_path, listener):
    url, outside = f"http://127.0.0.1:{listener.getsockname()[1]}", save_picture(tmp_path / "outside.png").as_uri()
    (tmp_path / "own").mkdir()
    (document := tmp_path / "own/page.html").write_text(
        f'<h1>Markup</h1><p>Type &lt;b&gt;bold&lt;/b&gt; or &amp;amp; here.</p><img src="{url}/a.png">'
        f'<img src="{outside}"><script src="{url}/a.js"></script><p><a href="{outside}">A link is words.</a></p>'
    )
    paper = printed(document)
    assert contents(paper, "text") == ["Type <b>bold</b> or &amp; here.", "A link is words."]
    assert not any(page.get_images() or page.get_links() for page in pymupdf.open(stream=paper.pdf))
    assert not was_called(listener)


def test_chromium_runs_no_script_and_loads_only_inlined_pictures(tmp_path, listener):
    url, data = f"http://127.0.0.1:{listener.getsockname()[1]}", io.BytesIO()
    Image.new("RGB", (30, 20), "red").save(data, "PNG")
    (note := tmp_path / "note.txt").write_text("private")
    head = '"; } </style> a\\b'
    html = f"""<style>@page {{ margin: 1in; @top-left {{ content: {css_string(head)} }} }}</style><p>Still</p>
        <script>document.body.append("ran")</script><script src="{url}/a.js"></script><img src="{url}/a.png" alt="">
        <link rel="stylesheet" href="{url}/a.css"><iframe src="{note.as_uri()}"></iframe>
        <img src="{save_picture(tmp_path / "beside.png").as_uri()}" alt="">
        <img src="data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}">"""
    page = pymupdf.open(stream=print_pdf(html, [], sandbox(tmp_path)))[0]
    assert page.get_text().split() == [*head.split(), "Still"]
    assert {image[2:4] for image in page.get_images()} & {(30, 20), (200, 150)} == {(30, 20)}
    assert not was_called(listener)


def test_printing_ends_at_the_deadline(tmp_path):
    with pytest.raises(TimeoutError):
        print_pdf("<p>Late</p>", [], sandbox(tmp_path, timeout_s=0.01))


def test_a_machine_without_chromium_is_told_so(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(UnfitMachineError, match="chromium is not installed"):
        print_pdf("<p>None</p>", [], sandbox(tmp_path))


def test_invented_pages_are_labelled_and_verified():
    papers = [label_invented(f"{name}@browser.0", name.encode(), 60) for name in ("first", "second")]
    pages = [page for paper in papers for page, _ in paper.pages]
    assert all(5 <= len(paper.pages) <= 8 for paper in papers)
    assert sum(not page.problems for page in pages) >= 0.75 * len(pages)
    assert {block.category for page in pages for block in page.blocks} >= {"heading", "text", "item", "tabular"}


def test_the_seed_decides_all_of_an_invented_document():
    def invent(seed):
        chance = Chance(seed)
        return invented_html(chance, draw_look(chance))

    assert invent(0) == invent(0)
    assert len({invent(seed) for seed in range(12)}) == 12


def test_browser_is_a_style_only_when_it_is_named():
    assert BROWSER not in load_styles(None)
    assert [style.name for style in load_styles(["report", "Browser"])] == ["browser", "report"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either documents or --invent"),
        ("a.md --invent 2", "either documents or --invent"),
        ("--invent 0", "at least 1"),
        ("--invent 2 --styles report", "set once"),
        ("--invent 2 --variants 2", "set once"),
    ],
)
def test_options_that_do_not_go_together_are_refused(arguments, message, tmp_path):
    typeset.add_arguments(parser := argparse.ArgumentParser())
    with pytest.raises(PageforkError, match=message):
        typeset.run(parser.parse_args([*arguments.split(), "-o", str(tmp_path / "out")]))
