"""Renders a result's Markdown as a tree of elements. It reads the Markdown itself, so any fault in it shows."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from pagefork.formats.latex import INLINE_MATH
from pagefork.formats.mathml import Node
from pagefork.viewer.content import formula, link, tabular

_DISPLAY_MATH = re.compile(r"\$\$\n(.*)\n\$\$")


def _read_mathematics(state: StateInline, silent: bool) -> bool:
    """A rule for markdown-it, which has none for dollar signs."""
    for display, pattern in (("block", _DISPLAY_MATH), ("inline", INLINE_MATH)):
        if found := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push("math", display, 0).content = found[1]
            state.pos = found.end()
            return True
    return False


_MARKDOWN = MarkdownIt("commonmark").enable("strikethrough").disable("reference")  # A footnote would pass for a link.
_MARKDOWN.inline.ruler.before("escape", "math", _read_mathematics)


def preview(markdown: str) -> list[Node]:
    return list(_children(SyntaxTreeNode(_MARKDOWN.parse(markdown))))


def _children(parent: SyntaxTreeNode) -> Iterator[Node]:
    for node in parent.children:
        match node.type:
            case "inline":
                yield from _children(node)
            case "math":
                yield formula(node.content, node.tag)
            case "html_block" if node.content.startswith("<table>"):
                yield ["div", {}, [tabular(node.content)]]
            case "fence" | "code_block":
                yield ["pre", {}, [node.content]]
            case "link":
                yield link(str(node.attrs["href"]), list(_children(node)))
            case "softbreak" | "hardbreak":
                yield " "
            case "ordered_list":
                yield ["ol", {"start": node.attrs.get("start", 1)}, list(_children(node))]
            case "paragraph" | "heading":
                yield [node.tag, {"dir": "auto"}, list(_children(node))]
            case "bullet_list" | "list_item" | "blockquote" | "hr" | "strong" | "em" | "s":
                yield [node.tag, {}, list(_children(node))]
            case _:  # Anything else, such as a tag or an image, stays text.
                yield node.content
