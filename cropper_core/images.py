"""Reads images and masks, whichever way they are given, as channels-last tensors."""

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
import torch
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch.nn import functional

from .errors import CropperError, InputError
from .geometry import Edges, Size
from .imaging.colour_tags import ColourTags

FilePath: TypeAlias = str | os.PathLike[str]
ImageLike: TypeAlias = FilePath | Image.Image | NDArray[Any] | torch.Tensor

MAX_PIXELS = 178_956_970
HEIC_SUFFIXES = (".heic", ".heif", ".hif")
RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)
STRIP_PIXELS = 2**21
"""Where a step would copy a large picture, it takes strips of about this size."""

_ROWS_AVERAGED = 3
_CHANNEL_COUNTS = (1, 2, 3, 4)
_WHITE = {"bool": 1, "uint16": 65535}
BACKDROP = 0.5
# Decoders and upscalers overshoot 0 and 1 a little; far past that, the values are on another scale.
_FLOAT_RANGE = (-0.4, 4.0)
# A dark picture from 0 to 255 can stay in that range, but overshoot doesn't reach this far in this many values.
_FAR_OVER_WHITE = 1.5
_MOST_FAR_OVER = 0.001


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


def as_array(picture: Image.Image) -> NDArray[Any]:
    array = np.array(plain(picture))
    if picture.mode == "I":
        # The mode holds 8, 16 or 31 bits, and only the values say which.
        peak = array.max(initial=0)
        array = array.clip(0) >> 15 if peak > _WHITE["uint16"] else array.clip(0) * (257 if peak < 256 else 1)
    return array.astype(np.uint16, copy=False) if picture.mode.startswith("I") else array


def as_pixels(source: ImageLike) -> torch.Tensor:
    """[height, width, channels] as uint8, or as floats from 0 to 1. Shares memory where it can."""
    if isinstance(source, (str, os.PathLike, Image.Image)):
        source = as_array(upright(source))
    if isinstance(source, np.ndarray):
        if source.dtype.kind not in "biuf":
            raise InputError(f"An image or mask must hold numbers, not {source.dtype}.")
        source = source.astype(source.dtype.newbyteorder("="), copy=False)
        if source.dtype == np.uint16:
            source = source / np.float32(_WHITE["uint16"])
        source = torch.from_numpy(np.require(source, requirements=["C", "W"]))
    if not isinstance(source, torch.Tensor):
        raise InputError(f"Expected a path, a PIL image, an array or a tensor, not {type(source).__name__}.")
    pixels = _channels_last(source.detach())
    if pixels.dtype == torch.bool:
        return pixels.to(torch.uint8) * 255
    return pixels if pixels.is_floating_point() or pixels.dtype == torch.uint8 else pixels / 255


def _channels_last(tensor: torch.Tensor) -> torch.Tensor:
    shape = tuple(tensor.shape)
    if tensor.ndim == 4 and len(tensor) == 1:
        tensor = tensor[0]
    if tensor.ndim == 2:
        tensor = tensor[..., None]
    if tensor.ndim == 3 and tensor.shape[2] not in _CHANNEL_COUNTS:
        tensor = tensor.permute(1, 2, 0)
    if tensor.ndim != 3 or tensor.shape[2] not in _CHANNEL_COUNTS or tensor.numel() == 0:
        raise InputError(f"Expected one image as [height, width, 1 to 4 channels], but its shape is {shape}.")
    return tensor


def laid_out_as(source: NDArray[Any] | torch.Tensor, pixels: torch.Tensor) -> NDArray[Any] | torch.Tensor:
    """Undoes `as_pixels`: gives `pixels` the type, axes and number range of `source`."""
    if source.ndim > 2 and source.shape[-1] not in _CHANNEL_COUNTS:
        pixels = pixels.permute(2, 0, 1)
    pixels = pixels[..., 0] if source.ndim == 2 else pixels[None] if source.ndim == 4 else pixels
    dtype = str(source.dtype).removeprefix("torch.")
    if pixels.is_floating_point() and "float" not in dtype:
        pixels = (pixels * _WHITE.get(dtype, 255)).round()
    return pixels.numpy().astype(source.dtype) if isinstance(source, np.ndarray) else pixels.to(source.dtype)


def size_of(pixels: torch.Tensor) -> Size:
    return pixels.shape[1], pixels.shape[0]


