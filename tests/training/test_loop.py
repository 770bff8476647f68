"""The training loop under FSDP, on one worker and on several. `end_to_end/` has it on Ray."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pymupdf
import pytest
import torch
import torch.distributed.checkpoint as dcp
from safetensors.torch import load_file, save_file

from pagefork import Document, PageforkError
from pagefork.dataset import Dataset
from pagefork.dataset.labels import read
from pagefork.dataset.split import is_held_out
from pagefork.dataset.writer import LabelledPaper
from pagefork.model.card import Card
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES
from pagefork.page import Box, Page, Region
from pagefork.pipelines.cli import main
from pagefork.pipelines.train import sources_of, train_in_turn
from pagefork.training import checkpoint
from pagefork.training.branches.sharding import Plan, plan
from pagefork.training.config import read_config
from pagefork.training.data.corpus import count, read_sources
from pagefork.training.data.sides import HeldOut
from pagefork.weak_labels.importing.job import import_files
from tests.support.samples import OMNIDOCBENCH, WORDS, strip_pdf, write_dataset
from tests.support.workers import assert_same, metrics, train

MIXED = {"steps": 4, "global_batch": 5, "augment": 0.5, "validation_share": 0.34, "validate_every": 2}


@pytest.fixture
def configure(small_dataset, tmp_path):
    def make(output="run", **overrides):
        places = {"dataset": str(small_dataset), "output": str(tmp_path / output)}
        small = {"sequence_tokens": 400, "image_px": 128, "global_batch": 1, "wandb": "disabled"}
        return read_config("tiny", places | small | overrides)

    return make


@pytest.fixture(scope="module")
def alone(small_dataset, tmp_path_factory):
    places = {"dataset": str(small_dataset), "output": str(tmp_path_factory.mktemp("alone"))}
    config = read_config("tiny", places | {"sequence_tokens": 400, "image_px": 128} | MIXED)
    return config, train(config)


def test_the_loss_falls_and_every_figure_is_logged(alone):
    config, (first, *_, last) = alone
    assert last["loss"] < 0.9 * first["loss"] and last["validation_loss"] < first["loss"]
    assert (
        min(last["layout_loss"], last["content_loss"]) < last["loss"] < max(last["layout_loss"], last["content_loss"])
    )
    assert last["fill"] == last["tokens"] / (5 * 400) and 0 < last["mfu"] < 1
    assert min(last[name] for name in ("tokens_per_s", "peak_memory_gb", "seconds")) > 0
    boxes = next(Path(config.output).glob("wandb/offline-run-*/files/media/metadata/boxes2D/*"))
    assert "heading" in json.loads(boxes.read_text())["class_labels"].values()


@pytest.mark.parametrize(
    ("nodes", "memory_bytes"),
    [("aa", None), ("aa", 10**7), ("ab", None), ("aabb", 3 * 10**7)],
    ids=["sharded", "sharded, short of memory", "replicated", "both, short of memory"],
)
def test_any_workers_give_the_same_run_though_their_shares_are_unequal(configure, alone, nodes, memory_bytes):
    assert_same(train(configure(workers=len(nodes), **MIXED), nodes, memory_bytes), alone[1])


def test_two_workers_of_which_one_dies_resume_on_one(configure, alone):
    broken = train(configure(workers=2, checkpoint_every=2, **MIXED), dies_in_step=4)
    resumed = train(configure(**MIXED))
    assert_same(resumed, alone[1])
    assert resumed[:2] == broken[:2] and resumed[2]["seconds"] != broken[2]["seconds"]
    with pytest.raises(PageforkError, match="holds a run with seed = 0"):
        train(configure(**MIXED, seed=1))


@pytest.mark.parametrize(
    ("sharding", "weights", "nodes", "expected"),
    [
        ("auto", 1.7e9, "a" * 8 + "b" * 8, Plan(2, 8, True)),
        ("full", 1.7e9, "a" * 8 + "b" * 8, Plan(1, 16, True)),
        ("auto", 8e9, "a" * 8 + "b" * 8, Plan(2, 8, False)),
        ("auto", 30e9, "a" * 8 + "b" * 8, Plan(1, 16, False)),
        ("node", 1.7e9, "a" * 8 + "b" * 4, Plan(3, 4, True)),
    ],
)
def test_a_model_that_fits_is_sharded_within_each_node(sharding, weights, nodes, expected):
    assert plan(sharding, weights, nodes, 80e9, torch.bfloat16) == expected


def test_cached_features_are_used_and_change_nothing(configure, alone, tmp_path):
    settings = MIXED | {"feature_cache": str(tmp_path / "cache")}
    assert_same(train(configure(**settings)), alone[1])
    for file in (files := list(tmp_path.glob("cache/*/*/*.safetensors"))):
        (features,) = load_file(file).values()
        assert len(features) == 2, "the deepstack layer's are kept too"
        save_file({"features": -features}, file)
    assert train(configure("again", **settings))[0]["loss"] != pytest.approx(alone[1][0]["loss"], rel=1e-6)
    train(configure("other tower", **settings | {"seed": 1, "steps": 1}))
    assert files and len(list(tmp_path.glob("cache/*"))) == 2


@pytest.mark.parametrize("recompute", [False, True])
def test_what_is_recomputed_changes_nothing(configure, alone, recompute):
    assert_same(train(configure(**MIXED, recompute=recompute)), alone[1])


def test_without_packing_each_sequence_is_one_page(configure, alone):
    assert {line["pages"] for line in train(configure(steps=2, global_batch=5, packing=False))} == {5}
    assert alone[1][0]["pages"] > 5


def test_bf16_computes_in_bf16_and_keeps_all_state_in_fp32(configure, tmp_path):
    (low,), (full,) = train(configure(steps=1, precision="bf16")), train(configure("full", steps=1))
    assert low["loss"] != full["loss"] and low["loss"] == pytest.approx(full["loss"], rel=0.01)
    stored = dcp.FileSystemReader(tmp_path / "run/checkpoints/step-00000001").read_metadata().state_dict_metadata
    assert any("exp_avg" in name for name in stored)
    assert {item.properties.dtype for item in stored.values() if hasattr(item, "properties")} == {torch.float32}
    # The export is the model that the loss saw: its decoder is rounded as it was for compute, and nothing else is.
    low, full = (load_file(tmp_path / run / "model/model.safetensors") for run in ("run", "full"))
    rounded = {name for name in low if torch.equal(low[name], low[name].bfloat16().float())}
    decoder = {name for name in low if "visual" not in name}
    assert decoder <= rounded and all(torch.equal(low[name], full[name]) for name in low.keys() - decoder)
    assert not any(torch.equal(full[name], full[name].bfloat16().float()) for name in decoder)


@pytest.mark.parametrize(("objective", "markup"), [("tree", "doctags-blind"), ("sequential", "doctags-zero-shot")])
def test_a_doctags_model_is_exported_with_its_tower_unchanged(configure, random_granite, tmp_path, objective, markup):
    train(
        configure(
            model=str(random_granite),
            markup="doctags-blind",
            objective=objective,
            image_px=1024,
            steps=1,
            sequence_tokens=700,
        )
    )
    assert Codec.load(tmp_path / "run/model").card == Card(markup, 1024)
    before, after = (load_file(folder / "model.safetensors") for folder in (random_granite, tmp_path / "run/model"))
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "text_model" in name}


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_trains_alike_on_two_workers_and_its_export_parses(configure, random_model, tmp_path, family):
    settings = {"model": str(random_model(family)), "steps": 3, "global_batch": 2, "sequence_tokens": 600}
    lines = train(configure(**settings))
    assert lines[-1]["loss"] < 0.9 * lines[0]["loss"]
    assert_same(train(configure("sharded", workers=2, **settings)), lines)
    (pdf := tmp_path / "a.pdf").write_bytes(strip_pdf("Ebb"))
    model = str(tmp_path / "sharded/model")
    main(["parse", str(pdf), "-o", str(tmp_path / "out"), "--model", model, "--engine", "local", "--layout-only"])
    assert len(Document.load(tmp_path / "out/a.json").pages) == 1


def test_a_run_starts_from_an_earlier_model_and_its_card_names_no_path(configure, alone, tmp_path):
    config, (first, *_) = alone
    (line,) = train(configure(**MIXED | {"steps": 1}, model=f"{config.output}/model"))
    assert line["tokens"] == first["tokens"] and line["loss"] < 0.9 * first["loss"]
    card = (tmp_path / "run/model/README.md").read_text()
    assert '"began_from": "model"' in card and '"steps": 1,' in card and "/" not in card


@pytest.mark.skipif(not OMNIDOCBENCH.exists(), reason="needs OmniDocBench's sample")
def test_omnidocbenchs_pages_train_beside_labelled_papers(configure, examples_dataset, tmp_path):
    labels = read(str(OMNIDOCBENCH / "OmniDocBench_demo.json"), is_truth=False)
    report = import_files([OMNIDOCBENCH / "images"], labels, clean := str(tmp_path / "clean"), "OpenDataLab")
    assert report.counts == {"imported": 18, "pages": 18, "doubtful": 0} and not report.failures
    lines = train(configure(dataset=[str(examples_dataset), clean], weight=[1, 1], steps=4, sequence_tokens=4096))
    (lane,) = json.loads((tmp_path / "run/checkpoints/step-00000004/progress.json").read_text())["lanes"]
    used = [taken - sum(place[0] == source for place in lane["held"]) for source, taken in enumerate(lane["taken"])]
    assert min(used) >= 3 and lines[-1]["loss"] < lines[0]["loss"]
    assert '"labels": "OpenDataLab"' in (tmp_path / "run/model/README.md").read_text()


def test_a_model_from_elsewhere_is_not_overwritten(configure, tmp_path):
    (tmp_path / "run/model").mkdir(parents=True)
    (tmp_path / "run/model/config.json").write_text("{}")
    with pytest.raises(PageforkError, match="holds a model"):
        train(configure())


def test_a_diverging_run_stops_before_a_checkpoint(configure, tmp_path):
    with pytest.raises(PageforkError, match="lower learning_rate"):
        train(configure(learning_rate=1e30, steps=9))
    with pytest.raises(PageforkError, match="step 1 left weights that are not finite"):
        train(configure(learning_rate=1e30, weight_decay=1e30, steps=9, checkpoint_every=1))
    assert not list(tmp_path.glob("run/checkpoints/step-*"))


def test_pages_that_do_not_fit_are_counted_or_refused(configure):
    assert train(configure(sequence_tokens=150, steps=1))[-1]["pages_too_long"] > 0
    with pytest.raises(PageforkError, match="sequence_tokens is 20"):
        train(configure("none", sequence_tokens=20))


def test_the_sequential_baseline_learns_the_same_pages_and_reads_them_in_one_stream(configure, tmp_path):
    pdf, papers = pymupdf.open(stream=strip_pdf(*WORDS[:2])), {}
    for place, (word, page) in enumerate(zip(WORDS, pdf, strict=False)):
        left = 0.04 + 0.3 * place
        blocks = (
            Region(0, "graphic", Box(left, 0.1, left + 0.1, 0.9), 0),
            Region(1, "text", Box(left + 0.1, 0.1, left + 0.27, 0.9), 1, word),
        )
        papers[word] = LabelledPaper(None, [(Page(word, 0, 200, 16, blocks), page.get_pixmap(dpi=144).tobytes())])
    dataset, settings = write_dataset(tmp_path / "d", papers), {"sequence_tokens": 200, "validation_share": 0}
    train(configure(dataset=str(dataset), objective="sequential", steps=120, **settings))
    pdf.save(tmp_path / "a.pdf")
    main(
        [
            "parse",
            str(tmp_path / "a.pdf"),
            "-o",
            str(tmp_path / "out"),
            "--model",
            str(tmp_path / "run/model"),
            "--engine",
            "local",
        ]
    )
    pages = Document.load(tmp_path / "out/a.json").pages
    assert [[block.content for block in page.blocks] for page in pages] == [[None, "Ebb"], [None, "Flood"]]


@pytest.mark.parametrize("name", ["__0_0.distcp", ".metadata", "progress.json"])
def test_a_cut_checkpoint_is_named_and_the_run_goes_on_from_the_one_before(configure, alone, tmp_path, capsys, name):
    train(config := configure(checkpoint_every=2, **MIXED))
    older, newer = (tmp_path / f"run/checkpoints/step-0000000{step}" / name for step in (2, 4))
    newer.write_bytes(newer.read_bytes()[:-9])
    assert checkpoint.latest(config, says_damage=True).step == 2 and f"{newer} is damaged" in capsys.readouterr().err
    assert_same(train(config), alone[1])
    assert checkpoint.latest(config).step == 4
    for file in (older, newer):
        file.write_bytes(b"")
    with pytest.raises(PageforkError, match=f"{older} is damaged or cut off, and no checkpoint before it is whole"):
        checkpoint.latest(config)


def test_what_the_user_puts_in_the_models_folder_stays(configure, tmp_path):
    train(configure(steps=1))
    model = tmp_path / "run/model"
    (model / "notes.txt").write_text("mine")
    weights = (model / "model.safetensors").read_bytes()
    train(config := configure(steps=2))
    assert (model / "notes.txt").read_text() == "mine" and (model / "model.safetensors").read_bytes() != weights
    (model / "README.md").write_text("my card")
    train_in_turn([config])  # It is finished, so it starts no cluster.
    with pytest.raises(PageforkError, match=r"model/README\.md exists"):
        train_in_turn([configure(steps=3)])
    assert (model / "README.md").read_text() == "my card" and len(metrics(config.output)) == 2


def test_a_resumed_run_keeps_its_list_of_wrong_pages(configure, tmp_path, capsys):
    (wrong := tmp_path / "wrong.txt").write_text("sorting_1\nsorting_9\n")
    config = configure(steps=1, exclude_pages=str(wrong))
    began = sources_of(config)
    assert "--exclude-pages: 1\nNames in --exclude-pages that match no page: 1 (sorting_9)" in capsys.readouterr().err
    train(config)
    assert "wrong.txt" not in (tmp_path / "run/model/README.md").read_text()
    wrong.write_text("tides_0\n")
    assert sources_of(config) == began and "keeps the list that it began with" in capsys.readouterr().err
    wrong.unlink()
    assert sources_of(config) == began and count(began[0].training) == 14
    with pytest.raises(PageforkError, match="holds a run with exclude_pages = "):
        sources_of(configure(steps=1))


def test_a_split_that_comes_out_empty_takes_one_paper_unless_its_run_began_without(configure, small_dataset, tmp_path):
    (page,) = islice(Dataset(str(small_dataset)).pages(), 1)
    names = list(islice((name for name in map(str, range(99)) if not is_held_out(name, 0.02)), 35))
    config = configure(
        dataset=str(write_dataset(tmp_path / "d", dict.fromkeys(names, LabelledPaper(None, [page])))), steps=1
    )
    for held_out, counts in ((None, (34, 1)), (HeldOut(0.02), (35, 0))):
        (source,) = read_sources(config, None, held_out)
        assert (count(source.training), count(source.validation)) == counts
    assert "validation_loss" in train(config)[0]
    assert read_sources(config, None, checkpoint.latest(config).held_out) == read_sources(config)


def test_a_checkpoint_from_before_sound_layouts_resumes_with_its_pages(alone, tmp_path):
    config = alone[0].model_copy(update={"output": str(shutil.copytree(alone[0].output, tmp_path / "run"))})
    began, file = sources_of(config), checkpoint.latest(config).folder / "progress.json"
    saved = json.loads(file.read_text())
    saved["config"]["verified_only"] = True
    file.write_text(json.dumps(saved))
    with pytest.raises(PageforkError, match="holds a run with verified_only = True"):
        sources_of(config)
    del saved["held_out_lots"], saved["validates_unverified"]
    file.write_text(json.dumps(saved))
    assert sources_of(config) == sources_of(config.model_copy(update={"verified_only": True})) == began
    saved["config"]["verified_only"] = False
    file.write_text(json.dumps(saved))
    assert checkpoint.latest(config.model_copy(update={"verified_only": False})).held_out.validates_unverified
    with pytest.raises(PageforkError, match="holds a run with verified_only = False"):
        sources_of(config)


@pytest.mark.long
@pytest.mark.parametrize("lora_rank", [0, 4])
def test_a_compiled_run_on_two_workers_is_the_eager_run(configure, lora_rank):
    """Its packs are padded, one of them is idle, and it validates."""
    settings = MIXED | {"lora_rank": lora_rank}
    compiled, eager = train(configure("compiled", workers=2, compile=True, **settings)), train(configure(**settings))
    assert_same(compiled, eager, 1e-3)
    assert (compiled[0]["compiled"], eager[0]["compiled"]) == (1, 0)
