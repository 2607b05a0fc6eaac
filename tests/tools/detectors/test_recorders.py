"""Recordings as field recorders leave them: damaged, triggered, and many at once."""

import io
import struct

import numpy as np
import pytest
import soundfile

from earbit.files.audio import read_audio
from earbit.files.audio.stamps import start_time
from earbit.provision.extras import CHAINSAW_MODEL
from support.files import file as file
from support.files import json_lines
from support.sound import noise, samples, write_wav

LOUD_AT_15 = np.concatenate([noise(15), noise(3, 3000), noise(2, seed=1)])
ONSET_S = 0.0025  # the firmware looks at 2 ms at a time


def wav(wave, rate_hz=16_000, comment=""):
    channels = len(np.atleast_2d(wave.T))
    with soundfile.SoundFile(data := io.BytesIO(), "w", rate_hz, channels, format="WAV") as out:
        if comment:
            out.comment = comment
        out.write(samples(wave))
    return data.getvalue()


def shots(times_s, seconds, rate_hz=16_000, seed=0):
    """Hiss, and bangs that start at once and die away."""
    rng, time = np.random.default_rng(seed), np.arange(round(seconds * rate_hz)) / rate_hz
    bangs = sum((time >= at) * np.exp(-abs(time - at) / 0.03) for at in times_s)
    return rng.normal(0, 1, len(time)) * (30 + 6000 * bangs)


def fired(rows, key="round"):
    return [row[key] for row in rows if row["bit"]]


def heard_at(rows, mote):
    return [r["round"] + r["onset_s"] for r in rows if r["mote"] == mote and r["sound"] == "bang"]


@pytest.fixture
def listen(cli):
    return lambda *arguments: json_lines(cli("listen", *arguments, "--format", "jsonl"))


@pytest.mark.parametrize("claimed", [0, 200_000, 900_000])
def test_a_header_with_the_wrong_length_loses_nothing(cli, file, claimed):
    data = wav(LOUD_AT_15)
    path = file(data[:40] + struct.pack("<I", claimed) + data[44:], "a.wav")
    result = cli("listen", path, "--format", "jsonl")
    assert (len(json_lines(result)), fired(json_lines(result))) == (20, [15, 16, 17])
    assert "It has 20.0 s" in result.stderr


@pytest.mark.parametrize("tail", [b"guan\x04\0\0\0GUAN", b"TAG" + bytes(125)])
def test_what_follows_the_samples_is_not_sound(file, tail):
    assert len(read_audio(file(wav(noise(1)) + tail, "a.wav"))) == 16_000


def test_a_file_that_breaks_off_gives_what_came_before(cli, tmp_path):
    soundfile.write(path := tmp_path / "a.flac", samples(LOUD_AT_15), 16_000)
    path.write_bytes(path.read_bytes()[:-25_000])
    result = cli("listen", path, "--format", "jsonl")
    assert fired(json_lines(result)) == [15, 16, 17]
    assert "cut off" in result.stderr


@pytest.mark.parametrize("kind", ["aiff", "w64", "rf64", "ogg"])
def test_any_container_of_the_wrong_length_is_told_of(tmp_path, kind):
    soundfile.write(path := tmp_path / f"a.{kind}", samples(noise(4)), 16_000)
    read_audio(path, tell=pytest.fail)
    path.write_bytes(path.read_bytes()[:-3000])
    told = []
    assert len(read_audio(path, tell=told.append)) < 64_000 and "cut off" in told[0]


def test_an_erased_card_is_named_as_the_cause(cli, file):
    assert "the recorder lost power" in cli("listen", file(b"\xff" * 4096, "a.wav")).stderr


def test_a_triggered_recording_keeps_its_times(listen, file):
    data, cut = wav(LOUD_AT_15), 512 * 780
    skipped = [1 if 6250 >> bit & 1 else -1 for bit in range(32)]  # blocks of 16 ms: 100 s
    marker = samples(skipped + [0] * 224).tobytes()
    data = data[:40] + struct.pack("<I", len(data) - 44 + 512) + data[44:cut] + marker + data[cut:]
    rounds = listen(file(data, "20260301_060000T.WAV"))
    assert fired(rounds, "time_s") == [115, 116, 117]
    assert {(r["bit"], r["fault"]) for r in rounds[12:113]} == {(None, "no audio")}


