"""Chooses the size of each shot's crop."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...constraints.framing import at_ratio
from ...constraints.sizes import Sides
from ...constraints.space import crop_space
from ...constraints.value import NO_PAD, Constraints
from ...geometry import Edges, Size, around, frame, sides_of
from .following import Target
from .leads import bridged
from .watching import Shot

# Bars make the crop smaller only if they are on this share of the clip, or one insert would enlarge all of it.
_BARRED_SHARE = 0.25
# Padding makes room for the subject as large as it is on this share of a shot, if that is this much too large.
_FITTING_SHARE, _OVERSIZE = 0.9, 1.05


def usual_sides(shots: Sequence[Shot], contents: Sequence[Edges], constraints: Constraints, zoom: float) -> Sides:
    rooms = np.repeat(sides_of(np.array(contents)), [len(shot.frames) for shot in shots], axis=0)
    width, height = np.quantile(rooms, _BARRED_SHARE, axis=0, method="lower").tolist()
    sizes = crop_space((width, height), constraints).sizes
    return sizes.nearest(sizes.largest / zoom)


def own_sides(usual: Sides, content: Edges, target: Target | None, constraints: Constraints) -> Sides:
    """They differ from the usual only to give a shot, or to pad."""
    if target is None or (target.aim is None and constraints.pad == NO_PAD):
        return usual
    if target.aim is None:
        needed = np.quantile(sides_of(target.extent), _FITTING_SHARE, axis=0)
        if (needed <= _OVERSIZE * usual).all():
            return usual
        needed = np.minimum(needed + 2 * constraints.margin * needed.max(), sides_of(content))
    else:
        needed = sides_of(target.aim[0])
    needed = at_ratio(needed, constraints.ratio)
    room = sides_of(content) if constraints.pad == NO_PAD else np.ceil(needed) + 2 * constraints.multiple_of
    width, height = room.astype(int).tolist()
    return crop_space((width, height), constraints).sizes.at_least(needed).smallest


def main_things(shot: Shot, size: Size) -> Target | None:
    """What padding makes room for where no subject is given."""
    seen = {at: key.scene.subject for at, key in shot.keys.items()}
    boxes = {at: box * frame(size) for at, box in seen.items() if box is not None}
    if 2 * len(boxes) < len(seen):
        return None
    heads = {at: shot.keys[at].scene.head_boxes(size) for at in boxes}
    cores = [around(heads[at]) if len(heads[at]) else box for at, box in boxes.items()]
    extent, core = (bridged(shot.frames, list(boxes), each) for each in (list(boxes.values()), cores))
    return Target(extent, core, np.zeros(len(shot.frames), dtype=bool))
