"""The second picture in an HDR photo, which says how much brighter each part is on an HDR screen."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib import import_module
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from PIL import ExifTags, Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile
from PIL.MpoImagePlugin import MpoImageFile

from ...errors import InputError
from ..reading import encoded, opened
from .containers import heif_meta, jpeg_segment
from .credits import XMP_IN_JPEG, qualified, xmp_of, xmp_packet

APPLE_ROLE = "urn:com:apple:photo:2020:aux:hdrgainmap"

_APP1, _APP2 = 0xE1, 0xE2
_ISO_MARK = b"urn:iso:std:iso:ts:21496:-1\0"
_ADOBE_MARK = b"ns.adobe.com/hdr-gain-map"
_APPLE_MARK = b"HDRGainMap"
_APPLE_XMP = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:HDRGainMap="http://ns.apple.com/HDRGainMap/1.0/">'
    b"<HDRGainMap:HDRGainMapVersion>65536</HDRGainMap:HDRGainMapVersion></rdf:Description></rdf:RDF></x:xmpmeta>"
)
_APPLE_NOTE = b"Apple iOS\0\0\1MM"
_APPLE_HEADROOM_TAGS = (33, 48)
_SIGNED_RATIONAL = 10
_ENTRIES_TAG = 0xB002
_PRIMARY_PICTURE = 0x030000


@dataclass(frozen=True)
class GainMap:
    """In Apple's form or, from a JPEG, also in Ultra HDR's or ISO 21496's."""

    picture: Image.Image
    xmp: bytes
    iso_metadata: bytes
    apple_note: bytes

    @classmethod
    def of(cls, source: Path) -> GainMap | None:
        with opened(source) as header:
            in_heic = header.info.get("aux", {}).get(APPLE_ROLE)
            if "mp" not in header.info and not in_heic:
                return None
            exif = header.getexif()
            orientation = exif.get(ExifTags.Base.Orientation, 1)
            note = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.MakerNote, b"")
            if in_heic:
                return cls(_heic_auxiliary(source, in_heic[0]), _apple_xmp(source), b"", _headroom_note(note))
        # Editors often drop the other pictures and leave their index.
        with suppress(OSError, ValueError, SyntaxError, KeyError, struct.error):
            for extra in _extra_pictures(source):
                xmp = xmp_of(extra)
                iso_metadata = next((data for _, data in extra.applist if data.startswith(_ISO_MARK)), b"")
                if iso_metadata or _ADOBE_MARK in xmp or _APPLE_MARK in xmp:
                    return cls(_turned(extra, orientation), xmp, iso_metadata, _headroom_note(note))
        return None

    def fits_in(self, kind: str) -> bool:
        return kind == "JPEG" or (kind == "HEIF" and _APPLE_MARK in self.xmp)

    def cut(self, change: Callable[[Any], Any], source_size: tuple[int, int]) -> GainMap:
        """It is cut at the picture's size, so that the two stay in line to the pixel."""
        changed = change(self.picture.resize(source_size, Image.Resampling.BILINEAR))
        return replace(self, picture=changed.reduce(max(1, source_size[0] // self.picture.width)))

    def add_to(self, exif: Image.Exif) -> None:
        if self.apple_note:
            exif[ExifTags.Base.Make] = "Apple"
            exif[ExifTags.IFD.Exif] = exif.get(ExifTags.IFD.Exif, {}) | {ExifTags.Base.MakerNote: self.apple_note}

    def joined(self, encode: Callable[[bytes], bytes], properties: list[Element]) -> bytes:
        """The whole file. `encode` gives the main picture with some segments, and `properties` are its XMP."""
        own_segments = xmp_segment(self.xmp) + (jpeg_segment(_APP2, self.iso_metadata) if self.iso_metadata else b"")
        profile = self.picture.info.get("icc_profile")
        gain_map = encoded(self.picture, "JPEG", quality=95, subsampling=0, icc_profile=profile, extra=own_segments)
        if _ADOBE_MARK in self.xmp:
            packet = xmp_packet([*properties, _directory(len(gain_map))], {qualified("hdrgm:Version"): "1.0"})
        else:
            packet = xmp_packet(properties)
        iso_version = jpeg_segment(_APP2, _ISO_MARK + bytes(4)) if self.iso_metadata else b""
        blank_index = _index(0, 0, 0)
        main = encode(xmp_segment(packet) + iso_version + blank_index)
        # Offsets count from the index's byte order mark.
        origin = main.index(blank_index) + blank_index.index(b"MM")
        return main.replace(blank_index, _index(len(main), len(gain_map), len(main) - origin), 1) + gain_map


def xmp_segment(packet: bytes) -> bytes:
    return jpeg_segment(_APP1, XMP_IN_JPEG + packet) if packet else b""


def require_no_lost_gain_map(header: Image.Image, source: Path) -> None:
    """In a HEIC or an AVIF, our libraries can read only Apple's form."""
    if header.format not in ("AVIF", "HEIF") or APPLE_ROLE in header.info.get("aux", {}):
        return
    meta = heif_meta(source)
    if b"tmap" in meta.get(b"iinf", b"") or APPLE_ROLE.encode() in meta.get(b"iprp", b""):
        raise InputError(
            f"{source} has an HDR gain map that can't be kept. Export it as a JPEG with the gain map, "
            "or give --8-bit (in Python, eight_bit=True) to save it without."
        )


def _extra_pictures(source: Path) -> Iterator[JpegImageFile]:
    """Each is opened as a file of its own, since older Pillows don't read a later picture's segments."""
    content = source.read_bytes()
    pictures = MpoImageFile(BytesIO(content))
    origin = content.index(pictures.info["mp"])
    for entry in (pictures.mpinfo or {})[_ENTRIES_TAG][1:]:
        yield JpegImageFile(BytesIO(content[origin + entry["DataOffset"] :]))


def _heic_auxiliary(source: Path, item: int) -> Image.Image:
    return import_module("pillow_heif").open_heif(source).get_aux_image(item).to_pillow()


def _apple_xmp(source: Path) -> bytes:
    """pillow-heif doesn't give an auxiliary picture's, but the file holds it as plain text."""
    packets = re.findall(rb"<x:xmpmeta.*?</x:xmpmeta>", source.read_bytes(), re.DOTALL)
    return next((packet for packet in packets if b"HDRGainMapVersion" in packet), _APPLE_XMP)


def _turned(gain_map: Image.Image, orientation: int) -> Image.Image:
    """It is stored as the main picture is, and turns by that one's tag."""
    bare = gain_map.copy()
    bare.info = {"icc_profile": gain_map.info.get("icc_profile")}
    bare.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(bare, in_place=True)
    return bare


def _headroom_note(note: object) -> bytes:
    """Apple's maker note with only the two numbers that say how bright its gain map goes."""
    if not isinstance(note, bytes) or not note.startswith(_APPLE_NOTE):
        return b""
    start = len(_APPLE_NOTE) + 2
    [count] = struct.unpack_from(">H", note, len(_APPLE_NOTE))
    entries = struct.iter_unpack(">HHII", note[start : start + 12 * count])
    wanted = {(tag, _SIGNED_RATIONAL) for tag in _APPLE_HEADROOM_TAGS}
    values = {tag: note[offset : offset + 8] for tag, kind, _, offset in entries if (tag, kind) in wanted}
    first_value = start + 12 * len(values) + 4
    kept = [struct.pack(">HHII", tag, _SIGNED_RATIONAL, 1, first_value + 8 * at) for at, tag in enumerate(values)]
    return b"".join([_APPLE_NOTE, struct.pack(">H", len(values)), *kept, bytes(4), *values.values()])


def _directory(gain_map_bytes: int) -> Element:
    directory = Element(qualified("Container:Directory"))
    sequence = SubElement(directory, qualified("rdf:Seq"))
    for facts in ({"Semantic": "Primary"}, {"Semantic": "GainMap", "Length": str(gain_map_bytes)}):
        entry = SubElement(sequence, qualified("rdf:li"), {qualified("rdf:parseType"): "Resource"})
        attributes = {qualified(f"Item:{name}"): value for name, value in (facts | {"Mime": "image/jpeg"}).items()}
        SubElement(entry, qualified("Container:Item"), attributes)
    return directory


def _index(main_bytes: int, gain_map_bytes: int, offset: int) -> bytes:
    """The Multi-Picture Format's segment: its version, the number of pictures, and where each lies."""
    header = b"MPF\0MM\0*" + struct.pack(">IH", 8, 3)
    version = struct.pack(">HHI4s", 0xB000, 7, 4, b"0100")
    count = struct.pack(">HHII", 0xB001, 4, 1, 2)
    pointer = struct.pack(">HHII4x", _ENTRIES_TAG, 7, 32, 50)
    entries = struct.pack(">III4xIII4x", _PRIMARY_PICTURE, main_bytes, 0, 0, gain_map_bytes, offset)
    return jpeg_segment(_APP2, header + version + count + pointer + entries)
