"""The typefaces that a printed document chooses from.

All are TrueType. Chromium embeds other outlines as Type 3 fonts, which tell neither their name nor their weight.
"""

import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple


class Face(NamedTuple):
    family: str
    width_em: float  # The mean width of a character of prose.
    tex_files: str = ""  # Where TeX Live has it, for a family that the system does not list.


_TIMES, _ARIAL = Face("Liberation Serif", 0.41), Face("Liberation Sans", 0.45)
_CALIBRI = Face("Carlito", 0.41, "google/carlito/*")
# The twins of the office suites' fonts are repeated, since most documents are set in those.
SERIF = (
    *[_TIMES] * 4, Face("Caladea", 0.42), Face("PT Serif", 0.45), Face("DejaVu Serif", 0.52),
    Face("Noto Serif", 0.49, "google/noto/NotoSerif-*"), Face("Crimson Pro", 0.39, "public/crimsonpro/*"),
    Face("Spectral", 0.45, "production/spectral/*"), Face("Libre Baskerville", 0.52, "impallari/librebaskerville/*"),
    Face("Cormorant Garamond", 0.39, "catharsis/cormorantgaramond/*"), Face("Bitter", 0.49, "huerta/bitter/*"),
    Face("Inria Serif", 0.48, "public/inriafonts/InriaSerif*"), Face("Arvo", 0.5, "public/arvo/*"),
)  # fmt: skip
SANS = (
    *[_ARIAL, _CALIBRI] * 3, Face("Lato", 0.44), Face("Roboto", 0.45), Face("Roboto Condensed", 0.4),
    Face("PT Sans", 0.43), Face("PT Sans Narrow", 0.36), Face("DejaVu Sans", 0.52),
    Face("Noto Sans", 0.48, "google/noto/NotoSans-*"), Face("Inria Sans", 0.45, "public/inriafonts/InriaSans*"),
    Face("Josefin Sans", 0.46, "public/josefin/*"), Face("Quattrocento Sans", 0.44, "impallari/quattrocento/*"),
)  # fmt: skip
MONO = (
    Face("Liberation Mono", 0.6), Face("DejaVu Sans Mono", 0.6), Face("PT Mono", 0.6),
    Face("Anonymous Pro", 0.55, "public/anonymouspro/*"), Face("Go Mono", 0.6, "bh/gofonts/GoMono*"),
)  # fmt: skip


def font_configuration(faces: Iterable[Face], folder: Path) -> Path:
    """Writes a fontconfig file that adds these faces to the system's. All of TeX's would take a minute to scan."""
    found = subprocess.run(["kpsewhich", "-var-value=TEXMFDIST"], capture_output=True, text=True, check=True)
    root, links = Path(found.stdout.strip(), "fonts/truetype"), folder / "fonts"
    links.mkdir(exist_ok=True)
    for file in {file for face in faces if face.tex_files for file in root.glob(face.tex_files)}:
        (links / file.name).symlink_to(file)
    configuration = folder / "fonts.conf"
    configuration.write_text(
        '<fontconfig><include>/etc/fonts/fonts.conf</include><dir prefix="relative">fonts</dir></fontconfig>'
    )
    return configuration
