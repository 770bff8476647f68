"""The detector's side of the training loop. The model is small, so it is replicated. A batch is one image."""

import copy
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
import torch.distributed as dist
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from pagefork.errors import PageforkError
from pagefork.model.card import Detectors, DetectorSpec
from pagefork.model.detector.network import Detector, around, unfreezing_phase
from pagefork.model.detector.weights import initial_detector
from pagefork.page import PARTS, WHOLE_PAGE, Box, Page, Region
from pagefork.storage.hub import find_model
from pagefork.training.collectives import gathered, require_finite, summed
from pagefork.training.config import DetectorConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import DataSource
from pagefork.training.data.lanes import LeftOut
from pagefork.training.data.survey import Survey
from pagefork.training.detector import arm
from pagefork.training.plan import RunPlan
from pagefork.training.schedule import cosine
from pagefork.training.task import Figures, Frozen, Validation

# It gives the mAP at IoU 0.5, from pairs of truth and prediction.
Scorer = Callable[[Sequence[tuple[Page, Page]]], float]

_LOSSES = ("loss_objectness", "loss_rpn_box_reg", "loss_classifier", "loss_box_reg", "loss_mask")
_JITTER = 0.06  # How far each edge of a page's window may move, as a share of the page.
_SHOWN = 4


class View(NamedTuple):
    """What the detector sees at once, which is a page or one of its tables."""

    window: Box
    regions: list[Region]


class PreparedViews(NamedTuple):
    sample: Sample
    views: list[View]
    size: int = 1


Batch = tuple[Image.Image, list[View]] | None


