"""Labelled pages in, a model out: packing, the FSDP step, checkpoints and the Ray Train launcher."""
