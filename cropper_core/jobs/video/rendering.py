"""Cuts decoded frames for the encoder. Only those that are padded pass through Python."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...geometry import Box
from ...imaging.views import with_pixels
from ...results import Crop
from ..cutting import Layout, layout_of
from ..padding import continued
from .display import Display
from .encoding import Encoding, Traits
from .filters import Filters, pyav
from .frames import FIELD_ROWS
from .result import of_own_box


class Renderer:
    def __init__(self, display: Display, traits: Traits, encoding: Encoding) -> None:
        self._display, self._traits, self._encoding = display, traits, encoding
        self._scaling = f"flags=bicubic+accurate_rnd+full_chroma_int:interl={int(display.interlaced)}"
        self._cutting, self._finishing = Filters(), Filters()

    def render(self, frame: Any, crop: Crop) -> Any:
        layout = layout_of(of_own_box(crop), crop.box[2:])
        box = layout.box._replace(x=crop.box.x + layout.box.x, y=crop.box.y + layout.box.y)
        steps = [
            *self._display.steps(frame, self._display.size, self._scaling),
            f"crop={box.width}:{box.height}:exact=1",
        ]
        if not layout.padded:
            return self._cutting.apply(frame, [*steps, *self._for_encoder(layout)], box)
        inner = self._on_fields(layout.inner)
        steps += [f"scale={inner.width}:{inner.height}:{self._scaling}", f"format={self._traits.layout}"]
        shown = self._cutting.apply(frame, steps, box).to_ndarray()
        padded = with_pixels(
            shown, lambda pixels: continued(pixels, inner, layout.size, crop.pad, self._traits.transparent)
        )
        made = pyav().VideoFrame.from_ndarray(np.ascontiguousarray(padded), self._traits.layout)
        return self._finishing.apply(made, [f"setfield={self._traits.fields}", *self._for_encoder(layout)])

    def _for_encoder(self, layout: Layout) -> list[str]:
        tags = self._encoding.tags
        colours = f"out_range={tags['color_range']}"
        if tags["colorspace"]:
            colours += f":out_color_matrix={tags['colorspace']}"
        return [
            "scale={}:{}:{}:{}".format(*layout.size, self._scaling, colours),
            f"format={self._encoding.pixel_format}",
        ]

    def _on_fields(self, inner: Box) -> Box:
        if not self._display.interlaced:
            return inner
        height = max(inner.height - inner.height % FIELD_ROWS, min(inner.height, FIELD_ROWS))
        return inner._replace(y=inner.y - inner.y % FIELD_ROWS, height=height)
