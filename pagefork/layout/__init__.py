"""The layout model: a small graph network over a PDF's phrases and pictures. It runs on NumPy alone.

    analysis -> graph -> features -> network -> prediction -> cells

Boxes are in points on the upright page here, since distances across and down must be comparable.
"""
