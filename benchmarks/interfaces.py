"""Times every feature through Python, the command and the nodes: cold and warm, small and large, alone and in bulk.

python -m benchmarks.interfaces PHOTO [--only FEATURE...]

It needs Linux, and ComfyUI as the tests find it. The VLM is the tests' own, which answers at once.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from timeit import repeat
from typing import Any
from uuid import uuid4

import numpy as np
import torch
from PIL import Image

from .features import Feature, features

SIZES = {"512 px": (512, 512), "1024 px": (1024, 1024), "24 MP": (6000, 4000)}
# As floats, 64 images of 24 megapixels are 18 GB.
_MOST_NODE_PIXELS = 200_000_000
_REPEATS = 3


def seconds(run: Callable[[], object], times: int = 1) -> float:
    return median(repeat(run, number=1, repeat=times))


def peak_of(process: int | str) -> float:
    return _peak_in(Path(f"/proc/{process}/status").read_text())


def _peak_in(status: str) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[-1]) / 2**20


def child(*arguments: object) -> tuple[float, float, str]:
    """A new process's time, its peak of memory in GB, and what it printed."""
    # The system's own count would include the memory of this process, which the new one starts as a copy of.
    program = (
        "import atexit, runpy, sys; atexit.register(lambda: print(open('/proc/self/status').read(), file=sys.stderr));"
        "runpy.run_module(sys.argv.pop(1), run_name='__main__')"
    )
    start = perf_counter()
    result = subprocess.run(
        [sys.executable, "-c", program, *map(str, arguments)], capture_output=True, text=True, check=True
    )
    return perf_counter() - start, _peak_in(result.stderr), result.stdout


def in_python(feature: Feature, base: Path, size: str, batch: int) -> list[list[float]]:
    """For an array, and then for the floats that a node is given."""
    one, many = (base / "input" / size / name for name in ("one", "many"))

    def times(image: Any, count: int) -> list[float]:
        warm = seconds(lambda: feature.python([image], one), _REPEATS)
        return [warm, seconds(lambda: feature.python([image] * count, many)) / count, peak_of("self")]

    array = np.array(Image.open(one / "0.jpg"))
    rows = [[seconds(lambda: feature.python([array], one)), *times(array, batch)]]
    if "buckets" not in feature.inputs:
        rows.append([np.nan, *times(torch.from_numpy(array) / 255, floats_at_once(size, batch))])
    return rows


