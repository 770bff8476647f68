"""The lines of a PDF's text layer are joined as the pieces of any paragraph are."""

import pytest

from pagefork.page import Box, Region
from pagefork.serving.engines.detector_text import as_content


@pytest.mark.parametrize(
    ("layer", "content"),
    [
        ("high\n\n  tide  for $5", r"high tide for \$5"),
        ("mo-\ntion", "motion"),
        ("Navier-\nStokes", "Navier-Stokes"),
        ("潮\n汐", "潮汐"),
        (" \n", ""),
    ],
)
def test_lines_are_joined(layer, content):
    assert as_content(Region(0, "text", Box(0, 0, 1, 1)), layer) == content
