"""What `pagefork stats` counts."""

import json

import pyarrow.parquet as pq
import pytest

from pagefork import Dataset, PageforkError
from pagefork.dataset.scripts import scripts_of
from pagefork.dataset.writer import LabelledPaper, PaperOutcome
from pagefork.page import Box, Page, Region
from pagefork.pipelines.cli import main
from tests.support.samples import STORED, dataset_writer, write_dataset


def page(text, *problems):
    regions = (Region(0, "text", Box(0, 0, 1, 1), 0, text), Region(1, "graphic", Box(0, 0, 1, 1), 1))
    return Page("a", 0, 1, 1, regions, problems), b"pixels"


@pytest.fixture
def dataset(tmp_path):
    papers = {
        "a": [page("Tides"), page("Ebb", "words differ, in block 1", "words differ, in block 2")],
        "b@exam.0": [page("Приливы")],
        "b@exam.1": [page("潮汐", "words differ, in block 7")],
    }
    write_dataset(tmp_path, {name: LabelledPaper(None, pages) for name, pages in papers.items()})
    with dataset_writer(tmp_path) as writer:
        writer.fail(PaperOutcome("b@form.0", "", reason="the paper has 2,001 pages"))
        writer.save_failures()
    return tmp_path


def figures(dataset, capsys):
    main(["stats", str(dataset), "--json"])
    return json.loads(capsys.readouterr().out)


def test_it_counts_yield_problems_categories_scripts_and_styles(dataset, capsys):
    found = figures(dataset, capsys)
    assert [found[name] for name in ("labelled", "failed", "yield", "pages", "verified")] == [3, 1, 0.75, 4, 2]
    assert (found["failures"], found["problems"]) == ({"the paper has … pages": 1}, {"words differ": 2})
    assert found["categories"] == {"text": 4, "graphic": 4}
    assert found["scripts"] == {"Latin": 2, "Cyrillic": 1, "Han": 1}
    styles = {name: (own["yield"], own["pages"], own["verified_share"]) for name, own in found["styles"].items()}
    assert styles == {"(as written)": (1, 2, 0.5), "exam": (1, 2, 0.5), "form": (0, 0, None)}
    main(["stats", str(dataset)])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"Papers: 3 labelled, 1 failed. Yield: 75.0%.", "2 words differ", "2 0 2 50.0% exam"} < set(lines)


def test_it_counts_the_tokens_of_the_default_model_or_of_another(dataset, capsys, granite, random_qwen):
    from transformers import AutoTokenizer

    for model, flags in ((granite, []), (random_qwen, ["--model", str(random_qwen)])):
        tokenizer = AutoTokenizer.from_pretrained(model)
        tokens = sum(len(tokenizer.tokenize(text)) for text in ("Tides", "Ebb", "Приливы", "潮汐"))
        main(["stats", str(dataset), "--json", *flags])
        assert json.loads(capsys.readouterr().out)["tokens"] == {"text": tokens}


def test_it_reads_no_image(dataset, capsys):
    before, (shard,) = figures(dataset, capsys), dataset.glob("pages/*")
    columns = pq.read_metadata(shard).row_group(0).to_dict()["columns"]
    (images,) = (column for column in columns if column["path_in_schema"] == "image.bytes")
    with shard.open("r+b") as file:
        file.seek(images["dictionary_page_offset"] or images["data_page_offset"])
        file.write(bytes(images["total_compressed_size"]))
    with pytest.raises(PageforkError, match="damaged"):
        next(Dataset(dataset).pages())
    assert figures(dataset, capsys) == before


def test_it_reads_the_first_version_and_names_what_is_no_dataset(tmp_path, capsys):
    assert figures(STORED / "dataset-1", capsys)["pages"] == 1
    with pytest.raises(SystemExit, match="is not a dataset"):
        main(["stats", str(tmp_path)])


@pytest.mark.parametrize(
    ("regions", "scripts"),
    [
        ([("text", "المد والجزر في البحر X"), ("heading", "ज्वार भाटा")], {"Arabic", "Devanagari"}),
        ([("text", "潮の満ち引きとデータ")], {"Han", "Hiragana", "Katakana"}),
        ([("text", r"조석 $\alpha + \beta$"), ("formula", r"\frac{a}{b}"), ("code", "print")], {"Hangul"}),
        ([("tabular", '<table><tr><td colspan="2">גאות</td></tr></table>')], {"Hebrew"}),
        ([("text", "Ｔｉｄｅ 𝐀 №"), ("graphic", None)], {"Latin"}),
        ([("page_number", "12")], set()),
    ],
)
def test_a_pages_scripts_are_those_of_its_words(regions, scripts):
    assert scripts_of(regions) == scripts
