"""What each worker does, from the first weights to the exported model."""

import math
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from pagefork.dataset import Group
from pagefork.hub import find_model
from pagefork.model.backbone import Codec, load_model, load_processor, with_ancestor_attention
from pagefork.model.card import Card
from pagefork.model.compact import add_tokens
from pagefork.model.tiny import tiny_qwen3_vl
from pagefork.training import checkpoint
from pagefork.training.config import Config
from pagefork.training.data import Packs
from pagefork.training.metrics import open_log
from pagefork.training.step import TreeLoss, make_optimizer, shard, summed, train_step


def train(config: Config, groups: list[Group], device: torch.device) -> None:
    """Every worker of the process group calls this."""
    model, codec = initial_model(config)
    loss = TreeLoss(model, config.attention, device)
    shard(loss, device, torch.bfloat16 if config.precision == "bf16" else torch.float32)
    optimizer = make_optimizer(loss, config.weight_decay)
    progress, rank = checkpoint.latest(config), dist.get_rank()
    if progress.folder:
        checkpoint.load(progress.folder, loss, optimizer)
    packs = Packs(config, codec, groups, rank, progress.positions[rank])

    with open_log(config, progress.step) if rank == 0 else nullcontext(lambda _: None) as log:
        for step in range(progress.step + 1, config.steps + 1):
            began, rate = time.monotonic(), learning_rate(config, step)
            for group in optimizer.param_groups:
                group["lr"] = rate
            batch = [next(packs) for _ in range(config.global_batch // config.workers)]
            figures = train_step(loss, optimizer, batch, config.max_grad_norm)
            figures |= {"learning_rate": rate, "pages_too_long": int(summed([packs.too_long])[0])}
            log({"step": step, **figures, "seconds": round(time.monotonic() - began, 3)})
            if step % config.checkpoint_every == 0 or step == config.steps:
                checkpoint.save(config, step, packs.position, loss, optimizer)
    checkpoint.export(model, codec, Path(config.output, "model"))


def initial_model(config: Config) -> tuple[Any, Codec]:
    torch.manual_seed(config.seed)  # every worker must make the same new weights
    if config.model == "tiny":
        model, processor = tiny_qwen3_vl()
        with_ancestor_attention(model)
    else:
        folder = find_model(config.model)
        model, processor = load_model(folder), load_processor(folder)
    if config.markup == "compact":
        add_tokens(model, processor.tokenizer)
    return model, Codec(processor, Card(config.markup, config.image_px))


def learning_rate(config: Config, step: int) -> float:
    if step <= config.warmup_steps:
        return config.learning_rate * step / config.warmup_steps
    done = (step - 1 - config.warmup_steps) / (config.steps - config.warmup_steps)
    return config.learning_rate * (0.55 + 0.45 * math.cos(math.pi * done))
