"""The engine for GPUs. Streams are concurrent requests to vLLM, whose prefix cache holds what they share."""

import os
import uuid
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from vllm import AsyncEngineArgs, SamplingParams
from vllm.platforms import current_platform
from vllm.sampling_params import RequestOutputKind
from vllm.v1.engine.async_llm import AsyncLLM

from pagefork.model.backbone import Codec, load_config
from pagefork.serving.engine import Request, path_limit

# A replica's engine is on one machine, so nothing of it need listen beyond loopback, or call out.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # this process has threads
}
_ON_CPU = {
    "dtype": "float32",  # bf16 is several times slower there
    "enforce_eager": True,
    "block_size": 32,
    "kv_cache_memory_bytes": 1 << 30,
    "gpu_memory_utilization": 0.1,
}


class VllmEngine:
    def __init__(self, folder: Path, **overrides: Any) -> None:
        os.environ.update(_ENVIRONMENT | dict(os.environ))
        self.codec = Codec.load(folder)
        self.pages_at_once = 2 if current_platform.is_cpu() else 32
        self._path_limit = path_limit(load_config(folder))
        settings: dict[str, Any] = {
            "max_model_len": self._path_limit,
            "enable_prefix_caching": True,
            "scheduling_policy": "priority",
            "limit_mm_per_prompt": {"image": 1, "video": 0},
            "generation_config": "vllm",  # a model's own defaults may sample and penalise
            "disable_log_stats": True,
            **(_ON_CPU if current_platform.is_cpu() else {}),
            **overrides,
        }
        self.llm = AsyncLLM.from_engine_args(AsyncEngineArgs(model=str(folder), **settings))

    @asynccontextmanager
    async def open(self, image: Image.Image) -> AsyncIterator["_VllmPage"]:
        # With no id of ours, vLLM knows the image by a hash of its pixels.
        raw: Any = {"prompt": self.codec.prompt_text, "multi_modal_data": {"image": self.codec.fit(image)}}
        (prompt,) = await self.llm.renderer.render_cmpl_async([raw])
        yield _VllmPage(self.llm, dict(prompt), self._path_limit)

    async def check_health(self) -> None:
        await self.llm.check_health()

    def close(self) -> None:
        self.llm.shutdown()


class _VllmPage:
    def __init__(self, llm: AsyncLLM, prompt: dict[str, Any], path_limit: int) -> None:
        self._llm, self._prompt = llm, prompt
        self.room = path_limit - len(prompt["prompt_token_ids"])

    async def generate(self, request: Request) -> AsyncGenerator[int, None]:
        prompt: Any = {**self._prompt, "prompt_token_ids": [*self._prompt["prompt_token_ids"], *request.tokens]}
        sampling = SamplingParams(
            temperature=0,
            max_tokens=request.max_tokens,
            min_tokens=request.min_tokens,
            stop_token_ids=list(request.stops),
            ignore_eos=True,
            detokenize=False,
            output_kind=RequestOutputKind.DELTA,
        )
        outputs = self._llm.generate(prompt, sampling, uuid.uuid4().hex, priority=0 if request.urgent else 1)
        async with aclosing(outputs):
            async for output in outputs:
                for token in output.outputs[0].token_ids:
                    yield token
