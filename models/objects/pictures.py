"""Gathers the installed template packages' pictures, less any that resemble a test picture.

python -m models.objects.pictures DATA WORK
"""

from __future__ import annotations

import sys
import sysconfig
from pathlib import Path
from zipfile import ZipFile

from ..photos import training_samples
from ..ranker import generated


def training_pictures(data: Path, work: Path) -> list[Path]:
    photos = [sample.path for part in training_samples(data) for sample in part]
    return photos + sorted(work.glob("generated/*.png"))


def main(data: Path, work: Path) -> None:
    packages, archive = Path(sysconfig.get_path("purelib")), work / "templates.zip"
    work.mkdir(parents=True, exist_ok=True)
    with ZipFile(archive, "w") as wheel:
        for path in packages.glob("comfyui_workflow_templates_media_*/**/*.webp"):
            wheel.write(path, path.relative_to(packages))
    generated.main(data, work, archive)
    archive.unlink()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
