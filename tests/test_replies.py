import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropper_core.geometry import sides_of
from cropper_core.method.notation import BoxForm, Notation
from cropper_core.method.replies import read_boxes

FREE = Notation(tuples=False)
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
        '{"left": 10, "top": 20, "right": 70, "bottom": 90}',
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
