"""Finds a folder's pictures, and the captions and masks that go with each."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...errors import InputError
from ...imaging.finding import ALL_PICTURES, find_images, is_system_folder
from ...imaging.reading import opened
from .captions import captions_of
from .manifest import digest_of
from .settings import SETTINGS

# OneTrainer's endings can mean nothing else, but face_mask.png may be a photo.
_MASK_NAME = re.compile(r"(?P<stem>.+)(?P<ending>(?P<certain>-masklabel|-condlabel)|[-_.]mask)", re.IGNORECASE)


@dataclass(frozen=True)
class Sources:
    """Names are relative to the folder."""

    pictures: dict[str, dict[str, str]]
    """Each with its masks, by the ending that they add to its name."""
    masks: set[str]
    problems: dict[str, str]
    """Why each folder wasn't searched, and each stray mask not used."""

    def may_hold(self, name: str) -> bool:
        """What lies in a folder that couldn't be searched isn't known to be gone."""
        return name in self.pictures or any(parent.as_posix() in self.problems for parent in Path(name).parents)


def find_sources(folder: Path, skip: Iterable[Path] = ()) -> Sources:
    earlier_sets, unsearched = _obstacles(folder)
    found = find_images([folder], [*skip, *earlier_sets, *unsearched], ALL_PICTURES)
    problems = {path.relative_to(folder).as_posix(): reason for path, reason in unsearched.items()}
    pictures: dict[str, dict[str, str]] = {name.as_posix(): {} for name in found.values()}
    by_stem = defaultdict(list)
    for name in pictures:
        by_stem[stem_of(name)].append(name)
    masks = set()
    for name in pictures:
        if not (match := _MASK_NAME.fullmatch(stem_of(name))):
            continue
        named_alike = by_stem.get(match["stem"], []) + [match["stem"]] * (match["stem"] in pictures)
        owners = [each for each in named_alike if match["certain"] or _could_mask(folder / name, folder / each)]
        for owner in owners:
            pictures[owner][match["ending"].lower()] = name
        if owners or match["certain"]:
            masks.add(name)
        if match["certain"] and not owners:
            problems[name] = "It is a mask, and there is no picture of that name."
    return Sources({name: own for name, own in pictures.items() if name not in masks}, masks, problems)


def stem_of(name: str) -> str:
    """With its folders."""
    return os.path.splitext(name)[0]


def stamp_of(picture: Path, masks: Iterable[Path]) -> str:
    facts = []
    for path in (picture, *captions_of(picture), *masks):
        with suppress(OSError):
            stat = path.stat()
            facts.append((path.name, stat.st_size, stat.st_mtime_ns))
    return digest_of(ascii(facts).encode())


def _could_mask(mask: Path, picture: Path) -> bool:
    with suppress(InputError), opened(mask) as first, opened(picture) as second:
        return first.format == "PNG" and sorted(first.size) == sorted(second.size)
    return False


def _obstacles(root: Path) -> tuple[list[Path], dict[Path, str]]:
    """The training sets below `root`, and the folders that can't be searched, with why."""
    sets, unsearched = [], {}

    def note(error: OSError) -> None:
        unsearched[Path(error.filename)] = f"Can't search it: {error.strerror}. Check its permissions."

    for name, folders, files in os.walk(root, onerror=note):
        folder = Path(name)
        if SETTINGS in files and folder != root:
            sets.append(folder)
            folders.clear()
        folders[:] = [each for each in folders if not each.startswith(".") and not is_system_folder(Path(each))]
        for path in (folder / each for each in folders):
            if path.is_symlink() and not path.resolve().is_relative_to(root.resolve()):
                unsearched[path] = "It is a link to a folder, which isn't followed. Copy the folder here instead."
    return sets, unsearched
