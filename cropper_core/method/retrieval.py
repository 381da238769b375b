"""The paper's section 3.2: the pictures most like the query, and each one's crops for the task."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from ..constraints.value import Constraints
from ..errors import InputError, LibraryError
from ..geometry import Edges, frame, sides_of
from ..imaging.masks import MaskLike, Region, small_mask
from ..imaging.pixels import to_pil
from ..imaging.thumbnails import thumbnail
from ..library.examples import Example, Label
from ..library.folder import THUMBNAIL_SIDE, Library
from ..subjects.subject import Subject

FREE_FORM_CROPS = 5

# Ratios this close count as equally near, and the rating decides.
_RATIO_TOLERANCE = 0.03
_COPY_SIMILARITY = 0.99

Task = Literal["free", "subject", "ratio"]


@dataclass(frozen=True, eq=False)
class Query:
    """One image to crop, and what is asked of the crop."""

    pixels: torch.Tensor = field(repr=False)
    constraints: Constraints
    picture: Image.Image = field(repr=False)
    """The small copy that a VLM sees."""
    subject: Region | None
    avoided: Region | None

    words: str = ""
    """What the subject is, where that is known."""

    @classmethod
    def of(cls, pixels: torch.Tensor, constraints: Constraints, subject: Subject | None = None) -> Query:
        """`subject` is what the constraints' wishes came to. Otherwise their mask, or what they keep, stands for it."""
        picture = to_pil(thumbnail(pixels, THUMBNAIL_SIDE))

        def region(mask: MaskLike | None, name: str) -> Region | None:
            small = small_mask(mask, pixels, picture.size, name)
            return None if small is None else Region.of(small)

        about = region(subject.mask if subject else constraints.mask, "mask") or region(constraints.keep, "keep mask")
        words = "" if subject is None or subject.label == "subject" else subject.label
        return cls(pixels, constraints, picture, about, region(constraints.avoid, "avoid mask"), words)

    @property
    def task(self) -> Task:
        """With both a ratio and a subject, the ratio sets the format and the subject is described too."""
        return "ratio" if self.constraints.ratio else "free" if self.subject is None else "subject"


@dataclass(frozen=True, eq=False)
class Retrieved:
    """An example with the crops that it shows for one query."""

    source: str
    similarity: float
    picture: Image.Image = field(repr=False)
    boxes: Edges
    """Best first, in shares of the picture."""
    ratings: tuple[float | None, ...]
    subject: Region | None


def retrieve(
    library: Library,
    embedding: NDArray[np.float32],
    query: Query,
    count: int,
    retrieval: str = "similar",
    seed: int = 0,
    unseen: bool = False,
) -> tuple[Retrieved, ...]:
    """The examples of `nearest_examples`, each with its crops for the query's task."""
    found = nearest_examples(library, embedding, query.picture, count, retrieval, seed, unseen)
    return tuple(_shown(library, example, similarity, query) for example, similarity in found)


def nearest_examples(
    library: Library,
    embedding: NDArray[np.float32],
    picture: Image.Image,
    count: int,
    retrieval: str,
    seed: int,
    unseen: bool = False,
) -> list[tuple[Example, float]]:
    """Up to `count`, the most similar first. `unseen` leaves out copies of the picture, for benchmarks."""
    if not len(library):
        raise LibraryError(f"The library {library.folder} has no examples yet.")
    if embedding.shape != library.embeddings.shape[1:]:
        raise InputError(f"The library {library.folder} holds embeddings of another size than its encoder's.")
    # Spare rows stand in for repeats, which two writers or a merge of folders can leave.
    wanted = min(2 * count + 2, len(library))
    if retrieval == "random":
        # Each query draws its own examples, and draws the same again.
        random = np.random.default_rng([seed, *picture.resize((2, 2)).tobytes()])
        rows: Iterable[int] = random.choice(len(library), wanted, replace=False)
    else:
        rows = library.index.nearest(embedding, wanted)
    found: dict[str, tuple[Example, float]] = {}
    for row in rows:
        example, similarity = library.example(row), float(library.embeddings[row] @ embedding)
        if len(found) < count and not (unseen and similarity > _COPY_SIMILARITY):
            found[example.id] = example, similarity
    return list(found.values())


def _shown(library: Library, example: Example, similarity: float, query: Query) -> Retrieved:
    picture, ratio, subject = library.thumbnail(example), query.constraints.ratio, None
    labels = sorted(example.labels, key=lambda label: -(label.rating or 0))
    if ratio:
        sides = sides_of(_edges(labels) * frame(picture.size))
        distances = np.abs(np.log(sides[:, 0] / sides[:, 1] / ratio))
        labels = [labels[at] for at in np.flatnonzero(distances <= distances.min() + _RATIO_TOLERANCE)]
    # Crops that were made for this task come first. An example that has none shows its best others.
    made_for = [label for label in labels if _task_of(label) == query.task]
    labels = made_for or [label for label in labels if _task_of(label) == "free"] or labels
    numbers = {label.subject for label in labels if label.subject is not None}
    if query.subject is not None and numbers:
        masks = {number: np.array(library.mask(example, number)) > 127 for number in sorted(numbers)}
        regions, centre = {key: Region.of(mask) for key, mask in masks.items() if mask.any()}, query.subject.centre
        if regions:
            nearest = min(regions, key=lambda number: float(np.linalg.norm(regions[number].centre - centre)))
            labels, subject = [label for label in labels if label.subject == nearest], regions[nearest]
    labels = labels[: FREE_FORM_CROPS if query.task == "free" else 1]
    return Retrieved(example.source, similarity, picture, _edges(labels), tuple(x.rating for x in labels), subject)


def _task_of(label: Label) -> Task:
    return "ratio" if label.ratio else "free" if label.subject is None else "subject"


def _edges(labels: Sequence[Label]) -> Edges:
    return np.array([label[:4] for label in labels], dtype=np.float64)
