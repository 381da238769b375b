"""Finds the things that a noun names, with OWL-ViT."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from ..errors import ModelError
from ..geometry import Edges, areas_of, around, distinct_best, iou, overlap, placed
from ..imaging.pixels import resampled
from ..imaging.thumbnails import thumbnail
from ..support.downloads import HubFile
from ..support.memory import in_batches
from ..support.models import Models
from ..support.versions import how_to_upgrade, require_recent

_REPOSITORY, _REVISION = "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72"
OWL_WEIGHTS = HubFile(_REPOSITORY, _REVISION, "model.safetensors", "owlvit-base-patch32.safetensors")
OWL_VOCABULARY = HubFile(_REPOSITORY, _REVISION, "vocab.json", "owlvit-base-patch32.vocab.json")
OWL_MERGES = HubFile(_REPOSITORY, _REVISION, "merges.txt", "owlvit-base-patch32.merges.txt")

_INPUT_SIZE = (768, 768)
_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_MOST_TOKENS = 16
_MOST_CHARACTERS = 200

_RIVALS = (
    *("person", "dog", "cat", "horse", "cow", "sheep", "bird", "insect", "flower", "tree", "food", "bottle"),
    *("car", "bus", "truck", "train", "boat", "airplane", "bicycle", "motorcycle"),
    *("building", "statue", "chair", "table"),
)
"""Common things, which a box may show better than it shows the noun."""

# Chosen on pictures from the training splits of GAICD and FCDB.
_LEAST_SCORE = 0.04
_SYNONYM_SCORE = 0.1
_LEAST_SHARE_OF_RIVAL = 0.5
_LEAST_SHARE_OF_BEST = 0.4
_PEER_SHARE = 0.7
_SAME_THING_IOU = 0.5
_INSIDE = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class PictureFeatures:
    """A row for each of the boxes that the model proposes, whatever the words."""

    boxes: Edges
    directions: NDArray[np.float32]
    offsets: NDArray[np.float32]

    def scores(self, queries: NDArray[np.float32]) -> NDArray[np.float32]:
        """How well each box shows each embedded noun, as [nouns, boxes] from 0 to 1."""
        return scipy.special.expit(queries @ self.directions.T + self.offsets)


class WordFinder(torch.nn.Module):
    """A module, so that a host can move it between devices, which a bare transformers model doesn't allow."""

    def __init__(self, detector: Any, tokenizer: Any) -> None:
        super().__init__()
        self.detector, self.tokenizer = detector, tokenizer
        # A batch asks for the same noun in every picture.
        self._queries = lru_cache(maxsize=256)(self._embedded_nouns)

    def embed(self, pixels: torch.Tensor) -> PictureFeatures:
        """The slow part, needed once for a picture. `pixels` are as `as_pixels` gives them."""
        small = thumbnail(pixels, 2 * max(_INPUT_SIZE)).cpu()
        # Bicubic and in 8 bits, as the model's own processor is. Unrounded levels lower the scores up to tenfold.
        levels = (small * 255).round().to(torch.uint8)
        square = resampled(levels, _INPUT_SIZE, "bicubic")
        normalised = (square - torch.tensor(_MEAN)) / torch.tensor(_DEVIATION)
        return in_batches(self._embedded_picture, [normalised.permute(2, 0, 1)], 1)[0]

    def matches(self, features: PictureFeatures, noun: str) -> tuple[Edges, NDArray[np.float32]]:
        """Each distinct `noun`, as edges in shares of the picture, and its score. Best first; none if it is absent."""
        [scores] = features.scores(self._queries((noun[:_MOST_CHARACTERS],)))
        rival_scores = features.scores(self._queries(_RIVALS)).max(axis=0)
        credible = _credible(scores, rival_scores, may_be_a_synonym=noun not in _RIVALS)
        found = distinct_matches(features.boxes, scores * credible)
        return features.boxes[found], scores[found]

    @property
    def _device(self) -> torch.device:
        return next(self.parameters()).device

    @torch.inference_mode()
    def _embedded_picture(self, batch: Sequence[torch.Tensor]) -> PictureFeatures:
        grid = self.detector.image_embedder(torch.stack([*batch]).to(self._device))[0]
        patches = grid.flatten(1, 2)
        centres, sides = np.split(_as_array(self.detector.box_predictor(patches, grid)[0]), 2, axis=1)
        boxes = placed(centres - sides / 2, sides).astype(np.float64).clip(0, 1)

        # The class head is linear in the query, so it is folded into the features and the words can come later.
        head = self.detector.class_head
        scales = head.elu(head.logit_scale(patches[0])) + 1
        directions = torch.nn.functional.normalize(head.dense0(patches[0])) * scales
        offsets = head.logit_shift(patches[0]) * scales
        return PictureFeatures(boxes, _as_array(directions), _as_array(offsets[:, 0]))

    @torch.inference_mode()
    def _embedded_nouns(self, nouns: tuple[str, ...]) -> NDArray[np.float32]:
        # The tokenizer refuses lone surrogates, which a command line's undecodable bytes become.
        prompts = [f"a photo of a {noun}".encode(errors="ignore").decode() for noun in nouns]
        tokens = self.tokenizer(prompts, padding=True, truncation=True, max_length=_MOST_TOKENS)
        # Attention is causal and the end token is the one read, so padding needs no mask.
        ids = torch.tensor(tokens["input_ids"]).to(self._device)
        pooled = self.detector.owlvit.text_model(input_ids=ids).pooler_output
        return _as_array(torch.nn.functional.normalize(self.detector.owlvit.text_projection(pooled)))


