"""Reads and adds the parts of PNG, TIFF and HEIF files that Pillow and libvips pass over."""

from __future__ import annotations

import io
import re
import struct
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

_PNG_SIGNATURE_BYTES = 8
_PNG_HEADER_BYTES = 33
_TIFF_ENTRY_BYTES = 12
_FULL_BOX_BYTES = 4
_HIDDEN = b"\1"
_NCLX_BOX = b"\0\0\0\x13colrnclx"
_BT601_FULL_RANGE = struct.pack(">HB", 6, 0x80)


def png_chunks(source: Path, names: Container[bytes]) -> dict[bytes, bytes]:
    """Those of `names` that come before the pixels."""
    chunks = {}
    with source.open("rb") as file:
        file.seek(_PNG_SIGNATURE_BYTES)
        while len(header := file.read(8)) == 8 and header[4:] != b"IDAT":
            length, name = struct.unpack(">I4s", header)
            end = file.tell() + length + 4
            if name in names:
                chunks[name] = file.read(length)
            file.seek(end)
    return chunks


def with_png_chunks(png: bytes, chunks: list[tuple[bytes, bytes]]) -> bytes:
    added = [
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data)) for name, data in chunks
    ]
    return b"".join([png[:_PNG_HEADER_BYTES], *added, memoryview(png)[_PNG_HEADER_BYTES:]])


def with_tiff_tags(tiff: bytes, tags: Mapping[int, tuple[int, bytes]]) -> bytes:
    """Appends a directory that also holds `tags`, each a TIFF type of one byte a value, and the values."""
    if not tags:
        return tiff
    order = "<" if tiff.startswith(b"II") else ">"
    [start] = struct.unpack_from(order + "I", tiff, 4)
    [count] = struct.unpack_from(order + "H", tiff, start)
    places = range(start + 2, start + 2 + count * _TIFF_ENTRY_BYTES, _TIFF_ENTRY_BYTES)
    entries = {struct.unpack_from(order + "H", tiff, at)[0]: tiff[at : at + _TIFF_ENTRY_BYTES] for at in places}
    # Every offset must be even.
    values = bytes(len(tiff) % 2)
    for tag, (kind, data) in tags.items():
        field = data if len(data) <= 4 else struct.pack(order + "I", len(tiff) + len(values))
        entries[tag] = struct.pack(order + "HHI4s", tag, kind, len(data), field)
        values += data + bytes(len(data) % 2)
    directory = [struct.pack(order + "H", len(entries)), *(entries[tag] for tag in sorted(entries)), bytes(4)]
    pointer = struct.pack(order + "I", len(tiff) + len(values))
    return b"".join([tiff[:4], pointer, memoryview(tiff)[8:], values, *directory])


def jpeg_segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Each box's type and the length of its body, with `file` at that body."""
    while len(header := file.read(8)) == 8:
        size, name = struct.unpack(">I4s", header)
        length = int.from_bytes(file.read(8), "big") - 16 if size == 1 else size - 8
        if length < 0:
            return
        end = file.tell() + length
        yield name, length
        file.seek(end)


def _children(body: bytes) -> list[tuple[bytes, bytes]]:
    file = io.BytesIO(body)
    return [(name, file.read(length)) for name, length in _boxes(file)]


def heif_meta(source: Path) -> dict[bytes, bytes]:
    """The boxes that describe the items of a HEIC or AVIF file."""
    with source.open("rb") as file:
        return _meta_of(file)


def _meta_of(file: BinaryIO) -> dict[bytes, bytes]:
    meta = next((file.read(length) for name, length in _boxes(file) if name == b"meta"), b"")
    return dict(_children(meta[_FULL_BOX_BYTES:]))


def heif_properties(source: Path) -> list[tuple[bytes, bytes]]:
    """Those of the primary item. Alpha, thumbnails and gain maps have their own."""
    meta = heif_meta(source)
    if b"pitm" not in meta:
        return []
    primary = int.from_bytes(meta[b"pitm"][_FULL_BOX_BYTES:], "big")
    boxes = dict(_children(meta[b"iprp"]))
    properties = _children(boxes[b"ipco"])
    table = io.BytesIO(boxes[b"ipma"])
    version, _, _, flags, count = struct.unpack(">4BI", table.read(8))
    index_bytes = 2 if flags & 1 else 1
    # An index's top bit says whether the property is essential.
    index_limit = 2 ** (8 * index_bytes - 1)
    for _ in range(count):
        item, associations = struct.unpack(">IB", table.read(5)) if version else struct.unpack(">HB", table.read(3))
        indices = [int.from_bytes(table.read(index_bytes), "big") % index_limit for _ in range(associations)]
        if item == primary:
            return [properties[index - 1] for index in indices if index]
    return []


def with_nclx(avif: bytes, primaries: int, transfer: int) -> bytes:
    """Says which colours an AVIF's numbers stand for, which neither encoder can be told.

    An encoder that writes no such box must have been given a profile, whose box is taken over.
    """
    tag = _NCLX_BOX + struct.pack(">HH", primaries, transfer)
    header, marker, pixels = avif.partition(b"mdat")
    if _NCLX_BOX in header:
        return re.sub(re.escape(_NCLX_BOX) + b"....", lambda _: tag, header, flags=re.DOTALL) + marker + pixels
    meta = _meta_of(io.BytesIO(avif))
    nclx = (b"colr", tag[8:] + _BT601_FULL_RANGE)
    return _with_meta(avif, _with_last_profile_as(nclx, meta))


def with_auxiliary(heic: bytes, role: bytes) -> bytes:
    """Makes the last picture auxiliary to the primary. It must have XMP, and a profile, whose box is taken over."""
    meta = _meta_of(io.BytesIO(heic))
    header, items = meta[b"iinf"][:6], _children(meta[b"iinf"][6:])
    last = max(at for at, (_, body) in enumerate(items) if body[8:12] == b"hvc1")
    entry = items[last][1]
    items[last] = b"infe", entry[:3] + _HIDDEN + entry[4:]
    meta[b"iinf"] = header + _packed(items)
    meta[b"iref"] += _packed([(b"auxl", entry[4:6] + b"\0\1" + meta[b"pitm"][_FULL_BOX_BYTES:])])
    return _with_meta(heic, _with_last_profile_as((b"auxC", bytes(_FULL_BOX_BYTES) + role + b"\0"), meta))


def _with_last_profile_as(replacement: tuple[bytes, bytes], meta: dict[bytes, bytes]) -> dict[bytes, bytes]:
    boxes = dict(_children(meta[b"iprp"]))
    properties = _children(boxes[b"ipco"])
    last = max(at for at, (name, body) in enumerate(properties) if name == b"colr" and not body.startswith(b"nclx"))
    properties[last] = replacement
    boxes[b"ipco"] = _packed(properties)
    return meta | {b"iprp": _packed(boxes.items())}


def _with_meta(heif: bytes, meta: dict[bytes, bytes]) -> bytes:
    """The new box is smaller than the old, and padding keeps the pixels at the offsets that it gives."""
    start = heif.index(b"meta") - 4
    room = int.from_bytes(heif[start : start + 4], "big")
    box = _packed([(b"meta", bytes(_FULL_BOX_BYTES) + _packed(meta.items()))])
    padding = _packed([(b"free", bytes(room - len(box) - 8))])
    return heif[:start] + box + padding + heif[start + room :]


def _packed(boxes: Iterable[tuple[bytes, bytes]]) -> bytes:
    return b"".join(struct.pack(">I4s", len(body) + 8, name) + body for name, body in boxes)
