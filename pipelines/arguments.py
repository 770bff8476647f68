"""Kinds of value that several commands take."""

import argparse


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def counts(text: str) -> list[int]:
    """Parses a list of counts, such as `1,2,4`."""
    return sorted(set(map(positive, text.replace(",", " ").split() or [text])))
