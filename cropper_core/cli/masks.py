"""The masks that the command is given: a file for all the pictures, or a folder with one for each."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError
from ..imaging.finding import find_images
from ..imaging.masks import MASK_OPTIONS, decoded_masks

_ENDINGS = ("_mask", "-mask", ".mask", "-masklabel")


class Masks:
    def __init__(self, options: Namespace) -> None:
        given = {name: path for name in MASK_OPTIONS if (path := getattr(options, name, None))}
        self.shared = decoded_masks({name: path for name, path in given.items() if not path.is_dir()})
        """Those for all the pictures."""
        self._folders = {name: _MaskFolder(path, options.paths) for name, path in given.items() if path.is_dir()}
        self._files = {file.resolve() for folder in self._folders.values() for file in folder.files.values()}
        self.paths = [*given.values(), *self._files]
        """What a search of the source folders leaves out."""
        if "mask" in given and (options.subject or getattr(options, "each", False)):
            raise InputError(
                "--mask says what the crop is about, and so do --subject and --each. To only protect, use --keep."
            )

    def other_than_masks(self, paths: Iterable[Path]) -> list[Path]:
        """A wildcard names the masks that lie among the pictures, too."""
        return [path for path in paths if path.resolve() not in self._files]

    def matched(self, names: Mapping[Path, Path]) -> dict[Path, dict[str, Path]]:
        """Each picture's files from the folders, by option. `names` has each one's name within its own folder."""
        namesakes = Counter(stem for _, stem in {_key(name.parent, name.stem) for name in names.values()})

        def files_for(name: Path) -> dict[str, Path]:
            # A mask at the top can't say which subfolder's picture it is of.
            places = [name.parent, Path()] if namesakes[name.stem.casefold()] == 1 else [name.parent]
            found = {option: folder.match(name, places) for option, folder in self._folders.items()}
            return {option: file for option, file in found.items() if file}

        return {path: files_for(name) for path, name in names.items()}

    def lack(self, picture: Path, files: Mapping[str, Path]) -> str | None:
        """Only the subject must be there. A picture may have nothing to keep, or to avoid."""
        if "mask" in files or "mask" not in self._folders:
            return None
        return f"{self._folders['mask'].path} has no mask named like {picture.stem}_mask.png."


class _MaskFolder:
    def __init__(self, path: Path, sources: Iterable[Path]) -> None:
        self.path = path
        names = find_images([path])
        # Among the pictures, only its name tells a mask from one of them.
        folder = path.resolve()
        if any(source.resolve().is_relative_to(folder) for source in sources):
            names = {file: name for file, name in names.items() if name.stem.casefold().endswith(_ENDINGS)}
        if not names:
            raise InputError(f"There are no masks in {path}. The mask of a.jpg is named like a_mask.png.")
        self.files = {_key(name.parent, name.stem): file for file, name in names.items()}

    def match(self, picture: Path, places: Iterable[Path]) -> Path | None:
        """a.jpg.png, a_mask.png or a.png for a.jpg, in the first of these subfolders that has one."""
        stems = [start + ending for start in (picture.name, picture.stem) for ending in (*_ENDINGS, "")]
        keys = (_key(place, stem) for place in places for stem in stems)
        return next((self.files[key] for key in keys if key in self.files), None)


def _key(folder: Path, stem: str) -> tuple[Path, str]:
    return folder, stem.casefold()
