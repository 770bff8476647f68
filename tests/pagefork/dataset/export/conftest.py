import io
from dataclasses import replace

import pytest
from PIL import Image, ImageDraw

from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Page, Region
from pagefork.pipelines.cli import main
from tests.support.samples import BLOCKS, write_dataset

SIZE = (200, 300)
TAGS = (
    Region(0, "text", Box(0.1, 0.1, 0.9, 0.2), 0, "Type <image>, <video> or <|image_pad|> in 潮汐, if $a<image>b$."),
    Region(1, "code", Box(0.1, 0.3, 0.9, 0.4), 1, "<image>\n\n  a && b\n<audio>"),
    Region(2, "code", Box(0.1, 0.5, 0.9, 0.6), 2, "<p>"),
    Region(3, "tabular", Box(0.1, 0.7, 0.9, 0.8), 3, "<table><tr><td>&lt;image&gt;</td></tr></table>"),
)


def drawn(name, regions=BLOCKS, problems=(), kind="PNG"):
    """A page whose formulas and tables are black boxes. As with a PDF, its size is half that of its image."""
    image = Image.new("L", SIZE, "white")
    for region in (region for region in regions if region.category in ("formula", "tabular")):
        x0, y0, x1, y1 = map(round, region.bbox.scaled(*SIZE))
        ImageDraw.Draw(image).rectangle((x0, y0, x1 - 1, y1 - 1), "black")
    image.save(file := io.BytesIO(), kind)
    return Page(name, 0, SIZE[0] / 2, SIZE[1] / 2, tuple(regions), problems), file.getvalue()


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    """A `validation_share` of a third holds `tides` out."""
    nested = (Region(9, "section", Box(0.1, 0.05, 0.9, 0.84)), *(replace(block, parent=9) for block in BLOCKS))
    papers = {
        "pendulum": [drawn("pendulum_0", nested), drawn("pendulum_1", problems=("ink in no block",))],
        "sorting": [drawn("sorting_0", TAGS), drawn("sorting_1", kind="JPEG")],
        "tides": [drawn("tides_0")],
    }
    return write_dataset(tmp_path_factory.mktemp("d"), {name: LabelledPaper(None, own) for name, own in papers.items()})


@pytest.fixture
def export(dataset, tmp_path):
    def export(layout, *words, source=dataset, output=tmp_path / "out"):
        main(["export", str(source), "--to", layout, "-o", str(output), "--validation-share=0.34", *map(str, words)])
        return output

    return export
