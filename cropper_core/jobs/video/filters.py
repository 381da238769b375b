"""Runs FFmpeg's filters on decoded frames, so that their pixels needn't pass through Python."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...errors import InputError
from ...geometry import Box


class Filters:
    """A chain that gives a frame for each frame. It is rebuilt only when its steps or the kind of frame change."""

    def __init__(self) -> None:
        self._built_for: tuple[Any, ...] = ()
        self._graph: Any = None
        self._nodes: dict[str, Any] = {}

    def apply(self, frame: Any, steps: Sequence[str], box: Box | None = None) -> Any:
        """A step is like `scale=64:48`. `box` places the step `crop`."""
        source = (
            f"buffer=video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1"
            f":colorspace={int(frame.colorspace)}:range={int(frame.color_range)}"
        )
        if (chain := (source, *steps, "buffersink")) != self._built_for:
            self._build(chain)
        if box is not None:
            self._nodes["crop"].process_command("x", str(box.x))
            self._nodes["crop"].process_command("y", str(box.y))
        self._nodes["buffer"].push(frame)
        return self._nodes["buffersink"].pull()

    def passes(self, frame: Any, step: str) -> bool:
        try:
            self.apply(frame, [step])
        except BlockingIOError:
            return False
        return True

    def _build(self, chain: tuple[str, ...]) -> None:
        self._graph = pyav().filter.Graph()
        nodes = [self._graph.add(*step.split("=", 1)) for step in chain]
        self._graph.link_nodes(*nodes).configure()
        self._nodes = {node.filter.name: node for node in nodes}
        self._built_for = chain


def pyav() -> Any:
    try:
        import av
        import av.filter
    except ImportError as error:
        raise InputError("Video files need `pip install av`.") from error
    return av
