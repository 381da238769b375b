"""Who made a picture and who may use it. All other metadata goes: it can hold the place, or what was cropped away."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from PIL import ExifTags, Image, IptcImagePlugin
from PIL.PngImagePlugin import iTXt

XMP_IN_JPEG = b"http://ns.adobe.com/xap/1.0/\0"
XMP_IN_PNG = "XML:com.adobe.xmp"
NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "cc": "http://creativecommons.org/ns#",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
    "hdrgm": "http://ns.adobe.com/hdr-gain-map/1.0/",
    "Container": "http://ns.google.com/photos/1.0/container/",
    "Item": "http://ns.google.com/photos/1.0/container/item/",
}
for _prefix, _address in NAMESPACES.items():
    ElementTree.register_namespace(_prefix, _address)


def qualified(name: str) -> str:
    prefix, local = name.split(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


_WHOLE_SCHEMAS = tuple(map(qualified, ("xmpRights:", "cc:", "plus:")))
_PROPERTIES = {
    qualified(name)
    for name in (
        *("dc:creator", "dc:contributor", "dc:publisher", "dc:rights"),
        *("photoshop:Credit", "photoshop:Source", "photoshop:AuthorsPosition"),
        "Iptc4xmpExt:DigitalSourceType",
    )
}
_EXIF_TAGS = (ExifTags.Base.Artist, ExifTags.Base.Copyright)
_PNG_KEYWORDS = ("Author", "Copyright", "Disclaimer")
_FROM_IPTC = {"dc:creator": (2, 80), "dc:rights": (2, 116), "photoshop:Credit": (2, 110), "photoshop:Source": (2, 115)}
_FROM_PNG = {"dc:creator": "Author", "dc:rights": "Copyright"}
_ARRAYS = {"dc:creator": "rdf:Seq", "dc:rights": "rdf:Alt"}
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"


@dataclass(frozen=True)
class Credits:
    exif: dict[int, bytes] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    """A PNG's, by keyword."""
    properties: list[Element] = field(default_factory=list)
    """XMP's. They also stand in for IPTC's and a PNG's, which few formats can hold."""

    @classmethod
    def of(cls, picture: Image.Image) -> Credits:
        exif = picture.getexif()
        # Pillow reads these as Latin-1, whatever they are in, so this gives the bytes back.
        tags = {int(tag): exif[tag].encode("latin-1") for tag in _EXIF_TAGS if _says_something(exif.get(tag))}
        texts = {key: str(text) for key in _PNG_KEYWORDS if _says_something(text := picture.info.get(key))}
        others = {name: [texts[key]] for name, key in _FROM_PNG.items() if key in texts} | _iptc_credits(picture)
        if isinstance(from_windows := exif.get(ExifTags.Base.XPAuthor), bytes):
            others.setdefault("dc:creator", [from_windows.decode("utf-16-le", "ignore")])
        properties = {qualified(name): _property(name, values) for name, values in others.items()}
        properties |= {element.tag: element for element in _xmp_credits(xmp_of(picture))}
        return cls(tags, texts, list(properties.values()))


def xmp_of(picture: Image.Image) -> bytes:
    for _, data in getattr(picture, "applist", ()):
        if data.startswith(XMP_IN_JPEG):
            return data.removeprefix(XMP_IN_JPEG)
    in_png = picture.info.get(XMP_IN_PNG)
    if isinstance(in_png, str) and not isinstance(in_png, iTXt):
        # Some programs put UTF-8 in a chunk that is meant for Latin-1.
        return in_png.encode("latin-1")
    in_tiff = getattr(picture, "tag_v2", {}).get(ExifTags.Base.XMLPacket)
    packet = picture.info.get("xmp") or in_png or in_tiff or b""
    packet = packet[0] if isinstance(packet, tuple) else packet
    return packet.encode() if isinstance(packet, str) else bytes(packet)


def xmp_packet(properties: list[Element], attributes: dict[str, str] | None = None) -> bytes:
    if not properties:
        return b""
    root = Element(qualified("x:xmpmeta"))
    graph = SubElement(root, qualified("rdf:RDF"))
    description = SubElement(graph, qualified("rdf:Description"), {qualified("rdf:about"): ""} | (attributes or {}))
    description.extend(properties)
    return ElementTree.tostring(root, encoding="utf-8")


def _says_something(text: object) -> bool:
    return isinstance(text, str) and bool(text.strip("\0 "))


def _xmp_credits(packet: bytes) -> list[Element]:
    found: list[Element] = []
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(packet.strip(b"\0 \r\n"))
        for graph in root.iter(qualified("rdf:RDF")):
            for description in graph:
                found += description
                # A simple property may be written as an attribute.
                found += [_simple_property(name, text) for name, text in description.items()]
    return [element for element in found if element.tag in _PROPERTIES or element.tag.startswith(_WHOLE_SCHEMAS)]


def _iptc_credits(picture: Image.Image) -> dict[str, list[str]]:
    records = {}
    with suppress(OSError, SyntaxError, ValueError, LookupError, TypeError):
        records = IptcImagePlugin.getiptcinfo(picture) or {}  # type: ignore[arg-type]
    found = {name: records[key] for name, key in _FROM_IPTC.items() if records.get(key)}
    return {name: list(map(_text_of, data if isinstance(data, list) else [data])) for name, data in found.items()}


def _text_of(data: bytes) -> str:
    """IPTC is in UTF-8 or Latin-1, and often doesn't say which."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def _property(name: str, values: list[str]) -> Element:
    if name not in _ARRAYS:
        return _simple_property(qualified(name), values[0])
    element = Element(qualified(name))
    array = SubElement(element, qualified(_ARRAYS[name]))
    for text in values:
        item = _simple_property(qualified("rdf:li"), text)
        if _ARRAYS[name] == "rdf:Alt":
            item.set(_LANGUAGE, "x-default")
        array.append(item)
    return element


def _simple_property(tag: str, text: str) -> Element:
    element = Element(tag)
    # XML can't hold control characters.
    element.text = "".join(letter for letter in text if letter >= " " or letter == "\n")
    return element
