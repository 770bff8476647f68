"""The HTTP API over a real engine and a real socket, without Ray."""

import asyncio
import threading
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import uvicorn

from pagefork.events import PageDone, RegionDone
from pagefork.serving.decoding.model import Model
from pagefork.serving.engines.local import LocalEngine
from pagefork.serving.page_parser import PageParser
from pagefork.serving.parser import FileParser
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
    state.holds = lambda event: False  # An event waits for as long as this is true of it.
    state.rewrite = lambda event: [event]  # It gives the events to send in place of the model's.

    async def gated(source, options, on_region):
        while not state.gate.is_set():
            await asyncio.sleep(0.01)
        regions = []
        parsed = await pages(source, options, regions.append)
        for event in (*(RegionDone(source.page_index, region) for region in regions), parsed.done):
            for own in state.rewrite(event):
                while state.holds(own):
                    await asyncio.sleep(0.01)
                if isinstance(own, PageDone):
                    return parsed._replace(done=own)
                on_region(own.region)
            while not state.after_region.is_set():
                await asyncio.sleep(0.01)

    async def is_healthy():
        return state.is_healthy

    with closing(LocalEngine.load(reader_model)) as engine, closing(Readers(2)) as readers:
        pages, settings = (
            PageParser(readers, Model(engine)),
            ServiceSettings(Weights("a/reader", "1", "2"), QUEUE, key and admission.key_digest(key)),
        )
        api = build_api(FileParser(gated, readers, lambda: 2), settings, Metrics(), is_healthy)
        server = uvicorn.Server(uvicorn.Config(api, port=state.port, log_level="error"))

        async def serve():
            loop = asyncio.get_running_loop()
            state.hang_up = lambda: loop.call_soon_threadsafe(hang_up)
            await server.serve()

        def hang_up():
            for connection in list(server.server_state.connections):
                connection.transport.abort()

        (thread := threading.Thread(target=lambda: asyncio.run(serve()))).start()
        wait_until(lambda: server.started)
        state.url = f"http://127.0.0.1:{state.port}"
        state.http = httpx.Client(
            base_url=state.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60, trust_env=False
        )
        try:
            yield state
        finally:
            state.hang_up()
            server.should_exit = True
            thread.join()
