"""The typefaces that a style chooses from, and what each script needs: its fonts, its direction and a few words."""

import re
from collections.abc import Iterable
from typing import NamedTuple


def _files(family: str, *faces: str, suffix: str = "otf") -> str:
    """fontspec's arguments for a family whose files TeX Live finds."""
    regular, bold, italic, both = faces or ("Regular", "Bold", "Italic", "BoldItalic")
    shapes = f"UprightFont=*-{regular},BoldFont=*-{bold},ItalicFont=*-{italic},BoldItalicFont=*-{both}"
    return f"{{{family}}}[Extension=.{suffix},{shapes}]"


def _upright(family: str, options: str) -> str:
    """A family of the system that has no italics."""
    bold = f"{family} Bold"
    return f"{{{family}}}[BoldFont={bold},ItalicFont={family},BoldItalicFont={bold},{options}]"


# Each has Latin and Cyrillic letters. DejaVu Sans prints any character that the chosen one lacks.
FACES = {
    "serif": (
        _files("NimbusRoman"),
        _files("P052", "Roman", "Bold", "Italic", "BoldItalic"),
        _files("C059", "Roman", "Bold", "Italic", "BdIta"),
        _files("XCharter", "Roman", "Bold", "Italic", "BoldItalic"),
        _files("Heuristica"),
        _files("IBMPlexSerif"),
        _files("EBGaramond"),
        _files("SourceSerifPro", "Regular", "Bold", "RegularIt", "BoldIt"),
    ),
    "sans": (
        _files("NimbusSans"),
        _files("Roboto"),
        _files("FiraSans"),
        _files("IBMPlexSans"),
        _files("Carlito", suffix="ttf"),
        _files("SourceSansPro", "Regular", "Bold", "RegularIt", "BoldIt"),
        _files("Montserrat"),
        _files("RobotoCondensed"),
    ),
    "mono": (_files("NimbusMonoPS"), _files("IBMPlexMono"), _files("RobotoMono")),
}


class Script(NamedTuple):
    name: str
    letters: str  # A regular expression's character class, without its brackets.
    words: str  # "Figure", "Table" and "Contents".
    fonts: tuple[str, ...] = ()  # A script with none is set in the main font.
    is_right_to_left: bool = False
    is_unspaced: bool = False


def _noto(region: str) -> tuple[str, ...]:
    return tuple(_upright(f"Noto {kind} CJK {region}", "Scale=1") for kind in ("Serif", "Sans"))


_WIDE_SIGNS = "\u3000-\u303f\uff00-\uffef"
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0002ffff"
LATIN = Script("latin", "A-Za-z\u00c0-\u024f", "Figure Table Contents")
SCRIPTS = (
    LATIN,
    Script("cyrillic", "\u0400-\u045f", "Рисунок Таблица Содержание"),
    Script("greek", "\u0386-\u03ce", "Σχήμα Πίνακας Περιεχόμενα", (_files("NimbusRoman"), _files("FiraSans"))),
    Script("chinese", _HAN + _WIDE_SIGNS, "图 表 目录", _noto("SC"), is_unspaced=True),
    Script("japanese", "\u3040-\u30ff" + _HAN + _WIDE_SIGNS, "図 表 目次", _noto("JP"), is_unspaced=True),
    Script("korean", "\uac00-\ud7af", "그림 표 차례", _noto("KR")),
    Script(
        "arabic",
        "\u0600-\u06ff\u0750-\u077f\u200c",
        "شكل جدول المحتويات",
        (_files("Amiri", suffix="ttf")[:-1] + ",Script=Arabic,Scale=1.1]", _upright("DejaVu Sans", "Script=Arabic")),
        is_right_to_left=True,
    ),
    Script(
        "hebrew",
        "\u0590-\u05ff",
        "איור טבלה תוכן",
        (_upright("DejaVu Sans", "Script=Hebrew"),),
        is_right_to_left=True,
    ),
    Script(
        "devanagari",
        "\u0900-\u097f",
        "चित्र तालिका विषयसूची",
        (_files("Shobhika", "Regular", "Bold", "Regular", "Bold")[:-1] + ",Script=Devanagari]",),
    ),
)


def scripts_in(texts: Iterable[str]) -> list[Script]:
    """The scripts of a document, with its main one first. That is Latin only if no other has a tenth of its letters."""
    text = "".join(texts)
    counts = {script: len(re.findall(f"[{script.letters}]", text)) for script in SCRIPTS}
    # Japanese has all the characters of Chinese, so it is told by its own.
    unused = "chinese" if re.search("[\u3041-\u30fa]", text) else "japanese"
    counts[LATIN] = counts[LATIN] // 10 + 1
    found = (script for script in SCRIPTS if counts[script] and script.name != unused)
    return sorted(found, key=lambda script: -counts[script])
