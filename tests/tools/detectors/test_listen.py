import json

import numpy as np
import pytest
import soundfile

from earbit.files.audio import read_audio
from earbit.provision.extras import CHAINSAW_MODEL
from earbit_firmware.detectors import make_detector
from earbit_hil import sounds
from earbit_tools.listening import lanes
from support.sound import engine_model, feed, noise, samples, tone, write_wav


def records(result):
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize(
    ("settings", "tolerance_db"),
    [
        ({"detector": "energy"}, 0),
        ({"detector": "segments"}, 0),
        ({"detector": "quarter-sphere"}, 0),
        ({"band_low_hz": 50, "band_high_hz": 3000}, 0.01),
        ({"band_high_hz": 100}, 0.01),
    ],
)
def test_lanes_measure_what_a_mote_measures(monkeypatch, settings, tolerance_db):
    monkeypatch.setattr(lanes, "_BATCH_SAMPLES", 5000)
    sound = samples(noise(0.7, 3000) * np.linspace(0.1, 4, 11200) + 9000)
    mote, host = (make_detector(settings | {"round_ms": 128}) for _ in range(2))
    fed = lanes.feed_rounds(host, np.array_split(sound, 7))
    for number, (_, wave) in enumerate(zip(fed, sound[:10240].reshape(5, -1), strict=True)):
        feed(mote, wave)
        if hasattr(mote, "features"):
            assert host.features() == mote.features()
        assert (host.decide(), host.faults) == (mote.decide(), mote.faults)
        assert abs(host.level_db - mote.level_db) <= tolerance_db * (1 if number else 100)


def test_lanes_classify_the_rounds_that_a_mote_classifies():
    settings = {"detector": "combined", "round_ms": 512, "learning_ms": 1024}
    settings["options"] = {"model": str(CHAINSAW_MODEL)}
    loud = np.repeat([0, 0, 0, 1, 1, 0, 0, 0, 1, 1], 8192)
    sound = samples(noise(5.12) + 300 * loud * sounds.engine(0, 6)[: len(loud)])
    mote, host = make_detector(settings), make_detector(settings)
    for _, wave in zip(lanes.feed_rounds(host, [sound]), sound.reshape(10, -1), strict=True):
        feed(mote, wave)
        assert host.features() == mote.features()
        assert (host.decide(), host.told) == (mote.decide(), mote.told)
        assert host.probability == mote.probability
    assert mote.probability is not None


def test_each_round_has_its_level_threshold_and_bit(cli, tmp_path):
    wave = np.concatenate([noise(11), noise(1, 1000), np.zeros(16000), noise(2, 1e5), noise(0.1)])
    plot = tmp_path / "plot.png"
    audio = write_wav(tmp_path / "$a_$.wav", wave)
    rounds = records(cli("listen", audio, "--round-s", 0.5, "--format", "jsonl", "--plot", plot))
    assert [r["round"] for r in rounds] == list(range(30))
    assert [r["bit"] for r in rounds] == [None] * 20 + [0, 0, 1, 1, None, None, 1, 1, None, None]
    assert [r["fault"] for r in rounds[23::2]] == [None, "silent", None, "clipping"]
    assert rounds[22]["level_db"] == pytest.approx(20 * np.log10(1000 / 32768), abs=0.2)
    assert rounds[21]["level_db"] < rounds[22]["threshold_db"] < rounds[22]["level_db"]
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_a_short_clip_is_decided_whole_or_given_less_learning(cli, tmp_path):
    audio = write_wav(tmp_path / "a.wav", np.concatenate([noise(2), noise(1, 1000)]))
    assert [r["bit"] for r in records(cli("listen", audio, "--format", "jsonl"))] == [0, 0, 1]
    rounds = records(cli("listen", audio, "--learn-s", 2, "--format", "jsonl"))
    assert [r["bit"] for r in rounds] == [None, None, 1]


