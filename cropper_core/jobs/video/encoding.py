"""Chooses a container, a codec and tags that hold all that a video's pictures have."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from ...errors import InputError
from ...geometry import Size
from .decoding import may_have_alpha, opened_video
from .display import Display
from .filters import Filters, pyav
from .frames import FIELD_ROWS

_RGB_MATRIX, _BT709_MATRIX = 0, 1
_LIMITED_RANGE, _FULL_RANGE = 1, 2
_PQ, _HLG = 16, 18
_FIELD_ORDERS = {"tff": "tb", "bff": "bt"}
_VP9_OPTIONS = {"crf": "24", "b": "0", "deadline": "realtime", "cpu-used": "6", "row-mt": "1"}


@dataclass(frozen=True)
class Traits:
    """What a copy of a video must keep."""

    depth: int
    transparent: bool
    rgb: bool
    steady: bool
    tags: dict[str, int]
    mastering_display: str
    light_levels: str
    """These two describe HDR, as x264 and x265 spell them, or are empty."""
    fields: str
    """Which field is first: "tff" or "bff", or "prog" if it isn't interlaced."""

    @property
    def layout(self) -> str:
        """The RGB format that holds it all."""
        if self.depth > 8:
            return "rgba64le" if self.transparent else "rgb48le"
        return "rgba" if self.transparent else "rgb24"


class Encoding(NamedTuple):
    suffix: str
    codec: str
    pixel_format: str
    options: dict[str, str]
    tags: dict[str, int]


def traits_of(path: Path) -> Traits:
    with opened_video(path) as video:
        steady = video.has_steady_rate()
    with opened_video(path) as video:
        frames = video.frames()
        if (first := next(frames, None)) is None:
            raise InputError(f"{path} has no frames.")
        # Many files have an alpha channel and make no use of it.
        transparent = may_have_alpha(first) and (_is_transparent(first) or any(map(_is_transparent, frames)))
        return Traits(
            depth=first.format.components[0].bits,
            transparent=transparent,
            rgb=first.format.is_rgb or first.format.has_palette or video.colour_tags["colorspace"] == _RGB_MATRIX,
            steady=steady,
            tags=video.colour_tags,
            mastering_display=_mastering_display(first),
            light_levels=_light_levels(first),
            fields=_first_field(first) if Display(video, first).interlaced else "prog",
        )


def _first_field(frame: Any) -> str:
    """PyAV doesn't say, but a filter can tell."""
    return "tff" if Filters().passes(frame, "select=eq(interlace_type,TOPFIRST)") else "bff"


def _is_transparent(frame: Any) -> bool:
    return bool(frame.to_ndarray(format="rgba")[..., 3].min() < 255)


