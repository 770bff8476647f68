"""Token trees of real shape, for the tests of packing and attention."""

from pagefork.model.codec import Codec
from pagefork.training.branches.packing import Example
from tests.support.samples import BLOCKS, noise


def two_pages(folder):
    codec = Codec.load(folder)
    prompts = [codec.prompt(noise(300, 640, seed=1)), codec.prompt(noise(640, 420, seed=2))]
    assert len(prompts[0].tokens) != len(prompts[1].tokens)
    pages = zip(prompts, (BLOCKS, BLOCKS[:0:-1]), strict=True)
    return [Example(prompt, codec.markup.tree(prompt.tokens, blocks)) for prompt, blocks in pages]


def places(segment):
    return [place for seen in (*segment.ancestors, segment.own) for place in seen]
