import pytest
from hypothesis import settings

from tests import samples

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def granite():
    from pagefork.model.card import DEFAULT_MODEL, find_model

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
def random_idefics(tmp_path_factory, granite):
    """granite-docling's architecture and tokenizer, tiny and random."""
    import torch
    from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

    from pagefork.model.card import Card

    folder = tmp_path_factory.mktemp("random-idefics")
    config, processor = AutoConfig.from_pretrained(granite), AutoProcessor.from_pretrained(granite)
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
    config.text_config.update({**small, "num_key_value_heads": 2, "head_dim": 8, "initializer_range": 0.2})
    config.vision_config.update(small)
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
