"""Opens picture files, upright and in a plain mode."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from ..errors import CropperError, InputError
from .file_formats.colour_tags import ColourTags

FilePath: TypeAlias = str | os.PathLike[str]

MAX_PIXELS = 178_956_970
_BLOCK_BYTES = 2**22

HEIC_SUFFIXES = (".heic", ".heif", ".hif")

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)


@contextmanager
def reading(name: object) -> Iterator[None]:
    """Turns a decoder's complaints into an error that names the file."""
    try:
        yield
    except CropperError:
        raise
    except UnidentifiedImageError as error:
        if str(name).lower().endswith(HEIC_SUFFIXES) and not _reads_heic():
            raise InputError(f"Can't read {name}: HEIC needs `pip install pillow-heif`.") from error
        if str(name).lower().endswith(".avif") and ".avif" not in Image.registered_extensions():
            raise InputError(
                f"Can't read {name}: AVIF needs Pillow 11.3 or later. Run `pip install -U pillow`."
            ) from error
        raise InputError(
            f"Can't read {name}: it is empty, or not in a known image format. Export it as TIFF, PNG or JPEG."
        ) from error
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except Exception as error:  # On a damaged file, decoders raise nearly anything.
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        remedy = "Check its path and permissions" if getattr(error, "errno", None) else "Copy or export it again"
        raise InputError(f"Can't read {name}: {cause.strip().rstrip('.')}. {remedy}.") from error


def _too_large(name: object) -> InputError:
    return InputError(f"Can't read {name}: it is over the limit of {MAX_PIXELS / 1e6:.0f} megapixels. Scale it down.")


@cache
def _reads_heic() -> bool:
    if find_spec("pillow_heif") is None:
        return False
    import_module("pillow_heif").register_heif_opener()
    return True


@contextmanager
def opened(path: FilePath) -> Iterator[Image.Image]:
    """The picture with only its header read. Colour tags of other kinds come as its profile."""
    if os.fspath(path).lower().endswith(RAW_SUFFIXES):
        # Pillow would take many of them for a TIFF, and read only the thumbnail.
        raise InputError(f"Can't read {os.fspath(path)}: it is a camera's raw file. Export it as TIFF or JPEG.")
    _reads_heic()
    with reading(os.fspath(path)), Image.open(path) as picture:
        # Other packs lift Pillow's own limit for the whole process.
        if picture.width * picture.height > MAX_PIXELS:
            raise _too_large(os.fspath(path))
        # After each block a decoder waits for Python's lock, which is slow beside other threads.
        picture.decodermaxblock = _BLOCK_BYTES
        if not picture.info.get("icc_profile") and (
            profile := ColourTags.of(picture, Path(path)).profile(picture.mode)
        ):
            picture.info["icc_profile"] = profile
        yield picture


def upright(source: FilePath | Image.Image) -> Image.Image:
    """The decoded picture, turned as its EXIF orientation says."""
    if isinstance(source, Image.Image):
        with reading(getattr(source, "filename", "") or "the image"):
            source.load()
            # exif_transpose would copy a picture that is upright already.
            turned = source.getexif().get(ExifTags.Base.Orientation, 1) != 1
            return turned_upright(source.copy()) if turned else source
    with opened(source) as image:
        return turned_upright(image)


def turned_upright(image: Image.Image) -> Image.Image:
    """May change `image`."""
    image.load()
    if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
        # Pillow would write the EXIF anew, and fail on any tag that a camera has mistyped.
        image.info = {key: value for key, value in image.info.items() if "exif" not in key}
        ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16") and getattr(image, "tag_v2", {}).get(ExifTags.Base.PhotometricInterpretation) == 0:
        # Some scanners store white as 0, which Pillow undoes only at 8 bits.
        inverted = Image.fromarray(np.invert(np.asarray(image)))
        inverted.info = image.info
        return inverted
    return image


def plain(image: Image.Image) -> Image.Image:
    """The picture in a mode whose numbers are light and opacity, not palette entries or inks."""
    if image.mode in ("La", "LA"):
        return image if image.mode == "LA" else image.convert("LA")
    if image.mode == "I;16B":
        # Pillow resizes this byte order into noise.
        native = Image.fromarray(np.asarray(image).astype(np.uint16))
        native.info = image.info
        return native
    if image.mode.startswith(("I", "F")):
        return image
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    if image.mode == "P" and "transparency" in image.info:
        # Converting writes alpha into the palette of the picture that it is given.
        image = image.copy()
    return image if image.mode == mode else image.convert(mode)


def encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()
