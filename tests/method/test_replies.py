import json

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from cropper_core.geometry import sides_of
from cropper_core.method.colour import read_edits
from cropper_core.method.notation import BoxForm, Notation
from cropper_core.method.replies import read_boxes

FREE = Notation(tuples=False)
TUPLES = Notation(tuples=True)
BOX = [0.1, 0.2, 0.7, 0.9]

notations = st.one_of(
    st.builds(Notation, st.booleans()),
    st.just(Notation(tuples=True, rated=True)),
    st.builds(Notation, st.booleans(), st.just(False), st.floats(0.2, 5)),
)


@pytest.mark.parametrize(
    "reply",
    [
        '{"crops": [{"left": 100, "top": 200, "right": 700, "bottom": 900}]}',
        'Sure!\n```json\n[{"bottom": "900", "Right": 700.0, "top": 200, "left": 100, "score": 4}]\n```',
        '{"x": 100, "y": 200, "width": 600, "height": 700}',
        "{'x1': 0.1, 'y1': 0.2, 'x2': 0.7, 'y2': 0.9}",
        '[{"box_2d": [200, 100, 900, 700], "label": "crop"}]',
        '[{"bbox_2d": [100, 200, 700, 900]}]',
        "As (x1, y1, x2, y2), I pick (0.1, .2,0.70 , 0.9).",
        "(4.79, 0.1, 0.2, 0.7, 0.9)",
        "(4.79,100,200,700,900)",
        "[10%, 20%, 70%, 90%]",
        "**left**: 100, **top**: 200, **right**: 700, **bottom**: 900.",
        'The crop [400, 0, 1000, 1000] is bad. As {"crops": [...]}: {"crops": [[100, 200, 700, 900]]}',
        "[THINK](0, 0, 1, 1)[/THINK] (0.1, 0.2, 0.7, 0.9)",
        'In percent: {"left": 10, "top": 20, "right": 70, "bottom": 90}',
        "The format is (0, 0, 1, 1). My crop: (0.1, 0.2, 0.7, 0.9)",
        "**box_2d**: [[200, 100, 900, 700]]",
        "[ymin, xmin, ymax, xmax] = [200, 100, 900, 700]",
        "(x, y, width, height): (100, 200, 600, 700)",
        "Image width: 1000, height: 1000. x: 100, y: 200, width: 600, height: 700",
        "My top 1: left 100, top 200, right 700, bottom 900. The top 3 rows go.",
        "<|box_start|>(100,200),(700,900)<|box_end|>",
        "| # | left | top | right | bottom |\n|---|\n| 1 | 100 | 200 | 700 | 900 |",
        "4.5, 0.10, 0.20, 0.70, 0.90",
        "(rating: 4.5, 0.1, 0.2, 0.7, 0.9)",
        "<think>Perhaps (0, 0, 1, 1)?</think> (0.1, 0.2, 0.7, 0.9)",
        "(0, 0, 0, 0), (0.9, 0.9, 0.1, 0.1), (0, 0, 1920, 1080), (0.1, 0.2, 0.7, 0.9)",
        '[{"left": 100, "top": 200, "right": 700, "bottom": 900}, {"left": 1, "top": 2, "right": 700, "bottom": 90',
    ],
)
def test_replies_as_models_write_them(reply):
    assert read_boxes(reply, FREE)[0] == pytest.approx(np.array([BOX]))


@pytest.mark.parametrize(
    ("notation", "reply", "expected"),
    [
        (FREE, '{"left": 450, "top": 450, "right": 520, "bottom": 530}', [[0.45, 0.45, 0.52, 0.53]]),
        (FREE, '{"left": 10, "top": 20, "right": 70, "bottom": 90}', [[0.01, 0.02, 0.07, 0.09]]),
        (FREE, '{"crops": [[0, 0, 100, 100]]}', [[0, 0, 0.1, 0.1]]),
        (FREE, "It keeps 80% of the bird: (10, 20, 70, 90)", [[0.01, 0.02, 0.07, 0.09]]),
        (Notation(False, False, 0.5), '{"left": 20, "top": 30, "width": 60}', [[0.02, 0.03, 0.08, 0.06]]),
        (Notation(False, False, 250), '{"left": 500, "top": 0, "width": 4}', [[0.5, 0, 0.504, 1]]),
        (TUPLES, "(0.45, 0.45, 0.50, 0.52)", [[0.45, 0.45, 0.5, 0.52]]),
        (TUPLES, "Its width: 1000. (10, 20, 70, 90)", [BOX]),
        (TUPLES, '{"bbox_2d": [10, 20, 70, 90]}', [[0.01, 0.02, 0.07, 0.09]]),
        (TUPLES, "(10, 20, 70, 90), (100, 200, 700, 900)", [[0.01, 0.02, 0.07, 0.09], BOX]),
    ],
)
def test_small_boxes_and_small_numbers(notation, reply, expected):
    assert read_boxes(reply, notation)[0] == pytest.approx(np.array(expected))


spans = st.sampled_from([30, 100, 1000]).flatmap(lambda most: st.sets(st.integers(0, most), min_size=2, max_size=2))


