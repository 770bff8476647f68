"""Trains the detector of a page's regions, or of a table's rows and columns."""