def test_a_dead_channel_is_named_and_another_can_be_chosen(cli, listen, file):
    path = file(wav(np.column_stack([LOUD_AT_15, 0 * LOUD_AT_15])), "a.wav")
    assert "channel 2 is dead" in cli("listen", path).stderr
    assert listen(path, "--channel", 1)[0]["level_db"] == pytest.approx(-50.3, abs=0.2)
    assert "no channel 3" in cli("listen", path, "--channel", 3).stderr


def test_one_bad_file_does_not_lose_the_others_labels(cli, file, tmp_path):
    good = write_wav(tmp_path / "b.wav", noise(2, 1000))
    result = cli("classify", CHAINSAW_MODEL, file(bytes(4096), "a.wav"), good, "--format", "csv")
    assert result.exit_code == 1
    assert "a.wav: has zero bytes where its header should be" in result.stderr
    assert float(result.stdout.splitlines()[2].split(",")[-1]) > 0.5


def test_a_fired_round_has_a_motes_details(listen, file):
    shot = listen(file(wav(shots([11.3456], 13)), "a.wav"))[11]
    assert shot["onset_s"] == pytest.approx(0.3456, abs=ONSET_S)
    over_db = shot["level_db"] - shot["threshold_db"]
    assert shot["over_threshold_db"] == pytest.approx(over_db, abs=0.5)


@pytest.mark.parametrize(
    ("name", "comment", "start"),
    [
        ("20260301_060005.WAV", "", "2026-03-01T06:00:05"),
        ("S4A01234_20260301$060005.wav", "", "2026-03-01T06:00:05"),
        ("20260301_060005_250.WAV", "", "2026-03-01T06:00:05.250000"),
        ("a.wav", "Recorded at 06:00:05 01/03/2026 (UTC-3:30) by", "2026-03-01T06:00:05-03:30"),
        (
            "20260301_050005.WAV",
            "Recorded at 06:00:05.125 01/03/2026 (UTC+1)",
            "2026-03-01T06:00:05.125000+01:00",
        ),
        (
            "20260301_061000.WAV",
            "Recorded at 06:00:05 01/03/2026 (UTC)",
            "2026-03-01T06:10:00+00:00",
        ),
    ],
)
def test_a_start_is_read_from_the_name_or_the_header(file, name, comment, start):
    assert start_time(file(wav(noise(0.1), comment=comment), name)).isoformat() == start


def test_a_start_is_read_from_guano(file):
    text = b"GUANO|Version:1.0\nTimestamp:2026-03-01 06:00:05-4:00\n"
    path = file(wav(noise(0.1)) + b"guan" + struct.pack("<I", len(text)) + text, "a.wav")
    assert start_time(path).isoformat() == "2026-03-01T06:00:05-04:00"


def test_cards_with_their_own_starts_rates_and_gaps_share_one_clock(cli, file, tmp_path):
    for card in "north", "south", "west/20260301":
        (tmp_path / card).mkdir(parents=True)
    file(wav(shots([6.5, 12.25], 14, 48_000), 48_000), "north/20260301_060000.WAV")
    file(bytes(512), "north/20260301_060100.WAV")
    whole = shots([4.45, 10.2], 12, 44_100, seed=1)  # from 2.25 s, and parted within a round
    file(wav(whole[:176_400], 44_100), "south/20260301_060002_250.WAV")
    file(wav(whole[176_400:], 44_100), "south/20260301_060006_250.WAV")
    file(wav(shots([], 4, 8000), 8000), "west/20260301/20260301_060000.WAV")
    late = wav(shots([2.9], 4, 8000), 8000, "Recorded at 06:00:10 01/03/2026 (UTC-4) by AudioMoth")
    file(late, "west/20260301/69A40E2A.WAV")
    result = cli("listen", tmp_path, "--format", "jsonl")
    rows = json_lines(result)
    assert heard_at(rows, "north") == pytest.approx([6.5, 12.25], abs=ONSET_S)
    assert heard_at(rows, "south") == pytest.approx([6.7, 12.45], abs=ONSET_S)
    assert heard_at(rows, "west") == pytest.approx([12.9], abs=ONSET_S)
    known = {(row["mote"], row["round"]) for row in rows if row["bit"] is not None}
    assert [n for n in range(15) if ("west", n) in known] == [0, 1, 2, 3, 10, 11, 12, 13]
    assert [n for n in range(15) if ("south", n) in known] == list(range(3, 14))
    assert rows[0]["time"] == "2026-03-01T06:00:00.000-04:00"
    assert "060100.WAV: has zero bytes" in result.stderr


