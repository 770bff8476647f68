"""A stand-in for a model that has learned one page by heart, and the scheduler run on it."""

import asyncio
from dataclasses import replace

from PIL import Image

from pagefork import Options
from pagefork.layout.analysis import Analysis
from pagefork.model.card import Card
from pagefork.model.codec import Codec
from pagefork.model.markups.respelling import respelled
from pagefork.page import Page
from pagefork.reading.structure import Structure
from pagefork.serving.analysis.plan import Plan
from pagefork.serving.analysis.steps import Pending, finish
from pagefork.serving.decoding.scheduler import Scheduler
from pagefork.serving.engines.interface import Choice
from pagefork.serving.handover import ModelAnswer, ModelTask
from pagefork.serving.page_parser import Models
from tests.support import samples
from tests.support.samples import noise

BLOCKS = tuple(replace(b, content=respelled(b.content)) if b.category == "formula" else b for b in samples.BLOCKS)


PROSE = "The sea rises twice a day, and the height of each tide follows the moon, as every sailor on this coast knows. "


class Recital:
    """Goes on with the first known path that a request begins and allows, a token a turn of the event loop."""

    room = 9000

    def __init__(self, paths, trunks=1):
        self.paths, self.log, self._trunks = list(paths), [], trunks
        self.logprobs = {}  # It is sure of each token that is not here.

    async def generate(self, request):
        start = len(request.tokens)
        paths = self.paths[: self._trunks] if request.urgent else self.paths[self._trunks :]
        paths = [path for path in paths if path[:start] == request.tokens and path[start:]]
        paths = [path for path in paths if path[start] in (request.allowed or {path[start]})]
        path = next(path for path in paths if not (request.min_tokens and path[start] in request.stops))
        for token in path[start : start + request.max_tokens]:
            await asyncio.sleep(0)
            self.log.append((self.paths.index(path), token))
            yield Choice(token, self.logprobs.get(token, 0.0))
            if token in request.stops:
                return


def inked(blocks):
    image = Image.new("RGB", (400, 400), "white")
    for block in blocks:
        box = [round(400 * edge) for edge in block.bbox]
        image.paste(noise(400, 400).crop(box), box[:2])
    return image


def model_with(folder, markup):
    return replace(Codec.load(folder), card=Card(markup, 256))


def decode(model, streams, ink, seen=None, **options):
    on_region = (seen if seen is not None else []).append
    return asyncio.run(Scheduler(model.markup, model.repairs, streams, ink, Options(**options), on_region).decode())


def parse(model, streams, image=None, seen=None, **options):
    analysis = Analysis.of(Page("page", 0, 200, 200), image or inked(BLOCKS), ())
    decoded = decode(model, streams, analysis.ink, seen, **options)
    pending = Pending(analysis, Plan("model"), ModelTask(analysis.image, analysis.ink), Structure())
    page = finish(pending, ModelAnswer(decoded.blocks, decoded.problems), Options(**options), Models()).done.page
    return replace(page, regions=tuple(replace(region, words_from=None) for region in page.regions))


def untimed(page):
    """Its regions as a label would have them, with no timing and no score."""
    return tuple(replace(region, timing=None, score=None) for region in page.regions)
