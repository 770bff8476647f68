"""Gives a parsed page the PDF's own words, where they can be trusted. `merge.py` is the way in.

Within this package, boxes are in points on the upright page, since distances across and down must be comparable.
"""
