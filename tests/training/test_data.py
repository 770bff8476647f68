"""From datasets to batches, with no model."""

import io
import json
import random
from collections import Counter
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from pagefork import PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset.split import lot_of
from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Page, Region
from pagefork.training.config import read_config
from pagefork.training.data.augment import Sample, scanned
from pagefork.training.data.corpus import count, read_sources, validation_pages
from pagefork.training.data.lanes import Lane, LeftOut
from pagefork.training.data.order import PageOrder
from pagefork.training.data.window import best_fit
from pagefork.training.scaling import compare
from tests.support.samples import ROOT, write_dataset


class Named(NamedTuple):
    name: str
    size: int


def dataset(folder, papers, pages=10):
    made = {p: LabelledPaper(b"", [(Page(f"{p}_{i}", i, 1, 1), b"") for i in range(pages)]) for p in papers}
    return str(write_dataset(folder, made))


def configure(*datasets, **more):
    return read_config("tiny", {"dataset": list(datasets), "output": "o", "validation_share": 0} | more)


def lanes(config, size=lambda name: 1, states=None):
    orders = [
        PageOrder(source, config.seed, config.global_batch, config.global_batch) for source in read_sources(config)
    ]

    def prepare(sample):
        if (own := size(sample.page.name)) is None:
            raise LeftOut("pages_too_long", "it is long")
        return Named(sample.page.name, own)

    return [Lane(n, config, orders, prepare, states and states[n]) for n in range(config.global_batch)]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return dataset(tmp_path_factory.mktemp("large"), [f"p{number}" for number in range(12)])


@pytest.mark.parametrize("global_batch", [1, 4, 7, 200])
def test_each_epoch_has_every_page_once_in_a_new_order(large, global_batch):
    order = PageOrder(*read_sources(configure(large)), 0, global_batch, global_batch)
    epochs = [
        [order.page(epoch, offset)[0].name for lane in range(global_batch) for offset in order.stretch(lane, epoch)]
        for epoch in range(2)
    ]
    assert len(set(epochs[0])) == len(epochs[0]) == 120
    assert sorted(epochs[0]) == sorted(epochs[1]) and epochs[0] != epochs[1]


def test_packing_and_resuming_skip_and_repeat_no_page(large):
    config, size = configure(large, global_batch=3), lambda name: random.Random(name).randint(20, 50)
    unbroken, resumed, seen = lanes(config, size), lanes(config, size), Counter()
    for _ in range(10):
        batches = [lane.take(160) for lane in unbroken]
        assert batches == [lane.take(160) for lane in resumed]
        assert all(152 <= sum(item.size for item in batch) <= 160 for batch in batches)
        seen.update(item.name for batch in batches for item in batch)
        resumed = lanes(config, size, json.loads(json.dumps([lane.state() for lane in resumed])))
    order, drawn = PageOrder(*read_sources(config), 0, 3, 3), Counter()
    for lane in resumed:
        places = [(epoch, offset) for epoch in range(3) for offset in order.stretch(lane.number, epoch)]
        drawn.update(order.page(*place)[0].name for place in places[: lane.state()["taken"][0]])
        seen.update(order.page(epoch, offset)[0].name for _, epoch, offset in lane.state()["held"])
    assert seen == drawn and len(seen) == 120


@given(st.lists(st.integers(1, 40), max_size=8), st.integers(0, 100))
def test_best_fit_is_the_best_of_all_subsets(sizes, room):
    sums = {sum(subset) for n in range(len(sizes) + 1) for subset in combinations(sizes, n)}
    chosen = best_fit(sizes, room)
    assert len(set(chosen)) == len(chosen)
    assert sum(sizes[index] for index in chosen) == max(total for total in sums if total <= room)


@pytest.mark.parametrize(("weight", "share"), [([], 1 / 13), ([1, 3], 0.75)])
def test_datasets_mix_by_weight_or_else_by_size(large, tmp_path, weight, share):
    own = lanes(configure(large, dataset(tmp_path, ["clean"]), weight=weight, global_batch=4))
    names = [item.name for _ in range(130) for lane in own for item in lane.take(1)]
    assert sum(name.startswith("clean") for name in names) / len(names) == pytest.approx(share, abs=0.01)


