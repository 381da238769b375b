"""Loads each engine's scorer, once per device."""

from __future__ import annotations

from collections.abc import Iterable

import torch

from .errors import InputError
from .scorers import Scorer
from .scorers.ranker import Ranker

ENGINES = {"best": Ranker.load}

Device = str | torch.device

_loaded: dict[tuple[str, torch.device], Scorer] = {}


def load_scorer(engine: str = "best", device: Device | None = None, folders: Iterable[str] = ()) -> Scorer:
    """`device` defaults to CUDA, then MPS, then the CPU. `folders` are searched for stock weights first."""
    if engine not in ENGINES:
        raise InputError(f"There is no engine {engine!r}. Choose from: {', '.join(ENGINES)}.")
    key = engine, _usable(device)
    if key not in _loaded:
        _loaded[key] = ENGINES[engine](key[1], folders)
    return _loaded[key]


def _usable(device: Device | None) -> torch.device:
    if device is None:
        device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"Can't use the device {device!r}: {str(error).splitlines()[0]}") from error
