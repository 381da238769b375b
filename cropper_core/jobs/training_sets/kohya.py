"""The dataset.toml with which kohya's sd-scripts take every picture of a set, and crop none."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from math import isqrt
from pathlib import Path

from ...imaging.reading import reading
from .buckets import MOST_RATIO, Buckets
from .captions import TRAINED_SUFFIX, decoded
from .encoding import TRAINED_SUFFIXES
from .sources import find_sources

DATASET = "dataset.toml"
PICTURE_LIST = ".pictures.json"

# Four digits are a year.
_REPEATED = re.compile(r"(?P<repeats>[1-9]\d{0,2})_(?P<tokens>.+)")


def kohya_files(out: Path, buckets: Buckets) -> dict[str, bytes]:
    """By name. They go by what `out` holds, so pictures that the user has added count."""
    found = find_sources(out)
    folders = defaultdict(list)
    for name in map(Path, found.pictures):
        if name.suffix in TRAINED_SUFFIXES:
            folders[name.parent].append(out / name)
    files, sections = {}, [_table("[[datasets]]", _bucket_settings(buckets))]
    for folder, pictures in sorted(folders.items()):
        named = _REPEATED.fullmatch(folder.name)
        subset = {"image_dir": (out / folder).as_posix(), "num_repeats": int(named["repeats"]) if named else 1}
        tokens = named["tokens"] if named else ""
        if found.masks:
            # Left to search the folder, kohya would train on the masks too.
            files[(folder / PICTURE_LIST).as_posix()] = _picture_list(pictures, tokens)
            subset["metadata_file"] = (out / folder / PICTURE_LIST).as_posix()
        else:
            subset |= {"caption_extension": TRAINED_SUFFIX} | ({"class_tokens": tokens} if tokens else {})
        sections.append(_table("[[datasets.subsets]]", subset))
    return files | {DATASET: "\n".join(sections).encode(errors="replace")}


def _bucket_settings(buckets: Buckets) -> dict[str, object]:
    """Without upscaling, kohya makes a bucket of each size that is within its area and a multiple of its step."""
    side = isqrt(buckets.pixels - 1) + 1
    return {
        "resolution": side,
        "enable_bucket": True,
        "bucket_no_upscale": True,
        "bucket_reso_steps": buckets.multiple,
        "min_bucket_reso": buckets.multiple,
        "max_bucket_reso": -(-side * isqrt(MOST_RATIO) // buckets.multiple) * buckets.multiple,
    }


def _picture_list(pictures: list[Path], tokens: str) -> bytes:
    entries = {picture.as_posix(): {"caption": _caption_of(picture) or tokens} for picture in pictures}
    return json.dumps(entries, indent=1).encode()


def _caption_of(picture: Path) -> str:
    path = picture.with_suffix(TRAINED_SUFFIX)
    with reading(path):
        return decoded(path.read_bytes())[0].strip() if path.is_file() else ""


def _table(heading: str, values: Mapping[str, object]) -> str:
    """JSON's numbers, booleans and strings are TOML's too."""
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items()]
    return "\n".join([heading, *lines, ""])
