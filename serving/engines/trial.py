"""Starts an engine on a tiny random model, for `doctor`, and holds its tokens to the plain model's.

Much of vLLM is first compiled or loaded when it starts, and on a GPU it has another runner and another scheduler.
"""

import asyncio
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from PIL import Image

from pagefork.model.attention import Segment, dense
from pagefork.model.backbone import hidden_states, image_features
from pagefork.model.card import Card
from pagefork.model.families.family import Prompt
from pagefork.model.initial import tiny_model
from pagefork.serving.engines.exercise import Answer, branches, forced_turns
from pagefork.serving.engines.local import LocalEngine

if TYPE_CHECKING:
    from pagefork.serving.engines.vllm import VllmEngine

# How far a token's logit may be below the best, in standard deviations of the logits. In bf16, a near tie may go either
# way. A token that is chosen from wrong keys is two or three below.
_NEAR_TIE = 0.5


def try_engine(name: str) -> str:
    torch.manual_seed(0)
    model, codec = tiny_model(Card("compact", 256), initializer_range=0.2)  # At this range, its tokens vary.
    image = Image.radial_gradient("L")
    with tempfile.TemporaryDirectory() as scratch:
        model.save_pretrained(scratch)
        codec.save(Path(scratch))
        answers, takes_fast_path = asyncio.run(_decode(name, Path(scratch), image))
    for kind, own in answers.items():
        if not all(_is_greedy(model, codec.prompt(image), answer) for answer in own):
            raise ArithmeticError(f"the {name} engine gave other tokens than the plain model for {kind}")
    if not takes_fast_path:
        raise ArithmeticError(f"the {name} engine's fast path failed its check, so it would take the plain one")
    device = "GPU" if torch.cuda.is_available() else "CPU"
    return f"{name} decoded resumed turns, constrained tokens and branches on the {device}, as the plain model does"


async def _decode(name: str, folder: Path, image: Image.Image) -> tuple[dict[str, list[Answer]], bool]:
    with closing(_start(name, folder)) as engine:
        async with engine.open(image) as page:
            turns = await forced_turns(page)
            answers = {"a trunk in turns": turns, "branches": await branches(page, turns[-1][0].tokens)}
        return answers, not engine.fell_back


def _start(name: str, folder: Path) -> "LocalEngine | VllmEngine":
    if name == "local":
        return LocalEngine.load(folder)
    from pagefork.serving.engines.vllm import VllmEngine

    # It takes little memory, since a job may be using the same GPU.
    return VllmEngine(folder, kv_cache_memory_bytes=64 << 20, gpu_memory_utilization=0.05)


@torch.no_grad()
def _is_greedy(model: Any, prompt: Prompt, answer: Answer) -> bool:
    """Runs the answer's path alone, in fp32 on the CPU."""
    request, written = answer
    if len(written) != request.max_tokens:
        return False
    tokens_S = torch.tensor(prompt.tokens + request.tokens + written[:-1])
    attend = dense([Segment(range(len(tokens_S)))], tokens_S.device)
    hidden_SD = hidden_states(
        model, tokens_S, prompt.positions(len(tokens_S)), image_features(model, prompt.vision), attend
    )
    logits_BV = model.lm_head(hidden_SD[-len(written) :])
    allowed = sorted(request.allowed or range(logits_BV.shape[1]))
    least_B = logits_BV[:, allowed].amax(1) - _NEAR_TIE * logits_BV.std(1)
    return set(written) <= set(allowed) and bool((logits_BV[range(len(written)), written] >= least_B).all())
