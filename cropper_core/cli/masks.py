"""The masks that the command is given: a file for all the pictures, or a folder with one for each."""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..imaging.finding import find_images
from ..imaging.masks import MASK_OPTIONS, decoded_masks

_ENDINGS = ("", "_mask", "-mask", ".mask", "-masklabel")


class Masks:
    def __init__(self, options: Namespace) -> None:
        given = {name: path for name in MASK_OPTIONS if (path := getattr(options, name, None))}
        self.paths: list[Path] = list(given.values())
        self.shared = decoded_masks({name: path for name, path in given.items() if not path.is_dir()})
        """Those for all the pictures."""
        self._folders = {name: (path, _by_stem(path)) for name, path in given.items() if path.is_dir()}
        # Only the subject must be there. A picture may have nothing to keep, or to avoid.
        self._subject_required = "mask" in self._folders and options.if_missing != "crop"

    @property
    def has_subject(self) -> bool:
        return "mask" in self.shared or "mask" in self._folders

    def own(self, name: Path) -> dict[str, Any]:
        """Those from the folders, for the picture that has this name within its own."""
        found = {option: _matched(name, *folder) for option, folder in self._folders.items()}
        if self._subject_required and found["mask"] is None:
            raise MissingMask(f"{self._folders['mask'][0]} has no mask named like {name.stem}.png.")
        return decoded_masks({option: path for option, path in found.items() if path})


class MissingMask(InputError):
    """A folder of masks has none for this picture."""


def _by_stem(folder: Path) -> dict[str, list[Path]]:
    masks = defaultdict(list)
    for name in find_images([folder]).values():
        masks[name.stem.casefold()].append(name)
    return masks


def _matched(picture: Path, folder: Path, masks: Mapping[str, list[Path]]) -> Path | None:
    """a.png or a_mask.png for a.jpg, in the same subfolder or else at the top."""
    stems = [(start + ending).casefold() for start in (picture.stem, picture.name) for ending in _ENDINGS]
    namesakes = [name for stem in stems for name in masks.get(stem, [])]
    for parent in (picture.parent, Path()):
        if beside := [name for name in namesakes if name.parent == parent]:
            return folder / beside[0]
    return None
