"""What a saved clip keeps of its source, and which sources are refused."""

import io
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from cropper_core import Box, InputError, reframe
from cropper_core.jobs.video.files import Saver
from cropper_core.jobs.video.filters import Filters
from cropper_core.jobs.video.frames import read_frames
from cropper_core.results import Crop

pytestmark = pytest.mark.slow

BOX = Box(16, 0, 32, 48)
RAMPS = np.dstack(np.broadcast_arrays(np.linspace(0.1, 0.9, 64), np.linspace(0.8, 0.2, 48)[:, None], 0.3))
FADING = np.dstack([RAMPS, np.broadcast_to(np.linspace(0, 1, 48)[:, None], (48, 64))])
HDR_TAGS = {"colorspace": 9, "color_primaries": 9, "color_trc": 16, "color_range": 1}


class Pipe(io.FileIO):
    """A writer can't go back in it to fill in lengths."""

    def seekable(self):
        return False


def write(path, codec="libx264", pixels="yuv420p", pictures=(RAMPS,) * 30, slots=None, last=1, sound=0, **more):
    """Frames start at `slots`, in 25ths of a second, and the final one lasts for `last` of them."""
    slots = slots or range(len(pictures))
    durations = dict(zip(slots, [*np.diff(slots), last], strict=True))
    kind = more.get("kind") or {".mkv": "matroska"}.get(path.suffix, path.suffix[1:])
    with more.get("file", io.FileIO)(path, "w") as raw, av.open(raw, "w", kind, more.get("muxer", {})) as file:
        video = file.add_stream(codec, 25, more.get("options", {}), width=64, height=48, pix_fmt=pixels)
        tags = more.get("tags", {})
        for name, value in tags.items():
            setattr(video.codec_context, name, value)
        sound_codec = {"webm": "libopus", "ogg": "libopus", "avi": "pcm_s16le"}.get(kind, "mp3")
        audio = sound and file.add_stream(sound_codec, 48000, layout="mono")
        packets = []
        for slot, picture in zip(slots, pictures, strict=True):
            layout = "rgba64le" if picture.shape[2] == 4 else "rgb48le"
            frame = av.VideoFrame.from_ndarray((picture * 65535).round().astype(np.uint16), layout)
            frame.colorspace = tags.get("colorspace", frame.colorspace)
            frame = frame.reformat(format=pixels)
            frame.pts, frame.time_base = slot, Fraction(1, 25)
            packets += video.encode(frame)
        for packet in [*packets, *video.encode()]:
            packet.duration = int(durations[packet.pts])
            file.mux(packet)
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, int(48000 * sound)), np.float32), "fltp", "mono")
            silence.sample_rate, silence.pts = 48000, 0
            file.mux([*audio.encode(silence), *audio.encode()])
    return path


def reframed(source):
    crops = [Crop(BOX, 0, (64, 48)) for _ in read_frames(source)]
    return Saver(source).save(crops, source.with_stem("saved"))


def decoded(path):
    with av.open(str(path)) as file:
        return list(file.decode(video=0))


CONTAINERS = {
    "index last": ("a.mp4", {}),
    "fragments": ("a.mp4", {"muxer": {"movflags": "frag_keyframe+empty_moov"}, "options": {"g": "5"}}),
    "mov": ("a.mov", {}),
    "matroska": ("a.mkv", {}),
    "live matroska": ("a.mkv", {"file": Pipe}),
    "webm": ("a.webm", {"codec": "libvpx-vp9"}),
    "avi": ("a.avi", {"codec": "mpeg4"}),
    "piped avi": ("a.avi", {"codec": "mpeg4", "file": Pipe}),
    "flv": ("a.flv", {}),
    "asf": ("a.asf", {"codec": "wmv2"}),
    "ogg": ("a.ogg", {"codec": "libvpx"}),
    "transport stream": ("a.ts", {"kind": "mpegts"}),
    "camcorder": ("a.mts", {"kind": "mpegts", "muxer": {"mpegts_m2ts_mode": "1"}}),
}


