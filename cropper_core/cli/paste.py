"""`cropper paste`"""

from __future__ import annotations

import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from itertools import combinations, groupby, product, repeat, takewhile
from operator import eq, index
from pathlib import Path
from typing import Any

from PIL import Image

from ..errors import InputError
from ..geometry import Box, Size, edges_of, overlap
from ..imaging.file_formats.animations import animation_frames
from ..imaging.file_formats.deep import bits_of, read_deep, require_depth_can_be_kept
from ..imaging.finding import find_images
from ..imaging.reading import opened, upright
from ..imaging.saving import save_changed
from ..imaging.views import viewed
from ..jobs.options import PasteOptions, SaveOptions
from ..jobs.pasting import paste_crop, require_inside
from ..results import Crop
from .batch import Batch, say

_TAG = "pasted"


@dataclass(frozen=True)
class _Cut:
    """A crop, as `cropper crop` listed it."""

    image: Path
    box: Box
    canvas: Box | None = None
    file: Path | None = None
    label: str | None = None


_Edit = tuple[_Cut, Path]


def run(options: Namespace) -> int:
    feather, saving = PasteOptions.of(vars(options)).feather, SaveOptions.of(vars(options))
    for path in (options.image, options.edited):
        if not path.exists():
            raise InputError(f"There is no {path}. Check its path.")
        if path.is_dir() and not options.crops:
            raise InputError(f"{path} is a folder, and --box is for one picture. Give --crops to paste a whole run.")
    names = find_images([options.image], [options.out, options.edited])
    if options.crops:
        edits = _matched_edits(_read_cuts(options.crops), names, options)
    else:
        edits = {options.image: [(_Cut(options.image, _parsed_box(options.box)), options.edited)]}

    def paste_all(path: Path) -> Path:
        like = options.out / names[path]
        return _save(path, edits[path], like.with_stem(f"{like.stem}_{_TAG}"), feather, saving)

    batch = Batch(list(edits), [None], quiet=options.quiet)
    for path, saved in batch.each(paste_all):
        if any(overlap(*pair) for pair in combinations(edges_of(cut.box for cut, _ in edits[path]), 2)):
            batch.note(f"{path}: Some of its crops overlap, and the smaller lie on top.")
        batch.show(saved)
    return batch.status()


def _parsed_box(text: str) -> Box:
    try:
        return Box(*map(int, text.split(",")))
    except (TypeError, ValueError) as error:
        raise InputError(f"--box must be four whole numbers, like 120,40,512,512, not {text!r}.") from error


def _read_cuts(file: Path) -> list[_Cut]:
    try:
        content = file.read_bytes()
        # PowerShell's `>` writes UTF-16.
        lines = content.decode(json.detect_encoding(content)).splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Can't read {file}: {getattr(error, 'strerror', 'it is not text')}.") from error
    cuts: list[_Cut] = []
    for number, line in enumerate(lines, start=1):
        try:
            cuts += _cuts_in(json.loads(line)) if line.strip() else []
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"Line {number} of {file} isn't one that `cropper crop --json` prints.") from error
    return cuts


def _cuts_in(record: dict[str, Any]) -> Iterator[_Cut]:
    for crop in record["crops"]:
        canvas = _box_in(crop["canvas"]) if crop.get("canvas") else None
        file = Path(crop["file"]) if crop.get("file") else None
        yield _Cut(Path(record["image"]), _box_in(crop), canvas, file, record.get("ratio"))


def _box_in(record: dict[str, Any]) -> Box:
    return Box(*(index(record[name]) for name in Box._fields))


def _matched_edits(cuts: list[_Cut], images: Collection[Path], options: Namespace) -> dict[Path, list[_Edit]]:
    listed = {cut.image for cut in cuts}
    sources = _matched(listed, images)
    if len(listed) == 1 and options.image.is_file():
        sources = dict.fromkeys(listed, options.image)
    if options.image.is_dir() and (missing := sorted(listed - sources.keys())):
        say(f"Pictures that aren't in {options.image}: {len(missing)}, such as {missing[0]}.")
    wanted = [cut for cut in cuts if cut.image in sources]
    if not wanted:
        raise InputError(f"{options.crops} lists no crop of {options.image}. Pictures are matched by name.")
    if len(wanted) == 1 and options.edited.is_file():
        return {sources[wanted[0].image]: [(wanted[0], options.edited)]}
    if not any(cut.file for cut in wanted):
        raise InputError(
            f"{options.crops} doesn't name the crops' files. Make it with `cropper crop --json --out DIR`."
        )
    files = _matched({cut.file for cut in cuts if cut.file}, find_images([options.edited], [options.out]))
    edits = defaultdict(list)
    for cut in wanted:
        if cut.file in files:
            edits[sources[cut.image]].append((cut, files[cut.file]))
    unedited = [cut.file for cut in wanted if cut.file and cut.file not in files]
    if not edits:
        raise InputError(f"Nothing in {options.edited} is named like a crop, such as {unedited[0].name}.")
    if unedited and options.edited.is_dir():
        say(f"Crops with no edit in {options.edited}, which are left out: {len(unedited)}, such as {unedited[0].name}.")
    return edits


