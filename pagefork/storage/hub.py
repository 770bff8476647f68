"""Finds a model's files, and downloads them if they are elsewhere."""

import hashlib
import json
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import fsspec

from pagefork.errors import PageforkError
from pagefork.storage import files


class Weights(NamedTuple):
    """Which model made a result."""

    name: str  # A folder, a URL or a name on the Hub. New weights may come to stand under it.
    fingerprint: str  # A hash of the model's files, which is the same wherever they are.
    stamp: str  # What is known without reading them: a hash of their sizes and times, or the name on the Hub.

    @classmethod
    def of(cls, model: str) -> Self:
        folder = find_model(model)
        is_on_hub = "://" not in model and not Path(model).is_dir()
        return cls(model, _fingerprint(folder, _stamp(str(folder))), model if is_on_hub else _stamp(model))


def find_model(model: str) -> Path:
    """A folder, an fsspec URL, or a name on the Hugging Face Hub, which costs no request once it is downloaded."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    if "://" in model:
        return _local_copy(model)
    if Path(model).is_dir():
        return Path(model).resolve()
    try:
        folder = Path(snapshot_download(model, local_files_only=True))
        if _is_whole(folder):
            return folder
    except LocalEntryNotFoundError:
        pass
    except ValueError as error:
        raise PageforkError(f"the model {model} is neither a folder nor a name on the Hugging Face Hub") from error
    try:
        return Path(snapshot_download(model))
    except Exception as error:  # the hub's errors share no base
        raise PageforkError(f"the model {model} is not a folder, and could not be downloaded: {error}") from error


def _is_whole(folder: Path) -> bool:
    """False after a download that was interrupted."""
    if (card := folder / "pagefork.json").exists() and (detectors := json.loads(card.read_bytes()).get("detectors")):
        return all((folder / f"{spec['subject']}.safetensors").exists() for spec in detectors)
    if not (folder / "config.json").exists():
        return False
    is_timms = "pretrained_cfg" in json.loads((folder / "config.json").read_bytes())  # a ResNet, with no tokenizer
    needed = {"model.safetensors"}
    if (index := folder / "model.safetensors.index.json").exists():
        needed = set(json.loads(index.read_bytes())["weight_map"].values())
    if not is_timms:
        needed.add("tokenizer.json")
    return all((folder / name).exists() for name in needed)


@lru_cache(4)
def _fingerprint(folder: Path, stamp: str) -> str:
    """`stamp` only tells the cache when to read again. A model's card and hidden files do not change its output."""
    names = sorted(file.name for file in folder.iterdir() if file.is_file())
    hashes = {name: files.sha256(f"{folder}/{name}") for name in names if name != "README.md" and name[0] != "."}
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:16]


def _stamp(location: str) -> str:
    fs, root = fsspec.url_to_fs(location)
    listed = dict(sorted(fs.find(root, maxdepth=1, detail=True).items()))
    if not listed:
        raise PageforkError(f"there is no model at {location}")
    keys = ("size", "mtime", "LastModified", "last_modified", "ETag", "etag")
    state = [[Path(name).name, *(str(info.get(key)) for key in keys)] for name, info in listed.items()]
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()[:16]


def _local_copy(url: str) -> Path:
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("pagefork", "models") / _stamp(url)
    if not folder.exists():
        fs, root = fsspec.url_to_fs(url)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch, "model")).mkdir()
            for name in fs.find(root, maxdepth=1):
                fs.get_file(name, str(partial / Path(name).name))
            with suppress(OSError):  # another replica on this node was quicker
                partial.rename(folder)
    return folder
