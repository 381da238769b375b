"""The errors that users see. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")


class CropperError(Exception):
    """Base of every error that Cropper raises on purpose."""


class InputError(CropperError, ValueError):
    """An image, mask, box or setting can't be used."""


class ConstraintError(InputError):
    """No crop of this image meets all the constraints."""


class SubjectNotFound(InputError):
    """The picture doesn't show what the crop was to be about."""


class DiskFullError(CropperError):
    """A result can't be saved, and nor could the next. Nothing is left half written."""


class ModelError(CropperError):
    """A model can't be downloaded or loaded."""


class LibraryError(CropperError):
    """An example library can't be read or written."""


class VLMError(CropperError):
    """A vision-language model isn't set up, can't be reached, or refuses the request."""


class RequestError(VLMError):
    """One request timed out or was rejected. Others may still work."""


class ReplyError(RequestError):
    """The model answered, but the reply was blocked, empty, cut off or not understood."""


def or_raise(outcome: Value | CropperError) -> Value:
    """For a caller whose whole batch fails with any one image."""
    if isinstance(outcome, CropperError):
        raise outcome
    return outcome


@contextmanager
def naming_image(index: int, count: int) -> Iterator[None]:
    """Starts an error with the image's place in its batch. `index` counts from 0.

    A missing model or a refused key is no image's fault, and passes as it is.
    """
    try:
        yield
    except (InputError, RequestError) as error:
        if count > 1:
            error.args = (f"Image {index + 1} of {count}: {error}",)
        raise
