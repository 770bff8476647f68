"""The ids of sources, and papers that are set again in other fonts, sizes and columns."""

from collections import Counter

import pymupdf

from pagefork.dataset.variants import source_of, style_of
from pagefork.weak_labels.naming import SourceIds
from pagefork.weak_labels.paper import with_restyled
from tests.support.samples import document


def test_the_same_bytes_have_one_id_and_other_bytes_another():
    ids = SourceIds({"old@report.0": "aa", "kept": "bb"})
    given = [("renamed", "aa"), ("old", "aa"), ("kept", "cc"), ("new", "dd"), ("copy", "dd"), ("new", "ee")]
    assert [ids.give(*own) for own in given] == ["old", None, "kept~cc", "new", None, "new~ee"]


def test_a_restyled_paper_has_the_same_words_in_another_font_size_and_columns():
    words = "Rivers carry silt to the sea, and the sea gives a little of it back. " * 6
    source = document(rf"\section{{Silt}}{words} So $x^2$ grows.").encode()
    looks, labels = {}, []
    for paper_id, labeller in with_restyled(2, "silt").items():
        paper = labeller(paper_id, source, 120)
        ((page, _),) = paper.pages
        assert page.name == f"{paper_id}_0" and source_of(paper_id) == "silt" and not page.problems
        spans = pymupdf.open(stream=paper.pdf)[0].get_texttrace()
        (font, size), _ = Counter((span["font"], span["size"]) for span in spans for _ in span["chars"]).most_common()[
            0
        ]
        looks[paper_id] = font, size, page.blocks[1].bbox.width < 0.4
        labels.append([(block.category, block.content) for block in page.blocks])
    assert labels[0] == labels[1] == labels[2]
    fonts, sizes, is_narrow = zip(*looks.values(), strict=True)
    assert len(set(fonts)) == len(set(sizes)) == 3 and is_narrow == (False, True, False)
    assert list(map(style_of, looks)) == [None, "restyled", "restyled"]
