"""How boxes are written to a VLM, and the replies that it may give."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..geometry import Edges, sides_of
from ..vlm.messages import Choose, strict_object

_RATINGS = [f"{hundredths / 100:.2f}" for hundredths in range(100, 501)]
# The paper's examples are the five best of about 90 rated crops. A person's own crop stands in at about their mean.
_UNRATED = 4.0
_LEAST_SIDE_SHARE = 0.1


@dataclass(frozen=True)
class Notation:
    tuples: bool
    rated: bool = False
    """Each box starts with a rating from 1 to 5."""
    height_per_width: float | None = None
    """At a ratio, a box is its corner and width, and this gives its height. All are shares of the query."""

    @property
    def names(self) -> tuple[str, ...]:
        edges = ("left", "top", "right", "bottom") if self.height_per_width is None else ("left", "top", "width")
        return ("rating",) * self.rated + edges

    @property
    def steps(self) -> int:
        return 100 if self.tuples else 1000

    def explain(self) -> str:
        whole, names = "1" if self.tuples else "1000", ", ".join(self.names)
        text = f"A crop is written as ({names})." if self.tuples else f"A crop is a JSON object of {names}."
        text += f" Across, 0 is the picture's left edge and {whole} its right edge."
        text += f" Down, 0 is its top edge and {whole} its bottom edge."
        if self.height_per_width is not None:
            text += " The height follows from the width and the ratio."
        if self.rated:
            text += " The rating, from 1 to 5, is how much people would like the crop."
        return text if self.tuples else text + ' Use whole numbers, and reply with only {"crops": [...]}.'

    def number(self, share: float) -> str:
        return f"{share:.2f}" if self.tuples else str(round(share * self.steps))

    def write(self, box: Edges, rating: float | None = None) -> str:
        """`box` is in shares of its picture."""
        shares = box if self.height_per_width is None else (*box[:2], sides_of(box)[0])
        return self.item([f"{rating or _UNRATED:.2f}"] * self.rated + [self.number(share) for share in shares])

    def item(self, values: Sequence[str]) -> str:
        if self.tuples:
            return f"({', '.join(values)})"
        return "{" + ", ".join(f'"{name}": {value}' for name, value in zip(self.names, values, strict=True)) + "}"

    def listing(self, items: Iterable[str]) -> str:
        return ", ".join(items) if self.tuples else '{"crops": [' + ", ".join(items) + "]}"


@dataclass(frozen=True)
class BoxForm:
    """A reply of `count` boxes."""

    notation: Notation
    count: int
    noun = "box"

    @property
    def schema(self) -> dict[str, Any] | None:
        if self.notation.tuples:
            return None
        number = {"type": "integer", "minimum": 0, "maximum": self.notation.steps}
        box = strict_object(dict.fromkeys(self.notation.names, number))
        return strict_object({"crops": {"type": "array", "items": box, "minItems": self.count, "maxItems": self.count}})

    def fill(self, choose: Choose) -> str:
        notation, names = self.notation, self.notation.names
        text, *between = notation.listing([notation.item(["?"] * len(names))] * self.count).split("?")
        values: dict[str, float] = {}
        for name, following in zip(names * self.count, between, strict=True):
            options = (
                _RATINGS if name == "rating" else [notation.number(share) for share in self._allowed(name, values)]
            )
            choice = choose(text, options, following)
            values[name] = float(choice) / (1 if notation.tuples else notation.steps)
            text += choice + following
        return text

    def _allowed(self, name: str, values: dict[str, float]) -> Iterable[float]:
        """The shares that leave a box of some size inside the picture."""
        least, tall = _LEAST_SIDE_SHARE, self.notation.height_per_width
        if name in ("left", "top"):
            low, high = 0.0, 1 - least
        elif tall is None:
            low, high = values["left" if name == "right" else "top"] + least, 1.0
        else:
            # The width comes last, and mustn't be squeezed by a careless corner: the constraints move the box in.
            low, high = least * min(1, 1 / tall), min(1, 1 / tall)
        steps = self.notation.steps
        return np.arange(max(round(low * steps), low > 0), max(round(high * steps), 1) + 1) / steps
