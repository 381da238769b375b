"""Tells a video file that was cut short, by the lengths in bytes that its container declares.

FFmpeg just stops at the end of such a file. Durations can't tell either: whole files often outlast their frames.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

Reader: TypeAlias = Callable[[int, int], bytes]
"""From an offset and a count, to those bytes of the file, or to fewer at its end."""

_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_ASF_HEADER = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
# A camcorder puts four bytes of time before each packet of 188.
_TS_PACKETS, _TS_SYNC = ((0, 188), (4, 192)), b"G"
# What a writer leaves in an AVI's lengths if it can't go back to fill them in.
_UNKNOWN_AVI_LENGTHS = (0, 0xFFFFFFFF)


def is_truncated(path: Path) -> bool:
    with path.open("rb") as file:

        def read(offset: int, count: int) -> bytes:
            file.seek(offset)
            return file.read(count)

        head, length = read(0, 1024), path.stat().st_size
        if head[4:8] in _MP4_BOXES:
            return _mp4_is_cut(read, length)
        for start, packet in _TS_PACKETS:
            if head[start : 4 * packet : packet] == 4 * _TS_SYNC:
                return length % packet > 0
        return any(is_cut(read, length) for signature, is_cut in _BY_SIGNATURE.items() if head.startswith(signature))


def _mp4_is_cut(read: Reader, length: int) -> bool:
    at, boxes = 0, list[bytes]()
    while at + 8 <= length:
        size, name = struct.unpack(">I4s", read(at, 8))
        if size == 1:
            size = max(int.from_bytes(read(at + 8, 8), "big"), 16)
        # Phones append data of their own, which is no box.
        if at + size > length and name not in _MP4_BOXES:
            break
        if name in (b"moov", b"moof", b"mdat"):
            boxes.append(name)
        at += size or length - at
    # The index is often written last, and each fragment's header comes before its frames.
    return at > length or not {b"moov", b"mdat"} <= set(boxes) or boxes[-1] == b"moof"


def _matroska_is_cut(read: Reader, length: int) -> bool:
    at = 0
    segment_end = None
    while at < (segment_end or length):
        header = read(at, 12)
        if not header or not header[0]:
            # An unfinished download may end in zeros.
            return segment_end is not None
        # A number's leading zero bits give its width.
        name_width = 9 - header[0].bit_length()
        size_width = 9 - header.ljust(12, b"\xff")[name_width].bit_length()
        unknown = 2 ** (7 * size_width) - 1
        size = int.from_bytes(header[name_width : name_width + size_width], "big") & unknown
        at += name_width + size_width
        # A live recording leaves lengths unknown, so the parts within are measured.
        if size != unknown and header.startswith(_MATROSKA_SEGMENT):
            segment_end = at + size
        elif size != unknown:
            at += size
        if max(at, segment_end or 0) > length:
            return True
    return False


def _avi_is_cut(read: Reader, length: int) -> bool:
    at = 0
    while at + 8 <= length:
        name, size = struct.unpack("<4sI", read(at, 8))
        # The outermost length isn't trusted, since some writers get it wrong by a few bytes.
        if name == b"RIFF" or (name == b"LIST" and size in _UNKNOWN_AVI_LENGTHS):
            at += 12
        elif name not in (b"LIST", b"JUNK", b"idx1") and not name[:2].isdigit():
            return False
        elif at + 8 + size > length:
            return True
        else:
            at += 8 + size + size % 2
    return False


def _flv_is_cut(read: Reader, length: int) -> bool:
    _, found, value = read(0, 1024).partition(b"\x08filesize\x00")
    if found and len(value) >= 8 and struct.unpack_from(">d", value)[0] > length:
        return True
    at = 13
    while read(at, 1) in (b"\x08", b"\x09", b"\x12"):
        at += 15 + int.from_bytes(read(at + 1, 3), "big")
    return at > length


def _asf_is_cut(read: Reader, length: int) -> bool:
    header_end = min(int.from_bytes(read(16, 8), "little"), length)
    return header_end + max(int.from_bytes(read(header_end + 16, 8), "little"), 24) > length


def _ogg_is_cut(read: Reader, length: int) -> bool:
    at, ended = 0, False
    while len(header := read(at, 27)) == 27 and header.startswith(b"OggS"):
        ended, segments = bool(header[5] & 4), header[26]
        at += 27 + segments + sum(read(at + 27, segments))
    return at > length or not ended


_BY_SIGNATURE = {
    b"\x1a\x45\xdf\xa3": _matroska_is_cut,
    b"RIFF": _avi_is_cut,
    b"FLV": _flv_is_cut,
    _ASF_HEADER: _asf_is_cut,
    b"OggS": _ogg_is_cut,
}
