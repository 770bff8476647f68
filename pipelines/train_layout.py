"""`pagefork train layout`, which takes a few of `train`'s settings and needs no cluster."""

import argparse

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from pagefork import extras
from pagefork.errors import PageforkError
from pagefork.pipelines import cluster
from pagefork.serving.local_model import layout_weights
from pagefork.training.config import SETTINGS, VerifiedOnly

_NEW = "new"  # As a model's name, this asks for random weights.


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid")
    dataset: list[str]
    output: str
    model: str | None = None
    epochs: int = Field(20, gt=0)
    learning_rate: float | None = Field(None, gt=0, lt=1)
    validation_share: float = Field(0.1, ge=0, lt=1)
    exclude_pages: str | None = None
    verified_only: VerifiedOnly = "auto"


def run(args: argparse.Namespace) -> None:
    extras.require("train")
    from pagefork.dataset.page_list import PageList
    from pagefork.layout.network import SHIPPED
    from pagefork.training.layout.job import MODEL, LayoutRun, train_layout

    settings = _settings(args)
    if "://" in settings.output:
        raise PageforkError("output must be a folder, and not a URL")
    start = None if settings.model == _NEW else layout_weights(settings.model or SHIPPED)
    layout_run = LayoutRun(
        list(map(cluster.absolute, settings.dataset)),
        start,
        settings.epochs,
        settings.learning_rate or (5e-4 if start else 4e-3),
        settings.validation_share,
        PageList.read(settings.exclude_pages),
        settings.verified_only,
    )
    record = train_layout(layout_run, output := cluster.lasting_output(settings.output))
    print("Pages:", ", ".join(f"{count:,} {kind}" for kind, count in record["pages"].items()))
    for name, score in record["after"].items():
        before = f"{record['before'][name]:.3f} -> " if record["before"] else ""
        print(f"F1 of {name}: {before}{score:.3f}")
    print(f"Parse with it: pagefork parse FILE -o DIR --layout-model {output}/{MODEL}")


def _settings(args: argparse.Namespace) -> _Settings:
    given = {name: value for name in (*SETTINGS, "dry_run", "json") if (value := getattr(args, name))}
    try:
        return _Settings(**given)
    except ValidationError as error:
        first = error.errors()[0]
        flag = "--" + str(first["loc"][0]).replace("_", "-")
        cause = "the layout model has no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise PageforkError(f"{flag}: {cause}") from None
