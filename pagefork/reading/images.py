"""Converts an image file's pixels to what the model needs: 8-bit RGB, upright, with square pixels and visible ink."""

import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin
from PIL.ExifTags import Base

from pagefork.reading.masks import grown

_DARK = 64  # An image with no brighter pixel does not use its range, as 12-bit samples in 16-bit colour do not.
_LIGHT = 200
_MAX_PIXEL_ASPECT = 8  # No device has narrower pixels, so such a resolution is a mistake.


def readable(file: Image.Image) -> tuple[Image.Image, tuple[int, int]]:
    """The picture, and its size in the file's own pixels once it is upright."""
    across, down = file.info.get("dpi", (0, 0))
    if file.getexif().get(Base.Orientation) in (5, 6, 7, 8):
        across, down = down, across
    upright = ImageOps.exif_transpose(file)
    image = _in_eight_bits(upright, file) if upright.mode.startswith(("I", "F")) else upright
    image = _on_paper(image) if image.has_transparency_data else image.convert("RGB")
    brightest = max(band.getextrema()[1] for band in image.split())
    if isinstance(brightest, int) and 0 < brightest < _DARK:
        image = image.point(lambda level: min(level * 255 // brightest, 255))
    return _with_square_pixels(image, float(across), float(down)), upright.size


def _in_eight_bits(image: Image.Image, file: Image.Image) -> Image.Image:
    """Scales the samples so that the brightest is white, since a file does not say how many of its bits are in use."""
    samples, tags = np.asarray(image), getattr(file, "tag_v2", {})
    is_unsigned = tags.get(TiffImagePlugin.SAMPLEFORMAT, (1,))[0] == 1
    if samples.dtype == np.int32 and is_unsigned:  # Pillow reads all 32-bit integers as signed.
        samples = samples.view(np.uint32)
    levels = np.nan_to_num(samples.astype(np.float32), copy=False, posinf=0, neginf=0)
    levels -= min(levels.min(), 0)
    levels *= 255 / (levels.max() or 1)
    grey = Image.fromarray(levels.round(out=levels).astype(np.uint8))
    is_white_at_zero = tags.get(TiffImagePlugin.PHOTOMETRIC_INTERPRETATION) == 0
    return ImageOps.invert(grey) if is_white_at_zero else grey


def _on_paper(image: Image.Image) -> Image.Image:
    """Puts a transparent image on a background. It is white, unless that would hide strokes drawn for a dark one."""
    image = image.convert("RGBA")
    alpha, grey = np.asarray(image.getchannel("A")), np.asarray(image.convert("L"))
    is_drawn, paper = alpha > alpha.max() // 2, "white"
    if 0 < is_drawn.mean() < 0.5:
        if (grey[is_drawn] > _LIGHT).mean() > 0.99:
            return ImageOps.invert(_over(image, "black"))
        outline = is_drawn & (grown(~is_drawn, 3, 1) | grown(~is_drawn, 1, 3))
        if (grey[outline] > _LIGHT).mean() > 0.2 and outline.sum() > 0.1 * is_drawn.sum():
            paper = "grey"  # Light strokes and dark ones both show on it.
    return _over(image, paper)


def _over(image: Image.Image, colour: str) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")


def _with_square_pixels(image: Image.Image, across_dpi: float, down_dpi: float) -> Image.Image:
    """Stretches an image whose two resolutions differ, as a fax's do."""
    if not (across_dpi > 0 and down_dpi > 0):
        return image
    finer = max(across_dpi, down_dpi)
    if not 1.05 < finer / min(across_dpi, down_dpi) <= _MAX_PIXEL_ASPECT:
        return image
    size = round(image.width * finer / across_dpi), round(image.height * finer / down_dpi)
    return image.resize(size, Image.Resampling.BICUBIC)
