"""Reads all that a tagged page draws, with the marked content that each stroke is in."""

import codecs
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import pymupdf

from pagefork.formats.katex import letters
from pagefork.page import Word
from pagefork.weak_labels.compiling.marks import Layer, Marks, Step
from pagefork.weak_labels.layout.ink import Stroke, bounds_of, read_ink
from pagefork.weak_labels.layout.raster import Raster
from pagefork.weak_labels.tagged.tree import Content

_STRING = rb"\((?:[^\\()]|\\.|\((?:[^\\()]|\\.)*+\))*+\)"
_NAME = rb"/[^\s/<>()\[\]]*+"
# Strings are matched too, so that none is taken for an operator.
_OPERATOR = re.compile(
    rb"%s|%s\s*+(?P<opening><<(?:%s|<[\w\s]*+>|[^<>(])*+>>\s*+BDC|%s\s++BDC|BMC)|(?P<closing>\bEMC\b)|(?P<form>\bDo\b)"
    % (_STRING, _NAME, _STRING, _NAME),
    re.DOTALL,
)
_MCID = re.compile(rb"/MCID\s+(\d+)")
_ACTUAL_TEXT = re.compile(rb"/ActualText\s*(%s|<[\w\s]*>)" % _STRING, re.DOTALL)
_UNTAGGED = Step("untagged", "", 0)
_WIDEST_SPACING = 0.35  # In ems, between the letters of one word.


def read_strokes(page: pymupdf.Page, raster: Raster) -> list[Stroke]:
    """It modifies the page, so draw the page first."""
    return [_unspaced(stroke) for stroke in read_ink(page, _MarkedContent(""), raster)]


def content_of(stroke: Stroke) -> Content | None:
    step = stroke.mark[0]
    return None if step == _UNTAGGED else Content(int(step.detail), step.serial)


def shown(strokes: Sequence[Stroke], words: Sequence[Word], page: pymupdf.Page) -> Iterator[Stroke]:
    """The strokes with only those glyphs that are in the words, which leave out whatever is covered or clipped."""
    to_points = pymupdf.Matrix(page.rect.width, page.rect.height) * page.derotation_matrix
    x0_W, y0_W, x1_W, y1_W = np.array([pymupdf.Rect(word.bbox) * to_points for word in words]).reshape(-1, 4).T
    spelled = [set(letters(word.text)) for word in words]
    for stroke in strokes:
        if not stroke.glyphs:
            yield stroke
            continue
        x_N1, y_N1 = np.array([glyph.box for glyph in stroke.glyphs]).reshape(-1, 2, 2).mean(axis=1).T[:, :, None]
        found = np.nonzero((x0_W - 0.1 <= x_N1) & (x_N1 <= x1_W + 0.1) & (y0_W <= y_N1) & (y_N1 <= y1_W))
        pairs = zip(*(each.tolist() for each in found), strict=True)
        kept = sorted({own for own, word in pairs if spelled[word].issuperset(letters(stroke.glyphs[own].char))})
        if len(kept) == len(stroke.glyphs):
            yield stroke
        elif glyphs := [stroke.glyphs[index] for index in kept]:
            yield stroke._replace(glyphs=glyphs, box=stroke.box & bounds_of(glyphs))


class _MarkedContent(Marks):
    """Stands in for TeX's marks. Marked content becomes PDF layers, since MuPDF reports the layer of all it draws."""

    def replay(self, page: pymupdf.Page) -> None:
        self._layers: dict[str, Layer] = {}
        pdf, xref = page.parent, page.parent.get_new_xref()
        pdf.update_object(xref, "<<>>")
        pdf.update_stream(xref, self._layered(page.read_contents(), page.xref), compress=False)
        page.set_contents(xref)
        for form in {form for form, *_ in page.get_xobjects()}:
            if b"/MCID" in (stream := pdf.xref_stream(form) or b""):
                is_own = pdf.xref_get_key(form, "StructParents")[0] != "null"
                pdf.update_stream(form, self._layered(stream, form if is_own else page.xref), compress=False)

    def of_layer(self, name: str) -> Layer | None:
        return self._layers.get(name)

    def _layered(self, stream: bytes, number: int) -> bytes:
        """MuPDF forgets the outer layer when an inner one ends, so the layers are not nested."""
        stack = [self._opening(Layer((_UNTAGGED,)))]

        def layer(found: re.Match[bytes]) -> bytes:
            if opening := found["opening"]:
                mcid, typed = _MCID.search(opening), _ACTUAL_TEXT.search(opening)
                mark = (Step("content", str(number), int(mcid[1])),) if mcid else stack[-1][0].mark
                stack.append(self._opening(Layer(mark, typed=_decoded(typed[1]) if typed and not mcid else "")))
            elif found["closing"]:
                del stack[max(len(stack) - 1, 1) :]
            elif not found["form"]:
                return found[0]
            return b"%s EMC %s" % (found["form"] or b"", stack[-1][1])

        return b"%s\n%s\nEMC" % (stack[0][1], _OPERATOR.sub(layer, stream))

    def _opening(self, layer: Layer) -> tuple[Layer, bytes]:
        self._layers[name := f"PF{len(self._layers)}"] = layer
        return layer, b"/Layer <</Title(%s)>> BDC " % name.encode()


def _decoded(written: bytes) -> str:
    """The text of a PDF string, which is what was typed for a ligature or a shaped word."""
    if written.startswith(b"<"):
        data = bytes.fromhex(re.sub(rb"[^0-9a-fA-F]", b"", written).decode())
    else:
        data = codecs.escape_decode(re.sub(rb"\\([()])|(\\.)", rb"\1\2", written[1:-1]))[0]
    text = data.decode("utf-16", "replace") if data.startswith(codecs.BOM_UTF16_BE) else data.decode("latin-1")
    return text.replace("\xad", "-").strip()


def _unspaced(stroke: Stroke) -> Stroke:
    """Widens letters that are spaced out, as in a heading, since a gap between two glyphs is read as a space."""
    gaps = [(b.start - a.end) / a.size for a, b in pairwise(stroke.glyphs) if a.size and (a.char + b.char).isalpha()]
    spacing = sorted(gaps)[len(gaps) // 2] if len(gaps) > 1 else 0
    if not 0.03 < spacing < _WIDEST_SPACING:
        return stroke
    return stroke._replace(glyphs=[glyph._replace(end=glyph.end + spacing * glyph.size) for glyph in stroke.glyphs])
