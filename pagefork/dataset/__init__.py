"""Datasets of labelled pages: reading and writing their Parquet shards, and reading labels in other formats."""

from pagefork.dataset.reader import Dataset

__all__ = ["Dataset"]
