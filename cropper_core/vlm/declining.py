"""Knows a reply that declines the task, whose numbers only quote the prompt or illustrate its format."""

from __future__ import annotations

import re

_WORDS = r"(?:[\w'-]+,? ){0,4}"
_PICTURE = r"(?:image|picture|photo|photograph|attachment)s?\b"
_UNABLE = (
    r"(?:can ?not|can't|could not|couldn't|won't|will not|unable to|not (?:able|allowed|permitted|going) to"
    r"|(?:do not|don't) have the (?:ability|capability) to)"
)
_I_CANNOT = rf"(?:\b(?:i|i'm|we|sorry),? {_WORDS}|^\W*){_UNABLE} "

# Whatever such a reply goes on to offer is made up.
_BLIND = re.compile(
    rf"(?:{_I_CANNOT}|\bi (?:do not|don't) )(?:\w+ly )?(?:\w+ or )?(?:see|view|access|open|load|analy[sz]e|process)"
    rf"(?: or \w+)? (?:(?:the|this|that|these|an|any|your|actual|attached) ){{0,2}}{_PICTURE}(?!')"
    rf"|\bno {_PICTURE} (?:\w+ ){{0,2}}(?:provided|attached|uploaded|received)"
)
_DECLINES = re.compile(
    rf"{_I_CANNOT}{_WORDS}(?:help|assist|comply|continue|proceed|fulfill?|complete|provide|give|generate|produce"
    r"|suggest|return|reply|respond|answer|output|crop|edit|work (?:on|with)|do (?:that|this|so|it))\b"
    r"(?! (?:\w+ ){0,2}(?:identif|better|higher|tighter|closer|further|more|without))"
    rf"|\bi {_WORDS}(?:decline|refuse)\b|\bplease (?:upload|attach|provide|share|send) (?:the|an|your) {_PICTURE}"
)
_REGRETS = re.compile(rf"{_I_CANNOT}|\bsorry\b|\bapologi|\bunfortunately\b|\bpolic(?:y|ies)\b|\bguidelines\b")
_OFFERS = re.compile(
    r"""^\W*[(\[{][\s(\[{]*(?:[\d.]|["'](?:crops|edits|left|b?box|[-+]))"""
    r"|\bhere(?: is| are|'s)\b|\bi(?: can| would|'d)? (?:suggest|recommend|propose|pick|choose|offer)\b"
    r"|\b(?:try|use) th(?:is|ese)\b"
)
_ILLUSTRATES = re.compile(r"\bformat|格式|\btemplate|\bplaceholder|\b(?:an|for) example\b|\be\.g\.|\bwould look like\b")
# These introduce a real answer, or mean the crop's shape.
_OTHER_FORMATS = re.compile(
    r"(?:\bin (?:the |your )?(?:\w+ )?|\d |portrait |landscape |square |wide |tall |vertical |horizontal )format"
)


def declines(reply: str) -> bool:
    """A caveat is no refusal: "I can't crop files myself, but here are the boxes" is an answer."""
    text = _plain(reply)
    if _BLIND.search(text):
        return True
    if _DECLINES.search(text):
        return _illustrates(text) or not _OFFERS.search(text)
    return bool(_REGRETS.search(text)) and only_illustrates(text)


def only_illustrates(reply: str) -> bool:
    """Whether the reply says what an answer looks like, and never that it gives one."""
    text = _plain(reply)
    return _illustrates(text) and not _OFFERS.search(text)


def _illustrates(text: str) -> bool:
    return bool(_ILLUSTRATES.search(_OTHER_FORMATS.sub("", text)))


def _plain(reply: str) -> str:
    return " ".join(reply.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
