"""Saves one page of a dataset as an image: save_page.py DATASET PAGE_NAME FILE.png"""

import sys
from pathlib import Path

from pagefork.dataset import Dataset

location, name, file = sys.argv[1:]
Path(file).write_bytes(next(png for page, png in Dataset(location).pages() if page.name == name))
