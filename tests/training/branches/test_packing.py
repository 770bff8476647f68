"""Each path through a packed tree gives what the unmodified model gives for that path alone."""

import io

import pytest
import torch
from PIL import Image
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText

from pagefork.model.attention import backend
from pagefork.model.backbone import image_features, load_model
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES
from pagefork.model.families.family import Prompt
from pagefork.model.tree import Branch, TokenTree
from pagefork.page import Box, Page, Region
from pagefork.training.branches.packing import NO_TARGET, Example, pack
from pagefork.training.branches.step import TreeLoss
from pagefork.training.branches.tokenizing import PageTokenizer
from pagefork.training.config import read_config
from pagefork.training.data.augment import Sample
from tests.support.samples import BLOCKS
from tests.support.trees import places, two_pages

CPU = torch.device("cpu")


@pytest.fixture(params=[*FAMILIES, "granite"])
def folder(request, random_model):
    """Each family's tiny model with the compact markup, and one with DocTags."""
    return request.getfixturevalue("random_granite") if request.param == "granite" else random_model(request.param)


def loss_and_features(folder, attention, examples):
    model = load_model(folder)
    loss = TreeLoss(model, backend(attention, sum(tree.size for _, tree in examples) + 7), CPU)
    return loss, torch.cat([image_features(model, prompt.vision) for prompt, _ in examples], dim=1)


@pytest.mark.parametrize("attention", ["split", "varlen", "flex", "dense"])
@torch.no_grad()
def test_every_path_has_the_logits_and_loss_of_the_plain_model(folder, attention):
    examples, plain = two_pages(folder), AutoModelForImageTextToText.from_pretrained(folder)
    packed, (loss, features) = pack(examples), loss_and_features(folder, attention, examples)
    hidden = loss.hidden_states(packed, features)
    paths = [
        (prompt, path, fork + torch.tensor(own.predicted))
        for prompt, tree in examples
        for path, (fork, own) in zip(tree.paths(), ((0, tree), *tree.branches), strict=True)
    ]
    assert len(paths) == 11
    expected = torch.zeros(2)
    for (prompt, path, predicted), segment in zip(paths, packed.segments, strict=True):
        tokens = torch.tensor([path])
        is_image = {"mm_token_type_ids": (tokens == plain.config.image_token_id).int()}
        logits = plain(tokens, **prompt.vision, **(is_image if "image_grid_thw" in prompt.vision else {})).logits[0]
        torch.testing.assert_close(loss.head(hidden[places(segment)]), logits, atol=1e-4, rtol=0)
        own = cross_entropy(logits[predicted - 1], tokens[0, predicted], reduction="sum")
        expected[int(bool(segment.ancestors))] += own
    torch.testing.assert_close(loss(packed, features), expected)


def test_a_trunk_is_taught_only_what_its_grammar_leaves_open(folder):
    markup = Codec.load(folder).markup
    tree = markup.tree((0,), BLOCKS)
    assert len(tree.predicted) == 5 * len(BLOCKS) + 1
    assert all(tree.tokens[place] in markup.grammar.allowed(tree.tokens[1:place]) for place in tree.predicted)


def test_gradients_match_the_dense_masks(folder):
    packed, gradients = pack(examples := two_pages(folder)), {}
    for attention in ("dense", "varlen", "split"):
        loss, features = loss_and_features(folder, attention, examples)
        (loss(packed, features).sum() / packed.target_count).backward()
        gradients[attention] = {name: weight.grad for name, weight in loss.named_parameters()}
        torch.testing.assert_close(gradients[attention], gradients["dense"], atol=1e-5, rtol=1e-4)
    assert all(gradient.abs().max() > 1e-4 for gradient in gradients["dense"].values())


def test_no_loss_on_the_image_the_prompt_or_a_branchs_opening():
    prompt = Prompt((1, 2, 3), torch.arange(3)[None], {})
    tree = TokenTree((1, 2, 3, 4, 5), 3, (Branch(4, TokenTree((6, 7, 8), 2)),))
    packed = pack([Example(prompt, tree)])
    assert packed.targets_S.tolist() == [NO_TARGET, NO_TARGET, 4, 5, NO_TARGET, NO_TARGET, 8, NO_TARGET]
    assert packed.positions_AS.tolist() == [[0, 1, 2, 3, 4, 4, 5, 6]]


def test_prose_share_leaves_out_prose_branches_and_changes_no_other_path(folder):
    codec, config = Codec.load(folder), read_config("tiny", {"dataset": "d", "output": "o", "sequence_tokens": 4096})
    prose = [Region(i, "text", Box(0.1, 0.85, 0.9, 0.9), i, f"Line {i}.") for i in range(len(BLOCKS), 40)]
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "PNG")
    sample = Sample(Page("a_0", 0, 64, 64, (*BLOCKS, *prose)), file.getvalue())
    none, some, every = (
        list(PageTokenizer(codec, config, share).prepare(sample).example.tree.paths()) for share in (0, 0.5, 1)
    )
    assert none == [every[0], every[3], every[4]]  # These are the trunk, the formula and the table.
    assert set(none) < set(some) < set(every)
    assert len(some) == pytest.approx(len(every) / 2, abs=8)
