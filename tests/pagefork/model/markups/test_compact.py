"""The compact markup."""

from dataclasses import replace

import torch

from pagefork.model.codec import Codec
from pagefork.model.families.family import Prompt
from pagefork.model.markups import MARKUPS
from pagefork.training.branches.packing import NO_TARGET, Example, pack
from tests.support.samples import BLOCKS


def test_a_sequence_has_the_trees_content_after_each_box(random_qwen):
    codec = Codec.load(random_qwen)
    markup = MARKUPS["compact-sequential"].build(codec.processor.tokenizer)
    prompt = Prompt((1, 2, 3), torch.arange(3)[None], {})
    tree, line = (
        pack([Example(prompt, make(prompt.tokens, BLOCKS))]) for make in (codec.markup.tree, markup.as_sequence)
    )
    assert len(line.segments) == 1 and line.target_count == tree.target_count
    layouts = [p.targets_S[~p.is_content_S & (p.targets_S != NO_TARGET)].tolist() for p in (tree, line)]
    assert layouts[0] == layouts[1] and len(layouts[0]) == 5 * len(BLOCKS) + 1


def test_a_page_may_print_a_token_that_is_added_and_not_special(random_qwen):
    tokenizer = Codec.load(random_qwen).processor.tokenizer
    tokenizer.add_tokens(["<think>", "<tool_call>"], special_tokens=False)
    markup, table = (
        MARKUPS["compact"].build(tokenizer),
        "<table><tr><td>a &lt;tool_call&gt; b</td><td>c</td></tr></table>",
    )
    for block in (replace(BLOCKS[1], content="It says <think> here."), replace(BLOCKS[4], content=table)):
        ((_, branch),) = markup.tree((), [block]).branches
        assert markup.grammar.read(block, branch.tokens[1:-1]).content == block.content
