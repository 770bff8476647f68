"""What the service counts for Prometheus."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from pagefork.api.options import REPAIR_NAMES
from pagefork.events import Event, PageDone

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("pagefork_requests", "Requests to parse", ["path", "status"], registry=registry)
        self.open_requests = Gauge("pagefork_open_requests", "Requests at work or waiting", registry=registry)
        self.request_seconds = Histogram(
            "pagefork_request_seconds", "Time of an admitted request", buckets=_SECONDS, registry=registry
        )
        self._pages = Counter("pagefork_pages", "Pages: sound, doubtful or failed", ["outcome"], registry=registry)
        self._node_pages = Counter(
            "pagefork_node_pages", "Pages by the node that decoded them", ["node"], registry=registry
        )
        self._analysed = Counter(
            "pagefork_analysed_pages", "Pages by the node that analysed them", ["node"], registry=registry
        )
        self._routes = Counter("pagefork_routes", "Pages by the route that they took", ["route"], registry=registry)
        self._tokens = Counter("pagefork_content_tokens", "Tokens that branches wrote", registry=registry)
        self._tried = Counter("pagefork_repairs_tried", "Times that a repair acted", ["repair"], registry=registry)
        self._helped = Counter(
            "pagefork_repairs_helped", "Times that a repair gave what it looked for", ["repair"], registry=registry
        )
        for name in REPAIR_NAMES:  # A repair that never acts must show as zero, and not be missing.
            self._tried.labels(name)
            self._helped.labels(name)

    async def count(self, events: AsyncGenerator[Event, None]) -> AsyncGenerator[Event, None]:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, PageDone):
                    self._count_page(event)
                yield event

    def count_nodes(self, analysed_on: str, decoded_on: str | None) -> None:
        self._analysed.labels(analysed_on).inc()
        if decoded_on:
            self._node_pages.labels(decoded_on).inc()

    def _count_page(self, done: PageDone) -> None:
        if done.failed:
            self._pages.labels("failed").inc()
        else:
            self._pages.labels("doubtful" if done.page.problems else "sound").inc()
        if done.page.route:
            self._routes.labels(done.page.route).inc()
        self._tokens.inc(sum(region.timing.tokens for region in done.page.regions if region.timing))
        for name, tried, helped in done.repairs:
            self._tried.labels(name).inc(tried)
            self._helped.labels(name).inc(helped)