@pytest.mark.parametrize(
    "names",
    [
        ["A.wav", "B.wav"],
        ["A/rec.wav", "B/rec.wav"],
        ["A/Data/S4A1_20260301_060000.wav", "B/Data/S4A2_20260301_060000.wav"],
        ["A_20260301_060000.wav", "A_20260301_070000.wav", "B__0__20260301$060000.wav"],
        [f"{day}/{mote}_2026030{n}_060000.wav" for n, day in [(1, "x"), (2, "y")] for mote in "AB"],
        [f"{day}/{mote}/2026030{n}_060000.WAV" for n, day in [(1, "x"), (2, "y")] for mote in "AB"],
    ],
)
def test_motes_are_named_after_folders_or_files(listen, file, tmp_path, names):
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        file(wav(noise(1)), name)
    assert {row["mote"] for row in listen(tmp_path)} == {"A", "B"}


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["A_20260301_060000.wav", "B.wav"], "B.wav has no start time"),
        (["A_20260301_060000.wav", "A_20260301_060001.wav"], "overlap in time"),
        (["A_20260301_060000.wav", "B_20260301_090000.wav"], "check its clock"),
    ],
)
def test_times_that_do_not_fit_are_named(cli, file, names, cause):
    assert cause in cli("listen", *(file(wav(noise(4)), name) for name in names)).stderr


def test_a_clip_padded_with_zeros_has_no_false_bang_and_no_false_quiet(listen, file):
    wave = shots([3.2], 10)
    wave[:37_000] = wave[70_000:] = 0
    rounds = listen(file(wav(wave), "a.wav"))
    assert [r["bit"] for r in rounds] == [None] * 3 + [1] + [None] * 6
    assert rounds[3]["onset_s"] == pytest.approx(0.2, abs=ONSET_S)


def test_looking_ahead_learns_a_restless_background_but_not_the_shot_in_it(listen, file):
    chirps = np.repeat(np.random.default_rng(0).choice([1, 5], 160), 2000)
    rounds = listen(file(wav(noise(20, 30) * chirps + shots([1.5], 20)), "a.wav"), "--look-ahead")
    assert fired(rounds) == [1]


def test_the_channels_of_one_file_place_a_shot(cli, file, tmp_path):
    places = np.array([(0, 0), (200, 10), (190, 210), (-10, 200), (100, -60), (90, 260)])
    arrivals_s = 2.6 + np.hypot(*(places - (60, 130)).T) / 343
    waves = np.column_stack([shots([at], 8, 24_000, seed) for seed, at in enumerate(arrivals_s)])
    audio, bits = file(wav(waves, 24_000), "array.wav"), tmp_path / "bits.csv"
    motes = file("id,x,y\n" + "".join(f"{n},{x},{y}\n" for n, (x, y) in enumerate(places, 1)))
    assert cli("listen", audio, "--channel", "each", "-o", bits).exit_code == 0
    rounds = json_lines(cli("locate", motes, bits, "--track", "--format", "jsonl"))
    (fix,) = [fix for each in rounds for fix in each["fixes"]]
    assert (fix["x"], fix["y"]) == pytest.approx((60, 130), abs=5)


def test_the_ids_of_positions_are_found_in_the_names(cli, listen, file):
    motes = file("id,x,y\nP1-a-7,0,0\nP1-a-8,50,0\nP2-a-8,0,50\n")
    clips = [file(wav(noise(1)), f"P1_test4_a-{number}.wav") for number in (7, 8, 9)]
    assert fired(rows := listen(*clips[:2], "--positions", motes)) == []
    assert [row["mote"] for row in rows] == ["P1-a-7", "P1-a-8"]
    assert "none of the motes' ids" in cli("listen", *clips, "--positions", motes).stderr
