import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropper_core.errors import InputError
from cropper_core.subjects.phrases import parse_phrase, parse_phrases, read_words

# Best first. From the left they are 2, 0, 3, 4, 1.
BOXES = np.array(
    [
        [0.20, 0.40, 0.30, 0.60],
        [0.70, 0.60, 1.00, 0.95],
        [0.00, 0.70, 0.05, 0.75],
        [0.35, 0.10, 0.40, 0.80],
        [0.55, 0.00, 0.65, 0.10],
    ]
)
SCORES = np.array([0.5, 0.4, 0.3, 0.2, 0.1])
ALL = [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("words", "chosen", "selects"),
    [
        ("the dog", [0], False),
        ("dogs", ALL, False),
        ("both dogs", ALL, False),
        ("all of the dogs", ALL, False),
        ("every dog", ALL, False),
        ("two dogs", [0, 1], True),
        ("3 dogs", [0, 1, 2], True),
        ("one of the dogs", [0], True),
        ("the left dog", [2], True),
        ("  The LEFT-most dog!! ", [2], True),
        ("the left-hand dog", [2], True),
        ("the dog on the right", [1], True),
        ("the dog, on the right-hand side of the picture.", [1], True),
        ("the dogs on the right", [1, 4], True),
        ("the two dogs on the left", [2, 0], True),
        ("the middle dog", [3], True),
        ("the top dog", [4], True),
        ("the dog at the bottom", [1], True),
        ("the dog in the top right corner", [4], True),
        ("the second dog from the left", [0], True),
        ("the dog second from the right", [4], True),
        ("the sixth dog from the left", [], True),
        ("the biggest dog", [1], True),
        ("the second largest dog", [3], True),
        ("the smallest of the dogs", [2], True),
        ("the largest of the three dogs", [1], True),
        ("dog (right)", [1], True),
        ("the tallest dog", [3], True),
        ("the nearest dog", [1], True),
        ("the dog closest to the camera", [1], True),
        ("the dog in front", [1], True),
    ],
)
def test_which_dogs_are_meant(words, chosen, selects):
    [phrase] = parse_phrases(words)
    assert (phrase.noun, phrase.choose(BOXES, SCORES), phrase.selects) == ("dog", chosen, selects)


@pytest.mark.parametrize(
    ("words", "chosen"),
    [
        ("the largest", [1]),
        ("the left one", [2]),
        ("second from the left", [0]),
        ("the top", [4]),
        ("both", ALL),
        ("top right", [4]),
        ("the far left", [2]),
    ],
)
def test_words_may_only_say_which(words, chosen):
    phrase = parse_phrase(words)
    assert (phrase.noun, phrase.choose(BOXES, SCORES)) == ("", chosen)


@pytest.mark.parametrize(
    ("plural", "noun"),
    [
        ("red cars", "red car"),
        ("all the people", "person"),
        ("everyone", "person"),
        ("women in hats", "woman in hats"),
        ("children playing", "child playing"),
        ("wolves", "wolf"),
        ("puppies", "puppy"),
        ("cookies", "cookie"),
        ("ties", "tie"),
        ("buses", "bus"),
        ("horses", "horse"),
        ("dresses", "dress"),
        ("boxes", "box"),
        ("wine glasses", "wine glass"),
        ("sheep", "sheep"),
        ("top hats", "top hat"),
    ],
)
def test_plurals(plural, noun):
    phrase = parse_phrase(plural)
    assert (phrase.noun, phrase.choose(BOXES, SCORES)) == (noun, ALL)


@pytest.mark.parametrize(
    "noun",
    [
        *["bus", "glasses", "dress", "jeans", "cactus", "sheep", "ramen", "red top", "top hat", "top with stripes"],
        *["front door", "middle aged man", "man with two dogs", "dog's bowl", "man facing left", "747", "犬", "कुत्ता"],
    ],
)
def test_nouns_that_only_look_like_more(noun):
    phrase = parse_phrase(f"the {noun}")
    assert (phrase.noun, phrase.choose(BOXES, SCORES), phrase.selects) == (noun, [0], False)


@pytest.mark.parametrize(
    ("words", "nouns"),
    [
        ("the dog and the cat", ["dog", "cat"]),
        ("dog, cat, and birds & a fox", ["dog", "cat", "bird", "fox"]),
        ("the left and the right dog", ["dog", "dog"]),
        ("the black and white dog", ["black and white dog"]),
        ("a red and blue kite", ["red and blue kite"]),
        ("the man with a hat and scarf and the dog", ["man with a hat and scarf", "dog"]),
    ],
)
def test_lists(words, nouns):
    assert [phrase.noun for phrase in parse_phrases(words)] == nouns


def test_reading_words():
    assert [read_words(text) for text in (None, "", " \n", " the\tdog ")] == [None, None, None, "the dog"]


@pytest.mark.parametrize(
    ("text", "message"),
    [(3, "not int"), ("dog " * 60, "the most is 200"), ("?!", "no words"), (",".join("bcdefghij"), "too many")],
)
def test_unusable_words(text, message):
    with pytest.raises(InputError, match=message):
        read_words(text)


WORDS = st.sampled_from(["the", "left", "top", "middle", "second", "two", "all", "dogs", "and", "on", ",", "of", "one"])


@given(st.lists(WORDS | st.text(max_size=6), max_size=8).map(" ".join), st.permutations(ALL), st.integers(0, 5))
def test_any_words_choose_the_same_boxes_in_whatever_order_they_come(words, order, count):
    shuffled = [index for index in order if index < count]
    for phrase in parse_phrases(words):
        chosen = phrase.choose(BOXES[:count], SCORES[:count])
        assert [shuffled[index] for index in phrase.choose(BOXES[shuffled], SCORES[shuffled])] == chosen
        assert len(set(chosen)) == len(chosen)
        assert bool(chosen) == (count > phrase.skip)
