"""For the file tests, which also run on the oldest Pillow that we allow."""

from importlib.metadata import requires

import numpy as np
import PIL
import pillow_heif
import pytest
from packaging.requirements import Requirement
from PIL import Image

pillow_heif.register_heif_opener()

_NEEDED_FOR_HEIC = next(need for need in map(Requirement, requires("pillow_heif")) if need.name.lower() == "pillow")
MISSING = {"avif"} - {suffix[1:] for suffix in Image.registered_extensions()}
MISSING |= set() if _NEEDED_FOR_HEIC.specifier.contains(PIL.__version__, prereleases=True) else {"heic"}


def need(*suffixes):
    if lacking := MISSING.intersection(suffixes):
        pytest.skip(f"Pillow {PIL.__version__} can't do {', '.join(lacking)} here")


def distance(first, second):
    return np.abs(np.array(first, dtype=float) - np.array(second)).mean()