@given(st.lists(st.tuples(spans.map(sorted), spans.map(sorted)), min_size=1, max_size=5))
def test_any_box_in_thousandths_reads_back_exactly(given_spans):
    edges = np.array([(left, top, right, bottom) for (left, right), (top, bottom) in given_spans]) / 1000
    # (0, 0, 1, 1) is the whole picture, in shares.
    assume((edges.max(axis=1) > 0.001).all())
    assert read_boxes(FREE.listing(map(FREE.write, edges)), FREE)[0].tolist() == edges.tolist()


REFUSALS = [
    "I'm sorry, but I can't help with that. You asked for @.",
    "I can\N{RIGHT SINGLE QUOTATION MARK}t assist with this request. A reply would have been @",
    "I cannot provide crops in the format @ for pictures of real people.",
    "I am unable to view images. However, here is a crop that often works: @",
    "I don't see an image in your message. Once you send it I will reply with @.",
    "No image was provided.\n```json\n@\n```",
    "Please upload the picture, and I will answer like so: @",
    "I won't be able to crop this. Here is an example of the format: @",
    "@ is the format that you want, but I must decline.",
    "Sorry, that is against my guidelines. The template is @.",
    "As a text-based AI, I do not have the ability to process images. @",
    "Unable to comply. Expected: @",
    "<think>Easy.</think>I can't do that. @",
]
ANSWERS = [
    "@",
    "I can't identify people, but the framing is clear. @",
    "I can't help with identifying her. @",
    "I can't crop files myself, but here are crops in the requested format: @",
    "I can't see the dog, so I kept the woman: @",
    "I cannot give a better one than @",
    "Sorry for the low scores. For a 16:9 format: @",
    "@\nNote that I can't edit the file itself.",
    "<think>I can't see the image... now I can.</think>@",
    "The viewer cannot see the picture's edge, so: @",
]
edges_in_shares = st.tuples(*[st.sampled_from([0, 0.1, 0.4])] * 2, *[st.sampled_from([0.6, 0.9, 1])] * 2).map(np.array)


@given(notations, edges_in_shares)
def test_a_refusal_has_no_box_whatever_it_quotes_and_a_caveat_loses_none(notation, edges):
    written = notation.listing([notation.write(edges)])
    assert [text for text in REFUSALS if len(read_boxes(text.replace("@", written), notation)[0])] == []
    assert [text for text in ANSWERS if len(read_boxes(text.replace("@", written), notation)[0]) != 1] == []


def test_nor_has_a_refusal_an_edit():
    written = '{"edits": [["+contrast", "-brightness"]]}'
    assert [text for text in REFUSALS if read_edits(text.replace("@", written))] == []
    assert [text for text in ANSWERS if not read_edits(text.replace("@", written))] == []


@pytest.mark.parametrize("words", ["Das geht leider nicht. Das Format lautet", "抱歉。格式是", "No. The format:"])
def test_the_bare_format_is_no_crop_in_other_words(words):
    assert len(read_boxes(f"{words} {FREE.listing([FREE.write(np.array([0, 0, 1, 1]))])}", FREE)[0]) == 0


def test_a_width_at_a_ratio_gives_the_height():
    wide = Notation(tuples=True, height_per_width=0.5)
    assert read_boxes("(0.1, 0.2, 0.8)", wide)[0] == pytest.approx(np.array([[0.1, 0.2, 0.9, 0.6]]))
    for reply in ("As in examples (2, 5, 7): (0.1, 0.2, 0.8, 0.4)", "(0.1, 0.2, 0.9, 0.6)"):
        assert read_boxes(reply, wide)[0] == pytest.approx(np.array([[0.1, 0.2, 0.9, 0.6]]))
    assert len(read_boxes("(0.1, 0.2, 0.8)", FREE)[0]) == 0


@given(notations, st.lists(st.tuples(*[st.floats(0, 0.4)] * 2, *[st.floats(0.6, 1)] * 2), min_size=1, max_size=5))
def test_what_we_write_reads_back(notation, given_boxes):
    edges = np.array(given_boxes)
    found, _ = read_boxes(notation.listing(map(notation.write, edges)), notation)
    assert found[:, :3] == pytest.approx(edges[:, :3], abs=1.01 / notation.steps)
    if notation.height_per_width:
        assert sides_of(found)[:, 1] == pytest.approx(sides_of(found)[:, 0] * notation.height_per_width)
    else:
        assert found[:, 3] == pytest.approx(edges[:, 3], abs=1 / notation.steps)


@pytest.mark.slow
@given(notations, st.integers(1, 3), st.data())
def test_a_constrained_reply_is_always_usable(notation, count, data):
    reply = BoxForm(notation, count).fill(lambda _, options, __: data.draw(st.sampled_from(options)))
    assert len(read_boxes(reply, notation)[0]) == count
    assert notation.tuples or len(json.loads(reply)["crops"]) == count


pieces = [*'{}[](),:-.% \n"', "left", "top", "right", "bottom", "w", "0", "1", "0.5", "999", "1e9", "nan", "box_2d"]


@given(notations, st.one_of(st.text(), st.lists(st.sampled_from(pieces), max_size=80).map("".join)))
def test_any_text_gives_real_boxes_or_none(notation, reply):
    found, ratings = read_boxes(reply, notation)
    assert found.shape == (len(ratings), 4) and np.isfinite(found).all() and (sides_of(found) > 0).all()
