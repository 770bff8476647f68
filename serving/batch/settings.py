"""What a result depends on beside its input, as a batch records it and compares it on a rerun."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from pagefork.api.options import Options
from pagefork.storage.hub import Weights


@dataclass(frozen=True)
class ParseSettings:
    options: Options
    weights: Weights
    layout_model: str | None = None  # The SHA-256 of the user's own.

    def record(self) -> dict[str, Any]:
        record = {**asdict(self.options), "categories": list(self.options.categories)}
        del record["password"]
        record |= {"disabled_repairs": list(self.options.disabled_repairs), "model": self.weights.fingerprint}
        return record | {"layout_model": self.layout_model}

    def differences(self, recorded: Mapping[str, Any]) -> list[str]:
        """The names of the settings in which an earlier record differs."""
        # A record lacks the options that were added after it was written. They then had their defaults.
        now, recorded = (
            self.record(),
            replace(self, options=Options(), layout_model=None).record() | {"model": None, **recorded},
        )
        if recorded.get("model") == self.weights.stamp:  # The first release recorded a model by its stamp.
            del now["model"]
        return [name for name, value in now.items() if recorded.get(name) != value]
