"""Each path through a packed tree gives what the unmodified model gives for that path alone."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText

from pagefork.model.attention import dense, varlen
from pagefork.model.backbone import Codec, Prompt, load_model
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.packing import NO_TARGET, Example, pack
from pagefork.training.step import TreeLoss
from tests.samples import BLOCKS, noise

CPU = torch.device("cpu")


@pytest.fixture(params=["random_qwen", "random_idefics"])
def folder(request):
    return request.getfixturevalue(request.param)


def two_pages(folder):
    codec = Codec.load(folder)
    prompts = [codec.prompt(noise(300, 640, seed=1)), codec.prompt(noise(640, 420, seed=2))]
    assert len(prompts[0].tokens) != len(prompts[1].tokens)
    pages = zip(prompts, (BLOCKS, BLOCKS[:0:-1]), strict=True)
    return [Example(prompt, codec.markup.tree(prompt.tokens, blocks)) for prompt, blocks in pages]


def places(segment):
    return [place for seen in (*segment.ancestors, segment.own) for place in seen]


@pytest.mark.parametrize("attention", ["varlen", "dense"])
@torch.no_grad()
def test_every_path_has_the_logits_and_loss_of_the_plain_model(folder, attention):
    examples, plain = two_pages(folder), AutoModelForImageTextToText.from_pretrained(folder)
    packed, loss = pack(examples), TreeLoss(load_model(folder), attention, CPU)
    hidden = loss.hidden_states(packed)
    paths = [
        (prompt, path, predicted)
        for prompt, tree in examples
        for path, predicted in zip(
            tree.paths(), [len(t.tokens) - t.forced for t in (tree, *(b.tree for b in tree.branches))], strict=True
        )
    ]
    assert len(paths) == 11
    expected_loss = 0
    for (prompt, path, predicted), segment in zip(paths, packed.segments, strict=True):
        tokens = torch.tensor([path])
        is_image = {"mm_token_type_ids": (tokens == plain.config.image_token_id).int()}
        logits = plain(tokens, **prompt.vision, **(is_image if "image_grid_thw" in prompt.vision else {})).logits[0]
        torch.testing.assert_close(loss.model.lm_head(hidden[places(segment)]), logits, atol=1e-4, rtol=0)
        expected_loss += cross_entropy(logits[-predicted - 1 : -1], tokens[0, -predicted:], reduction="sum")
    torch.testing.assert_close(loss(packed), expected_loss)


def test_gradients_match_the_dense_masks_and_leave_the_tower_alone(folder):
    packed, gradients = pack(two_pages(folder)), []
    for attention in ("varlen", "dense"):
        loss = TreeLoss(load_model(folder), attention, CPU)
        (loss(packed) / packed.target_count).backward()
        gradients.append({name: weight.grad for name, weight in loss.named_parameters() if weight.grad is not None})
    assert set(gradients[0]) == {n for n, _ in loss.named_parameters() if "language_model" in n or "text_model" in n}
    assert all(gradient.abs().max() > 1e-4 for gradient in gradients[0].values())
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_no_loss_on_the_image_the_prompt_or_a_branchs_opening():
    prompt = Prompt((1, 2, 3), torch.arange(3)[None], {})
    tree = TokenTree((1, 2, 3, 4, 5), 3, (Branch(4, TokenTree((6, 7, 8), 2)),))
    packed = pack([Example(prompt, tree)])
    assert packed.targets_S.tolist() == [NO_TARGET, NO_TARGET, 4, 5, NO_TARGET, NO_TARGET, 8, NO_TARGET]
    assert packed.positions_AS.tolist() == [[0, 1, 2, 3, 4, 4, 5, 6]]


@st.composite
def trees(draw, depth=2):
    tokens = tuple(draw(st.lists(st.integers(0, 99), min_size=1, max_size=6)))
    forks = draw(st.lists(st.integers(1, len(tokens)), max_size=3 if depth else 0))
    return TokenTree(tokens, 1, tuple(Branch(fork, draw(trees(depth - 1))) for fork in forks))


def pack_of(forest):
    return pack([Example(Prompt(tree.tokens[:1], torch.zeros(1, 1, dtype=torch.long), {}), tree) for tree in forest])


@given(st.lists(trees(), min_size=1, max_size=3))
def test_any_forest_packs_into_its_paths(forest):
    packed = pack_of(forest)
    paths = [path for tree in forest for path in tree.paths()]
    for path, segment in zip(paths, packed.segments, strict=True):
        assert tuple(packed.tokens_S[places(segment)].tolist()) == path
        assert packed.positions_AS[0, places(segment)].tolist() == list(range(len(path)))
    torch.manual_seed(0)
    query, key, value = (torch.randn(heads, len(packed.tokens_S), 8) for heads in (4, 2, 2))
    torch.testing.assert_close(*(f(packed.segments, CPU)(0, query, key, value, 0.3) for f in (varlen, dense)))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="FlashAttention needs a GPU")
def test_flash_attention_matches_the_dense_mask(random_qwen):
    segments, device, results = pack(two_pages(random_qwen)).segments, torch.device("cuda"), []
    inputs = [torch.randn(heads, segments[-1].own.stop, 64, device=device).bfloat16() for heads in (4, 2, 2)]
    for backend, dtype in ((varlen, torch.bfloat16), (dense, torch.float32)):
        leaves = [x.to(dtype).detach().requires_grad_() for x in inputs]
        output = backend(segments, device)(0, *leaves, 0.125)
        output.float().square().sum().backward()
        results.append([x.float() for x in (output, *(leaf.grad for leaf in leaves))])
    for fast, reference in zip(*results, strict=True):
        assert (fast - reference).norm() < 0.02 * reference.norm()