def floats_at_once(size: str, batch: int) -> int:
    return min(batch, _MOST_NODE_PIXELS // int(np.prod(SIZES[size])))


def as_command(feature: Feature, base: Path, size: str, batch: int) -> list[float]:
    (one, _, _), (many, peak, _) = (
        child("cropper_core", *feature.command, base / "input" / size / name, "--out", base / uuid4().hex)
        for name in ("one", "many")
    )
    return [one, np.nan, many / batch, peak]


def as_node(server: Any, feature: Feature, size: str, batch: int) -> list[float]:
    def duration(graph: dict[str, Any]) -> float:
        times = {event: at["timestamp"] for event, at in server.finished(server.queue(graph))["status"]["messages"]}
        return (times["execution_success"] - times["execution_start"]) / 1000

    def run(count: int) -> float:
        """Loading and batching the image stay in ComfyUI's cache, and the node gets a new id and runs afresh."""
        graph: dict[str, Any] = {
            "load": {"class_type": "LoadImage", "inputs": {"image": f"{size}/one/0.jpg"}},
            "image": {
                "class_type": "ImageFromBatch",
                "inputs": {"image": ["all", 0], "batch_index": 0, "length": count},
            },
            "all": {"class_type": "RepeatImageBatch", "inputs": {"image": ["load", 0], "amount": count}},
            "library": {"class_type": "CropperLoadLibrary", "inputs": {"library": "mine"}},
            "vlm": {"class_type": "CropperLoadVLM", "inputs": {"endpoint": "test"}},
            "end": {"class_type": "PreviewAny", "inputs": {"source": ["size", 0]}},
            "size": {"class_type": "GetImageSize", "inputs": {"image": ["image", 0]}},
        }
        server.run(graph)
        folders = {"source": f"{size}/{'one' if count == 1 else 'many'}", "out": uuid4().hex}
        name, inputs = uuid4().hex, feature.inputs | (folders if "buckets" in feature.inputs else {})
        graph |= {name: {"class_type": feature.node, "inputs": inputs}}
        graph["size"]["inputs"]["image"] = [name, 0]
        # An idle run, in which the last two nodes alone run afresh, shows what ComfyUI itself takes.
        busy = duration(graph)
        graph[name + "idle"], graph["end"]["inputs"]["source"] = graph.pop("size"), [name + "idle", 0]
        return busy - duration(graph)

    count = batch if "buckets" in feature.inputs else floats_at_once(size, batch)
    return [run(1), median(run(1) for _ in range(_REPEATS)), run(count) / count, peak_of(server.process)]


def prepare(base: Path, photo: Image.Image, batch: int) -> None:
    import av

    from cropper_core import Box, remember

    for name, size in SIZES.items():
        # A little dull, so that there is a colour edit to apply.
        picture = photo.resize(size).point(lambda level: 20 + 0.7 * level)
        for folder, count in ((base / "input" / name / "one", 1), (base / "input" / name / "many", batch)):
            folder.mkdir(parents=True)
            picture.save(folder / "0.jpg", quality=92)
            for number in range(1, count):
                os.link(folder / "0.jpg", folder / f"{number}.jpg")
            with av.open(str(folder / "clip.mp4"), "w") as clip:
                video = clip.add_stream("libx264", 30, {"preset": "ultrafast"}, width=size[0], height=size[1])
                frame = av.VideoFrame.from_image(picture).reformat(format="yuv420p")
                for frame.pts in range(count):
                    clip.mux(video.encode(frame))
                clip.mux(video.encode())
    for number in range(30):
        example = photo.resize((400 + number, 400))
        remember(base / "models/cropper/libraries/mine", example, Box(100, 10, 200, 300))


def measure(options: Namespace, base: Path) -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    os.environ["CROPPER_HOME"] = str(base / "home")
    (base / "home").mkdir()
    prepare(base, Image.open(options.photo).convert("RGB"), options.batch)
    print(f"cropper --help: {median(child('cropper_core', '--help')[0] for _ in range(5)):.2f} s")
    print("| Feature | Size | Interface | Cold, ms | Warm, ms | In a batch, ms each | Peak, GB |\n" + "|---" * 7 + "|")
    with import_module("vlm_server").scripted_server() as vlm:
        (base / "home/endpoints.ini").write_text(f"[test]\nurl = {vlm.url}/v1\nmodel = test")
        for size in options.sizes:
            for name in options.only:
                feature = features(base / "models/cropper/libraries/mine")[name]
                own = child("benchmarks.interfaces", base, "--batch", options.batch, "--child", name, size)[2]
                rows = dict(zip(("Python", "Python, floats"), json.loads(own), strict=False))
                rows["Command"] = as_command(feature, base, size, options.batch)
                shutil.rmtree(base / "custom_nodes", ignore_errors=True)
                with import_module("comfy_server").start_comfyui(base) as server:
                    rows["Node"] = as_node(server, feature, size, options.batch)
                for interface, (*times, peak) in rows.items():
                    cells = " | ".join("" if np.isnan(each) else f"{1000 * each:.0f}" for each in times)
                    print(f"| {name} | {size} | {interface} | {cells} | {peak:.1f} |", flush=True)


def main() -> None:
    parser, names = ArgumentParser(description=__doc__), list(features(Path()))
    parser.add_argument("photo", type=Path)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--child", nargs=2, help="used by the benchmark itself")
    options = parser.parse_args()
    if options.child:
        (name, size), base = options.child, options.photo
        print(json.dumps(in_python(features(base / "models/cropper/libraries/mine")[name], base, size, options.batch)))
        return
    with TemporaryDirectory() as folder:
        measure(options, Path(folder))


if __name__ == "__main__":
    main()
