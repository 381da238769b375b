"""Where Cropper keeps its own files, and how it writes them."""

from __future__ import annotations

import os
from pathlib import Path
from uuid import uuid4

HOME_VARIABLE = "CROPPER_HOME"


def home() -> Path:
    """Outside ComfyUI's folders, which its server lets any client read."""
    return Path(os.environ.get(HOME_VARIABLE) or "~/.cropper").expanduser()


def write_whole(path: Path, content: bytes) -> None:
    """A kill at any point leaves the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".cropper-{uuid4().hex}.part")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
