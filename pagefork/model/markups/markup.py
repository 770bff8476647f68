"""A markup is a grammar and a way to fork. It turns a page's blocks into the tokens that a model is taught to write."""

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from pagefork.model.markups.forking import Forking
from pagefork.model.markups.grammar import Fork, Grammar, Move
from pagefork.model.tree import Branch, Tokens, TokenTree
from pagefork.page import Region


class Markup(NamedTuple):
    grammar: Grammar
    forking: Forking

    def advance(self, trunk: Sequence[int]) -> Move:
        """What follows from the trunk's newest token. `trunk` is all that comes after the prompt."""
        move = self.grammar.advance(trunk)
        if move.fork and move.fork.opening:
            return move._replace(fork=self.forking.place(self.grammar, move.fork))
        return move

    def tree(
        self, prompt: Tokens, blocks: Sequence[Region], has_branch: Callable[[Region], bool] = lambda _: True
    ) -> TokenTree:
        """The page as a trunk with branches. It is built with `advance`, so training and serving cannot disagree.

        No other path sees a branch, so leaving one out changes nothing else.
        """
        grammar = self.grammar
        trunk, branches, given = list(grammar.trunk_opening), [], set[int]()
        for block in grammar.outline(blocks):
            if isinstance(block, int):
                trunk.append(block)
                continue
            start, layout = len(trunk), grammar.layout_tokens(block)
            while (written := len(trunk) - start) < len(layout):
                trunk.append(layout[written])
                fork, forced = self.advance(trunk)
                given.update(len(prompt) + len(trunk) + offset for offset in range(len(forced)))
                trunk += forced
            if fork and fork.opening and has_branch(block):
                branch = TokenTree(fork.opening + grammar.branch_tokens(block), len(fork.opening))
                branches.append(Branch(len(prompt) + fork.visible, branch))
        tokens = (*prompt, *trunk, grammar.trunk_end)
        return TokenTree(tokens, len(prompt) + len(grammar.trunk_opening), tuple(branches), given=frozenset(given))

    def branches_of(self, prompt: Tokens, blocks: Sequence[Region]) -> TokenTree:
        """A tree whose boxes are given. Only its branches are predicted, and its trunk ends where the last forks."""
        trunk, branches = self.grammar.trunk_opening, []
        for block in blocks:
            fork, trunk = self.fork_after(trunk, block)
            branch = TokenTree(fork.opening + self.grammar.branch_tokens(block), len(fork.opening))
            branches.append(Branch(len(prompt) + fork.visible, branch))
        tokens = (*prompt, *trunk)[: branches[-1].fork]
        return TokenTree(tokens, len(tokens), tuple(branches))

    def as_sequence(self, prompt: Tokens, blocks: Sequence[Region], doubtful: Container[int] = ()) -> TokenTree:
        """The page as one sequence, which is a tree with no branch. The sequential baseline is trained on it.

        It is cut off after the box of the first block whose id is `doubtful`. All later tokens would see that block's
        content, and without the content they would follow a path that no right reading of the page takes.
        """
        grammar = self.grammar
        tokens, inline = [*prompt, *grammar.trunk_opening], []
        for block in grammar.outline(blocks):
            if isinstance(block, int):
                tokens.append(block)
                continue
            tokens += grammar.layout_tokens(block)
            if block.id in doubtful and block.category != "graphic":
                break
            start = len(tokens)
            tokens += grammar.inline_tokens(block)
            inline.append(range(start, len(tokens)))
        else:
            tokens.append(grammar.trunk_end)
        return TokenTree(tuple(tokens), len(prompt) + len(grammar.trunk_opening), inline=tuple(inline))

    def sequence_prefix(self, blocks: Sequence[Region]) -> Tokens:
        """A sequence up to the end of the last block's content, from which the model can go on."""
        whole = self.as_sequence((), blocks)
        return whole.tokens[: whole.inline[-1].stop]

    def fork_after(self, trunk: Tokens, block: Region) -> tuple[Fork, Tokens]:
        """Acts as if the model had written this block next. Returns its fork, and the longer trunk."""
        trunk += self.grammar.layout_tokens(block)
        fork, forced = self.advance(trunk)
        assert fork
        return fork, trunk + forced
