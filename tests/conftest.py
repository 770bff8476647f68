import io

import pytest
from hypothesis import settings

from pagefork.dataset.writer import LabelledPaper
from pagefork.page import Box, Page, Region
from tests import samples

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def granite():
    from pagefork.model.card import DEFAULT_MODEL
    from pagefork.storage.hub import find_model

    return find_model(DEFAULT_MODEL)


@pytest.fixture(scope="session")
def random_qwen(tmp_path_factory):
    """A saved tiny model whose greedy output varies with its input, so that agreeing with it means something."""
    import torch

    from pagefork.model.card import Card
    from pagefork.model.compact import add_tokens
    from pagefork.model.tiny import tiny_qwen3_vl

    folder = tmp_path_factory.mktemp("random-qwen")
    torch.manual_seed(0)
    model, processor = tiny_qwen3_vl(initializer_range=0.2)
    add_tokens(model, processor.tokenizer)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    Card("compact", 256).save(folder)
    return folder


@pytest.fixture(scope="session")
def reader_model(tmp_path_factory):
    """A tiny model that has learned to read `samples.strip_pdf`. The last word's page also has a graphic."""
    import pymupdf
    import torch

    from pagefork.model.attention import dense
    from pagefork.model.backbone import Codec, image_features, with_ancestor_attention
    from pagefork.model.card import Card
    from pagefork.model.compact import add_tokens
    from pagefork.model.tiny import tiny_qwen3_vl
    from pagefork.reading.render import render_page
    from pagefork.training.branches.packing import Example, pack
    from pagefork.training.branches.step import TreeLoss

    torch.manual_seed(0)
    model, processor = tiny_qwen3_vl()
    add_tokens(model, processor.tokenizer)
    codec, examples = Codec(processor, Card("compact", 128)), []
    for place, (word, page) in enumerate(
        zip(samples.WORDS, pymupdf.open(stream=samples.strip_pdf(*samples.WORDS)), strict=True)
    ):
        left, prompt = 0.04 + 0.3 * place, codec.prompt(render_page(page))
        blocks = [Region(0, "text", Box(left, 0.1, left + 0.27, 0.9), 0, word)]
        blocks += [Region(1, "graphic", Box(0.6, 0, 0.7, 0.5), 1)] * (word == samples.WORDS[-1])
        examples.append(Example(prompt, codec.markup.tree(prompt.tokens, blocks)))
    loss, packed = TreeLoss(with_ancestor_attention(model), dense, torch.device("cpu")), pack(examples)
    features = torch.cat([image_features(model, prompt.vision) for prompt, _ in examples], dim=1)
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
    processor.save_pretrained(folder)
    codec.card.save(folder)
    return folder


@pytest.fixture(scope="session")
def random_idefics(tmp_path_factory, granite):
    """granite-docling's architecture and tokenizer, tiny and random."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    from pagefork.model.card import Card

    folder = tmp_path_factory.mktemp("random-idefics")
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
