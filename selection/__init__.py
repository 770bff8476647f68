"""Chooses a training mix from datasets. `job.py` runs the steps of `shard.py` on Ray Data."""
