"""The network, and the file of its weights. One `forward` serves NumPy when parsing and torch when training.

Each layer lets a node hear from its K neighbours, so after L layers it knows of all that is within L edges.
"""

import io
import zipfile
from collections.abc import Callable, Mapping
from functools import lru_cache
from operator import getitem
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pagefork.errors import PageforkError, require_version
from pagefork.page import BLOCKS
from pagefork.storage import files

if TYPE_CHECKING:
    from pagefork.layout.features import Features

FORMAT_VERSION = 1  # It covers the features too, since weights are of no use with others.
SHIPPED = Path(__file__).with_name("weights.npz")
FILE = "layout.npz"  # Its name in the folder that training writes.
_MAX_BYTES = 64 << 20
CATEGORIES = (*BLOCKS, "decoration")  # The last is for a picture that is only a frame, a ground or a table's rules.
FLAGS = ("spans rows", "spans columns", "is a header")  # These say more of a node that is in a table.
LINKS = ("block", "cell", "row", "column")  # What the two nodes of an edge may share.

Weights = Mapping[str, Any]


class Logits(NamedTuple):
    categories_NC: Any
    flags_NF: Any
    links_NKL: Any


def forward(weights: Weights, features: "Features", take: Callable[[Any, Any], Any] = getitem) -> Logits:
    """`take` picks rows by their indexes."""

    def linear(name: str, inputs: Any) -> Any:
        return inputs @ weights[name] + weights[f"{name} bias"]

    def normed(states: Any) -> Any:
        return states * ((states * states).mean(-1, keepdims=True) + 1e-4) ** -0.5

    def updated(edges_NKM: Any, name: str, states_ND: Any) -> Any:
        """Each edge takes in the states of its two nodes."""
        theirs_NKM = take(states_ND @ weights[f"{name} other"], features.neighbours_NK)
        return edges_NKM + linear(f"{name} own", states_ND).reshape(edges_NKM.shape) + theirs_NKM

    count = len(features.nodes_NF)
    nodes_ND = linear("nodes out", linear("nodes", features.nodes_NF).clip(0))
    edges_NKM = (features.edges_NKE @ weights["edges"] + weights["places"]).clip(0)
    for layer in range(sum(name.endswith("heard") for name in weights)):
        states_ND = normed(nodes_ND)
        messages_NKM = updated(edges_NKM @ weights[f"{layer} edges"], str(layer), states_ND).clip(0)
        hidden = linear(f"{layer} heard", messages_NKM.reshape(count, -1)) + states_ND @ weights[f"{layer} self"]
        nodes_ND, edges_NKM = nodes_ND + linear(f"{layer} out", hidden.clip(0)), edges_NKM + messages_NKM
    states_ND = normed(nodes_ND)
    links_NKM = updated(edges_NKM @ weights["last edges"], "last", states_ND).clip(0)
    return Logits(linear("categories", states_ND), linear("flags", states_ND), linear("links", links_NKM))


def to_bytes(weights: Weights) -> bytes:
    halves = {name: np.asarray(values, np.float16) for name, values in weights.items()}
    np.savez_compressed(file := io.BytesIO(), allow_pickle=False, format_version=FORMAT_VERSION, **halves)
    return file.getvalue()


@lru_cache(4)
def load(data: bytes | None = None, name: str = "the file") -> Weights:
    """The weights in a file that `to_bytes` made, or else those that ship with pagefork."""
    try:
        stored = dict(np.load(io.BytesIO(SHIPPED.read_bytes() if data is None else data), allow_pickle=False))
        version = int(stored.pop("format_version"))
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        raise PageforkError(f"{name} is not a layout model, such as `pagefork train layout` writes") from error
    require_version(name, version, FORMAT_VERSION)
    if data is not None and not stored.keys() >= {"nodes", "edges", "categories", "links"}:
        raise PageforkError(f"{name} is a layout model without its weights")
    return {key: values.astype(np.float32) for key, values in stored.items()}


def read(location: str) -> bytes:
    """The checked bytes of a layout model, from its file or from the folder that training wrote."""
    try:
        location = f"{location}/{FILE}" if files.is_folder(location) else location
        fs, path = files.locate(location)
        data = fs.cat_file(path, end=_MAX_BYTES)
    except FileNotFoundError:
        raise PageforkError(f"there is no layout model at {location}") from None
    load(data, location)
    return bytes(data)
