"""The CPU time and the memory that `pagefork parse` takes for plain pages, which need no large model."""

import argparse
import json
import random
import tempfile
from pathlib import Path

import pymupdf
from parts.command import SYSTEMS, run_pagefork

_PROSE = "crews may draw water at the north quay provided that hose is rinsed and hung up again before they leave"


def plain_pages(system: str) -> dict[str, float]:
    """The cost of one page of prose, of each further page, and of ten times the words or the rows on a page."""
    with tempfile.TemporaryDirectory() as scratch:

        def cost(pages: int, lines: int, *, is_table: bool = False) -> tuple[float, float]:
            path = Path(scratch, f"{pages}-{lines}-{is_table}.pdf")
            write_plain_pdf(path, pages, lines, is_table=is_table)
            return run_pagefork(system, [path], Path(scratch, "parsed"))

        cost(2, 45)  # This compiles the bytecode.
        (first_s, first_mb), (many_s, _) = cost(1, 45), cost(41, 45)
        growth = {
            f"ten_times_the_{what}": (cost(5, 300, is_table=is_table)[0] - cost(1, 300, is_table=is_table)[0])
            / (cost(41, 30, is_table=is_table)[0] - cost(1, 30, is_table=is_table)[0])
            * 10
            for what, is_table in (("words", False), ("rows", True))
        }
    return {"first_page_s": first_s, "first_page_mb": first_mb, "further_page_s": (many_s - first_s) / 40, **growth}


def write_plain_pdf(path: Path, pages: int, lines: int, *, is_table: bool) -> None:
    """Each page has a number, and is as long as its lines need. A line has a dozen words, or six ruled cells."""
    chance, pdf, words = random.Random(0), pymupdf.open(), _PROSE.split()
    for number in range(1, pages + 1):
        shape = (page := pdf.new_page(width=595, height=150 + 15 * lines)).new_shape()
        shape.insert_text((290, page.rect.height - 30), str(number))
        for top in range(60, 60 + 15 * lines, 15):
            for left in range(60, 540, 80) if is_table else ():
                shape.draw_rect((left, top, left + 80, top + 15))
                shape.insert_text((left + 4, top + 11), str(chance.randrange(10**5)), fontsize=9)
            if not is_table:
                shape.insert_text((60, top + 11), " ".join(chance.choices(words, k=12)))
        shape.finish(width=0.5)
        shape.commit()
    pdf.save(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=["default", "released"])
    parser.add_argument("--json", action="store_true")
    args, result = parser.parse_args(), {}
    for system in args.systems:
        result[system] = plain_pages(system)
        print(system, result[system], flush=True)
    if args.json:
        print(json.dumps(result))


if __name__ == "__main__":
    main()
