"""What a picture would lose in another format than its own."""

from __future__ import annotations

from pathlib import Path

from PIL import Image

from ...errors import InputError
from ..reading import opened, plain
from .animations import ANIMATED, is_animation
from .deep import DEEP_FORMATS, OR_EIGHT_BITS, bits_of
from .gain_maps import GainMap, require_no_lost_gain_map

JPEG_MODES = ("RGB", "L", "CMYK")


def require_nothing_lost(picture: Image.Image, source: Path, kind: str, eight_bit: bool) -> None:
    """Frames, depth or a gain map. `eight_bit` gives up the last two."""
    if kind == "AVIF" and ".avif" not in Image.registered_extensions():
        raise InputError("Saving AVIF needs Pillow 11.3 or later. Run `pip install -U pillow`.")
    if kind not in ANIMATED and is_animation(picture, source):
        raise InputError(f"{source} is an animation, which {kind} can't hold. Choose the type webp or png.")
    if eight_bit:
        return
    with opened(source) as header:
        bits = bits_of(header, source)
        require_no_lost_gain_map(header, source)
    if bits > 8 and kind not in DEEP_FORMATS:
        raise InputError(
            f"{source} has {bits} bits a channel, which {kind} can't hold. Choose the type png, or {OR_EIGHT_BITS}."
        )
    gain_map = GainMap.of(source)
    if gain_map and not gain_map.fits_in(kind):
        raise InputError(
            f"{source} has an HDR gain map, which {kind} can't hold. Choose the type jpg, "
            "or give --8-bit (in Python, eight_bit=True) to save it without."
        )


def for_jpeg(frame: Image.Image, source: Path) -> Image.Image:
    """Many files have an alpha channel that hides nothing, and lose nothing without it."""
    if frame.mode in JPEG_MODES and not frame.has_transparency_data:
        return frame
    frame = plain(frame)
    if not frame.has_transparency_data:
        return frame
    if any(frame.getchannel("A").histogram()[:-1]):
        raise InputError(f"{source} has transparency, which JPEG can't hold. Choose the type webp or png.")
    return frame.convert(frame.mode.removesuffix("A"))
