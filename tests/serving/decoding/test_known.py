"""The model is not asked for words that the text layer has, and gets them as a draft where they are in doubt."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

from pagefork import Options
from pagefork.page import Page
from pagefork.reading.render import open_pages
from pagefork.serving.analysis.steps import analyse
from pagefork.serving.decoding.image import ImageDecoder
from pagefork.serving.page_parser import Models
from tests.support.layered import CRANE, CREWS, block, page_of, remap
from tests.support.recital import Recital, model_with


def test_only_formulas_and_words_in_doubt_get_a_branch(random_qwen, tmp_path):
    page = page_of()
    page.insert_textbox((60, 80, 540, 130), CREWS, fontname="helv")
    page.insert_text((200, 170), "y = 3x")
    page.insert_textbox((60, 200, 540, 250), CRANE, fontname="tiro")
    remap(page, "tiro", {"j": "\ue001"})
    page.parent.save(tmp_path / "page.pdf")
    image, size, words = open_pages(tmp_path / "page.pdf").draw(0)
    read = [
        ("text", (48, 72, 552, 128), "misread"),
        ("formula", (192, 152, 264, 176), "y=3x"),
        ("text", (48, 192, 552, 248), CRANE),
    ]
    codec, requests = model_with(random_qwen, "compact"), []
    tree = codec.markup.tree((), [replace(block(*each).region, order=order) for order, each in enumerate(read)])

    @asynccontextmanager
    async def open_page(image):
        recital = Recital(tree.paths())
        yield SimpleNamespace(
            room=9000, prompt_tokens=0, generate=lambda each: requests.append(each) or recital.generate(each)
        )

    decoder = ImageDecoder(SimpleNamespace(codec=codec, open=open_page), asyncio.Semaphore(), Options())
    task = analyse(Page("page", 0, *size), image, words, Options(), Models()).task
    decoded = asyncio.run(decoder.knowing(task.words).decode(image, task.ink))
    assert [each.region.content for each in decoded.blocks] == [CREWS, "y=3x", CRANE]
    drafts = [codec.markup.grammar.spell(request.draft) for request in requests if not request.urgent]
    assert drafts == ["", CRANE.replace("j", "\ue001")]
