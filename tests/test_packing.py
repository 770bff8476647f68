"""Each path through a packed tree gives what the unmodified model gives for that path alone."""

import random
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy
from transformers import AutoModelForImageTextToText

from pagefork.model.attention import backend, dense, split, varlen
from pagefork.model.backbone import Codec, Prompt, image_features, load_model
from pagefork.model.compact import Compact, SequentialCompact
from pagefork.model.kernels import Inputs, make_kernel
from pagefork.model.tree import Branch, TokenTree
from pagefork.training.branches.packing import NO_TARGET, Example, pack
from pagefork.training.branches.step import TreeLoss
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
    assert all(tree.tokens[place] in markup.allowed(tree.tokens[1:place]) for place in tree.predicted)


def test_gradients_match_the_dense_masks(folder):
    packed, gradients = pack(examples := two_pages(folder)), {}
    for attention in ("dense", "varlen", "split"):
        loss, features = loss_and_features(folder, attention, examples)
        (loss(packed, features).sum() / packed.target_count).backward()
        gradients[attention] = {name: weight.grad for name, weight in loss.named_parameters()}
        torch.testing.assert_close(gradients[attention], gradients["dense"], atol=1e-5, rtol=1e-4)
    assert all(gradient.abs().max() > 1e-4 for gradient in gradients["dense"].values())


def test_a_sequence_has_the_trees_content_after_each_box(random_qwen):
    markup = SequentialCompact(Codec.load(random_qwen).processor.tokenizer)
    prompt = Prompt((1, 2, 3), torch.arange(3)[None], {})
    tree, line = (
        pack([Example(prompt, make(prompt.tokens, BLOCKS))])
        for make in (Compact(markup._tokenizer).tree, markup.as_sequence)
    )
    assert len(line.segments) == 1 and line.target_count == tree.target_count
    layouts = [p.targets_S[~p.is_content_S & (p.targets_S != NO_TARGET)].tolist() for p in (tree, line)]
    assert layouts[0] == layouts[1] and len(layouts[0]) == 5 * len(BLOCKS) + 1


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
    for fast in (varlen, split):
        torch.testing.assert_close(*(attended(make, packed.segments) for make in (fast, dense)))


def attended(make, segments, device=CPU, dtype=torch.float32, size=8, gradients=True):
    """The output, and the gradients of its queries, keys and values."""
    torch.manual_seed(0)
    leaves = [torch.randn(heads, segments[-1].own.stop, size).bfloat16().to(device, dtype) for heads in (4, 2, 2)]
    output = make(segments, device)(0, *(leaf.requires_grad_(gradients) for leaf in leaves), size**-0.5).float()
    if gradients:
        output.square().sum().backward()
    return [output, *(leaf.grad.float() for leaf in leaves if gradients)]


def test_flex_is_compiled_once_for_twenty_packs():
    def random_tree(chance, depth=2):
        tokens = (0,) * chance.randint(1, 20)
        forks = [chance.randint(1, len(tokens)) for _ in range(chance.randint(0, 2) if depth else 0)]
        return TokenTree(tokens, 1, tuple(Branch(fork, random_tree(chance, depth - 1)) for fork in forks))

    graphs = []
    for chance in map(random.Random, range(20)):
        segments = pack_of([random_tree(chance) for _ in range(chance.randint(1, 3))]).segments
        results = (attended(make, segments, gradients=False) for make in (backend("flex", 512), dense))
        torch.testing.assert_close(*results)
        graphs.append(torch._dynamo.utils.counters["stats"]["unique_graphs"])
    assert graphs[0] > 0 and graphs[-1] == graphs[0]


def test_torchs_gpu_kernel_takes_our_arguments_and_grouped_keys():
    """On tensors with no data, which is all that a machine without a GPU can show."""
    kernel = make_kernel([3, 4], [3, 9], torch.device("meta"), causal=True)
    inputs = Inputs(*(torch.empty(*sides, 64, device="meta").bfloat16() for sides in ((7, 4), (12, 2), (12, 2))))
    result = kernel.forward(inputs, 0.125)
    assert (result.output_QHD.shape, result.lse_HQ.shape) == ((7, 4, 64), (4, 7))
    assert [x.shape for x in kernel.backward(result.output_QHD, inputs, result, 0.125)] == [x.shape for x in inputs]


@pytest.mark.parametrize("attention", ["split", "varlen", "flex"])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bf16_kernels_match_the_dense_mask(random_qwen, attention, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    segments, options = pack(two_pages(random_qwen)).segments, {"device": torch.device(device), "size": 64}
    options["gradients"] = (device, attention) != ("cpu", "flex")
    fast = attended(backend(attention, 512), segments, dtype=torch.bfloat16, **options)
    for found, reference in zip(fast, attended(dense, segments, **options), strict=True):
        assert (found - reference).norm() < 0.02 * reference.norm()


def test_the_patch_projection_is_qwens_convolution(random_qwen):
    plain, ours = AutoModelForImageTextToText.from_pretrained(random_qwen), load_model(random_qwen)
    vision = Codec.load(random_qwen).prompt(noise(200, 100)).vision
    with torch.profiler.profile() as profile:
        features = image_features(ours, vision)
    assert not [event.name for event in profile.events() if "conv" in event.name]
    torch.testing.assert_close(features, image_features(plain, vision))


def test_a_page_may_print_a_token_that_is_added_and_not_special(random_qwen):
    tokenizer = Codec.load(random_qwen).processor.tokenizer
    tokenizer.add_tokens(["<think>", "<tool_call>"], special_tokens=False)
    markup, table = Compact(tokenizer), "<table><tr><td>a &lt;tool_call&gt; b</td><td>c</td></tr></table>"
    for block in (replace(BLOCKS[1], content="It says <think> here."), replace(BLOCKS[4], content=table)):
        ((_, branch),) = markup.tree((), [block]).branches
        assert markup.read(block, branch.tokens[1:-1]).content == block.content
