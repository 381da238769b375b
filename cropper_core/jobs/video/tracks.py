"""Carries a video's sound, subtitles and their fonts over to its copy."""

from __future__ import annotations

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

Writer = Callable[[Any], None]

# The other tags, such as a bit rate or a duration, may no longer be true.
_LABELS = ("language", "title", "name", "handler_name")

logger = logging.getLogger(__name__)


def carried_tracks(source: Any, output: Any) -> dict[Any, Writer]:
    """Adds the tracks to `output`, and gives what takes the packets of each."""
    writers = {}
    for track in (each for each in source.streams if each.type in ("audio", "subtitle")):
        if (writer := _writer(track, output)) is None:
            logger.warning("Cropper: %s track %d is in a format that can't be kept.", track.type, track.index)
        else:
            writers[track] = writer
    if output.format.name == "matroska":
        for font in source.streams.attachments:
            output.add_attachment(font.name, font.mimetype, font.data)
    return writers


def label_like(copy: Any, track: Any) -> None:
    copy.disposition = track.disposition
    copy.metadata.update({name: value for name, value in track.metadata.items() if name.lower() in _LABELS})


def _writer(track: Any, output: Any) -> Writer | None:
    """Copies packets, or encodes sound anew if the container can't hold its codec."""
    if track.codec_context is None:
        return None
    try:
        copy, write = output.add_stream_from_template(track), _copy
    except ValueError:
        if track.type != "audio":
            return None
        codec = "libopus" if output.format.name == "webm" else "aac"
        copy = output.add_stream(codec, 48000, layout="mono" if track.codec_context.channels == 1 else "stereo")
        write = _convert
    label_like(copy, track)
    return partial(write, output, copy)


def _copy(output: Any, track: Any, packet: Any) -> None:
    if packet.size:
        packet.stream = track
        output.mux(packet)


def _convert(output: Any, track: Any, packet: Any) -> None:
    frames = list(packet.decode())
    if not packet.size:
        # The last packet is empty, and None flushes the encoder.
        frames.append(None)
    for frame in frames:
        output.mux(track.encode(frame))