def _matched(listed: Iterable[Path], found: Iterable[Path]) -> dict[Path, Path]:
    """For each listed path, the file of its name, whatever its extension."""
    wanted, files = _by_stem(listed), _by_stem(found)
    return {path: file for stem in wanted for path, file in _paired(wanted[stem], files[stem]).items()}


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in sorted(paths):
        groups[path.stem].append(path)
    return groups


def _paired(listed: list[Path], files: list[Path]) -> dict[Path, Path]:
    """Namesakes are paired by their folders, and then by their extensions, the most alike first."""
    folders = {path: path.absolute().parent.parts[::-1] for path in (*listed, *files)}

    def unlikeness(pair: tuple[Path, Path]) -> tuple[int, int, bool]:
        first, second = folders[pair[0]], folders[pair[1]]
        shared = sum(takewhile(bool, map(eq, first, second)))
        return -shared, len(first) + len(second), pair[0].suffix != pair[1].suffix

    pairs: dict[Path, Path] = {}
    for _, equals in groupby(sorted(product(listed, files), key=unlikeness), unlikeness):
        taken = set(pairs.values())
        free = [(path, file) for path, file in equals if path not in pairs and file not in taken]
        if any(len(set(side)) < len(free) for side in zip(*free, strict=True)):
            raise InputError(
                f"Several files are named {listed[0].stem}, and can't be told apart. "
                "Keep the folders and extensions of the run."
            )
        pairs.update(free)
    return pairs


def _save(source: Path, edits: list[_Edit], target: Path, feather: float, saving: SaveOptions) -> Path:
    picture = upright(source)
    with opened(source) as header:
        keeps_depth = bits_of(header, source) > 8 and not saving.eight_bit
        frame_count = len(animation_frames(picture, source))
    layers = []
    for cut, file in sorted(edits, key=lambda edit: -edit[0].box.area):
        edited = upright(file)
        crop = _crop_of(cut, _source_size(cut, source, picture.size), edited.size)
        layers.append((crop, file, _frames_of(edited, file, frame_count, keeps_depth)))

    def pasted(frame: Any) -> Any:
        for crop, file, frames in layers:
            try:
                frame = paste_crop(frame, crop, next(frames), feather=feather)
            except InputError as error:
                raise InputError(f"Can't paste {file}. {error}") from error
        return frame

    return save_changed(picture, source, pasted, target, moves_pixels=False, **asdict(saving))


def _source_size(cut: _Cut, source: Path, size: Size) -> Size:
    """`source` may be a resized copy of the picture that the boxes were measured in."""
    return viewed(cut.image).size if cut.image.is_file() and not cut.image.samefile(source) else size


def _crop_of(cut: _Cut, source_size: Size, edited_size: Size) -> Crop:
    require_inside(cut.box, source_size)
    crop = Crop(cut.box, 0.0, source_size, canvas=cut.canvas, pad="outpaint" if cut.canvas else "none")
    return replace(crop, output_size=edited_size) if cut.label == "{}x{}".format(*edited_size) else crop


def _frames_of(edited: Image.Image, file: Path, frame_count: int, keeps_depth: bool) -> Iterator[Any]:
    """What to paste into each frame in turn. A still goes into them all."""
    if frames := animation_frames(edited, file):
        if len(frames) != frame_count:
            raise InputError(
                f"{file} has {len(frames)} frames, and the picture has {frame_count or 1}. Give as many, or a still."
            )
        return iter(frames)
    with opened(file) as header:
        bits = bits_of(header, file)
    if not keeps_depth or bits <= 8 or edited.mode.startswith(("I", "F")):
        return repeat(edited)
    require_depth_can_be_kept(edited, file, edited.format or "", bits, animated=False)
    return repeat(read_deep(edited, file, bits))
