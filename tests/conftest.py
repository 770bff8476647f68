import io
import os
from functools import cache
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import pymupdf
import pytest
from hypothesis import settings

from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Page, Region
from pagefork.reading.render import open_pages
from tests.support import samples
from tests.support.cluster import cluster  # noqa: F401

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

if not Path("/dev/nvidiactl").exists():
    # Without a GPU, Triton interprets our kernel. It decides that on import, and other processes must not inherit it.
    with patch.dict(os.environ, TRITON_INTERPRET="1"):
        import_module("triton.experimental.gluon")  # Triton would import this at a kernel's first call.
        import_module("pagefork.serving.engines.local.kernel")


@pytest.fixture(scope="session")
def granite():
    from pagefork.model.card import DEFAULT_MODEL
    from pagefork.storage.hub import find_model

    return find_model(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """Saves a family's tiny model. Its greedy output varies with its input, so agreeing with it means something."""
    import torch

    from pagefork.model.card import Card
    from pagefork.model.initial import tiny_model

    @cache
    def save(family):
        folder = tmp_path_factory.mktemp(family)
        torch.manual_seed(0)
        model, codec = tiny_model(Card("compact", 256), family, initializer_range=0.2)
        model.save_pretrained(folder)
        codec.save(folder)
        return folder

    return save


@pytest.fixture(scope="session")
def random_qwen(random_model):
    return random_model("qwen3_vl")


@pytest.fixture(scope="session")
def reader_model(tmp_path_factory):
    """A tiny model that has learned to read `samples.strip_pdf`. The last word's page also has a graphic."""
    import torch

    from pagefork.model.attention import dense
    from pagefork.model.backbone import image_features
    from pagefork.model.card import Card
    from pagefork.model.initial import tiny_model
    from pagefork.reading.render import render_page
    from pagefork.training.branches.packing import Example, pack
    from pagefork.training.branches.step import TreeLoss

    torch.manual_seed(0)
    model, codec = tiny_model(Card("compact", 128))
    examples = []
    for place, (word, page) in enumerate(
        zip(samples.WORDS, pymupdf.open(stream=samples.strip_pdf(*samples.WORDS)), strict=True)
    ):
        left, prompt = 0.04 + 0.3 * place, codec.prompt(render_page(page))
        blocks = [Region(0, "text", Box(left, 0.1, left + 0.27, 0.9), 0, word)]
        blocks += [Region(1, "graphic", Box(0.6, 0, 0.7, 0.5), 1)] * (word == samples.WORDS[-1])
        examples.append(Example(prompt, codec.markup.tree(prompt.tokens, blocks)))
    loss, packed = TreeLoss(model, dense, torch.device("cpu")), pack(examples)
    features = torch.cat([image_features(model, prompt.vision) for prompt, _ in examples], dim=1).detach()
    optimizer, threads = torch.optim.Adam(model.parameters(), 3e-3, betas=(0.9, 0.95)), torch.get_num_threads()
    torch.set_num_threads(1)
    for _ in range(600):
        (value := loss(packed, features).sum()).backward()
        optimizer.step()
        optimizer.zero_grad()
        if value < 0.3:
            break
    torch.set_num_threads(threads)
    assert value < 0.3
    folder = tmp_path_factory.mktemp("reader")
    model.save_pretrained(folder)
    codec.save(folder)
    return folder


@pytest.fixture(scope="session")
def random_granite(tmp_path_factory, granite):
    """granite-docling's architecture and tokenizer, tiny and random."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    from pagefork.model.card import Card

    folder = tmp_path_factory.mktemp("random-granite")
    config, processor = AutoConfig.from_pretrained(granite), AutoProcessor.from_pretrained(granite)
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config.text_config.update({**small, "num_key_value_heads": 2, "head_dim": 32, "initializer_range": 0.2})
    config.vision_config.update(small | {"num_attention_heads": 1})  # vLLM has no kernel for narrower heads.
    processor.image_processor.size = {"longest_edge": 1024}
    torch.manual_seed(0)
    AutoModelForImageTextToText.from_config(config, dtype=torch.float32).save_pretrained(folder)
    processor.save_pretrained(folder)
    Card("doctags", 1024).save(folder)
    return folder


@pytest.fixture(scope="session")
def examples_dataset(tmp_path_factory):
    papers = {path.name: samples.label(path, name=path.name) for path in sorted(samples.EXAMPLES.iterdir())}
    return samples.write_dataset(tmp_path_factory.mktemp("dataset"), papers)


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    """Three papers of short pages of noise, in two shapes. A `validation_share` of a third keeps `tides` out."""
    papers = {}
    for seed, name in enumerate(("pendulum", "sorting", "tides")):
        pages = []
        for index in range(5):
            size = (96, 128) if index % 2 else (128, 64)
            samples.noise(*size, seed=10 * seed + index).save(png := io.BytesIO(), "PNG")
            pages.append((Page(f"{name}_{index}", index, *size, samples.BLOCKS[: index + seed + 1]), png.getvalue()))
        papers[name] = LabelledPaper(None, pages)
    return samples.write_dataset(tmp_path_factory.mktemp("small"), papers)


@pytest.fixture(scope="session")
def strip_dataset(tmp_path_factory):
    """Two papers of the pages that `reader_model` reads. A `validation_share` of a third keeps `tides` out."""
    papers = {"pendulum": LabelledPaper(None, []), "tides": LabelledPaper(None, [])}
    for index, page in enumerate(pymupdf.open(stream=samples.strip_pdf(*samples.WORDS))):
        left = 0.04 + 0.3 * index
        blocks = (Region(0, "text", Box(left, 0.1, left + 0.27, 0.9), 0, samples.WORDS[index]),)
        for name, paper in papers.items():
            paper.pages.append((Page(f"{name}_{index}", index, 200, 16, blocks), page.get_pixmap(dpi=144).tobytes()))
    return samples.write_dataset(tmp_path_factory.mktemp("strips"), papers)


@pytest.fixture
def printed(tmp_path):
    """A real page with this text in one box: its block, its image and its text layer."""

    def printed(text, category="text", frame=False):
        pdf = pymupdf.open()
        page = pdf.new_page(width=500, height=700)
        assert page.insert_textbox((52, 72, 448, 208), text, fontsize=10) > 0
        if frame:
            page.draw_rect((50, 70, 450, 210))
        pdf.save(tmp_path / "page.pdf")
        image, _, words = open_pages(tmp_path / "page.pdf").draw(0)
        return Region(0, category, Box(0.1, 0.1, 0.9, 0.3), 0, text), image, words

    return printed


@pytest.fixture
def on_cpu():
    import torch

    if torch.cuda.is_available():
        pytest.skip("on a GPU the engines compute in bf16, where tokens may differ from fp32's")
