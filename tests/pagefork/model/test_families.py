"""The model families, and the line between them and the code that knows no model."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModelForImageTextToText

from pagefork import PageforkError
from pagefork.model.backbone import image_features, load_model
from pagefork.model.card import Card
from pagefork.model.codec import Codec
from pagefork.model.families import FAMILIES, family_named
from pagefork.model.markups import MARKUPS
from tests.support.samples import BLOCKS, ROOT, noise


@pytest.fixture(params=[*FAMILIES, "granite"])
def folder(request, random_model):
    """Each family's tiny model with the compact markup, and one with DocTags."""
    return request.getfixturevalue("random_granite") if request.param == "granite" else random_model(request.param)


def test_image_features_are_the_plain_towers(folder):
    plain, ours = AutoModelForImageTextToText.from_pretrained(folder), load_model(folder)
    vision = Codec.load(folder).prompt(noise(200, 100)).vision
    with torch.profiler.profile() as profile:
        features = image_features(ours, vision)
    assert not [event.name for event in profile.events() if "conv3d" in event.name]
    assert len(features) == Codec.load(folder).family.feature_layers(ours.config)
    torch.testing.assert_close(features, image_features(plain, vision))


def test_training_and_decoding_name_no_model():
    names = "|".join([*FAMILIES, "qwen|granite|doctags|model_type|resnet|coco|deepstack|image_grid|[\"']tiny"])
    files = [*ROOT.glob("training/**/*.py"), *ROOT.glob("serving/decoding/**/*.py")]
    assert len(files) > 20
    assert [file for file in files if re.search(names, file.read_text(), re.IGNORECASE)] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_markups_exist_with_their_sequential_baselines(family):
    markups = family_named(family).markups
    assert {*markups, *filter(None, (MARKUPS[name].sequential for name in markups))} == set(markups)


def test_an_unknown_family_and_a_markup_that_the_family_lacks_are_named(random_qwen, tmp_path):
    folder = shutil.copytree(random_qwen, tmp_path / "model")
    Card("doctags", 256).save(folder)
    with pytest.raises(PageforkError, match="cannot have the markup doctags; its family has compact, "):
        Codec.load(folder)
    (folder / "config.json").write_text('{"model_type": "llava"}')
    with pytest.raises(PageforkError, match="is a llava model; supported are idefics3, "):
        Codec.load(folder)


def test_a_prompt_is_whole_while_another_thread_encodes_text(random_model):
    codec, image = Codec.load(random_model("idefics3")), noise(64, 64)
    expected, grammar = codec.prompt(image).tokens, codec.markup.grammar
    with ThreadPoolExecutor(1) as thread:
        prompts = thread.submit(lambda: [codec.prompt(image).tokens for _ in range(100)])
        while not prompts.done():
            grammar.branch_tokens(BLOCKS[0])
    assert set(prompts.result()) == {expected}
