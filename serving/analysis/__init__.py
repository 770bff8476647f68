"""The CPU tier, which analyses each page once and merges in what the model answers. `steps.py` is the way in.

Here a block's boxes are in points on the upright page, since distances across and down must be comparable.
"""