class _State(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector, self.best = detector, copy.deepcopy(detector).requires_grad_(False)
        self.best_score, self.misses = nn.Buffer(torch.tensor(-1.0)), nn.Buffer(torch.tensor(0))


class DetectorTask:
    budget = 1
    frozen = Frozen()

    def __init__(self, config: DetectorConfig, score: Scorer, device: torch.device, nodes: Sequence[str]) -> None:
        torch.manual_seed(config.seed)  # Every worker must make the same new weights.
        self._config, self._score = config, score
        self._detector = initial_detector(config.model, spec_of(config)).to(device)
        arm.tune(self._detector)
        self._state = _State(self._detector).to(device)
        self.state: nn.Module = self._state
        groups: dict[tuple[int, bool], list[nn.Parameter]] = {}
        for name, weight in self._detector.named_parameters():
            groups.setdefault((unfreezing_phase(name), weight.ndim > 1), []).append(weight)
        settings = [
            {"params": weights, "phase": phase, "weight_decay": config.weight_decay if is_matrix else 0.0}
            for (phase, is_matrix), weights in groups.items()
        ]
        self.optimizer: torch.optim.Optimizer = (
            torch.optim.SGD(settings, momentum=0.9)
            if config.optimizer == "sgd"
            else torch.optim.AdamW(settings, betas=(0.9, 0.99), fused=True)
        )

    def prepare(self, sample: Sample) -> PreparedViews:
        return prepare(self._detector.spec, sample)

    def cost(self, items: Sequence[PreparedViews]) -> float:
        return len(items)

    def load(self, items: Sequence[PreparedViews]) -> Batch:
        return next(((item.sample.image().convert("RGB"), item.views) for item in items), None)

    def step(self, number: int, batches: Iterator[Batch], count: int) -> Figures:
        config, totals = self._config, Counter[str]()
        rate = config.learning_rate * cosine(number, config.warmup_steps, config.steps, config.decay_to)
        phase = 0 if number <= config.frozen_until else 1 if number <= config.partly_frozen_until else 2
        for group in self.optimizer.param_groups:
            is_free = group["phase"] <= phase
            group["lr"] = rate if is_free else 0.0
            for weight in group["params"]:
                weight.requires_grad_(is_free)
        self._detector.train()
        for image, own in filter(None, batches):
            window, regions = own[int(torch.randint(len(own), ()))]
            losses = self._detector.losses(image, _jittered(window, regions), regions)
            losses["loss_mask"] *= config.mask_weight
            (torch.stack(list(losses.values())).sum() / config.global_batch).backward()
            totals.update({name: loss.item() / config.global_batch for name, loss in losses.items()})
        grad_norm = self._reduce_gradients()
        figures = dict(zip(_LOSSES, summed([totals[name] for name in _LOSSES]), strict=True))
        require_finite(loss := sum(figures.values()), grad_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return {"loss": loss, **figures, "grad_norm": grad_norm, "learning_rate": rate, "phase": phase + 1}

    def validate(self, samples: Iterable[Sample]) -> Validation:
        pairs, shown, state = [], list[Sample](), self._state
        self._detector.eval()
        for sample in samples:
            for window, regions in views(sample.page, self._detector.spec):
                found = self._detector.detect(sample.image(), window)
                pairs.append([replace(sample.page, regions=tuple(own)) for own in (regions, found)])
                sure = replace(sample.page, regions=tuple(region for region in found if (region.score or 0) > 0.5))
                if len(shown) < _SHOWN:
                    shown.append(sample._replace(page=sure))
        everyones = [(truth, found) for own in gathered(pairs) for truth, found in own]
        if not any(truth.regions for truth, _ in everyones):
            return Validation({})
        (score,) = summed([self._score(everyones) if dist.get_rank() == 0 else 0])
        state.misses.add_(1)
        if score > state.best_score:
            state.best.load_state_dict(self._detector.state_dict())
            state.best_score.fill_(score)
            state.misses.zero_()
        # Early stopping waits for the last phase, since unfreezing more of the backbone may still help.
        is_last_phase = all(group["lr"] for group in self.optimizer.param_groups)
        can_stop = is_last_phase or self._config.frozen_until >= self._config.steps
        if not can_stop:
            state.misses.zero_()
        return Validation({"map_50": score}, shown, 0 < self._config.patience <= int(state.misses))

    def export(self, folder: Path) -> None:
        """Saves the detector. With early stopping, it saves the weights that validated best."""
        if dist.get_rank() > 0:
            return
        chosen = self._state.best if self._config.patience and self._state.best_score >= 0 else self._detector
        detectors = [chosen, *filter(None, [table_detector(self._config)])]
        for detector in detectors:
            weights = {name: weight.contiguous() for name, weight in detector.state_dict().items()}
            save_file(weights, folder / detector.spec.file)
        Detectors(**{detector.spec.subject: detector.spec for detector in detectors}).save(folder)

    def _reduce_gradients(self) -> float:
        """Sums the gradients over the workers, clips them, and returns their norm.

        DistributedDataParallel would need rebuilding in each phase, since it fixes the trainable weights at its start.
        Frozen weights get zeros, so that the optimiser has a state for every weight in any phase's checkpoint.
        """
        free = [weight for weight in self._detector.parameters() if weight.requires_grad]
        for weight in self._detector.requires_grad_().parameters():
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        if dist.get_world_size() > 1:
            grads = [weight.grad for weight in free if weight.grad is not None]
            # Each worker's loss is already divided by the global batch, so the sum is the mean.
            flat = nn.utils.parameters_to_vector(grads)
            dist.all_reduce(flat)
            nn.utils.vector_to_parameters(flat, grads)
        return nn.utils.clip_grad_norm_(free, self._config.max_grad_norm).item()


def prepare(spec: DetectorSpec, sample: Sample) -> PreparedViews:
    if own := views(sample.page, spec):
        return PreparedViews(sample, own)
    raise LeftOut("pages_without_tables", f"{sample.page.name} has no upright table with sound rows and columns")


def plan_run(config: DetectorConfig, sources: Sequence[DataSource]) -> RunPlan:
    def measure(sample: Sample) -> PreparedViews:
        return prepare(spec_of(config), sample._replace(file=b""))  # The survey keeps what this returns.

    return RunPlan(config, Survey(config, sources, measure, DetectorTask.budget))


def check_model(config: DetectorConfig) -> None:
    """Raises for any fault of the models that shows before the workers start."""
    initial_detector(config.model, spec_of(config))
    table_detector(config)


def spec_of(config: DetectorConfig) -> DetectorSpec:
    categories = PARTS if config.subject == "tables" else tuple(config.categories)
    return DetectorSpec(config.subject, config.backbone, categories, config.image_px, config.squeeze, config.sampled)


def table_detector(config: DetectorConfig) -> Detector | None:
    if not config.table_model:
        return None
    detectors = Detectors.load(folder := find_model(config.table_model))
    if not detectors or not detectors.tables:
        raise PageforkError(f"table_model ({config.table_model}) is no detector of tables")
    return Detector.load(detectors.tables, folder)


def views(page: Page, spec: DetectorSpec) -> list[View]:
    """The page's views. Of a table's cells only the spanning ones are targets, since rows and columns give the rest."""
    wanted = [region for region in page.regions if region.category in spec.categories and region.bbox.area]
    if spec.subject == "pages":
        return [View(WHOLE_PAGE, [replace(region, parent=None, order=None) for region in wanted])]
    found = []
    for table in (each for each in page.regions if each.category == "tabular" and each.id not in page.doubtful_blocks):
        parts = [r for r in wanted if r.parent == table.id or (r.parent is None and r.bbox.cover(table.bbox) > 0.9)]
        rows = [part.bbox for part in parts if part.category == "table_row"]
        if rows and all(row.width > 0.5 * table.bbox.width for row in rows):
            found.append(View(around(table.bbox), [replace(part, parent=None) for part in parts if _is_found(part)]))
    return found


def _is_found(part: Region) -> bool:
    spans = [span for span in (part.rows, part.columns) if span]
    return part.category != "table_cell" or not spans or any(first < last for first, last in spans)


def _jittered(window: Box, regions: Sequence[Region]) -> Box:
    """Augments a window by moving its edges at random, without cutting any region."""
    reach = _JITTER if window == WHOLE_PAGE else _JITTER / 5
    moved = Box(*(edge + reach * shift for edge, shift in zip(window, (2 * torch.rand(4) - 1).tolist(), strict=True)))
    for region in regions:
        moved |= region.bbox
    return moved