def test_pages_that_are_left_out_are_counted_and_a_dataset_of_them_is_refused(large):
    (lane,) = lanes(configure(large, global_batch=1), lambda name: None if name.endswith("_0") else 1)
    assert len({lane.take(1)[0].name for _ in range(108)}) == 108
    assert lane.state()["left_out"]["pages_too_long"] in (11, 12)
    with pytest.raises(PageforkError, match="cannot be used: it is long"):
        lanes(configure(large), lambda name: None)[0].take(1)


def test_balance_repeats_the_pages_of_a_rare_category(tmp_path):
    kinds = [["text", "title"], *[["text"]] * 17]
    pages = [Page(f"a_{i}", i, 1, 1, tuple(Region(0, k, Box(0, 0, 1, 1)) for k in own)) for i, own in enumerate(kinds)]
    location = write_dataset(tmp_path, {"a": LabelledPaper(None, [(page, b"") for page in pages])})
    (lane,) = lanes(configure(str(location), balance=0.5, global_batch=1))
    assert Counter(lane.take(1)[0].name for _ in range(20)) == {page.name: 1 for page in pages} | {"a_0": 3}


def test_pages_with_keeps_the_training_pages_of_those_categories(tmp_path):
    kinds = [["text"], ["text", "formula"], ["title"], ["tabular"]]
    pages = [Page(f"a_{i}", i, 1, 1, tuple(Region(0, k, Box(0, 0, 1, 1)) for k in own)) for i, own in enumerate(kinds)]
    location = str(write_dataset(tmp_path, {"a": LabelledPaper(None, [(page, b"") for page in pages])}))
    (lane,) = lanes(configure(location, pages_with=["tabular", "formula"], global_batch=1))
    assert Counter(lane.take(1)[0].name for _ in range(6)) == {"a_1": 3, "a_3": 3}
    with pytest.raises(PageforkError, match="no training page with code"):
        read_sources(configure(location, pages_with="code"))


def test_no_paper_both_trains_and_validates(large):
    config = configure(large, validation_share=0.4, validation_pages=15, global_batch=1)
    (source,), (lane,) = read_sources(config), lanes(config)
    kept_out = [page.name for rank in range(3) for page, _ in validation_pages([source], rank, 3)]
    trained = {lane.take(1)[0].name.split("_")[0] for _ in range(count(source.training))}
    assert len(set(kept_out)) == 15 and trained.isdisjoint(name.split("_")[0] for name in kept_out)
    with pytest.raises(PageforkError, match="validation-share 0"):
        read_sources(configure(large, validation_share=0.9999))


def names(source, side):
    return {page.name for group in getattr(source, side) for page, _ in Dataset(source.location).read(group)}


@pytest.mark.parametrize(("verified_only", "taken"), [("auto", "01"), ("true", "0"), ("false", "012")])
def test_pages_with_a_sound_layout_train_and_only_verified_ones_validate(tmp_path, verified_only, taken):
    kinds = [{}, {"problems": ("a formula",), "has_sound_layout": True}, {"problems": ("a box",)}]
    papers = {
        paper: LabelledPaper(b"", [(Page(f"{paper}_{i}", i, 1, 1, **kind), b"") for i, kind in enumerate(kinds)])
        for paper in ("sorting", "tides")
    }
    location = str(write_dataset(tmp_path, papers))
    (source,) = read_sources(configure(location, validation_share=0.34, verified_only=verified_only))
    assert (names(source, "training"), names(source, "validation")) == ({f"sorting_{i}" for i in taken}, {"tides_0"})


