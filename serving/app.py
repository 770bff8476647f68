"""The HTTP service: a Ray Serve replica around one engine."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import ray
from fastapi import FastAPI, Form, Request, Response, UploadFile
from fastapi.responses import JSONResponse
from ray import serve
from ray.serve._private import replica

from pagefork.errors import PageforkError, TooLargeError
from pagefork.model.card import find_model
from pagefork.serving.parser import Parser, load_engine

MAX_UPLOAD_BYTES = 512 << 20


def build_api(parser: Parser) -> FastAPI:
    api = FastAPI(title="pagefork", docs_url=None, redoc_url=None)  # those pages load scripts from elsewhere

    @api.middleware("http")
    async def refuse_before_reading(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        if request.method == "POST" and "content-length" not in request.headers:
            return JSONResponse({"detail": "an upload needs a Content-Length"}, 411)
        if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
            return JSONResponse({"detail": f"an upload may have at most {MAX_UPLOAD_BYTES >> 20} MiB"}, 413)
        return await call_next(request)

    @api.exception_handler(PageforkError)
    async def name_the_cause(_: Request, error: PageforkError) -> Response:
        return JSONResponse({"detail": str(error)}, 413 if isinstance(error, TooLargeError) else 400)

    @api.post("/v1/parse")
    async def parse(file: UploadFile, pages: Annotated[str | None, Form()] = None) -> Response:
        document = await parser.parse(await file.read(), file.filename or "page", pages)
        return Response(document.to_json(), media_type="application/json")

    @api.get("/health")
    async def health() -> dict[str, str]:
        await parser.engine.check_health()
        return {"status": "ok"}

    return api


@serve.ingress()
class Replica:
    def __init__(self, model: str, engine: str) -> None:
        _listen_where_ray_does()
        self._parser = Parser(load_engine(engine, find_model(model)))

    def __serve_build_asgi_app__(self) -> FastAPI:
        return build_api(self._parser)

    async def check_health(self) -> None:
        """Ray Serve replaces a replica for which this raises."""
        await self._parser.engine.check_health()

    def __del__(self) -> None:
        if hasattr(self, "_parser"):
            self._parser.engine.close()


def _listen_where_ray_does() -> None:
    """Once its constructor returns, a replica opens a gRPC port on every interface. Ray has no setting for that."""
    add_port, host = replica.add_port_to_grpc_server, ray.util.get_node_ip_address()
    address = f"[{host}]:0" if ":" in host else f"{host}:0"
    replica.add_port_to_grpc_server = lambda server, _: add_port(server, address)


def deploy(model: str, engine: str, host: str, port: int, resources: dict[str, Any]) -> None:
    """Returns when the service answers."""
    serve.start(http_options={"host": host, "port": port}, logging_config={"log_level": "WARNING"})
    deployment = serve.deployment(Replica, name="parser", max_ongoing_requests=64, ray_actor_options=resources)
    serve.run(deployment.options(max_constructor_retry_count=1).bind(model, engine), name="pagefork")


def undeploy() -> None:
    serve.delete("pagefork")
    if not serve.status().applications:
        serve.shutdown()  # frees the port, and lets the next service choose its own
