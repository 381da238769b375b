"""The value of a CROPPER_LIBRARY link, which may have no examples yet. Free of ComfyUI imports."""

from __future__ import annotations

from pathlib import Path

from ...cropper_core.library.folder import MANIFEST, STARTER, Library, open_library, parts_in


class Unfilled(Library):
    """Stands for a library with no examples, and acts as no link does: it gives the starter's examples and no taste."""

    def __init__(self) -> None:
        super().__init__(STARTER, parts_in(STARTER))

    def __repr__(self) -> str:
        return "Library(no examples yet)"


def linked_library(folder: Path) -> Library:
    if not ((folder / MANIFEST).exists() and parts_in(folder)):
        return Unfilled()
    # Every example may have been forgotten.
    return open_library(folder) or Unfilled()


def filled(library: Library | None) -> Library | None:
    """The library, if it has examples of its own."""
    return None if isinstance(library, Unfilled) else library
