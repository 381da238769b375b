"""What `crop` and `formats` share: each picture's masks, saving its crops, and the report on them."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from PIL import Image
from tqdm import tqdm

from ..constraints.value import Constraints
from ..directing.direction import falling_short
from ..directing.missing import missing_note
from ..engines import AnalysedImage
from ..errors import CropperError
from ..imaging.masks import decoded_masks
from ..imaging.saving import save_changed, save_image
from ..imaging.views import View
from ..jobs.cutting import cut_draft, most_reduction, padding_mask
from ..jobs.options import SaveOptions
from ..jobs.review import SHEET, Tile, write_sheet
from ..jobs.stages import attempt
from ..results import DOUBTFUL, Crop, Crops
from .batch import Batch, engine_of, out_folder
from .masks import Masks

Record = dict[str, Any]


@dataclass
class Result:
    """One picture's crops in one format, best first. There are none if it is skipped."""

    tag: str
    """What its files' names end with."""
    crops: Crops
    record: Callable[[Result], Record | None]
    """Makes its line of JSON, once its files are saved."""
    ranked: bool = False
    """Whether each file's name also has its rank."""
    files: list[Path] = field(default_factory=list)
    padding_masks: list[Path] = field(default_factory=list)

    def tagged(self) -> Iterator[tuple[str, Crop]]:
        for rank, crop in enumerate(self.crops, start=1):
            yield f"{self.tag}_{rank}" if self.ranked else self.tag, crop


class Wish(Protocol):
    """One format of a run."""

    @property
    def tag(self) -> str: ...
    @property
    def constraints(self) -> Constraints: ...
    @property
    def plan(self) -> Sequence[Constraints]: ...
    def outcomes(self, image: AnalysedImage, constraints: Constraints) -> Outcomes: ...
    def skipped(self, notes: Sequence[str]) -> Result: ...


Outcomes = list[Result | CropperError]


class CropRun:
    def __init__(self, options: Namespace, masks: Masks, wishes: Sequence[Wish]) -> None:
        self._options, self._masks, self._wishes = options, masks, wishes
        self._saving, self._out = SaveOptions.of(vars(options)), out_folder(options)
        paths, tags = masks.other_than_masks(options.paths), [wish.tag for wish in wishes]
        self._batch = Batch(paths, [self._out, *masks.paths], tags=tags, quiet=options.quiet, doubts=True)
        self._files_of_masks = masks.matched(self._batch.names)
        self._tiles: list[Tile] = []

    def run(self) -> int:
        options, batch = self._options, self._batch
        engine = engine_of(options)
        for path, outcomes in batch.staged(engine, self._search, self._save_all, options.drafts, self._plan):
            self._report(path, outcomes)
        if not options.review:
            return batch.status()
        sheet = (self._out or options.usual_out) / SHEET
        problems = {"Failed": batch.failed, "Skipped": batch.skipped}
        named = {heading: {str(path): why for path, why in each.items()} for heading, each in problems.items()}
        write_sheet(sheet, batch.summary, self._tiles, named)
        return batch.status(f"See {sheet}")

    def _plan(self, path: Path, image: AnalysedImage) -> list[Constraints]:
        return [] if self._files_of_masks[path] else [each for wish in self._wishes for each in wish.plan]

    def _search(self, path: Path, image: AnalysedImage) -> Outcomes:
        files, notes = self._files_of_masks[path], []
        if missing := self._masks.lack(path, files):
            notes.append(missing_note(missing, self._options.if_missing))
            if self._options.if_missing == "skip":
                return [wish.skipped(notes) for wish in self._wishes]
        own, outcomes = decoded_masks(files), []
        for wish in self._wishes:
            outcomes += _outcomes(wish, image, replace(wish.constraints, **own), notes)
        return outcomes

    def _save_all(self, path: Path, view: View, outcomes: Outcomes) -> Outcomes:
        """A file that can't be saved doesn't hide those that were."""
        if self._out is None:
            return outcomes
        like = self._out / self._batch.names[path]
        return [
            attempt(partial(self._saved, each, path, view, like)) if isinstance(each, Result) else each
            for each in outcomes
        ]

    def _saved(self, result: Result, source: Path, view: View, like: Path) -> Result:
        for tag, crop in result.tagged():
            draft = view.reduced_within(most_reduction(crop))
            cut = partial(cut_draft, draft=draft, crop=crop)
            target = like.with_stem(f"{like.stem}_{tag}")
            saved = save_changed(draft.picture, source, cut, target, **asdict(self._saving))
            result.files.append(saved)
            if crop.pad == "outpaint":
                mask = Image.fromarray(padding_mask(crop)).convert("L")
                result.padding_masks.append(save_image(mask, saved.with_name(f"{saved.stem}_mask.png"), "PNG"))
        return result

    def _report(self, path: Path, outcomes: Outcomes) -> None:
        """Formats often share a note or an error, which is said once."""
        batch = self._batch
        for error in {str(each): each for each in outcomes if isinstance(each, CropperError)}.values():
            batch.fail(path, error)
        results = [each for each in outcomes if isinstance(each, Result)]
        for note, tags in _tags_by_note(results).items():
            batch.note(f"{path}: {note}" if len(tags) == len(outcomes) else f"{path}, {', '.join(tags)}: {note}")
        if results and not any(result.crops for result in results):
            batch.skipped[path] = " ".join(results[0].crops.notes)
        for result in results:
            self._print(path, result)
            self._list_for_review(path, result)

    def _print(self, path: Path, result: Result) -> None:
        if not self._options.json:
            for file in (*result.files, *result.padding_masks):
                self._batch.show(file)
        elif record := result.record(result):
            tqdm.write(json.dumps({"image": str(path)} | record))

    def _list_for_review(self, path: Path, result: Result) -> None:
        for tag, crop in result.tagged():
            if crop.doubt >= DOUBTFUL:
                self._batch.doubtful.add(path)
            if self._options.review:
                self._tiles.append(Tile(path, crop.frame, crop.doubt, "\n".join([f"{tag}  {path}", *crop.notes])))


def _outcomes(wish: Wish, image: AnalysedImage, constraints: Constraints, notes: Sequence[str]) -> Outcomes:
    outcomes = wish.outcomes(image, constraints)
    for result in outcomes:
        if notes and isinstance(result, Result):
            result.crops[:] = [falling_short(crop, notes) for crop in result.crops]
    return outcomes


def _tags_by_note(results: Sequence[Result]) -> dict[str, list[str]]:
    tags = defaultdict(list)
    for result in results:
        for note in result.crops.notes:
            tags[note].append(result.tag)
    return tags
