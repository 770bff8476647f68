"""The engine for GPUs. Streams are concurrent requests to vLLM, whose prefix cache holds what they share."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from itertools import count
from pathlib import Path
from types import ModuleType
from typing import Any

from PIL import Image
from transformers import AutoConfig
from vllm import AsyncEngineArgs
from vllm.platforms import current_platform
from vllm.v1.engine.async_llm import AsyncLLM

from pagefork.model.codec import Codec, View
from pagefork.model.fast_paths import say_fallback
from pagefork.serving.engines.budget import Budget
from pagefork.serving.engines.exercise import Answer, forced_turns
from pagefork.serving.engines.interface import path_limit
from pagefork.serving.engines.vllm_page import VllmPage

# A replica's engine is on one machine, so nothing of it need listen beyond loopback, or call out.
_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "VLLM_WORKER_MULTIPROC_METHOD": "spawn",  # This process has threads, so it cannot safely fork.
    # vLLM's warm-up samples with top-k, for which FlashInfer compiles a kernel with nvcc. Our decoding is greedy.
    "VLLM_USE_FLASHINFER_SAMPLER": "0",
}
_ON_CPU = {
    "dtype": "float32",  # bf16 is several times slower on a CPU.
    "enforce_eager": True,
    "block_size": 32,
    "gpu_memory_utilization": 0.1,
}
_MOST_STREAMS = 1024  # A page has a stream for each of its blocks.
_ON_GPU = {
    "max_num_seqs": _MOST_STREAMS,
    "max_num_batched_tokens": 8192,  # vLLM's default for an embedded engine, 2,048, is only one or two prompts a step.
    # vLLM's own graphs end at 512 rows, which the branches of 64 pages often pass. These reach every size of step that
    # has no prompt in it.
    "cudagraph_capture_sizes": [1, 2, 4, 8, 16, 24, *range(32, 256, 16), *range(256, _MOST_STREAMS + 1, 32)],
}
_CHECK_S = 60
_FEATURE_CACHE_BYTES = {"cpu": 128 << 20, "gpu": 512 << 20}
_STREAM_TOKENS = 4096  # The KV cache that is reserved for a page's streams. A dense page needs this many tokens.


class VllmEngine:
    def __init__(self, folder: Path, **overrides: Any) -> None:
        os.environ.update(_ENVIRONMENT | dict(os.environ))
        self.codec = Codec.load(folder)
        self.pages_at_once = 4 if current_platform.is_cpu() else 64
        model_config = AutoConfig.from_pretrained(folder)
        self._path_limit = path_limit(model_config)
        settings: dict[str, Any] = {
            "max_model_len": self._path_limit,
            "enable_prefix_caching": True,
            "scheduling_policy": "priority",
            "limit_mm_per_prompt": {"image": 1, "video": 0},
            "generation_config": "vllm",  # A model's own generation defaults may sample, or penalise repeats.
            "logprobs_mode": "processed_logprobs",  # These are among the tokens that a request allows.
            **(_ON_CPU | _cpu_cache(model_config) if current_platform.is_cpu() else _ON_GPU),
            **overrides,
        }
        config = AsyncEngineArgs(model=str(folder), **settings).create_engine_config()
        features = self.codec.family.feature_layers(model_config) * model_config.text_config.hidden_size
        config.scheduler_config.encoder_cache_size = _feature_cache_tokens(
            features * config.model_config.dtype.itemsize
        )
        # A spawned process would run the user's script again, unless that has a guard, so it is shown an empty one.
        script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self.llm = AsyncLLM.from_vllm_config(config, disable_log_stats=True)
        finally:
            sys.modules["__main__"] = script
        cache = self.llm.vllm_config.cache_config
        self._budget = Budget(cache.num_gpu_blocks * cache.block_size)
        self._ages = count()
        self._checking, self._is_checked = asyncio.Lock(), current_platform.is_cpu()
        self.fell_back = False  # Whether each turn of a trunk is a request of its own, since resuming failed its check.

    @asynccontextmanager
    async def open(self, image: View) -> AsyncIterator[VllmPage]:
        """Opens a page once the KV cache has room for all of it, so no prefix is evicted while its branches run."""
        async with self._checking:
            if not self._is_checked:
                self.fell_back, self._is_checked = not await self._resumes_rightly(), True
        page = await self._page(image, resumes=not self.fell_back)
        async with self._budget.take(page.prompt_tokens + _STREAM_TOKENS), aclosing(page):
            yield page

    async def _page(self, image: View, *, resumes: bool) -> VllmPage:
        # We give no id, so vLLM identifies the image by a hash of its pixels.
        pixels = await asyncio.to_thread(self.codec.fit, image)
        raw = {"prompt": self.codec.prompt_text, "multi_modal_data": {"image": pixels}}
        raw["mm_processor_kwargs"] = self.codec.processor_options(image)
        page = VllmPage(self.llm, raw, next(self._ages), resumes=resumes)
        length = await page.render()
        page.room, page.prompt_tokens = self._path_limit - length, length
        return page

    async def _resumes_rightly(self) -> bool:
        """Whether a resumed request gives the tokens of plain ones. A GPU has a runner and a scheduler of its own."""

        async def turns(*, resumes: bool) -> list[Answer]:
            async with aclosing(await self._page(Image.radial_gradient("L"), resumes=resumes)) as page:
                return await forced_turns(page)

        expected = await turns(resumes=False)
        try:
            if await asyncio.wait_for(turns(resumes=True), _CHECK_S) == expected:
                return True
            cause: object = "their tokens differ"
        except Exception as error:
            cause = error
        say_fallback("vLLM's resumable requests", cause)
        return False

    async def check_health(self) -> None:
        await self.llm.check_health()

    def close(self) -> None:
        self.llm.shutdown()


def _cpu_cache(model_config: Any) -> dict[str, int]:
    """A gibibyte of KV cache, or more for a large model, since vLLM does not start unless the longest path fits."""
    text = model_config.text_config
    size = getattr(text, "head_dim", None) or text.hidden_size // text.num_attention_heads
    token_bytes = 2 * text.num_hidden_layers * text.num_key_value_heads * size * 4
    return {"kv_cache_memory_bytes": max(1 << 30, (path_limit(model_config) + 256) * token_bytes)}


def _feature_cache_tokens(token_bytes: int) -> int:
    """The size of vLLM's cache of image features, in image tokens. vLLM has no setting for it, and keeps one step's
    worth.

    Its prefix cache holds only whole blocks. If a page's last image token shares a block with the start of a branch,
    that branch needs the features again, and without them vLLM reruns the whole tower.
    """
    return _FEATURE_CACHE_BYTES["cpu" if current_platform.is_cpu() else "gpu"] // token_bytes