def _as_array(tensor: torch.Tensor) -> NDArray[np.float32]:
    return tensor.float().cpu().numpy()


def _credible(scores: NDArray[Any], rival_scores: NDArray[Any], may_be_a_synonym: bool) -> NDArray[np.bool_]:
    """Which boxes aren't plainly something else."""
    fit = scores / np.maximum(scores, rival_scores).clip(min=_LEAST_SCORE)
    if may_be_a_synonym and scores.max() >= _SYNONYM_SCORE:
        # "Puppy" loses to "dog" on every puppy, so a box need only lose by little more than the best one does.
        return fit >= _LEAST_SHARE_OF_RIVAL * fit[scores.argmax()]
    return fit >= _LEAST_SHARE_OF_RIVAL


def distinct_matches(boxes: Edges, scores: NDArray[Any]) -> list[int]:
    """Indices of one box for each thing, best first."""
    floor = max(_LEAST_SCORE, _LEAST_SHARE_OF_BEST * scores.max())
    strong = np.flatnonzero((scores >= floor) & (areas_of(boxes) > 0))
    distinct = strong[distinct_best(boxes[strong], scores[strong], len(strong), _SAME_THING_IOU)]
    singles = distinct[~_groups(boxes[distinct], scores[distinct])]
    return singles[~_echoes(boxes[singles], scores[singles])].tolist()


def _holds(boxes: Edges) -> NDArray[np.bool_]:
    """Whether the box of each row holds that of each column."""
    holds = overlap(boxes[:, None], boxes) >= _INSIDE * areas_of(boxes)
    np.fill_diagonal(holds, False)
    return holds


def _peers(scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Whether each column scores nearly as well as each row, or better."""
    return scores >= _PEER_SHARE * scores[:, None]


def _groups(boxes: Edges, scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Which boxes only outline several others."""
    members = _holds(boxes) & _peers(scores)
    outlines = [
        held.sum() > 1 and iou(box, around(boxes[held])) > _SAME_THING_IOU
        for box, held in zip(boxes, members, strict=True)
    ]
    return np.array(outlines, dtype=bool)


def _echoes(boxes: Edges, scores: NDArray[Any]) -> NDArray[np.bool_]:
    """Which boxes are a part of a clearly better one, or a loose fit around it. A child before an adult is neither."""
    holds = _holds(boxes)
    outdone = (holds | holds.T) & ~_peers(scores)
    return outdone.sum(axis=0) > 0


def load_word_finder(models: Models) -> WordFinder:
    finder = _cached(models.loading_device, models.folders)
    models.make_ready(finder)
    return finder


@lru_cache(maxsize=1)
def _cached(device: torch.device, folders: tuple[str, ...]) -> WordFinder:
    transformers = _working_transformers()
    weights, vocabulary, merges = (str(file.locate(folders)) for file in (OWL_WEIGHTS, OWL_VOCABULARY, OWL_MERGES))
    try:
        tokenizer = transformers.CLIPTokenizer(vocabulary, merges)
        detector = _detector(transformers, weights)
    except Exception as error:  # Imports, vocabularies and checkpoints fail in many ways.
        raise ModelError(f"Can't load {_REPOSITORY} from {weights}, {vocabulary} and {merges}: {error}") from error
    return WordFinder(detector, tokenizer).eval().requires_grad_(False).to(device)


def _detector(transformers: Any, weights: str) -> Any:
    # The default config is this model's, and one that isn't read from a file can't name code to run.
    config = transformers.OwlViTConfig()
    # Version 5 draws a progress bar, for a moment's work.
    with redirect_stderr(io.StringIO()):
        detector, report = transformers.OwlViTForObjectDetection.from_pretrained(
            None, config=config, state_dict=load_file(weights), output_loading_info=True
        )
    if report["missing_keys"]:
        raise ValueError("the weights are another model's")
    return detector


def _working_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise ModelError(
            f"Finding a subject by words needs transformers ({error}). {how_to_upgrade('transformers')}"
        ) from error
    require_recent("transformers")
    # Beside a torch that is too old for it, transformers claims that there is none.
    if not transformers.is_torch_available():
        raise ModelError(
            f"Can't find a subject by words: transformers {transformers.__version__} needs a newer torch than "
            f"{torch.__version__}. {how_to_upgrade('torch')}"
        )
    return transformers
