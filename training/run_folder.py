"""A run's output folder: which of its files are the run's own, and how checkpoints and the model are committed."""

import json
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple

from pagefork.storage import files
from pagefork.storage.output import Output
from pagefork.training.model_card import is_model_card

METRICS, SETTINGS, MODEL, BEST = "metrics.jsonl", "settings.json", "model", "best"
PROGRESS = "progress.json"
# This file, in the model's folder, records the export's step and the hash of each file.
_EXPORT = ".pagefork-export.json"
_CHECKPOINT = re.compile(r"step-(\d{8,})")
_CHECKPOINT_FILE = re.compile(r"progress\.json|\.metadata|__\d+_\d+\.distcp")
_PARTIAL = re.compile(r"\.pagefork-[0-9a-f]{32}\.partial")
# What an export may hold. The first release kept no hashes, so its files are known by these names.
_MODEL_FILE = re.compile(
    r"(model(-\d+-of-\d+)?|pages|tables)\.safetensors(\.index\.json)?|chat_template\.jinja"
    r"|(pagefork|config|tokenizer|(generation|tokenizer|processor|preprocessor|video_preprocessor)_config)\.json"
)


class Standing(NamedTuple):
    """What the best model scored, and on which pages."""

    step: int
    score: float
    pages: list[str]