@pytest.mark.parametrize("sound", [0, 3])
@pytest.mark.parametrize(("name", "settings"), CONTAINERS.values(), ids=CONTAINERS)
def test_a_truncated_video_is_named_and_a_whole_one_never(tmp_path, name, settings, sound):
    noise = np.random.default_rng(0).random((30, 48, 64, 3))
    path = write(tmp_path / name, pictures=noise, sound=sound, **settings)
    assert len(list(read_frames(path))) == 30
    with av.open(str(path)) as file:
        starts = [packet.pos for packet in file.demux(video=0) if packet.size and packet.pos]
    whole = path.read_bytes()
    # A transport stream declares no length, so only a cut within one of its packets shows.
    for end in [starts[-1] + 20, starts[len(starts) // 2] + (20 if name.endswith("ts") else 0)]:
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="is truncated"):
            next(read_frames(path))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
@pytest.mark.parametrize("trailer", [bytes(100), b"a phone's own data " * 9], ids=["zeros", "text"])
def test_data_after_the_end_is_no_truncation(tmp_path, name, trailer):
    path = write(tmp_path / name, last=50)
    path.write_bytes(path.read_bytes() + trailer)
    assert len(list(read_frames(path))) == 30


def test_the_command_names_a_truncated_video_and_saves_the_rest(command, tmp_path):
    with av.open(str(write(tmp_path / "a.mp4"))) as source, av.open("b.mp4", "w", None, {"movflags": "faststart"}) as b:
        track = b.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = track
            b.mux(packet)
    Path("b.mp4").write_bytes(Path("b.mp4").read_bytes()[:-100])
    status, _, err = command("reframe", ".", "--engine", "fast")
    assert status == 1 and "b.mp4 is truncated" in err
    assert [path.name for path in Path("reframed").iterdir()] == ["a_9x16.mp4"]


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "suffix"),
    [
        ("a.mov", "png", "rgba", ".mov"),
        ("a.mov", "prores_ks", "yuva444p10le", ".mov"),
        ("a.mp4", "png", "rgba", ".mov"),
        ("a.webm", "libvpx-vp9", "yuva420p", ".webm"),
        ("a.mkv", "ffv1", "gbrap16le", ".mkv"),
        ("a.avi", "png", "rgba", ".mkv"),
    ],
)
def test_alpha_is_kept_even_if_it_comes_late(tmp_path, name, codec, pixels, suffix):
    opaque = np.dstack([RAMPS, np.ones((48, 64))])
    saved = reframed(write(tmp_path / name, codec, pixels, [opaque, opaque, FADING]))
    errors = np.abs(list(read_frames(saved))[2] - 255 * FADING[:, 16:48])
    assert saved.suffix == suffix and errors.mean(axis=(0, 1)).max() < 4


def test_alpha_that_is_not_used_costs_nothing(tmp_path):
    assert decoded(reframed(write(tmp_path / "a.mov", "png", "rgba")))[0].format.name == "yuv420p"


@pytest.mark.parametrize("codec", ["mjpeg", "mpeg4", "libx264"])
def test_an_avi_with_dropped_frames_stays_in_sync(tmp_path, codec):
    slots = [*range(10), *range(30, 40), *range(45, 55)]
    pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
    saved = reframed(write(tmp_path / "a.avi", codec, pixels, slots=slots, sound=2.2))
    assert [round(25 * frame.time) for frame in decoded(saved)] == slots


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
@pytest.mark.parametrize("slots", [[*range(26), 40, 60, 80, 100], [0, 30, 60, *range(61, 88)], list(range(30))])
def test_a_variable_rate_keeps_its_times_and_duration(tmp_path, name, slots):
    saved = reframed(write(tmp_path / name, slots=slots, last=50, options={"bf": "0"}))
    assert [round(25 * frame.time) for frame in decoded(saved)] == slots
    with av.open(str(saved)) as file:
        track = file.streams.video[0]
        assert file.duration / av.time_base == pytest.approx((slots[-1] + 50) / 25)
        assert name == "a.mkv" or track.duration * track.time_base == Fraction(slots[-1] + 50, 25)


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "depth"),
    [
        ("a.mp4", "libx264", "yuv420p10le", 10),
        ("a.mov", "prores_ks", "yuv422p10le", 10),
        ("a.webm", "libsvtav1", "yuv420p10le", 10),
        ("a.mkv", "ffv1", "yuv444p12le", 12),
        ("a.mkv", "ffv1", "yuv444p16le", 16),
    ],
)
def test_depth_and_colour_tags_are_kept(tmp_path, name, codec, pixels, depth):
    saved = reframed(write(tmp_path / name, codec, pixels, [RAMPS] * 3, tags=HDR_TAGS))
    first = decoded(saved)[0]
    assert first.format.components[0].bits == depth and (first.color_primaries, first.color_trc) == (9, 16)
    assert np.abs(first.to_ndarray(format="rgb48le") / 65535 - RAMPS[:, 16:48]).mean() < 0.008


