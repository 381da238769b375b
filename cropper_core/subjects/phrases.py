"""Reads words like "the two dogs on the left": what to look for, and which of its matches are meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import Edges, areas_of, centres_of, sides_of

MOST_CHARACTERS = 200
MOST_PHRASES = 8


def _from_the_middle(boxes: Edges) -> NDArray[Any]:
    """The middle of three or more is theirs. Two have none, so it is the picture's."""
    centres = centres_of(boxes)
    if len(boxes) < 3:
        return np.linalg.norm(centres - 0.5, axis=1)
    along = centres[:, np.ptp(centres, axis=0).argmax()]
    return np.abs(along - np.median(along))


def _nearness(boxes: Edges) -> NDArray[Any]:
    """Of things of one kind, the nearer look larger and stand lower."""
    return np.sqrt(areas_of(boxes)) + boxes[:, 3]


# Each gives the boxes a key, and the lowest comes first.
_ORDERS: dict[str, Callable[[Edges], NDArray[Any]]] = {
    "left": lambda boxes: centres_of(boxes)[:, 0],
    "right": lambda boxes: -centres_of(boxes)[:, 0],
    "top": lambda boxes: centres_of(boxes)[:, 1],
    "bottom": lambda boxes: -centres_of(boxes)[:, 1],
    "middle": _from_the_middle,
    "largest": lambda boxes: -areas_of(boxes),
    "smallest": areas_of,
    "tallest": lambda boxes: -sides_of(boxes)[:, 1],
    "shortest": lambda boxes: sides_of(boxes)[:, 1],
    "widest": lambda boxes: -sides_of(boxes)[:, 0],
    "nearest": lambda boxes: -_nearness(boxes),
    "farthest": _nearness,
}
_ORDER_WORDS = {
    word: order
    for order, words in {
        "left": "left leftmost lefthand",
        "right": "right rightmost righthand last",
        "top": "top topmost upper uppermost highest",
        "bottom": "bottom bottommost lower lowermost lowest",
        "middle": "middle centre center central",
        "largest": "largest biggest larger bigger",
        "smallest": "smallest tiniest littlest smaller",
        "tallest": "tallest taller",
        "shortest": "shortest shorter",
        "widest": "widest wider",
        "nearest": "nearest closest nearer closer foreground frontmost",
        "farthest": "farthest furthest farther further background",
    }.items()
    for word in words.split()
}
# Before a noun these name a thing, as in "front door". After it they name a place.
_PLACE_WORDS = _ORDER_WORDS | {"front": "nearest", "back": "farthest"}


def _words(text: str) -> list[str]:
    return text.split()


_NUMBERS = {word: n for n, word in enumerate(_words("one two three four five six seven eight nine ten"), 1)}
_ORDINALS = {
    word: n
    for words in ("first second third fourth fifth sixth seventh eighth ninth", "1st 2nd 3rd 4th 5th 6th 7th 8th 9th")
    for n, word in enumerate(words.split())
}
_EVERY = _words("all both every each")
_FILLERS = _words("the a an this that these those my our your his her their some of just only main very far")
_PRONOUNS = {"everyone": "people", "everybody": "people", "someone": "person", "somebody": "person"}
_PLACEHOLDERS = _words("one ones thing things subject subjects object objects everything them it")
# The noun's own word comes just before the first of these: "men in hats".
_LINKS = _words("in on at with without of by near under behind beside next wearing holding riding carrying that who")
_COMPOUNDS = re.compile(r"(top (hat|knot)|(centre|center) (console|piece)|middle aged|right whale|one piece)s?\b")
_PAIRS = re.compile(r"\b(black and white|salt and pepper|fish and chips|mac and cheese)\b")
_COLOURS = _words("black white grey gray red orange yellow green blue purple pink brown gold silver")

_PLACE = "|".join(_PLACE_WORDS)
_TRAILING_PLACE = re.compile(
    rf"(?:^| )(?:(?:that|who|which) (?:is|are) )?(?:(?:furthest|farthest) )?"
    rf"(?:(?P<ordinal>{'|'.join(_ORDINALS)}) )?(?:on|in|at|to|from|near) (?:the )?(?:far |very )?"
    rf"(?P<places>(?:{_PLACE})(?: (?:{_PLACE}))?)(?: hand)?(?: side| corner| edge)?"
    r"(?: of the (?:picture|image|photo|frame))?$"
)
_TRAILING_WORDS = _words("left right nearest closest farthest furthest")
_WHOLE_PICTURE = re.compile(r" (?:in the (?:picture|image|photo|frame)|to the camera)$")