def test_every_dataset_of_a_mix_validates_and_no_paper_is_on_both_sides(tmp_path):
    lowest, *others = sorted(map(str, range(40)), key=lot_of)
    only, shared, last = others[-3:]
    mix = {"large": [lowest, *others[:3], shared], "small": [only, shared, last], "single": [only]}
    config = configure(
        *(dataset(tmp_path / name, papers, pages=1) for name, papers in mix.items()),
        validation_share=(lot_of(lowest) + lot_of(others[0])) / 2,
    )
    sources = read_sources(config)
    assert [names(each, "validation") for each in sources] == [{f"{lowest}_0", f"{shared}_0"}, {f"{shared}_0"}, set()]
    assert [count(each.training) for each in sources] == [3, 2, 1]
    assert not read_sources(config.model_copy(update={"dataset": config.dataset[1:2]}))[0].validation


def test_pages_marked_as_wrong_neither_train_nor_validate(tmp_path):
    (wrong := tmp_path / "wrong.txt").write_text("sorting_1\ntides_0\n")
    location = dataset(tmp_path / "d", ["sorting", "tides"], pages=3)
    config = configure(location, exclude_pages=str(wrong), validation_share=0.34, global_batch=1)
    (lane,) = lanes(config)
    assert {lane.take(1)[0].name for _ in range(9)} == {"sorting_0", "sorting_2"}
    assert [page.name for page, _ in validation_pages(read_sources(config), 0, 1)] == ["tides_1", "tides_2"]
    wrong.write_text("".join(f"{paper}_{index}\n" for paper in ("sorting", "tides") for index in range(3)))
    with pytest.raises(PageforkError, match="--exclude-pages leaves no page"):
        read_sources(config)


def test_a_resumed_run_keeps_to_the_files_that_it_began_with(tmp_path):
    config = configure(dataset(tmp_path, ["a"]))
    before = read_sources(config)
    dataset(tmp_path, ["b"])
    assert read_sources(config, [before[0].files]) == before != read_sources(config)
    (tmp_path / "pages" / before[0].files[0]).unlink()
    with pytest.raises(PageforkError, match="has lost pages/"):
        read_sources(config, [before[0].files])


@pytest.mark.parametrize("seed", range(8))
def test_a_scans_boxes_follow_its_ink(seed):
    image = Image.new("L" if seed % 2 else "RGB", (600, 900), "white")
    ImageDraw.Draw(image).rectangle((360, 45, 587, 134), "black")
    image.save(file := io.BytesIO(), "PNG")
    page = Page("a", 0, 600, 900, (Region(0, "graphic", Box(0.6, 0.05, 0.98, 0.15), 0),))
    sample = scanned(Sample(page, file.getvalue()), random.Random(seed))
    rows, columns = np.nonzero(np.asarray(sample.image().convert("L")) < 128)
    ink = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    assert sample.image().size == image.size and sample.page != page
    assert np.array(sample.page.regions[0].bbox) * (600, 900, 600, 900) == pytest.approx(ink, abs=1.5)


def test_efficiency_is_of_one_doubling():
    rows = compare({1: 100, 2: 62.5, 8: 62.5 / 1.5**2})
    assert [row["efficiency"] for row in rows] == [None, pytest.approx(0.8), pytest.approx(0.75)]


@pytest.mark.parametrize("file", sorted((ROOT / "training/configs").iterdir()), ids=lambda file: file.stem)
def test_shipped_configurations_are_valid(file):
    assert read_config(str(file), {"dataset": "d", "output": "o", "steps": "70000"}).steps == 70000


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lr": 1}, "lr: no such setting"),
        ({"workers": 3}, "at least workers"),
        ({"steps": "0"}, "steps: "),
        ({"weight": ["1", "2"]}, "weight has 2 values"),
        ({"weight": ["-1"]}, "weight: 0"),
        ({"attention": "flex"}, "flex on a cpu"),
        ({"device": "cuda"}, "no fp32"),
        ({"pages_with": ["table"]}, "pages_with has 'table', and the categories are .*tabular"),
        ({"prose_share": 0.5, "objective": "sequential"}, "prose_share goes with objective = tree"),
        ({"lora_alpha": 8}, "goes with a lora_rank"),
        ({"vision_learning_rate": 1e-5}, "goes with train_vision"),
        ({"train_vision": "projector", "feature_cache": "c"}, "feature_cache cannot go with training the projector"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(PageforkError, match=message):
        configure("d", **settings)