def test_hdr_keeps_its_mastering_display(tmp_path):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)"
    options = {"x264-params": f"mastering-display={display}:cll=1000,400"}
    source = write(tmp_path / "a.mp4", pixels="yuv420p10le", tags=HDR_TAGS, options=options)
    before, after = decoded(source)[0], decoded(saved := reframed(source))[0]
    with av.open(str(saved)) as file:
        assert file.streams.video[0].codec_context.codec_tag == "hvc1"
    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(after.side_data[name]) == bytes(before.side_data[name])


def test_an_rgb_video_gets_a_named_matrix(tmp_path):
    first = decoded(reframed(write(tmp_path / "a.mov", "png", "rgb24")))[0]
    assert first.colorspace == 1 and np.abs(first.to_ndarray(format="rgb24") - 255 * RAMPS[:, 16:48]).mean() < 3


def with_tracks(source, path):
    """Two sound tracks, of which the second is the default, and forced subtitles."""
    text = source.with_name("a.srt")
    text.write_text("1\n00:00:00,200 --> 00:00:00,700\nHallo\n")
    flags = av.stream.Disposition
    with av.open(str(source)) as film, av.open(str(text)) as words, av.open(str(path), "w") as file:
        picture, sound, lines = film.streams.video[0], film.streams.audio[0], words.streams.subtitles[0]
        tracks = [(picture, "und", 0), (sound, "eng", 0), (sound, "fra", flags.default), (lines, "deu", flags.forced)]
        copies = [file.add_stream_from_template(track) for track, _, _ in tracks]
        for copy, (_, language, disposition) in zip(copies, tracks, strict=True):
            copy.metadata["language"], copy.disposition = language, disposition
        file.add_attachment("a.ttf", "font/ttf", b"a font")
        for copy, (track, _, _) in zip(copies, tracks, strict=True):
            with av.open(track.container.name) as again:
                for packet in filter(lambda packet: packet.size, again.demux(again.streams[track.index])):
                    packet.stream = copy
                    file.mux(packet)
    return path


def test_languages_flags_subtitles_and_fonts_are_kept(tmp_path):
    saved = reframed(with_tracks(write(tmp_path / "a.mp4", sound=1), tmp_path / "b.mkv"))
    flags = av.stream.Disposition
    with av.open(str(saved)) as file:
        labels = [(track.language, track.disposition) for track in list(file.streams)[1:4]]
        assert labels == [("eng", 0), ("fra", flags.default), ("deu", flags.forced)]
        assert file.streams.attachments[0].data == b"a font"
        line = next(file.demux(subtitles=0))
        assert bytes(line) == b"Hallo" and float(line.pts * line.time_base) == pytest.approx(0.2, abs=0.03)


def write_fields(path, order):
    """Even rows are bright, and odd ones dark."""
    rows = np.broadcast_to(np.where(np.arange(96) % 2, 40, 200).astype(np.uint8)[:, None, None], (96, 128, 3))
    with av.open(str(path), "w") as file:
        track = file.add_stream("libx264", 25, {"flags": "+ildct"}, width=128, height=96)
        marker = Filters()
        for at in range(5):
            frame = av.VideoFrame.from_ndarray(rows.copy()).reformat(format="yuv420p")
            frame = marker.apply(frame, [f"setfield={order}"])
            frame.pts, frame.time_base = at, Fraction(1, 25)
            file.mux(track.encode(frame))
        file.mux(track.encode())
    return path


