"""Has MediaPipe measure the face and the pose at each found head. It needs an environment of its own, without torch.

python -m models.landmarks.teach WORK
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from mediapipe import solutions  # type: ignore[import-not-found]
from numpy.typing import NDArray
from PIL import Image

_SIDE = 256
_WINDOW_IN_HEADS = 2.2
_LEAST_HEAD = 14
_FOREHEAD, _CHIN, _CHEEKS, _EYE_CORNERS = 10, 152, [234, 454], [33, 133, 263, 362]
# The mesh ends short of the hairline, by about this share of its own height.
_BARE_FOREHEAD = 0.12
_GREY = (128, 128, 128)


class Teacher:
    def __init__(self) -> None:
        self.mesh = solutions.face_mesh.FaceMesh(static_image_mode=True, max_num_faces=2, min_detection_confidence=0.4)
        self.outline = solutions.selfie_segmentation.SelfieSegmentation(model_selection=0)
        self.pose = solutions.pose.Pose(static_image_mode=True)

    def face(self, picture: Image.Image, head: list[float]) -> dict[str, float] | None:
        """In the picture's pixels."""
        edges = np.reshape(head, (2, 2))
        side = _WINDOW_IN_HEADS * np.ptp(edges, axis=0).max()
        corner, scale = edges.mean(axis=0) - side / 2, side / _SIDE
        matrix = (scale, 0, corner[0], 0, scale, corner[1])
        shown = picture.transform((_SIDE, _SIDE), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, 1, _GREY)
        window = np.asarray(shown)
        for found in self.mesh.process(window).multi_face_landmarks or ():
            points = np.array([(point.x, point.y, point.z) for point in found.landmark]) * _SIDE
            centre = points[:, :2].mean(axis=0) * scale + corner
            if ((edges[0] < centre) & (centre < edges[1])).all():
                across, down, facing = self._measure(window, points)
                values = *(across * scale + corner[0]), *(down * scale + corner[1]), facing
                return dict(zip(("left", "right", "top", "hairline", "eyes", "chin", "facing"), values, strict=True))
        return None

    def _measure(self, window: NDArray[Any], points: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], float]:
        left, right = points[:, 0].min(), points[:, 0].max()
        chin = points[:, 1].max()
        hairline = points[_FOREHEAD, 1] - _BARE_FOREHEAD * (points[_CHIN, 1] - points[_FOREHEAD, 1])
        eyes = points[_EYE_CORNERS, 1].mean()
        cheek_line = np.diff(points[_CHEEKS], axis=0)[0]
        facing = cheek_line[2] / np.linalg.norm(cheek_line)
        return np.array([left, right]), np.array([self._top(window, left, right, eyes), hairline, eyes, chin]), facing

    def _top(self, window: NDArray[Any], left: float, right: float, eyes: float) -> float:
        """Where the person's outline ends above the eyes."""
        person = self.outline.process(window).segmentation_mask[: int(eyes), max(int(left), 0) : int(right)] > 0.5
        clear = np.flatnonzero(person.mean(axis=1) < 0.15)
        return clear[-1] + 1 if len(clear) else np.nan

    def joints(self, picture: Image.Image) -> list[tuple[float, float, float]]:
        """MediaPipe's 33 points, each with its visibility."""
        found = self.pose.process(np.asarray(picture)).pose_landmarks
        points = found.landmark if found else ()
        return [(point.x * picture.width, point.y * picture.height, point.visibility) for point in points]


def main(work: Path) -> None:
    teacher, taught = Teacher(), []
    for path, heads in json.loads((work / "heads.json").read_bytes()).items():
        for head in heads:
            if max(head[2] - head[0], head[3] - head[1]) >= _LEAST_HEAD:
                picture = Image.open(path).convert("RGB")
                face = teacher.face(picture, head)
                joints = teacher.joints(picture) if face and len(heads) <= 2 else []
                taught.append({"path": path, "head": head, "face": face, "joints": joints})
    (work / "taught.json").write_text(json.dumps(taught))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