def has_alpha(pixels: torch.Tensor) -> bool:
    return pixels.shape[2] in (2, 4)


def as_floats(pixels: torch.Tensor) -> torch.Tensor:
    return pixels / 255 if pixels.dtype == torch.uint8 else pixels.float()


def resampled(pixels: torch.Tensor, size: Size, mode: str = "bilinear") -> torch.Tensor:
    """Antialiased resizing of [height, width, channels], to floats."""
    # Only the CPU has a uint8 kernel, which is several times faster than converting first.
    if pixels.dtype != torch.uint8 or pixels.device.type != "cpu":
        pixels = as_floats(pixels)
    # MPS has no antialiasing kernel in every torch that we support.
    planes = (pixels.cpu() if pixels.device.type == "mps" else pixels)[None].permute(0, 3, 1, 2)
    planes = functional.interpolate(planes, size[::-1], mode=mode, antialias=True)
    return as_floats(planes[0].permute(1, 2, 0)).to(pixels.device)


def thumbnail(pixels: torch.Tensor, size: Size) -> torch.Tensor:
    """What a viewer would see, as [height, width, 3] floats: clear pixels show grey, whatever they hold."""
    require_unit_range(pixels)
    return _averaged(pixels, size)


def _averaged(pixels: torch.Tensor, size: Size) -> torch.Tensor:
    if has_alpha(pixels):
        strips = pixels.split(max(1, STRIP_PIXELS // pixels.shape[1]))
        pixels = torch.cat([resampled(_flattened(strip), (size[0], len(strip))) for strip in strips])
    small = as_floats(pixels) if size == size_of(pixels) else resampled(pixels, size)
    if pixels.dtype != torch.uint8:
        small = small.clamp(0, 1)
    return small.expand(-1, -1, 3)


def glance(pixels: torch.Tensor, size: Size) -> torch.Tensor:
    """A `thumbnail` from only some rows of a large picture."""
    require_unit_range(pixels)
    return _averaged(_some_rows(pixels, _ROWS_AVERAGED * size[1]), size)


def _some_rows(pixels: torch.Tensor, least: int) -> torch.Tensor:
    """Evenly spaced. Every column stays and the stride is odd, so dithering keeps its tone."""
    stride = max(1, (len(pixels) // least - 1) | 1)
    return pixels[(len(pixels) - 1) % stride // 2 :: stride]


def require_unit_range(pixels: torch.Tensor) -> None:
    """Call it before anything clamps floats, which would turn those from 0 to 255 white."""
    if not pixels.is_floating_point():
        return
    low, high = map(float, pixels.aminmax())
    if not np.isfinite(low + high):
        raise InputError("The image contains NaN or infinite values. Check the step that made it.")
    far_over = int((pixels > _FAR_OVER_WHITE).sum()) if high > _FAR_OVER_WHITE else 0
    if low < _FLOAT_RANGE[0] or high > _FLOAT_RANGE[1] or far_over > _MOST_FAR_OVER * pixels.numel():
        raise InputError(f"The image's values run from {low:.3g} to {high:.3g}: give floats from 0 to 1, or uint8.")


def _flattened(pixels: torch.Tensor) -> torch.Tensor:
    return (as_floats(pixels[..., :-1]) - BACKDROP).mul_(as_floats(pixels[..., -1:])).add_(BACKDROP)


def to_pil(floats: torch.Tensor) -> Image.Image:
    return Image.fromarray((floats * 255).round().to(torch.uint8).cpu().numpy())


def small_copy(pixels: torch.Tensor, side: int) -> Image.Image:
    """What a viewer would see, at most `side` long."""
    return to_pil(thumbnail(pixels, _at_most(size_of(pixels), side)))


def rough_copy(pixels: torch.Tensor, side: int) -> torch.Tensor:
    """As `small_copy`, in floats and from few rows, which is enough for a preview."""
    size = _at_most(size_of(pixels), side)
    return thumbnail(_some_rows(pixels, size[1]), size).cpu()


def _at_most(size: Size, side: int) -> Size:
    scale = min(1, side / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def encoded(picture: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def under(pixels: torch.Tensor, box: Edges) -> torch.Tensor:
    """A view of the pixels that `box` touches."""
    (left, top), (right, bottom) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
    return pixels[top:bottom, left:right]
