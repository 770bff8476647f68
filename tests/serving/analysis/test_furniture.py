"""Only proven furniture leaves the Markdown."""

import os
import re
from collections import Counter
from itertools import count
from random import Random

import pymupdf
import pytest

from tests.support.layered import CRANE, CREWS, parsed
from tests.support.samples import chromium_pdf, latex_pdf

HEAD, FOOT = "Harbour Gazette", "Quayside Press"


class Body:
    """Writes a document in which no word occurs twice, but for the labels of invoices."""

    def __init__(self, chance):
        self._chance, self._numbers = chance, count()

    def words(self, least, most):
        def word():
            return "".join(
                "bdkmnprstv"[int(digit)] + self._chance.choice("aeou") for digit in f"{next(self._numbers):03}"
            )

        return " ".join(word() for _ in range(self._chance.randint(least, most))).capitalize()

    def report(self):
        """Headings, paragraphs and short lines, any of which may fall at the edge of a page."""
        for number in range(1, 45):
            yield "heading", self.words(2, 4)
            yield from (("text", f"{self.words(8, 45)}.") for _ in range(self._chance.randint(0, 2)))
            yield "text", f"{self.words(1, 2)} {number}: {self._chance.randint(100, 999)} pounds"

    def invoices(self):
        """Their numbers rise with the page, and their totals lie alone at its foot."""
        first = self._chance.choice([1, 1041])
        for number in range(first, first + 5):
            yield "text", f"Invoice {number}"
            yield from (("text", f"{self.words(10, 30)}.") for _ in range(3))
            yield "total", f"Total amount due {self._chance.choice(['4,818.00', f'{number}.50', 7 * number])}"


def by_chromium(folder, blocks, margin_mm, columns, heads):
    tags = {"heading": "<h3>{}</h3>", "text": "<p>{}</p>", "total": "<p class=total>{}</p></section><section>"}
    boxes = f'@top-center {{content: "{HEAD}"}} @bottom-right {{content: "{FOOT} | " counter(page)}}'
    style = f"@page {{size: A4; margin: {margin_mm}mm; font-size: 9pt; {boxes * (heads and margin_mm > 12)}}}"
    style += f"section {{columns: {columns}; position: relative}} .total {{position: absolute; bottom: 0; margin: 0}}"
    style += f"section:has(.total) {{height: {295 - 2 * margin_mm}mm; break-after: page}} body {{margin: 0}}"
    html = "".join(tags[kind].format(text) for kind, text in blocks)
    # In a narrow margin the browser's own header stands in, with the title, the date and the file's address.
    return chromium_pdf(
        folder, f"<title>{HEAD}</title><style>{style}</style><section>{html}", headers=heads and margin_mm <= 12
    )


def by_tex(folder, blocks, margin_mm, columns, heads):
    commands = {"heading": r"\subsection*{%s}", "text": "%s\n\n", "total": r"\vfill %s\clearpage "}
    preamble = rf"\usepackage[a4paper,twoside,margin={margin_mm}mm{',includeheadfoot' * heads}]{{geometry}}"
    preamble += r"\usepackage{fancyhdr}\pagestyle{fancy}\fancyhf{}" * heads or r"\pagestyle{empty}"
    preamble += rf"\fancyhead[LE,RO]{{\thepage}}\fancyhead[RE,LO]{{{HEAD}}}\fancyfoot[C]{{{FOOT}}}" * heads
    body = r"\sloppy\hyphenpenalty=10000 " + r"\twocolumn " * (columns > 1)
    return latex_pdf(folder, body + "".join(commands[kind] % text for kind, text in blocks), preamble)


@pytest.mark.parametrize("seed", range(int(os.environ.get("PAGEFORK_SEEDS", 4))))
@pytest.mark.parametrize("kind", ["report", "invoices"])
@pytest.mark.parametrize("printer", [by_chromium, by_tex])
def test_every_word_of_the_body_is_there_once_and_no_running_head_is(tmp_path, printer, kind, seed):
    chance = Random(f"{printer.__name__} {kind} {seed}")
    blocks = list(getattr(Body(chance), kind)())
    pdf = printer(tmp_path, blocks, chance.choice([8, 10, 15, 25, 32]), chance.randint(1, 2), heads=seed % 4 > 0)
    document = parsed(pdf, tmp_path, effort="auto")
    found = re.sub(r"(?m)<[^<>]*>|[#*\\]|^ *- ", " ", document.to_markdown())
    assert len(document.pages) > 2
    assert Counter(found.split()) == Counter(" ".join(text for _, text in blocks).split())