@pytest.mark.parametrize(("order", "first"), [("tff", 200), ("bff", 40)])
@pytest.mark.parametrize("options", [[], ["--zoom", 1.3], ["--size", "72x128"], ["--pad", "blur", "--mask", "m.png"]])
def test_interlacing_keeps_its_fields_apart_and_in_order(command, order, first, options):
    Path("in").mkdir()
    write_fields(Path("in/a.mts"), order)
    Image.fromarray(np.pad(np.full((30, 100), 255, np.uint8), [(33, 33), (14, 14)])).save("m.png")
    assert command("reframe", "in", "--engine", "fast", *options)[0] == 0
    [saved] = Path("reframed").iterdir()
    frame = decoded(saved)[0]
    earlier = "field=top" if Filters().passes(frame, "select=eq(interlace_type,TOPFIRST)") else "field=bottom"
    field = Filters().apply(frame, [earlier]).to_ndarray(format="rgb24")
    assert frame.interlaced_frame and np.abs(field[len(field) // 2].astype(int) - first).max() < 12


def test_a_size_that_changes_is_scaled_and_never_stretched(command, tmp_path):
    with open("a.mts", "wb") as whole:
        for number, (width, height) in enumerate([(160, 96), (320, 192), (96, 96)]):
            square = np.full((height, width, 3), 90, np.uint8)
            square[height // 3 : -height // 3, width // 2 - height // 6 : width // 2 + height // 6] = 250
            with av.open(part := io.BytesIO(), "w", "mpegts") as file:
                track = file.add_stream("libx264", 25, {"bf": "0"}, width=width, height=height)
                for at in range(6):
                    frame = av.VideoFrame.from_ndarray(square)
                    frame.pts, frame.time_base = 6 * number + at, Fraction(1, 25)
                    file.mux(track.encode(frame))
                file.mux(track.encode())
            whole.write(part.getvalue())
    assert len(reframe("a.mts", engine="fast")) == 18
    saved = Saver(Path("a.mts")).save([Crop(Box(50, 0, 60, 96), 0, (160, 96))] * 18, tmp_path / "b.mts")
    bright = np.array(list(read_frames(saved)))[..., 1] > 170
    assert bright.any(axis=1).sum(axis=1).tolist() == bright.any(axis=2).sum(axis=1).tolist() == [32] * 18


def test_a_size_that_cannot_be_encoded_is_refused_before_the_work(command, tmp_path, monkeypatch):
    write(tmp_path / "a.mp4", pixels="yuv420p10le", tags=HDR_TAGS)
    monkeypatch.setattr("cropper_core.cli.reframe.frames_of", pytest.fail)
    status, _, err = command("reframe", "a.mp4", "--size", "4x8", "--engine", "fast")
    assert status == 1 and "can't encode video of 4x8" in err and not Path("reframed").exists()


@pytest.mark.parametrize(
    ("name", "codec", "pixels", "tags"),
    [
        ("a.mp4", "libx264", "yuv420p", {"colorspace": 1}),
        ("a.mp4", "libx264", "yuv420p10le", HDR_TAGS),
        ("a.avi", "mjpeg", "yuvj420p", {}),
        ("a.mov", "png", "rgb24", {}),
        ("a.mkv", "ffv1", "yuv444p16le", HDR_TAGS),
    ],
)
def test_padded_and_plain_frames_have_the_sources_colours(tmp_path, name, codec, pixels, tags):
    source = write(tmp_path / name, codec, pixels, [RAMPS] * 2, tags=tags)
    plain = Crop(BOX, 0, (64, 48), (32, 48))
    padded = Crop(Box(16, 8, 32, 32), 0, (64, 48), (32, 48), canvas=BOX, pad="blur")
    shown = next(read_frames(source))[8:40, 16:48].astype(int)
    for frame in read_frames(Saver(source).save([plain, padded], source.with_stem("saved"))):
        assert np.abs(frame[8:40] - shown).mean(axis=(0, 1)).max() < 3.5