class RunFolder(Output):
    def is_ours(self, name: str) -> bool:
        path = self.path(name)
        if name == METRICS:
            return _is_metrics(path)
        if name == SETTINGS:  # A sweep leaves it beside the metrics of each count of nodes.
            return (files.read_object(str(path)) or {}).keys() >= {"task", "global_batch", "checkpoint_every"}
        if name.startswith(f"{MODEL}/"):
            return self._is_exported(path)
        if name.startswith(f"{BEST}/"):  # A user's own copy of `model/` has a record too, with no standing.
            return bool(self.standing()) and _is_recorded(path, self._export(BEST))
        return bool(_CHECKPOINT_FILE.fullmatch(path.name)) and _is_checkpoint(path.parent)

    def path(self, name: str) -> Path:
        return Path(self.location(name))

    def check_run(self, first_step: int) -> None:
        """Raises if a file is in the way of the steps from `first_step` on, or of the export after them."""
        self.check_folders("checkpoints", "wandb")
        self.check(METRICS)
        for step, name in self._numbered().items():
            if step >= first_step:
                self.check_folders(name)
                self.check(*(own for own in self.names_in(name) if _CHECKPOINT_FILE.fullmatch(Path(own).name)))
        self.check_export(MODEL)

    def check_export(self, folder: str) -> None:
        """Raises if a file is in the way of a model in that folder."""
        self.check_folders(folder)
        exported = {*self._export(folder).get("sha256", ()), "README.md", _EXPORT}
        present = ((name, Path(name).name) for name in self.names_in(folder))
        self.check(*(name for name, own in present if own in exported or _MODEL_FILE.fullmatch(own)))

    def checkpoints(self) -> dict[int, Path]:
        """The checkpoints by step, oldest first. A folder that pagefork did not write is not one, whatever its name."""
        return {step: self.path(name) for step, name in self._numbered().items() if _is_checkpoint(self.path(name))}

    def has_export(self, step: int) -> bool:
        """Whether the model is there as it was exported after that step, though the user may have edited it since."""
        export = self._export(MODEL)
        is_whole = all(self.path(f"{MODEL}/{name}").exists() for name in export.get("sha256", ()))
        return export.get("step") == step and is_whole and not self.was_interrupted

    def standing(self) -> Standing | None:
        export = self._export(BEST)
        return Standing(*(export[field] for field in Standing._fields)) if "score" in export else None

    def partial(self, name: str) -> Path:
        """The temporary folder that all workers fill before it becomes `name`.

        It is on the same disk, so it can be renamed.
        """
        return self.path(name).with_name(f".pagefork-{self.token}.partial")

    def open_partial(self, name: str) -> None:
        """Creates that temporary folder, and removes any that killed jobs left."""
        self.confirm()
        parent = self.partial(name).parent
        for leftover in filter(_PARTIAL.fullmatch, files.names_in(str(parent))):
            shutil.rmtree(parent / leftover, ignore_errors=True)
        self.partial(name).mkdir(parents=True)

    def remove_partials(self) -> None:
        for name in (MODEL, checkpoint_name(0)):
            shutil.rmtree(self.partial(name), ignore_errors=True)

    def commit_checkpoint(self, step: int, kept: int) -> None:
        self._commit(checkpoint_name(step), PROGRESS)
        for old in [own for own in self.checkpoints() if own <= step][:-kept]:
            names = self.names_in(checkpoint_name(old))
            record = f"{checkpoint_name(old)}/{PROGRESS}"
            self.remove(name for name in names if name != record)
            self.remove([record])
            files.remove_if_empty(self.location(checkpoint_name(old)))

    def commit_model(self, step: int) -> None:
        self._commit_export(MODEL, {"step": step})

    def commit_best(self, standing: Standing) -> None:
        self._commit_export(BEST, standing._asdict())

    def _commit_export(self, name: str, record: dict[str, Any]) -> None:
        partial = self.partial(name)
        hashes = {file.name: files.sha256(str(file)) for file in sorted(partial.iterdir())}
        (partial / _EXPORT).write_text(json.dumps({"format_version": 1, **record, "sha256": hashes}))
        self._commit(name, _EXPORT)

    def _commit(self, name: str, record: str) -> None:
        """A new folder is renamed into place.

        In an existing one only our files are replaced, so the user's own stay.
        """
        self.confirm()
        partial = self.partial(name)
        if not self.names_in(name):
            partial.rename(self.path(name))
            return
        new = {f"{name}/{file.name}": file for file in sorted(partial.iterdir(), key=lambda file: file.name == record)}
        self.check(*new)
        self.remove(set(self.names_in(name)) - new.keys())
        self.replace(new)
        partial.rmdir()

    def _numbered(self) -> dict[int, str]:
        found = filter(None, map(_CHECKPOINT.fullmatch, files.names_in(self.location("checkpoints"))))
        return {int(name[1]): f"checkpoints/{name[0]}" for name in found}

    def _export(self, folder: str) -> dict[str, Any]:
        export = files.read_object(self.location(f"{folder}/{_EXPORT}")) or {}
        return export if export.keys() >= {"format_version", "step", "sha256"} else {}

    def _is_exported(self, file: Path) -> bool:
        if export := self._export(MODEL):
            return _is_recorded(file, export)
        if "format_version" not in (files.read_object(str(file.with_name("pagefork.json"))) or {}):
            return False
        return is_model_card(file.read_bytes()) if file.name == "README.md" else bool(_MODEL_FILE.fullmatch(file.name))


def checkpoint_name(step: int) -> str:
    return f"checkpoints/step-{step:08}"


def _is_recorded(file: Path, export: dict[str, Any]) -> bool:
    return file.name == _EXPORT or export["sha256"].get(file.name) == files.sha256(str(file))


def _is_checkpoint(folder: Path) -> bool:
    """Whether pagefork wrote the folder. A checkpoint whose `progress.json` is cut short counts too."""
    opening, progress = b'{"format_version": ', folder / PROGRESS
    return progress.is_file() and opening.startswith(files.read(str(progress), len(opening)))


def logged_step(line: bytes) -> int | None:
    """The step of a whole line of `metrics.jsonl`. None for any other line."""
    found = re.match(rb'\{"step": (\d+), .*"data_wait_s": .*\}\n', line)
    return int(found[1]) if found else None


def _is_metrics(file: Path) -> bool:
    """Whether pagefork wrote the file. A run that was killed may have left part of a line at its end."""
    with file.open("rb") as lines:
        return all(logged_step(line) or re.fullmatch(rb'\{"step": [^}\n]*', line) for line in lines)
