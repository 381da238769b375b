"""Prints where upright people's joints are, in face heights below the eyes, by MediaPipe's poses.

python -m models.landmarks.joints WORK
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# The left one of each pair, in MediaPipe's numbering. The right one follows it.
_JOINTS = {"Shoulders": 11, "Elbows": 13, "Wrists": 15, "Hips": 23, "Knees": 25, "Ankles": 27}
_NOSE = 0
_VISIBLE = 0.7
# The tangent of the most that a torso or a limb may lean, and still count as upright or hanging.
_LEAN = 0.45
_PARENTS = {"Elbows": "Shoulders", "Wrists": "Elbows", "Hips": "Shoulders", "Knees": "Hips", "Ankles": "Knees"}


def _hangs(upper: NDArray[Any], lower: NDArray[Any]) -> NDArray[np.bool_]:
    across, down = (lower - upper)[:, :2].T
    return np.abs(across) < _LEAN * down


def depths_in(entry: dict[str, Any]) -> dict[str, float]:
    """Of the joints that are in view, and hang below an upright torso."""
    face, points = entry["face"], np.array(entry["joints"])
    if not (face["left"] < points[_NOSE, 0] < face["right"] and face["hairline"] < points[_NOSE, 1] < face["chin"]):
        return {}
    pairs = {name: points[at : at + 2] for name, at in _JOINTS.items()}
    upright = {"Shoulders": np.full(2, _hangs(pairs["Shoulders"], pairs["Hips"]).all())}
    for name, parent in _PARENTS.items():
        upright[name] = upright[parent] & _hangs(pairs[parent], pairs[name])
    # Seen from the front, a seated person's thigh hangs too, but is short.
    thigh, torso = (pairs[name][:, 1] - pairs[_PARENTS[name]][:, 1] for name in ("Knees", "Hips"))
    for name in ("Knees", "Ankles"):
        upright[name] &= thigh > 0.55 * torso
    bottom, depths = Image.open(entry["path"]).height, {}
    for name, pair in pairs.items():
        counted = upright[name] & (pair[:, 2] > _VISIBLE) & (pair[:, 1] < bottom)
        if counted.any():
            depths[name] = (pair[counted, 1].mean() - face["eyes"]) / (face["chin"] - face["hairline"])
    return depths


def main(work: Path) -> None:
    posed = {entry["path"]: entry for entry in json.loads((work / "taught.json").read_bytes()) if entry["joints"]}
    people = list(map(depths_in, posed.values()))
    print("| Joint | People | 10% | 25% | Median | 75% | 90% |\n|---|---|---|---|---|---|---|")
    for name in _JOINTS:
        depths = [person[name] for person in people if name in person]
        centiles = " | ".join(f"{value:.2f}" for value in np.percentile(depths, (10, 25, 50, 75, 90)))
        print(f"| {name} | {len(depths)} | {centiles} |")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
