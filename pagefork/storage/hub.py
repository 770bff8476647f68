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

_WEIGHT_FILES = (".safetensors", ".bin", ".pt", ".onnx", ".gguf")


class Weights(NamedTuple):
    """Identifies the model that made a result."""

    name: str  # A folder, a URL or a name on the Hub. Its weights may be replaced later.
    fingerprint: str  # A hash of the model's files, which is the same wherever they are.
    stamp: str  # What is known without reading them: a hash of their sizes and times, or the name on the Hub.

    @classmethod
    def of(cls, model: str) -> Self:
        folder = find_model(model)
        is_on_hub = "://" not in model and not Path(model).is_dir()
        return cls(model, _fingerprint(folder, _stamp(str(folder))), model if is_on_hub else _stamp(model))


def find_model(model: str, *, weights: bool = True) -> Path:
    """The local folder of a model that is named by a folder, an fsspec URL or a name on the Hugging Face Hub.

    A model from the Hub costs no request once it is downloaded. Without `weights`, only its other files are fetched.
    """
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    if "://" in model:
        return _local_copy(model, weights)
    if Path(model).is_dir():
        return Path(model).resolve()
    ignored = None if weights else [f"*{suffix}" for suffix in _WEIGHT_FILES]
    try:
        folder = Path(snapshot_download(model, ignore_patterns=ignored, local_files_only=True))
        if _is_whole(folder, weights):
            return folder
    except LocalEntryNotFoundError:
        pass
    except ValueError as error:
        raise PageforkError(f"the model {model} is neither a folder nor a name on the Hugging Face Hub") from error
    try:
        return Path(snapshot_download(model, ignore_patterns=ignored))
    except Exception as error:  # The Hub's errors have no common base class.
        raise PageforkError(f"the model {model} is not a folder, and could not be downloaded: {error}") from error


def _is_whole(folder: Path, weights: bool) -> bool:
    """Whether all of a model's files are there. They are not after an interrupted download."""
    if (card := folder / "pagefork.json").exists() and (detectors := json.loads(card.read_bytes()).get("detectors")):
        return all((folder / f"{spec['subject']}.safetensors").exists() for spec in detectors)
    if not (folder / "config.json").exists():
        return False
    # A backbone from timm has no tokenizer.
    is_timms = "pretrained_cfg" in json.loads((folder / "config.json").read_bytes())
    needed = {"model.safetensors"}
    if (index := folder / "model.safetensors.index.json").exists():
        needed = set(json.loads(index.read_bytes())["weight_map"].values())
    if not weights:
        needed = set()
    if not is_timms:
        needed.add("tokenizer.json")
    return all((folder / name).exists() for name in needed)


@lru_cache(4)
def _fingerprint(folder: Path, stamp: str) -> str:
    """A hash of the files that affect the model's output. `stamp` is only a cache key, which changes when they do."""
    names = sorted(file.name for file in folder.iterdir() if file.is_file())
    hashes = {name: _sha256(folder / name) for name in names if name != "README.md" and name[0] != "."}
    return hashlib.sha256(json.dumps(hashes).encode()).hexdigest()[:16]


def _sha256(file: Path) -> str:
    """The Hub's cache names a large file by its hash, which saves reading it."""
    blob = file.resolve()
    return blob.name if blob.parent.name == "blobs" and len(blob.name) == 64 else files.sha256(str(file))


def _stamp(location: str) -> str:
    fs, root = fsspec.url_to_fs(location)
    listed = dict(sorted(fs.find(root, maxdepth=1, detail=True).items()))
    if not listed:
        raise PageforkError(f"there is no model at {location}")
    keys = ("size", "mtime", "LastModified", "last_modified", "ETag", "etag")
    state = [[Path(name).name, *(str(info.get(key)) for key in keys)] for name, info in listed.items()]
    return hashlib.sha256(json.dumps(state).encode()).hexdigest()[:16]


def _local_copy(url: str, weights: bool) -> Path:
    from huggingface_hub import cached_assets_path

    folder = cached_assets_path("pagefork", "models" if weights else "outlines") / _stamp(url)
    if not folder.exists():
        fs, root = fsspec.url_to_fs(url)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch, "model")).mkdir()
            for name in fs.find(root, maxdepth=1):
                if weights or not name.endswith(_WEIGHT_FILES):
                    fs.get_file(name, str(partial / Path(name).name))
            with suppress(OSError):  # Another replica on this node may have finished first.
                partial.rename(folder)
    return folder