def pdf_of(folder, *pages):
    """Each page is its lines at the edges, as `insert_text` takes them. It has some prose between them."""
    pdf = pymupdf.open()
    for lines in pages:
        (page := pdf.new_page(width=600, height=800)).insert_textbox((60, 200, 540, 400), f"{CREWS} {CRANE}")
        for place, text, *size in lines:
            page.insert_text(place, text, fontsize=size[0] if size else 11)
    pdf.save(folder / "pages.pdf")
    return folder / "pages.pdf"


def kept(pdf, folder, **options):
    """What the Markdown has beside the prose."""
    markdown = parsed(pdf, folder, effort="fast", **options).to_markdown()
    return " ".join(markdown.replace(CREWS, "").replace(CRANE, "").replace("#", "").split())


TOP, BOTTOM = (60, 40), (60, 770)


@pytest.mark.parametrize(
    "text",
    ["{}", "- {} -", "Page {} of 9", "{}/9", "Harbour rules {}", "Harbour rules | 10{}", "A-{}", "Harbour rules"],
)
@pytest.mark.parametrize("place", [TOP, BOTTOM])
def test_a_line_that_other_pages_repeat_but_for_their_number_leaves(tmp_path, text, place):
    assert kept(pdf_of(tmp_path, *([(place, text.format(number))] for number in (1, 2, 3))), tmp_path) == ""


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("Invoice 104{}", 11),
        ("Order no. {}", 11),
        ("INV-000{}", 11),
        ("To pay 48.50", 9),
        ("Total 480", 9),
        ("Berth {0}{0} is free", 9),
        ("Results", 24),
    ],
)
@pytest.mark.parametrize("place", [TOP, BOTTOM])
def test_an_invoices_number_and_total_and_a_slides_title_stay(tmp_path, text, size, place):
    lines = [text.format(number) for number in (1, 2, 3)]
    assert kept(pdf_of(tmp_path, *([(place, line, size)] for line in lines)), tmp_path) == " ".join(lines)


def test_a_page_alone_loses_only_its_number(tmp_path):
    lines = [(TOP, "Do not moor abreast"), ((60, 745), "1 Fuel is not counted", 8), ((300, 780), "17")]
    assert kept(pdf_of(tmp_path, lines), tmp_path) == "Do not moor abreast 1 Fuel is not counted"


def test_a_pages_text_is_the_same_whichever_pages_are_asked_for(tmp_path):
    pdf = pdf_of(tmp_path, *([(TOP, "Left" if n % 2 else "Right"), (BOTTOM, f"Quay {'ABCDEF'[n]}")] for n in range(6)))
    assert [kept(pdf, tmp_path, pages=str(number)) for number in (1, 4, 6)] == ["Quay A", "Quay D", "Quay F"]


def test_a_running_head_that_names_its_section_leaves(tmp_path):
    sections = (rf"\section{{{name}}}" + f"{CREWS} {CRANE} " * 8 + r"\newpage" for name in ("Water", "Cranes", "Fees"))
    pdf = latex_pdf(tmp_path, "".join(sections), r"\pagestyle{headings}\hyphenpenalty=10000\sloppy")
    assert kept(pdf, tmp_path) == "1 Water 2 Cranes 3 Fees"


@pytest.mark.parametrize("tag", [b"/Artifact BMC", b"/Artifact <</Type/Pagination>> BDC"])
def test_what_the_pdf_tags_as_an_artifact_leaves_from_a_margin(tmp_path, tag):
    page = (pdf := pymupdf.open(pdf_of(tmp_path, [(TOP, "Harbour rules"), ((60, 450), "Keep clear")])))[0]
    for xref in page.get_contents()[1:]:
        pdf.update_stream(xref, tag + b" " + pdf.xref_stream(xref) + b" EMC")
    assert kept(page, tmp_path) == "Keep clear"


def test_line_numbers_and_a_watermark_leave_and_a_lists_numbers_stay(tmp_path):
    preamble = r"\usepackage{lineno,draftwatermark}\linenumbers\hyphenpenalty=10000\sloppy"
    assert kept(latex_pdf(tmp_path, f"{CREWS} {CRANE} " * 14, preamble), tmp_path) == ""
    rows = "".join(rf"{number} & Moor the boat at the north quay\\" for number in range(1, 9))
    found = kept(latex_pdf(tmp_path, rf"\begin{{tabular}}{{ll}}{rows}\end{{tabular}}", r"\pagestyle{empty}"), tmp_path)
    assert re.findall(r"\d", found) == list("12345678")
