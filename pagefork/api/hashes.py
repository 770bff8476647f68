"""The hashes that a result's file records of its pages, by which an edit shows."""

import hashlib
import json


def hash_of_pages(pages: object) -> str:
    return hashlib.sha256(json.dumps(pages, sort_keys=True).encode()).hexdigest()


def hash_of_page(page: object) -> str:
    """A tool that saves 612.0 as 612, as JavaScript does, has not edited the page."""
    return hash_of_pages(json.loads(json.dumps(page), parse_int=float))[:16]