def _mastering_display(frame: Any) -> str:
    if (data := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is None:
        return ""
    # FFmpeg's AVMasteringDisplayMetadata: ten fractions, then whether it has the primaries and the luminance.
    *terms, has_primaries, has_luminance = struct.unpack_from("22i", bytes(data))
    if not (has_primaries and has_luminance):
        return ""
    *points, least, most = (above / (below or 1) for above, below in zip(terms[::2], terms[1::2], strict=True))
    red, green, blue, white = (
        f"({x * 50000:.0f},{y * 50000:.0f})" for x, y in zip(points[::2], points[1::2], strict=True)
    )
    return f"G{green}B{blue}R{red}WP{white}L({most * 10000:.0f},{least * 10000:.0f})"


def _light_levels(frame: Any) -> str:
    data = frame.side_data.get("CONTENT_LIGHT_LEVEL")
    return "" if data is None else "{},{}".format(*struct.unpack_from("2I", bytes(data)))


def encoding_for(traits: Traits, suffix: str, size: Size) -> Encoding:
    encoding = _codec_for(traits, suffix, size)
    if traits.fields not in _FIELD_ORDERS:
        return encoding
    fields = {"field_order": _FIELD_ORDERS[traits.fields]} | (
        {"flags": "+ildct"} if encoding.codec == "libx264" else {}
    )
    return encoding._replace(options=encoding.options | fields)


def set_up(encoder: Any, encoding: Encoding, size: Size, tick: Fraction) -> None:
    encoder.width, encoder.height = size
    encoder.pix_fmt, encoder.options = encoding.pixel_format, dict(encoding.options)
    encoder.thread_type, encoder.time_base = "AUTO", tick
    for name, value in encoding.tags.items():
        setattr(encoder, name, value)
    if encoding.codec == "libx265" and encoding.suffix.lower() != ".mkv":
        # Apple's players open no other.
        encoder.codec_tag = "hvc1"


def require_encodable(encoding: Encoding, size: Size) -> None:
    """Only the encoder knows its limits."""
    av = pyav()
    encoder = av.CodecContext.create(encoding.codec, "w")
    set_up(encoder, encoding, size, Fraction(1, 25))
    try:
        encoder.open()
    except av.FFmpegError as error:
        kind = "interlaced video" if "field_order" in encoding.options else "video"
        message = f"{encoding.codec} can't encode {kind} of {size[0]}x{size[1]}. Give another size."
        raise InputError(message) from error


def _codec_for(traits: Traits, suffix: str, size: Size) -> Encoding:
    """H.264, or VP9 in WebM, wherever that loses neither depth, alpha nor HDR."""
    deep = traits.depth > 8
    # PyAV's VP9 has only 8 bits, and AVI has no times for frames that are stored out of order.
    webm = suffix.lower() == ".webm" and not deep
    if not webm and suffix.lower() not in (".mp4", ".m4v", ".mov", ".mkv"):
        suffix = ".mkv"
    if traits.depth > 12 or (traits.transparent and not webm):
        return _lossless(traits, suffix)
    # With no matrix named, players guess one from the picture's size.
    tags = traits.tags | ({"colorspace": _BT709_MATRIX, "color_range": _LIMITED_RANGE} if traits.rgb else {})
    rows = FIELD_ROWS if traits.fields in _FIELD_ORDERS else 2
    chroma = "yuv444p" if size[0] % 2 or size[1] % rows else "yuv420p"
    deep_suffix = "12le" if traits.depth > 10 else "10le"
    pixel_format = chroma + deep_suffix if deep else chroma
    if webm:
        return Encoding(suffix, "libvpx-vp9", "yuva420p" if traits.transparent else pixel_format, _VP9_OPTIONS, tags)
    # An MP4's duration goes by the order of decoding, so frames of uneven length must be stored in order.
    options = {"crf": "18", "preset": "veryfast"} | ({} if traits.steady else {"bf": "0"})
    # Televisions and phones play HDR from H.265, and not from H.264.
    if traits.depth > 10 or (deep and traits.tags["color_trc"] in (_PQ, _HLG)):
        hdr = {"master-display": traits.mastering_display, "max-cll": traits.light_levels, "log-level": "error"}
        return Encoding(suffix, "libx265", pixel_format, options | {"x265-params": _joined(hdr)}, tags)
    hdr = {"mastering-display": traits.mastering_display, "cll": traits.light_levels}
    return Encoding(suffix, "libx264", pixel_format, options | {"x264-params": _joined(hdr)}, tags)


def _lossless(traits: Traits, suffix: str) -> Encoding:
    tags = traits.tags | {"colorspace": _RGB_MATRIX, "color_range": _FULL_RANGE}
    if suffix.lower() == ".mkv":
        deep_format = "gbrap16le" if traits.transparent else "gbrp16le"
        pixel_format = "bgra" if traits.depth <= 8 else deep_format
        return Encoding(suffix, "ffv1", pixel_format, {}, tags)
    return Encoding(suffix if suffix.lower() == ".mov" else ".mov", "png", traits.layout.replace("le", "be"), {}, tags)


def _joined(parameters: dict[str, str]) -> str:
    return ":".join(f"{name}={value}" for name, value in parameters.items() if value)
