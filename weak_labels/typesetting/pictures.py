"""Takes a document's pictures from its package, and saves them again in a form that TeX reads."""

import io
import zipfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.request import urlopen

from PIL import Image, ImageOps

from pagefork.weak_labels.compiling.unpack import check_size
from pagefork.weak_labels.typesetting.documents import picture_key

_LONGEST_PX = 1200  # A page's image shows no more.
_ICON_PX = 100
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")


class Picture(NamedTuple):
    file: str
    width_px: int


class Pictures:
    def __init__(self, archive: zipfile.ZipFile, folder: Path, left_out: list[str]) -> None:
        check_size(sum(member.file_size for member in archive.infolist()), len(archive.infolist()))
        self._archive, self._folder, self._left_out = archive, folder, left_out
        # A reference starts from a folder inside the archive, so each member is listed under every ending of its path.
        self._members = {
            "/".join(parts[start:]): name
            for name in sorted(archive.namelist(), key=len, reverse=True)
            for parts in [PurePosixPath(name.casefold()).parts]
            for start in range(len(parts))
        }
        self._count = 0

    def take(self, reference: str) -> Picture | None:
        try:
            if reference.startswith("data:"):
                data = urlopen(reference).read()  # It only decodes the address itself.
            else:
                data = self._archive.read(self._members[picture_key(reference)])
            image = ImageOps.exif_transpose(Image.open(io.BytesIO(data), formats=_FORMATS)).convert("RGBA")
        except KeyError:
            self._left_out.append("pictures that are not a PNG, JPEG, GIF, WebP, BMP or TIFF in the document's folder")
        except (OSError, ValueError, zipfile.BadZipFile, Image.DecompressionBombError):
            self._left_out.append("pictures that are damaged, too large or of another format")
        else:
            if min(image.size) >= _ICON_PX:
                return self.save(Image.alpha_composite(Image.new("RGBA", image.size, "white"), image))
            self._left_out.append(f"icons, which are under {_ICON_PX} pixels across")
        return None

    def save(self, image: Image.Image) -> Picture:
        self._count += 1
        picture = Picture(f"picture-{self._count}.jpg", image.width)
        image.thumbnail((_LONGEST_PX, _LONGEST_PX))
        image.convert("RGB").save(self._folder / picture.file, quality=92, subsampling=0)
        return picture
