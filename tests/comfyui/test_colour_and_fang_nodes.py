import numpy as np
import pytest
from comfy_graph import same_pixels

from cropper_core import crop, enhance
from cropper_core.evaluation.colour import CASTS, colour_distance, with_cast
from cropper_core.imaging.pixels import as_pixels
from cropper_core.scorers.fang.maps import saliency_map


@pytest.fixture
def dull(rider):
    return rider.point(lambda level: 20 + 0.6 * level)


def test_an_edit_and_its_steps_on_another_image(graph, dull, street):
    images, steps, preview, *_ = graph.add("CropperColorEnhance", image=graph.load(dull)[0], strength=0.8)
    again = graph.add("CropperColorEnhance", image=graph.load(street)[0], strength=1, steps=steps)[0]
    out = graph.run(images=images, text=steps, preview=preview, again=again)
    assert np.abs(np.array(out["images"][0], int) - np.array(enhance(dull, 0.8).image)).mean() < 1.5
    assert same_pixels(out["again"][0], enhance(street, steps=out["text"][0]).image)
    before, after = np.split(np.array(out["preview"][0])[16:], 2, axis=1)
    assert after.mean() > before.mean() + 10


@pytest.mark.parametrize("same_edit", [True, False])
def test_a_list_and_a_batch(graph, dull, same_edit):
    frames = [dull, dull.point(lambda level: 0.97 * level)]
    batch = graph.load(*frames)[0]
    crops = graph.auto_crop(batch, "1:1", tightness=-1)["images"]
    images, steps, *_ = graph.add("CropperColorEnhance", image=crops, strength=1, same_edit=same_edit)
    again = graph.add("CropperColorEnhance", image=batch, strength=1, steps=steps)[0]
    out = graph.run(images=images, text=steps, again=again)
    assert len(out["again"]) == 2 and all(map(same_pixels, out["again"], out["images"]))
    assert len(set(out["text"])) == (1 if same_edit else 2)


def test_a_good_picture_does_not_cancel_the_others_edits(graph, dull, street):
    pictures = [dull, dull.rotate(180), street.resize(dull.size)]
    batch = graph.load(*pictures)[0]
    images, steps, *_ = graph.add("CropperColorEnhance", image=batch, strength=1)
    again = graph.add("CropperColorEnhance", image=batch, strength=1, steps=steps)[0]
    out = graph.run(images=images, text=steps, again=again)
    assert len(out["text"]) == 3 and out["text"][0] == out["text"][1] != out["text"][2]
    for got, repeated, picture in zip(out["images"], out["again"], pictures, strict=True):
        assert np.abs(np.array(got, int) - np.array(enhance(picture).image)).mean() < 1.5 and same_pixels(got, repeated)


def test_a_cast_is_corrected(graph, street):
    cast = with_cast(street, CASTS["cool"])
    images, steps, *_ = graph.add("CropperColorEnhance", image=graph.load(cast)[0], strength=1)
    out = graph.run(images=images, text=steps)
    assert out["text"][0].startswith("warmth 1.")
    assert colour_distance(out["images"][0], street) < colour_distance(cast, street) / 2


def test_strength_0_never_calls_the_vlm(graph, server, dull):
    vlm = graph.add("CropperLoadVLM", endpoint="gemini")[0]
    images = graph.add("CropperColorEnhance", image=graph.load(dull)[0], strength=0, vlm=vlm)[0]
    assert same_pixels(graph.run(images=images)["images"][0], dull) and not server.calls


def test_with_a_vlm(graph, server, dull):
    server.script = ['{"edits": [["-contrast"], ["+contrast", "+brightness"]]}']
    vlm = graph.add("CropperLoadVLM", endpoint="gemini")[0]
    steps = graph.add("CropperColorEnhance", image=graph.load(dull)[0], strength=1, vlm=vlm)[1]
    assert graph.run(text=steps)["text"] == ["+contrast, +brightness"] and len(server.calls[0].images) == 11


def test_fang_as_an_engine_a_scorer_and_a_mask(graph, rider):
    image = graph.load(rider)[0]
    found = graph.auto_crop(image, "4:5", engine="fang", top=2)
    _, scores, _, _, cues, *_ = graph.add("CropperAestheticScore", image=image, crops=found["crops"], scorer="fang")
    out = graph.run(
        boxes=found["boxes"], scores=scores, text=cues, masks=graph.add("CropperSaliencyMap", image=image)[0]
    )
    expected = crop(rider, "4:5", engine="fang", top=2)
    assert list(map(float, out["scores"])) == pytest.approx([each.score for each in expected], abs=0.02)
    assert (
        len(out["boxes"]) == 2
        and [text.split()[::2] for text in out["text"]] == [["composition", "boundary", "content"]] * 2
    )
    assert np.abs(np.array(out["masks"][0])[..., 0] / 255 - saliency_map(as_pixels(rider)).numpy()).max() < 0.03
