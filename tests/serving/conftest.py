"""The models and pages that the tests of decoding share."""

from dataclasses import replace

import pytest

from tests.support.recital import BLOCKS, Recital, model_with, parse, untimed


@pytest.fixture
def compact(random_qwen):
    return model_with(random_qwen, "compact")


@pytest.fixture
def zero_shot(granite):
    return model_with(granite, "doctags-zero-shot")


@pytest.fixture(params=["doctags-blind", "doctags-zero-shot"])
def blind(request, granite):
    return model_with(granite, request.param)


def test_compact_keeps_what_doctags_cannot(compact):
    blocks = (replace(BLOCKS[0], category="reference", level=None, continues=True),)
    assert untimed(parse(compact, Recital(compact.markup.tree((), blocks).paths()))) == blocks
