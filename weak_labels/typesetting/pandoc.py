"""Has pandoc read a document into its syntax tree. It runs in TeX's sandbox, and its own, and writes no LaTeX."""

import json
import shutil
from typing import Any

from pagefork.errors import PageforkError, TooLargeError, UnfitMachineError
from pagefork.sandbox.tex import Sandbox

Node = dict[str, Any]  # An element of the tree: its type is under "t", and its content under "c".

_READERS = {
    "markdown": "gfm+tex_math_dollars+footnotes+definition_lists+yaml_metadata_block-emoji",
    "html": "html+tex_math_single_backslash",
    "docx": "docx",
    "epub": "epub",
}
_OUT_OF_MEMORY = 251  # The status with which a Haskell program ends when its heap is exhausted.


def require_pandoc() -> None:
    if not shutil.which("pandoc"):
        raise UnfitMachineError("pandoc is not installed; infra/apt-packages.txt lists all that typesetting needs")


def read_tree(document: bytes, kind: str, sandbox: Sandbox) -> Node:
    source, tree = sandbox.folder / "document", sandbox.folder / "tree.json"
    source.write_bytes(document)
    command = ["pandoc", "--sandbox", "--from", _READERS[kind], "--to", "json", "--output", tree.name, source.name]
    status = sandbox.run(command, sandbox.folder, LANG="C.UTF-8")
    if status == _OUT_OF_MEMORY:
        raise TooLargeError("the document needs more memory than pandoc may take")
    if status:
        cause = "its YAML header is not valid" if kind == "markdown" else "it is damaged, locked or of another format"
        raise PageforkError(f"pandoc cannot read the file as {kind}: {cause}")
    return dict(json.loads(tree.read_bytes()))
