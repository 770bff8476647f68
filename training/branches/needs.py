"""The plan of a vision-language model's run: its tokens, memory, disk and hours."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from PIL import Image

from pagefork.model import cpu
from pagefork.model.families import family_of
from pagefork.model.initial import check_initial_model, model_outline
from pagefork.model.tree import TokenTree
from pagefork.training import checkpoint
from pagefork.training.branches.flops import Flops, tower_flops
from pagefork.training.branches.memory import Load, count_weights
from pagefork.training.branches.setup import adapt, card_of, plan_memory, precision_of
from pagefork.training.branches.tokenizing import PageTokenizer
from pagefork.training.config import BranchConfig
from pagefork.training.data.augment import Sample
from pagefork.training.data.corpus import DataSource
from pagefork.training.data.survey import Survey
from pagefork.training.plan import Needs, RunPlan

_GPU_GB, _GPUS_A_NODE = 80, 8
# What a worker is taken to sustain: about half of an A800's peak, and a few cores of a CPU.
_TFLOPS = {"cuda": 150, "cpu": 0.1}
# A worker's libraries and pages, and how much more than its tensors a CPU's allocator holds. Both are from real runs.
# The first differs by 0.3 GB between machines, which keep more or less of a mapped library in memory.
_PROCESS_GB, _SLACK = 1.25, 1.15


class _Page(NamedTuple):
    size: int
    tree: TokenTree
    image_tokens: int
    pixel_bytes: int
    untaught: int


def plan_run(config: BranchConfig, sources: Sequence[DataSource]) -> RunPlan:
    check_initial_model(config.model, config.markup, weights=False)
    model, codec = model_outline(config.model, card_of(config))
    tokenizer, flops = PageTokenizer(codec, config, config.prose_share), Flops(model, is_frozen=config.lora_rank > 0)
    exported_weights, blank = sum(count_weights([model])), codec.prompt(Image.new("RGB", (64, 64)))
    pixel_bytes_a_token = blank.vision["pixel_values"].nbytes // blank.tokens.count(model.config.image_token_id)
    # A worker maps the model's files, taken to be in bf16, and makes fp32 of them. New tokens copy the embedding.
    loading_bytes = 6 * exported_weights + 4 * bool(codec.added_tokens) * model.lm_head.weight.numel()

    def measure(sample: Sample) -> _Page:
        _, (prompt, tree), size, untaught = tokenizer.prepare(sample)
        image_tokens = prompt.tokens.count(model.config.image_token_id)
        return _Page(size, tree, image_tokens, image_tokens * pixel_bytes_a_token, untaught)

    survey = Survey(config, sources, measure, config.sequence_tokens)
    plan, compute = RunPlan(config, survey), precision_of(config, config.device == "cuda" or cpu.has_bf16())
    adapt(model, codec, config, compute)
    tokens, run_tokens = (
        survey.total(lambda page: page.tree.size),
        plan.run_pages * survey.mean(lambda page: page.tree.size),
    )
    packs = [pages for step in survey.steps[: plan.steps] for pages in step]
    peak_gb, recomputed, of_memory = _memory(config, model, packs, compute, loading_bytes)
    disk_gb, of_disk = _disk(config, model, survey, compute, exported_weights)
    hours, of_time = _time(config, model, survey, flops, plan.steps, recomputed)
    lines = [f"Tokens: {tokens:,.0f} in a pass, {run_tokens:,.0f} in the run", of_memory, of_disk, of_time]
    if untaught := survey.total(lambda page: page.untaught):
        which = "doubtful" if config.objective == "tree" else "doubtful, or after one in its page's sequence"
        lines.insert(1, f"Content that is not taught: {untaught:,.0f} blocks in a pass, each {which}")
    plan.needs = Needs(round(tokens), round(run_tokens), peak_gb, recomputed, disk_gb, hours, lines)
    return plan


def _memory(
    config: BranchConfig, model: Any, packs: Sequence[Sequence[_Page]], compute: torch.dtype, loading_bytes: int
) -> tuple[float, int, str]:
    """On a GPU it is the peak of the tensors there. On a CPU it is that of the worker's whole process."""
    on_gpu, layers = config.device == "cuda", len(model.get_decoder().layers)
    nodes = [worker // _GPUS_A_NODE if on_gpu else 0 for worker in range(config.workers)]
    device_gb = config.memory_gb or (_GPU_GB if on_gpu else cpu.memory_bytes() / config.workers / 1e9)
    memory, recomputed = plan_memory(model, config, nodes, 1e9 * device_gb, compute, is_compiled=config.compiles)
    worst = Load(*map(max, zip(*(_load(pages, config) for pages in packs), strict=True)))
    peak = memory.peak(worst, recomputed, keeps_all=not config.recompute)
    # The host holds the pixels of the pack that runs, a copy for the tower, and those of the next two packs.
    pixels = 4 * max(sum(page.pixel_bytes for page in pages) for pages in packs)
    host_gb = _PROCESS_GB + max(loading_bytes, pixels + (0 if on_gpu else _SLACK * peak)) / 1e9
    peak_gb = peak / 1e9 if on_gpu else host_gb
    line = f"Memory: {peak_gb:.1f} GB of {device_gb:.0f} for each {'GPU' if on_gpu else 'worker'}"
    line += f", with {recomputed} of {layers} layers recomputed"
    line += f"; {host_gb:.1f} GB of the host's for each worker" if on_gpu else ""
    if peak_gb > device_gb:
        line += ". That does not fit: lower sequence_tokens, or set lora_rank"
    return peak_gb, recomputed, line


def _load(pages: Sequence[_Page], config: BranchConfig) -> Load:
    tokens = config.sequence_tokens if config.compiles and config.packing else sum(page.tree.size for page in pages)
    return Load(tokens, sum(page.image_tokens for page in pages), sum(page.tree.targets for page in pages))


def _disk(
    config: BranchConfig, model: Any, survey: Survey[_Page], compute: torch.dtype, exported_weights: int
) -> tuple[float, str]:
    trained, frozen = count_weights([model])
    # A checkpoint has Adam's two moments beside each trained weight. It stores a tied head as a weight of its own.
    head = model.config.tie_word_embeddings * model.lm_head.weight.numel()
    a_checkpoint = 12 * trained + (0 if config.lora_rank else 4 * (frozen + head))
    # A new checkpoint or model is whole before the one that it replaces is removed.
    parts = {
        "checkpoints": (checkpoint.KEPT + 1) * a_checkpoint,
        "models": (3 if config.read_every else 1) * 4 * exported_weights,
    }
    if config.feature_cache:
        width = family_of(model).feature_layers(model.config) * model.config.text_config.hidden_size
        parts["features"] = round(survey.total(lambda page: page.image_tokens)) * width * compute.itemsize
    total_gb = sum(parts.values()) / 1e9
    return total_gb, f"Disk: {total_gb:.2f} GB: " + ", ".join(
        f"{size / 1e9:.2f} of {name}" for name, size in parts.items()
    )


def _time(
    config: BranchConfig, model: Any, survey: Survey[_Page], flops: Flops, steps: int, recomputed: int
) -> tuple[float, str]:
    """It leaves out start-up, validation, checkpoints and the traffic between nodes."""
    passes = {"none": 1, "projector": 1, "tower": 4 if config.recompute else 3}[config.train_vision]
    of_tower = cache(partial(tower_flops, model))

    def of_page(page: _Page) -> float:
        again = flops.to_recompute([page.tree], recomputed) if config.recompute else 0
        return flops([page.tree]) + again + passes * of_tower(page.image_tokens)

    a_pack, rate = survey.pages_a_batch * survey.mean(of_page) / 1e12, _TFLOPS[config.device]
    hours = steps * config.turns * a_pack / rate / 3600
    formula = f"{steps:,} steps x {config.turns} packs a worker x {a_pack:.3g} TFLOP a pack / {rate} TFLOP/s"
    return hours, f"Hours: {hours:.3g} = {formula}, a rate that is assumed and not measured"