_IRREGULAR = dict(
    pair.split(":")
    for pair in _words(
        "people:person children:child mice:mouse geese:goose feet:foot teeth:tooth oxen:ox cacti:cactus fungi:fungus "
        "cattle:cow dice:die knives:knife wives:wife wolves:wolf leaves:leaf calves:calf shelves:shelf loaves:loaf "
        "scarves:scarf elves:elf dwarves:dwarf hooves:hoof thieves:thief halves:half buses:bus lenses:lens "
        "cactuses:cactus octopuses:octopus octopi:octopus walruses:walrus canvases:canvas irises:iris lotuses:lotus "
        "tomatoes:tomato potatoes:potato mangoes:mango heroes:hero superheroes:superhero volcanoes:volcano "
        "flamingoes:flamingo buffaloes:buffalo mosquitoes:mosquito skis:ski taxis:taxi kiwis:kiwi bikinis:bikini "
        "emus:emu menus:menu corgis:corgi emojis:emoji"
    )
)
_ONLY_LOOK_PLURAL = _words(
    "glasses sunglasses eyeglasses spectacles goggles jeans pants trousers shorts leggings tights overalls pyjamas "
    "pajamas clothes scissors pliers tongs binoculars headphones stairs fries lens canvas atlas gas christmas "
    "rhinoceros thermos species series mercedes abdomen specimen ramen omen"
)
_END_IN_E = _words(
    "cookies brownies movies zombies hoodies selfies smoothies beanies collies magpies neckties bowties veggies "
    "plushies moustaches mustaches quiches"
)
_UNCHANGING = _words("sheep deer fish moose bison aircraft")
_PLURAL_ENDINGS = (
    (r"men$", "man"),
    (r"(?<=..)ies$", "y"),
    (r"(?<=ss|sh|ch|zz)es$|(?<=[^a]x)es$", ""),
    (r"(?<=.[^sui'])s$", ""),
)


@dataclass(frozen=True)
class Phrase:
    noun: str
    """What is looked for, in the singular. Empty if the words only say which: "the largest"."""
    count: int | None = 1
    """How many are meant. None is all of them."""
    orders: tuple[str, ...] = ()
    """By what place or size they are singled out. Two are a corner."""
    skip: int = 0
    """How many come before them in that order: 1 for "second from the left"."""
    numbered: bool = False
    """Whether the words give `count` as a number."""

    @property
    def selects(self) -> bool:
        """Whether the words single some matches out, by place, size or number."""
        return bool(self.orders) or self.numbered

    def choose(self, boxes: Edges, scores: NDArray[Any]) -> list[int]:
        """Indices of the matches that one crop is about. `boxes` are [N, 4] edges in shares of the picture.

        There may be fewer than `count`, and there are none for the third of two.
        """
        if len(boxes) == 0:
            return []
        ranked = np.argsort(-np.asarray(scores), kind="stable")
        if self.orders:
            keys = sum(_ORDERS[order](boxes[ranked]) for order in self.orders)
            ranked = ranked[np.argsort(keys, kind="stable")]
            if self.count is None:
                # "The dogs on the left" are those nearer to the leftmost than to the rightmost.
                ranked = ranked[np.sort(keys) <= (np.min(keys) + np.max(keys)) / 2]
        return ranked[self.skip :][: self.count].tolist()


def read_words(text: object) -> str | None:
    """A user's words for a subject, checked, with their spacing tidied. Blank is None."""
    if text is None:
        return None
    if not isinstance(text, str):
        raise InputError(f'The subject must be words, like "the dog", not {type(text).__name__}.')
    words = " ".join(text.split())
    if not words:
        return None
    if len(words) > MOST_CHARACTERS:
        raise InputError(
            f'The subject has {len(words)} characters, and the most is {MOST_CHARACTERS}. Name it briefly: "the dog".'
        )
    if not _plain(words):
        raise InputError(f'The subject {words!r} has no words in it. Name a thing, like "the dog".')
    if len(parse_phrases(words)) > MOST_PHRASES:
        raise InputError(f"The subject names too many things. The most is {MOST_PHRASES}.")
    return words


def parse_phrases(words: str) -> list[Phrase]:
    """A phrase for each thing in a list like "the dog, the cat and two birds". There is always one at least."""
    phrases = [parse_phrase(part) for part in _listed(words)]
    # In "the left and the right dog" the noun comes last, and in "the left dog and the right one" first.
    shared = next((phrase.noun for phrase in phrases if phrase.noun), "")
    named = [replace(phrase, noun=phrase.noun or shared) for phrase in phrases]
    return list(dict.fromkeys(named)) or [Phrase("")]


