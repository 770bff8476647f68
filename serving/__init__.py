"""Parses pages with a model: the branch scheduler, the engines under it, and the batch job and service over it."""
