"""Reads an INI file section by section, so that a slip spoils only the section that holds it."""

from __future__ import annotations

import configparser
import re
from collections.abc import Collection
from dataclasses import dataclass, field

BEFORE_ANY_NAME = ""
"""Stands for the lines that are under no [name]."""

# A heading that lost a bracket still ends the section above, which must not be given the next one's key or URL.
_HEADING = re.compile(r"\[((?:(?!\s[#;]).)+)\]|\[([^=:#;]*)|([^=:#;]*)\]\s*(?:[#;]|$)")
_COMMENTS = ("#", ";")


@dataclass
class Section:
    settings: dict[str, str] = field(default_factory=dict, repr=False)
    slip: str = ""
    """What is wrong with it, by line number. It quotes no line, since any may be a key."""


def sections_in(text: str, known_names: Collection[str]) -> dict[str, Section]:
    """A line that is one of `known_names` is taken for a heading that lost both its brackets."""
    sections: dict[str, Section] = {}
    for (name, first), lines in _runs(text, known_names).items():
        sections[name] = Section(slip=f"line {first} repeats its name") if name in sections else _parsed(first, lines)
    return sections


def _runs(text: str, known_names: Collection[str]) -> dict[tuple[str, int], list[str]]:
    """The lines from each heading to the next, by its name and its line's number."""
    runs: dict[tuple[str, int], list[str]] = {}
    run: list[str] = []
    # Indented lines would be read as more of the value above.
    for number, line in enumerate(map(str.strip, text.splitlines()), start=1):
        name = _name_in(line, known_names)
        is_first_content = not runs and line and not line.startswith(_COMMENTS)
        if name is not None or is_first_content:
            run = runs[name or BEFORE_ANY_NAME, number] = []
        run.append(line)
    return runs


def _name_in(line: str, known_names: Collection[str]) -> str | None:
    if heading := _HEADING.match(line):
        return heading[heading.lastindex or 0].strip()
    bare = line.strip("(){}<>: ")
    return bare if bare in known_names else None


def _parsed(first: int, lines: list[str]) -> Section:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=_COMMENTS, default_section="")
    try:
        parser.read_file(lines)
    except configparser.MissingSectionHeaderError:
        return Section(slip=f"line {first} isn't a [name] in square brackets, or under one")
    except configparser.DuplicateOptionError as error:
        return Section(slip=f"line {first + (error.lineno or 1) - 1} repeats a setting")
    except configparser.ParsingError as error:
        return Section(slip=f"line {first + error.errors[0][0] - 1} isn't a setting = value")
    written = parser.items(parser.sections()[0])
    return Section({setting: value.strip("\"'") for setting, value in written if value})
