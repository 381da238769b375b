"""The oldest libraries that work. pip isn't told of them, since it would replace a host's own."""

from __future__ import annotations

import sys
from importlib import import_module

from packaging.version import Version

from ..errors import ModelError

OLDEST = {"torch": "2.4", "numpy": "1.25", "pillow": "10.1", "scipy": "1.9", "transformers": "4.57"}
ALWAYS_NEEDED = ("torch", "numpy", "pillow", "scipy")

_MODULES = {"pillow": "PIL"}


def require_recent(package: str) -> None:
    found = import_module(_MODULES.get(package, package)).__version__
    oldest = OLDEST[package]
    if Version(found).release < Version(oldest).release:
        raise ModelError(f"This needs {package} {oldest} or later, and found {found}. {how_to_upgrade(package)}")


def how_to_upgrade(package: str) -> str:
    if package == "torch":
        # On Windows, pip's own choice has no GPU support.
        return "Upgrade torch and torchvision together, as https://pytorch.org/get-started says for your GPU."
    return f'Run: {sys.executable} -m pip install "{package}>={OLDEST[package]}"'