def parse_phrase(words: str) -> Phrase:
    text = _WHOLE_PICTURE.sub("", _plain(words))
    orders: list[str] = []
    skip, number, every = None, None, False
    if place := _TRAILING_PLACE.search(text):
        orders = [_PLACE_WORDS[word] for word in place["places"].split()]
        skip = _ORDINALS.get(place["ordinal"])
        text = text[: place.start()]

    rest = [_PRONOUNS.get(word, word) for word in text.split()]
    lead: list[str] = []
    while rest and not _starts_the_noun(rest, bool(orders)):
        word = rest.pop(0)
        lead.append(word)
        if word in _ORDER_WORDS:
            orders.append(_ORDER_WORDS[word])
        skip = _ORDINALS.get(word, skip)
        # In "the largest of the three dogs", three is how many there are.
        if not (orders and "of" in lead):
            number = _number(word) or number
        every = every or word in _EVERY
    # "Dog (left)" says which dog, and "dog facing left" doesn't.
    if len(rest) > 1 and rest[-1] in _TRAILING_WORDS and not rest[-2].endswith("ing"):
        orders.append(_ORDER_WORDS[rest.pop()])
    if skip is not None and not orders:
        orders = ["left"]

    noun, plural = _singular_noun(rest)
    one_of_them = skip is not None or (bool(orders) and "of" in lead and not every)
    count = number or (None if (plural or every) and not one_of_them else 1)
    if not orders and not number and noun in _UNCHANGING and not re.search(r"\b(the|an?|this|that)\b", text):
        count = None
    return Phrase(noun, count, tuple(dict.fromkeys(orders)), skip or 0, number is not None)


def _plain(words: str) -> str:
    """Lower case, without punctuation. The marks of other scripts stay, and so do emoji."""
    text = unicodedata.normalize("NFKC", words).lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = "".join(character if _is_wordlike(character) else " " for character in text)
    text = re.sub(r"(?<!\w)'|'(?!\w)", " ", text)
    text = " ".join(text.split())
    text = re.sub(r"\b(left|right|top|bottom) most\b", r"\1most", text)
    # A "left hand" with nothing after it is a hand.
    return re.sub(r"\b(left|right) hand (?:side )?(?!side\b|corner\b|of\b)", r"\1 ", text)


def _is_wordlike(character: str) -> bool:
    return character == "'" or unicodedata.category(character).startswith(("L", "M", "N", "So"))


def _listed(words: str) -> list[str]:
    parts: list[str] = []
    for clause in re.split(r"[,;]", words.replace("&", " and ")):
        text = _PAIRS.sub(lambda pair: pair[0].replace(" ", "_"), _plain(clause))
        for index, part in enumerate(filter(None, map(str.strip, re.split(r"\band\b", text)))):
            if parts and _continues(parts[-1], part, after_and=index > 0):
                parts[-1] += f" and {part}" if index else f" {part}"
            else:
                parts.append(part)
    return parts


def _continues(before: str, part: str, after_and: bool) -> bool:
    """Whether `part` is more about the same thing: "a red and blue kite", "the man in a hat and scarf"."""
    first = part.split()[0]
    if before.split()[-1] in _COLOURS and first in _COLOURS:
        return True
    if not after_and:
        return first in _LINKS
    return first not in ("the", *_EVERY) and re.search(r" (with|wearing|holding|carrying|in an?) ", before) is not None


def _number(word: str) -> int | None:
    """Longer runs of digits are names, as in "747"."""
    return int(word) if re.fullmatch(r"[1-9][0-9]?", word) else _NUMBERS.get(word)


def _starts_the_noun(words: list[str], placed: bool) -> bool:
    word = words[0]
    if _COMPOUNDS.match(" ".join(words)):
        return True
    if word == "top":
        # "The left top" and "the top with stripes" are garments, while "the top" alone is a place.
        return placed if len(words) == 1 else words[1] in _LINKS and words[1] != "of"
    if words == ["one"]:
        return True
    return not (word in _ORDER_WORDS or word in _ORDINALS or word in _EVERY or word in _FILLERS or _number(word))


def _singular_noun(words: list[str]) -> tuple[str, bool]:
    """The words with their main one in the singular, and whether it was plural."""
    if not words:
        return "", False
    if len(words) == 1 and words[0] in _PLACEHOLDERS:
        return "", words[0].endswith("s") or words[0] in ("everything", "them")
    end = next((index for index, word in enumerate(words) if index and _ends_the_noun(words, index)), len(words))
    main = words[end - 1]
    # Drinking glasses are the plural that spectacles only look like.
    drinking = main == "glasses" and (words[end:][:1] == ["of"] or words[0] in ("wine", "beer", "champagne"))
    singular = "glass" if drinking else _singular(main)
    noun = [*words[: end - 1], "thing" if singular == "one" else singular, *words[end:]]
    return " ".join(noun), singular != main


def _ends_the_noun(words: list[str], index: int) -> bool:
    doing = words[index].endswith("ing") and _singular(words[index - 1]) != words[index - 1]
    return words[index] in _LINKS or doing


def _singular(word: str) -> str:
    if word in _ONLY_LOOK_PLURAL:
        return word
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word in _END_IN_E:
        return word[:-1]
    for ending, replacement in _PLURAL_ENDINGS:
        if re.search(ending, word):
            return re.sub(ending, replacement, word)
    return word
