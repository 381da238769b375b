import json
from fractions import Fraction

import av
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pictures import STREET_HEAD, STREET_WOMAN, holds, mask_of, panned
from PIL import Image, ImageSequence

from cropper_core import Box, InputError, reframe
from cropper_core.jobs.video import camera
from cropper_core.jobs.video.frames import read_frames

SIZE = (640, 360)


def lefts(boxes):
    return np.array([box.x for box in boxes])


def noisy(frames, amount=12):
    random = np.random.default_rng(0)
    return [(frame + random.normal(0, amount, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]


def write_video(path, frames, rotation=0, times=None, mirrored=False, sound_codec="aac"):
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", 25, width=frames[0].shape[1], height=frames[0].shape[0])
        video.codec_context.time_base = Fraction(1, 100)
        video.codec_context.colorspace = video.codec_context.color_primaries = 1
        video.set_display_rotation(rotation, hflip=mirrored)
        sound = file.add_stream(sound_codec, 16000, layout="mono")
        for at, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels)).reformat(
                format="yuv420p", dst_colorspace=1
            )
            frame.pts, frame.time_base = times[at] if times else 4 * at, Fraction(1, 100)
            file.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(np.sin(np.arange(8000, dtype=np.float32) / 5)[None], "fltp", "mono")
        tone.sample_rate, tone.pts = 16000, 0
        file.mux([*video.encode(), *sound.encode(tone), *sound.encode()])


@pytest.mark.slow
def test_the_camera_follows_a_head_smoothly(street):
    places = np.concatenate([np.full(15, -100), np.linspace(-100, 330, 60), np.full(15, 330)]).astype(int)
    boxes = reframe(panned(street, places, SIZE))
    assert len(boxes) == 90 and {box[1:] for box in boxes} == {(0, 202, 360)}
    assert all(holds(box, STREET_HEAD._replace(x=STREET_HEAD.x + at)) for box, at in zip(boxes, places, strict=True))
    steps = np.diff(lefts(boxes))
    assert steps.min() >= 0 and np.abs(np.diff(steps)).max() <= 3 and not steps[:8].any()


@pytest.mark.slow
def test_noise_a_flash_and_a_fade_move_nothing(street):
    frames = noisy(panned(street, [200] * 40, SIZE))
    frames[20] = np.full_like(frames[0], 255)
    frames += [(frames[0] * share).astype(np.uint8) for share in np.linspace(1, 0, 12)]
    assert len(set(reframe(frames, engine="fast"))) == 1


@pytest.mark.slow
def test_it_jumps_at_a_cut_and_rests_on_both_sides(street):
    boxes = reframe(noisy(panned(street, [-100] * 17 + [320] * 15, SIZE)), engine="fast")
    assert np.flatnonzero(np.diff(lefts(boxes))).tolist() == [16]
    assert holds(boxes[16], STREET_HEAD._replace(x=77)) and holds(boxes[17], STREET_HEAD._replace(x=497))


@pytest.mark.slow
@pytest.mark.parametrize("missing", [None, np.zeros(SIZE[::-1])])
def test_missing_masks_are_bridged_and_a_stray_one_is_passed_over(rider, missing):
    subjects = [Box(20 + 9 * at, 100, 60, 90) for at in range(60)]
    masks = [missing if at == 0 or 20 <= at < 35 else mask_of(SIZE, box) for at, box in enumerate(subjects)]
    masks[45], masks[50] = Box(0, 0, 30, 30), Box(900, 0, 30, 30)
    boxes = reframe(panned(rider, [100] * 60, SIZE), mask=masks, engine="fast")
    assert len(boxes) == 60 and all(map(holds, boxes[1:], subjects[1:]))


@pytest.mark.slow
def test_one_box_holds_a_subject_that_wanders_within_it(rider):
    subjects = [Box(400 + 5 * at, 100, 60, 90) for at in range(20)]
    clip = torch.from_numpy(np.array(panned(rider, [100] * 20, SIZE))) / 255
    [box] = set(reframe(clip, "1:1", subjects, one_box=True, zoom=1.5, engine="fast"))
    assert box[2:] == (240, 240) and all(holds(box, subject) for subject in subjects)


@pytest.mark.slow
@settings(max_examples=25)
@given(st.lists(st.floats(-0.02, 0.02), min_size=1, max_size=6), st.integers(1, 30))
def test_a_path_stays_in_range_of_a_gently_moving_subject(speeds, frames):
    best = (1 + np.repeat(speeds, frames).cumsum()).clip(0, 2)
    path = camera.path(camera.Ranges(best - 0.2, best + 0.2, best - 0.1, best + 0.1, best), 2)
    assert len(path) == len(best) and np.abs(path - best).max() <= 0.2 + 1e-6 and path.min() + 1e-6 >= 0
    assert np.ptp(best) > 0.19 or np.ptp(path) == 0


