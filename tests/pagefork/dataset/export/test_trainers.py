"""Each export in the loader of the trainer that it is for, with no network.

These trainers need other versions of transformers and datasets than ours, so each runs in an environment of its own.
`TRAINER_PYTHONS` lists those environments' interpreters, as `PATH` would. A trainer that none has is skipped.
"""

import json
import os

import pytest

from pagefork.page import BLOCKS
from tests.support.samples import NAMESPACES, run

LLAMA_FACTORY = """
from types import SimpleNamespace
from PIL import Image
from llamafactory.data.loader import _load_single_dataset
from llamafactory.data.mm_plugin import get_mm_plugin
from llamafactory.data.parser import get_dataset_list
from llamafactory.hparams import DataArguments, ModelArguments

data, found = DataArguments(dataset="pagefork_train,pagefork_validation", dataset_dir=folder), []
for described in get_dataset_list(data.dataset, folder):
    model, training = ModelArguments(model_name_or_path="none"), SimpleNamespace(local_process_index=0)
    for row in _load_single_dataset(described, model, data, training):
        messages = row["_prompt"] + row["_response"]
        get_mm_plugin("qwen2_vl", "<|image_pad|>")._validate_messages(messages, row["_images"], [], [])
        found.append([Image.open(*row["_images"]).size, messages[1]["content"]])
"""
MS_SWIFT = """
import os
from swift.dataset import load_dataset
from swift.template import Template
from swift.template.vision_utils import load_image

os.environ["ROOT_IMAGE_DIR"], found = folder, []
for split in ("train", "validation"):
    for row in load_dataset(f"{folder}/{split}.jsonl", strict=True)[0]:
        (image,), answer = row["images"], row["messages"][1]["content"]
        assert not any(tag in answer for tag in Template.special_tokens)
        found.append([load_image(image["path"]).size, answer])
"""
NOUGAT = """
import inspect
from nougat.utils.dataset import NougatDataset, SciPDFDataset

root_name, found = inspect.signature(NougatDataset).parameters["root_name"].default, []
for split in ("train", "validation"):
    for row in SciPDFDataset(f"{folder}/train.jsonl", split, root_name):
        found.append([row["image"].size, row["ground_truth"]])
"""
ULTRALYTICS = """
from ultralytics.data.dataset import YOLODataset
from ultralytics.data.utils import check_det_dataset

data = check_det_dataset(f"{folder}/data.yaml", autodownload=False)
labels = (label for split in ("train", "val") for label in YOLODataset(data[split], data=data).labels)
found = [[label["cls"].ravel().tolist(), label["bboxes"].tolist()] for label in labels]
"""


@pytest.fixture
def load(export, tmp_path):
    def load(module, layout, code):
        pythons = filter(None, os.environ.get("TRAINER_PYTHONS", "").split(os.pathsep))
        has_it = f"import importlib.util, sys; sys.exit(not importlib.util.find_spec('{module}'))"
        python = next((own for own in pythons if not run(own, "-c", has_it, check=False).returncode), None)
        if not python:
            pytest.skip(f"no interpreter in TRAINER_PYTHONS has {module}")
        script = f"import json\nfolder = {str(export(layout))!r}\n{code}\njson.dump(found, open('found.json', 'w'))"
        environment = {"HOME": str(tmp_path), "HF_HOME": None, "HF_HUB_OFFLINE": "1", "YOLO_OFFLINE": "true"}
        # Ultralytics downloads a font for its plots unless it has one of this name.
        (tmp_path / ".config/Ultralytics").mkdir(parents=True)
        (tmp_path / ".config/Ultralytics/Arial.ttf").touch()
        run(*NAMESPACES, python, "-c", script, cwd=tmp_path, env=environment)
        return json.loads((tmp_path / "found.json").read_text())

    return load


@pytest.mark.parametrize(
    ("module", "layout", "code"),
    [("llamafactory", "sharegpt", LLAMA_FACTORY), ("swift", "sharegpt", MS_SWIFT), ("nougat", "markdown", NOUGAT)],
    ids=["LLaMA-Factory", "ms-swift", "Nougat"],
)
def test_a_trainer_gets_each_pages_image_and_text(load, module, layout, code):
    sizes, texts = zip(*load(module, layout, code), strict=True)
    assert sizes == ([200, 300],) * 4
    assert sum(text.startswith("### 1 Tides") for text in texts) == 3 and "潮汐" in texts[1]


def test_ultralytics_gets_each_pages_boxes(load):
    found = load("ultralytics", "yolo", ULTRALYTICS)
    assert [len(classes) for classes, _ in found] == [6, 4, 6, 6]
    classes, boxes = found[-1]
    assert boxes[classes.index(BLOCKS.index("tabular"))] == pytest.approx([0.5, 0.7, 0.6, 0.2])
