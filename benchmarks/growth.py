"""Checks that time and memory grow in line with the job, and that a long queue doesn't grow memory at all.

python -m benchmarks.growth PHOTO

It needs Linux, and ComfyUI as the tests find it.
"""

from __future__ import annotations

import os
import re
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from PIL import Image

from .interfaces import child, peak_of


def commands(photo: Image.Image, base: Path) -> None:
    photo.resize((1024, 768)).save(base / "photo.jpg")
    for count in (500, 5000):
        (folder := base / str(count)).mkdir()
        for number in range(count):
            os.link(base / "photo.jpg", folder / f"{number}.jpg")
        listed = [
            f"photo.jpg,0,0,{1000 - number // 2},{700 - number % 2},{1 + number / 1000}"
            for number in range(count // 10)
        ]
        (base / "list.csv").write_text("\n".join(["image,x,y,w,h,ratio", *listed]))
        library, fast = base / f"library{count}", ("--engine", "fast")
        for title, arguments in {
            f"crop, {count} files": ("crop", folder, "--ratio", "1:1", "--out", base / f"cropped{count}", *fast),
            f"buckets, {count} files": ("buckets", folder, "--buckets", "sd15", "--out", base / f"set{count}", *fast),
            f"library add, {len(listed)} examples": ("library", "add", library, "--boxes", base / "list.csv"),
            f"crop with those {len(listed)}": ("crop", base / "photo.jpg", "--library", library, "--json", *fast),
        }.items():
            print("| {} | {:.1f} s | {:.2f} GB |".format(title, *child("cropper_core", *arguments)[:2]), flush=True)


def queue(server: Any) -> None:
    def run(number: int, batch: int = 1) -> None:
        nodes = {
            "LoadImage": {"image": "cropper_street.webp"},
            "RepeatImageBatch": {"image": ["LoadImage", 0], "amount": batch},
            "CropperAutoCrop": {
                "image": ["RepeatImageBatch", 0],
                "ratio": "custom",
                "custom_ratio": f"{500 + number}:700",
            },
            "CropperPickCrop": {"image": ["RepeatImageBatch", 0], "crops": ["CropperAutoCrop", 5]},
        }
        nodes["CropperAutoCrop"] |= {"engine": "fast"}  # type: ignore[operator]
        server.run({name: {"class_type": name, "inputs": inputs} for name, inputs in nodes.items()})

    for number in range(1, 551):
        run(number)
        if number in (50, 300, 550):
            [resident] = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{server.process}/status").read_text())
            print(f"| ComfyUI after {number} queued runs | | {int(resident) / 2**20:.3f} GB |", flush=True)
    for batch in (64, 640):
        start = perf_counter()
        run(0, batch)
        seconds = perf_counter() - start
        print(f"| Auto Crop and Pick Crop, {batch} images | {seconds:.1f} s | {peak_of(server.process):.2f} GB |")


def main(photo: str) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    with TemporaryDirectory() as folder:
        commands(Image.open(photo).convert("RGB"), Path(folder))
        with import_module("comfy_server").start_comfyui(Path(folder)) as server:
            queue(server)


if __name__ == "__main__":
    main(sys.argv[1])
