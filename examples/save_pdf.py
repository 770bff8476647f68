"""Saves the PDF of one paper of a dataset: save_pdf.py DATASET PAPER_ID FILE.pdf"""

import sys
from pathlib import Path

from pagefork.dataset import Dataset

location, wanted, file = sys.argv[1:]
Path(file).write_bytes(dict(Dataset(location).pdfs(lambda paper_id: paper_id == wanted))[wanted])
