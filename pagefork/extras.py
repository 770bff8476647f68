"""Which extra a command needs, and the line that installs it from where pagefork itself came."""

import json
import shlex
from importlib.metadata import Distribution, PackageNotFoundError
from importlib.util import find_spec

from pagefork.errors import PageforkError

_MODULES = {
    "train": ("torch", "torchvision", "transformers", "wandb", "kornia", "peft"),
    "serve": ("torch", "torchvision", "transformers", "fastapi"),
}


def require(extra: str, other_way: str = "") -> None:
    """Raises unless the extra is installed. Call it before a cluster starts or a model is downloaded."""
    hint = f"; {other_way}" if other_way else ""
    for module in (module for module in _MODULES[extra] if not find_spec(module)):
        raise PageforkError(f"{module} is not installed; this needs the `{extra}` extra: {install_line(extra)}{hint}")


def install_line(extra: str) -> str:
    try:
        origin = json.loads(Distribution.from_name("pagefork").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        origin = {}
    url = origin.get("url", "")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    requirement = f"pagefork[{extra}] @ {url}" if url else f"pagefork[{extra}]"
    return f"pip install {shlex.quote(requirement)}"
