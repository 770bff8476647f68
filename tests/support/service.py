"""The HTTP API over a real engine and a real socket, without Ray."""

import asyncio
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import uvicorn

from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.page_parser import PageParser
from pagefork.serving.parser import Parser
from pagefork.serving.reader import Readers
from pagefork.serving.service import admission
from pagefork.serving.service.api import ServiceSettings, build_api
from pagefork.serving.service.metrics import Metrics
from pagefork.storage.hub import Weights
from tests.support.samples import free_port, wait_until

KEY, QUEUE = "a key", 16


@contextmanager
def serving(reader_model, key=KEY):
    state = SimpleNamespace(port=free_port(), gate=threading.Event(), is_healthy=True)
    state.after_region = threading.Event()
    state.gate.set()
    state.after_region.set()

    async def gated(drawn, options):
        while not state.gate.is_set():
            await asyncio.sleep(0.01)
        async for event in pages.parse(drawn, options):
            yield event
            while not state.after_region.is_set():
                await asyncio.sleep(0.01)

    async def is_healthy():
        return state.is_healthy

    with closing(LocalEngine.load(reader_model)) as engine, closing(Readers(2)) as readers:
        pages, settings = (
            PageParser(engine),
            ServiceSettings(Weights("a/reader", "1", "2"), QUEUE, key and admission.key_digest(key)),
        )
        api = build_api(Parser(gated, 4, readers), settings, Metrics(), is_healthy)
        server = uvicorn.Server(uvicorn.Config(api, port=state.port, log_level="error"))
        (thread := threading.Thread(target=server.run)).start()
        wait_until(lambda: server.started)
        state.url = f"http://127.0.0.1:{state.port}"
        state.http = httpx.Client(
            base_url=state.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60, trust_env=False
        )
        yield state
        server.should_exit = True
        thread.join()