def test_a_long_shot_has_no_seams():
    best = 1 + 0.8 * np.sin(np.arange(2000) / 90)
    path = camera.path(camera.Ranges(best - 0.2, best + 0.2, best - 0.1, best + 0.1, best), 2)
    assert np.abs(path - best).max() < 0.2 and np.abs(np.diff(path, 2)).max() < 0.005


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([], {}, "no frames"),
        (np.zeros((9, 9, 3)), {}, "list of images"),
        ([np.zeros((9, 9)), np.zeros((8, 9))], {}, "Frame 2: It is 9x8"),
        ([np.zeros((9, 9)), np.full((9, 9), np.nan)], {}, "Frame 2: .* NaN"),
        (np.zeros((3, 9, 9, 3)), {"mask": [None] * 2}, "2 masks"),
        (np.zeros((3, 9, 9, 3)), {"ratio": "free"}, "needs a ratio"),
    ],
)
def test_bad_clips_are_refused_by_name(frames, options, message):
    with pytest.raises(InputError, match=message):
        reframe(frames, engine="fast", **options)


@pytest.mark.slow
def test_a_phone_video_comes_out_upright_with_its_colours_sound_and_timing(command, street, tmp_path):
    frames, times = panned(street, range(0, 120, 10), SIZE), [0, 4, 8, 20, 24, 28, 30, 34, 50, 54, 58, 62]
    write_video(tmp_path / "a.MOV", [np.rot90(frame, -1) for frame in frames], 90, times)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.MOV\n")
    status, out, err = command("reframe", ".", "--json", "--out", "out", "--engine", "fast")
    assert status == 1 and "Can't read list.mp4" in err
    boxes = [Box(**box) for box in json.loads(out)["boxes"]]
    with av.open("out/a_9x16.MOV") as file:
        assert len(file.streams.audio) == 1 and file.streams.video[0].codec_context.colorspace == 1
        saved = list(file.decode(video=0))
    assert [round(100 * (frame.time - saved[0].time)) for frame in saved] == times
    for frame, source, box in zip(saved, frames, boxes, strict=True):
        errors = frame.to_ndarray(format="rgb24") - source[:, box.x : box.x + box.width].astype(int)
        assert np.abs(errors).mean() < 6 and np.abs(errors.mean(axis=(0, 1))).max() < 3


@pytest.mark.slow
def test_an_animation_is_reframed_too(command, street):
    first, *rest = map(Image.fromarray, panned(street, range(0, 50, 10), SIZE))
    first.save("a.webp", save_all=True, append_images=rest, duration=70)
    assert command("reframe", "a.webp", "--size", "90x160", "--engine", "fast")[0] == 0
    frames = [frame.copy() for frame in ImageSequence.Iterator(Image.open("reframed/a_90x160.webp"))]
    assert [(frame.size, frame.info["duration"]) for frame in frames] == [((90, 160), 70)] * 5


@pytest.mark.slow
def test_zoom_keeps_the_head_of_a_masked_person_at_any_output_size(street):
    boxes = reframe([street] * 3, "1080x1920", STREET_WOMAN, zoom=2)
    assert boxes[0].height == pytest.approx(200, abs=1) and holds(boxes[0], STREET_HEAD)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "codec", "saved"), [("a.avi", "pcm_mulaw", "a_9x16.mkv"), ("a.mkv", "mp3", "a_9x16.mkv")]
)
def test_other_containers_keep_their_frames_and_sound(command, street, name, codec, saved):
    write_video(name, panned(street, range(12), (160, 90)), sound_codec=codec)
    assert command("reframe", name, "--engine", "fast")[0] == 0
    assert len(list(read_frames(f"reframed/{saved}"))) == 12
    with av.open(f"reframed/{saved}") as file:
        assert sum(frame.samples / frame.rate for frame in file.decode(audio=0)) == pytest.approx(0.5, abs=0.1)


@pytest.mark.slow
def test_a_mirrored_video_is_shown_mirrored_and_a_truncated_one_is_refused(street, tmp_path):
    frames = noisy(panned(street, range(40), (160, 90)), 30)
    write_video(tmp_path / "a.mp4", frames, mirrored=True)
    first = next(read_frames(tmp_path / "a.mp4")).astype(int)
    assert np.abs(first - frames[0][:, ::-1]).mean() < 0.8 * np.abs(first - frames[0][::-1, ::-1]).mean()
    write_video(path := tmp_path / "a.mkv", frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 7 // 10])
    with pytest.raises(InputError, match="is truncated"):
        reframe(path, engine="fast")
