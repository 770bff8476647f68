"""Choosing papers by metadata, by a list to exclude, and by sampling."""

import gzip
import json
from datetime import date

import pytest

from pagefork import PageforkError
from pagefork.weak_labels.corpus.inputs import PaperInput
from pagefork.weak_labels.corpus.listing import Listing
from pagefork.weak_labels.corpus.selection import Filters, Selection

CC_BY = "http://creativecommons.org/licenses/by/4.0/"
RECORDS = {
    "2001.00001": (CC_BY, "cs.CL cs.LG", "Thu, 2 Jan 2020 10:00:00 GMT"),
    "2106.00002": ("http://creativecommons.org/licenses/by-nc-sa/4.0/", "math.AG", "Tue, 1 Jun 2021 10:00:00 GMT"),
    "2201.00003": ("http://arxiv.org/licenses/nonexclusive-distrib/1.0/", "math-ph", "Mon, 3 Jan 2022 10:00:00 GMT"),
    "hep-th/9901004": (None, "hep-th", "Fri, 1 Jan 1999 10:00:00 GMT"),
}
NAMES = ["2001.00001v2", "2106.00002", "2201.00003", "hep-th9901004", "My Thesis"]


@pytest.fixture
def metadata(tmp_path):
    rows = (
        {"id": id_, "license": licence, "categories": subjects, "versions": [{"version": "v1", "created": created}]}
        for id_, (licence, subjects, created) in RECORDS.items()
    )
    (file := tmp_path / "metadata.json.gz").write_bytes(gzip.compress("\r\n".join(map(json.dumps, rows)).encode()))
    return str(file)


def chosen(names=NAMES, **filters):
    batches = Selection(Filters(**filters)).choose([PaperInput(name, name)] for name in names)
    return [paper.name for batch in batches for paper in batch]


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({}, [0, 1, 2, 3, 4]),
        ({"licences": ("cc-by",)}, [0]),
        ({"licences": ("arxiv", "cc-by-nc-sa")}, [1, 2, 3]),
        ({"subjects": ("math", "cs.lg")}, [0, 1]),
        ({"since": date(2021, 6, 1)}, [1, 2]),
        ({"until": date(2021, 6, 1), "subjects": ("hep-th", "math-ph")}, [3]),
    ],
)
def test_metadata_filters(metadata, filters, kept):
    assert chosen(metadata=metadata, **filters) == [NAMES[index] for index in kept]


def test_each_paper_gets_its_licence(metadata):
    selection = Selection(Filters(metadata))
    assert [selection.licence(PaperInput(name, "")) for name in ("2001.00001v3", "hep-th9901004", "x")] == [
        CC_BY,
        None,
        None,
    ]


def test_excluded_ids_go_in_all_their_versions_however_they_are_typed(tmp_path):
    lines = ["# a benchmark", "arXiv:2001.00001v1 ", "", "https://arxiv.org/abs/hep-th/9901004v2", "my thesis.tar.gz"]
    (tmp_path / "ids").write_text("\r\n".join([*lines, "2201.00003_pg4.pdf"]), "utf-8-sig")
    assert chosen(exclude=str(tmp_path / "ids")) == ["2106.00002"]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("in/p1.gz", "p1"),
        (r"C:\My papers\p 1.tar.gz", "p 1"),
        ("emcee.pdf", "emcee"),
        ("10.48550/arXiv.1708.00137", "1708.00137v2"),
        ("https://doi.org/10.48550/arXiv.hep-th/9901004", "hep-th9901004"),
        ("1708.0013", "1708.00130"),
        ("704.001", "0704.0010"),
        ('["1708.00137", "my thesis"]', "My Thesis"),
        ('[\n  "1708.00137",\n  "emcee"\n]', "emcee"),
        ('{"id": "1708.00137"}', "1708.00137"),
    ],
)
def test_an_entry_to_exclude_is_read_however_it_was_saved(tmp_path, text, name):
    (tmp_path / "ids").write_text(text)
    assert chosen([name, "1708.00131", "id"], exclude=str(tmp_path / "ids")) == ["1708.00131", "id"]


def test_entries_that_match_no_paper_are_reported(tmp_path):
    (tmp_path / "ids").write_text("# ids\n2106.00002 2106.09999\n10.1000/a-journals-doi\nMy thesis.pdf")
    for name in NAMES:
        (tmp_path / f"{name}.gz").touch()
    listing = Listing([str(tmp_path)], Selection(Filters(exclude=str(tmp_path / "ids"))))
    assert len(list(listing)) == 3
    assert "2 entries of --exclude, which match no paper (10.1000/a-journals-doi, 2106.09999)" in next(
        listing.skipped.lines()
    )


def test_a_dataset_records_a_list_as_the_first_release_did(tmp_path):
    (tmp_path / "ids").write_text("arXiv:2001.00001v1\nmy thesis.tar.gz\n")
    assert Selection(Filters(exclude=str(tmp_path / "ids"))).settings()["exclude"] == "4 ids, sha256 4f9a0aa7d0b217ac"


def test_a_sample_is_spread_over_the_corpus_and_the_same_in_any_order():
    names = [f"2001.{number:05}" for number in range(1000)]
    sample = chosen(names, limit=20)
    assert len(set(sample)) == 20 and min(sample) < names[250] and max(sample) > names[750]
    assert chosen(names[::-1], limit=20) == sample


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"subjects": ("math",)}, "only with --metadata"),
        ({"licences": ("mit",), "metadata": __file__}, "'mit' is not one of arXiv's licences"),
        ({"metadata": __file__}, "line 1 of .* is not a record"),
        ({"exclude": "nowhere.txt"}, "nowhere.txt cannot be read"),
        ({"limit": 0}, "at least 1"),
    ],
)
def test_a_bad_setting_is_named(filters, message):
    with pytest.raises(PageforkError, match=message):
        chosen(**filters)
