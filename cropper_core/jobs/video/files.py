"""Saves a clip reframed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from ...errors import InputError
from ...geometry import Size
from ...imaging.reading import reading, upright
from ...imaging.saving import save_changed, writing
from ...results import Crop
from ...support.storage import draft_for, keep_as_new
from .decoding import Video, opened_video
from .display import Display
from .encoding import Encoding, Traits, encoding_for, require_encodable, set_up, traits_of
from .filters import pyav
from .frames import is_animation
from .rendering import Renderer
from .result import cut_frame, output_size
from .tracks import carried_tracks, label_like

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mts", ".m2ts")

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_LONGEST_ANIMATION_SIDES = {".webp": 16383}


class Saver:
    """It is made before the work, and refuses a `size` that can't be saved."""

    def __init__(self, source: Path, size: Size | None = None) -> None:
        self._source, self._traits = source, None
        if is_animation(source):
            _require_animation_size(source.suffix, size)
            return
        with reading(source):
            self._traits = traits_of(source)
        if size:
            require_encodable(encoding_for(self._traits, source.suffix, size), size)

    def save(self, crops: Sequence[Crop], target: Path) -> Path:
        """At `target` or the first free name like it, with the other tracks and the timing as they were."""
        source, waiting = self._source, cycle(crops)
        if self._traits is None:
            return save_changed(upright(source), source, lambda frame: cut_frame(frame, next(waiting)), target)
        size = output_size(crops[0])
        encoding = encoding_for(self._traits, target.suffix, size)
        require_encodable(encoding, size)
        target = target.with_suffix(encoding.suffix)
        with writing(target), draft_for(target) as draft:
            kind = _CONTAINERS[encoding.suffix.lower()]
            with opened_video(source) as video, pyav().open(str(draft), "w", kind, {"fflags": "+bitexact"}) as output:
                _transcode(video, crops, self._traits, encoding, output)
            return keep_as_new(draft, target)


def _require_animation_size(suffix: str, size: Size | None) -> None:
    longest = _LONGEST_ANIMATION_SIDES.get(suffix.lower())
    if size and longest and max(size) > longest:
        raise InputError(f"A {suffix} file can't have a side of over {longest} pixels. Give a smaller size.")


def _transcode(video: Video, crops: Sequence[Crop], traits: Traits, encoding: Encoding, output: Any) -> None:
    track, tick = output.add_stream(encoding.codec, video.rate), video.stream.time_base
    set_up(track.codec_context, encoding, output_size(crops[0]), tick)
    label_like(track, video.stream)
    others = carried_tracks(video.container, output)
    durations: dict[int, int] = {}

    def write(frame: Any) -> None:
        for packet in track.encode(frame):
            # Encoders give every frame the usual duration, or none.
            packet.duration = durations.pop(packet.pts)
            output.mux(packet)

    renderer = None
    for (frame, start, duration), crop in zip(video.timed(video.frames(others)), crops, strict=True):
        renderer = renderer or Renderer(Display(video, frame), traits, encoding)
        made = renderer.render(frame, crop)
        made.pts, made.time_base = start, tick
        # Otherwise the encoder would copy the source's choice of key frames.
        made.pict_type = pyav().video.frame.PictureType.NONE
        durations[start] = duration
        write(made)
    write(None)
