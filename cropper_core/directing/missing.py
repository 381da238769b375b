"""What is said of a picture that lacks its subject."""

from __future__ import annotations

from ..errors import SubjectNotFound

_OUTCOMES = {"skip": "It is skipped.", "crop": "It is cropped without that."}


def missing_note(reason: str, if_missing: str) -> str:
    """The note for going on without the subject. Raises where `if_missing` doesn't allow that."""
    if if_missing not in _OUTCOMES:
        raise SubjectNotFound(f"{reason} To go on without it, set if_missing to skip or crop.") from None
    return f"{reason} {_OUTCOMES[if_missing]}"
