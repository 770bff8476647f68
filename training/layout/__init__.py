"""Trains the layout model, on one machine: `examples.py` makes graphs of labelled pages, and `fit.py` learns them."""
