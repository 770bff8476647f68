"""Trains a model on labelled pages: the data, the FSDP step, checkpoints and the Ray Train launcher."""
