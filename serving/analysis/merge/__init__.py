"""Gives a page's blocks the PDF's own words, where they can be trusted. `page.py` is the way in."""