def test_a_model_fires_on_its_class_and_on_a_sudden_start(cli, tmp_path):
    (tmp_path / "m").write_bytes(engine_model())
    wave = np.concatenate([noise(10), noise(2, 2000), 1000 * sounds.engine(7, 2)])
    arguments = "listen", write_wav(tmp_path / "a.wav", wave), "--model", tmp_path / "m"
    engine = records(cli(*arguments, "--format", "jsonl"))[10:]
    assert [r["bit"] for r in engine] == [1, 0, 1, 1]
    assert [r["sound"] for r in engine] == ["bang", None, "wanted", "wanted"]
    hiss = records(cli(*arguments, "--format", "jsonl", "--wanted", "hiss"))
    assert [r["sound"] for r in hiss[10:]] == ["bang", "wanted", None, None]
    assert "dog, engine, hiss" in cli(*arguments, "--wanted", "cat").stderr
    assert "--round-s 0.25" in cli(*arguments, "--round-s", 0.25).stderr


def test_the_shipped_model_is_the_default_where_it_suits_the_round(cli, tmp_path):
    audio = write_wav(tmp_path / "a.wav", np.concatenate([noise(10), noise(2, 1000)]))
    arguments = "listen", audio, "--format", "jsonl", "--detector"
    assert records(cli(*arguments, "combined"))[-1]["probability"] < 0.5
    short = cli(*arguments, "combined", "--round-s", 0.25)
    assert (records(short)[-1]["bit"], records(short)[-1]["probability"]) == (1, None)
    assert "No round is classified" in short.stderr
    assert cli(*arguments, "classifier", "--round-s", 0.25).exit_code


@pytest.mark.parametrize(
    ("name", "rate_hz", "subtype"),
    [
        ("a.wav", 44100, "PCM_24"),
        ("a.wav", 8000, "FLOAT"),
        ("a.flac", 96000, None),
        ("a.mp3", 48000, None),
        ("a.ogg", 22050, None),
    ],
)
def test_common_formats_keep_length_pitch_and_level(tmp_path, name, rate_hz, subtype):
    wave = 0.25 * np.sin(2 * np.pi * 440 / rate_hz * np.arange(2 * rate_hz))
    soundfile.write(tmp_path / name, np.column_stack([wave, wave]), rate_hz, subtype)
    sound = read_audio(tmp_path / name)
    assert len(sound) == 32000
    assert np.std(sound - tone(2, 440, 8192)) < 300


def test_a_phones_m4a_is_read(tmp_path):
    av = pytest.importorskip("av")
    wave = 0.25 * np.sin(2 * np.pi * 440 / 48000 * np.arange(48000), dtype=np.float32)
    frame = av.AudioFrame.from_ndarray(np.stack([wave, wave]), format="fltp", layout="stereo")
    frame.sample_rate = 48000
    with av.open(tmp_path / "memo.m4a", "w") as container:
        stream = container.add_stream("aac", rate=48000)
        container.mux(stream.encode(frame) + stream.encode(None))
    sound = read_audio(tmp_path / "memo.m4a")
    assert len(sound) == pytest.approx(16000, abs=700)
    assert sound.std() == pytest.approx(8192 / 2**0.5, rel=0.05)


@pytest.mark.parametrize(
    ("make", "arguments", "cause"),
    [
        (lambda path: path.write_text("round,bit"), [], "cannot be read as audio"),
        (lambda path: write_wav(path, np.empty(0)), [], "holds no sound"),
        (lambda path: write_wav(path, noise(0.5)), [], "shorter than one round"),
        (lambda path: soundfile.write(path, [np.nan], 8000, "FLOAT"), [], "not numbers"),
        (lambda path: write_wav(path, noise(1)), ["--band-low-hz", 5], "20 to 7000"),
        (lambda path: write_wav(path, noise(1)), ["--wanted", "dog"], "--wanted are for"),
        (lambda path: write_wav(path, noise(1)), ["--plot", "a.wav"], ".png"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, make, arguments, cause):
    make(tmp_path / "a.wav")
    result = cli("listen", tmp_path / "a.wav", *arguments)
    assert result.exit_code
    assert cause in result.stderr
