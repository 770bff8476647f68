"""A block's score falls with the doubt in its box, in its content and in its problems, and with nothing else."""

from dataclasses import replace
from math import log

import pytest

from pagefork.layout import prediction
from pagefork.layout.network import LINKS
from tests.support.layered import CRANE, CREWS, block, page_of, parsed
from tests.support.recital import BLOCKS, Recital, model_with, parse


def scores(page):
    return [each.score for each in page.blocks]


@pytest.mark.parametrize("markup", ["compact", "compact-sequential", "doctags"])
def test_a_trunks_block_has_its_categorys_probability_times_that_of_its_least_sure_token(markup, request):
    model = model_with(request.getfixturevalue("granite" if markup == "doctags" else "random_qwen"), markup)
    grammar, is_tree = model.markup.grammar, model.markup.forking.has_branches
    paths = list((model.markup.tree if is_tree else model.markup.as_sequence)((), BLOCKS).paths())
    streams = Recital(paths)
    _, text, graphic, formula, *_ = BLOCKS
    others = {token for each in BLOCKS if each is not text for token in grammar.branch_tokens(each)}
    first, second, *_ = sorted(set(grammar.branch_tokens(text)[:-1]) - others - set(grammar.layout_tokens(text)))
    streams.logprobs = {first: log(0.5), second: log(0.9), grammar.layout_tokens(formula)[-1]: log(0.1)}
    streams.logprobs |= {grammar.layout_tokens(each)[0]: log(sure) for each, sure in ((text, 0.8), (graphic, 0.3))}
    assert scores(parse(model, streams))[:4] == [1, 0.4, 0.3, 1]
    assert scores(parse(model, streams, layout_only=True))[:4] == [1, 0.8, 0.3, 1]


def test_a_given_box_that_the_model_reads_has_the_doubt_of_both_and_of_its_problem(tmp_path):
    def score(**state):
        source, page = page_of(CREWS), page_of(f"<p>{CRANE}</p>" * 2)
        page.insert_image((60, 200, 540, 240), pixmap=source.get_pixmap(dpi=144, clip=(60, 75, 540, 115)))
        found = parsed(page, tmp_path, [block("text", (60, 200, 540, 240), CREWS, **state)], effort="auto").pages[0]
        assert (found.route_reason, found.blocks[-1].content) == ("a picture of text", CREWS)
        return found.blocks[-1].score

    assert 0.3 < (of_box := score(logprobs=[0.0])) < 1
    assert score(logprobs=[-0.1, log(0.5)]) == pytest.approx(of_box / 2, abs=1e-3)
    assert score(fault="looped", is_whole=False) < score(fault="looped") < of_box


def test_blocks_that_the_layout_model_barely_parts_are_doubtful(tmp_path, monkeypatch):
    def unsure(weights, features):
        logits = forward(weights, features)
        logits.links_NKL[..., LINKS.index("block")] /= 100
        return logits

    page, forward = page_of(f"<p>{CREWS} {CRANE}</p>" * 2), prediction.forward
    before = parsed(page, tmp_path, effort="fast").pages[0]
    monkeypatch.setattr(prediction, "forward", unsure)
    after = parsed(page, tmp_path, effort="fast").pages[0]
    assert [replace(each, score=0) for each in after.blocks] == [replace(each, score=0) for each in before.blocks]
    assert max(scores(after)) < 0.55 < min(scores(before))


def test_proven_furniture_is_sure(tmp_path):
    (page := page_of(f"<p>{CREWS}</p>" * 3)).insert_text((280, 780), "Page 3")
    *_, number = parsed(page, tmp_path, effort="fast").pages[0].blocks
    assert (number.category, number.score) == ("page_number", 0.99)
