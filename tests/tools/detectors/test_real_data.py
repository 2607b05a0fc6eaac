"""The detectors on public recordings. `pytest -rP` prints the figures of docs/detectors.md."""

import json
from itertools import cycle

import numpy as np
import pandas as pd
import pytest

from earbit.files.audio import read_audio
from earbit.provision.extras import CHAINSAW_MODEL
from earbit_firmware.detectors.model import SoundModel
from earbit_tools.listening.classifying import classify
from earbit_tools.listening.rounds import listen
from earbit_tools.training.index import read_index
from earbit_tools.training.training import prepare, train
from support.sound import RATE, noise, samples, write_wav


@pytest.fixture(scope="module")
def ambient(shared_data):
    return {path.stem: read_audio(path) for path in sorted(shared_data.glob("ambient/*.wav"))}


def first_shots(shared_data):
    for path in sorted(shared_data.glob("shotspotter-pittsburgh/audio/*.wav")):
        sound = read_audio(path)[: 10 * RATE].astype(float)
        powers = sound.reshape(-1, 160).var(axis=1)
        start = max(0, np.argmax(powers > powers.max() / 10) - 1) * 160
        yield (sound - sound.mean())[start : start + 6400]


def test_segments_catch_twice_as_many_faint_shots(shared_data, ambient):
    """Every fourth round has a shot with a tenth of the energy that the background has in it."""
    shots, rng = list(first_shots(shared_data)), np.random.default_rng(0)
    excess = {"energy": [], "segments": []}
    for background in ambient.values():
        wave = np.resize(background, (110, RATE)).astype(float)
        for row in wave[10::4]:
            shot = shots[rng.integers(len(shots))]
            gain = np.sqrt(0.1 * background.var() * RATE / (shot @ shot))
            row[rng.integers(RATE - len(shot)) :][: len(shot)] += gain * shot
        for name, found in excess.items():
            rounds = list(listen([samples(wave.ravel())], {"detector": name}))[10:]
            found.append([r["level_db"] - r["threshold_db"] for r in rounds])
    caught = {}
    for name, found in excess.items():  # thresholds set so that 5% of the other rounds fire
        others = np.delete(found, np.s_[::4], axis=1)
        caught[name] = np.mean(np.array(found)[:, ::4] > np.quantile(others, 0.95, axis=1)[:, None])
    print({name: f"{share:.3f}" for name, share in caught.items()})
    assert caught["segments"] >= 2 * caught["energy"]


def test_a_shot_over_a_saw_is_a_bang_and_the_saw_alone_seldom_is(shared_data):
    """The shot's loudest 16 ms are 16 dB over the saw, in its fourth second."""
    shots, at_shot, elsewhere = cycle(first_shots(shared_data)), [], []
    settings = {"detector": "combined", "learning_ms": 2000}
    settings["options"] = {"model": str(CHAINSAW_MODEL)}
    for path, shot in zip(sorted(shared_data.glob("esc10/chainsaw/*")), shots, strict=False):
        saw, wave = read_audio(path), noise(7, 10).reshape(7, RATE)
        wave[2:] += np.resize(saw * (200 / saw.std()), (5, RATE))
        gain = 10 ** (16 / 20) * wave[5].std() / shot.reshape(-1, 256).std(axis=1).max()
        wave[5, 5000:][: len(shot)] += gain * shot
        heard = [record["sound"] for record in listen([samples(wave.ravel())], settings)]
        at_shot.append(heard[5] == "bang")
        elsewhere += [sound == "bang" for sound in heard[3:5]]
    print(f"{sum(at_shot)} of {len(at_shot)} shots, {sum(elsewhere)} of {len(elsewhere)} others")
    assert np.mean(at_shot) >= 0.9
    assert np.mean(elsewhere) <= 0.1


def test_lasting_sounds_are_seldom_bangs(shared_data):
    """Of the fired rounds after a clip's first. Barks and crackles are printed for the docs."""
    shares = {}
    for label in ("rain", "sea_waves", "helicopter", "dog_bark", "fire_crackling"):
        heard = []
        for path in shared_data.glob(f"esc10/{label}/*"):
            clip, wave = read_audio(path), noise(7, 10)
            wave[2 * RATE :] += np.resize(clip * (200 / clip.std()), 5 * RATE)
            rounds = list(listen([samples(wave)], {"learning_ms": 2000}))[3:]
            heard += [record["sound"] == "bang" for record in rounds if record["bit"]]
        shares[label] = round(float(np.mean(heard)), 3)
    print(shares)
    assert max(shares["rain"], shares["sea_waves"], shares["helicopter"]) <= 0.05


def test_the_svm_holds_up_on_an_unseen_fold_20_db_down(shared_data, tmp_path):
    clips = read_index(shared_data / "esc10/index.csv")
    examples, _ = prepare([clip for clip in clips if clip.fold != "4"], 1000)
    model = SoundModel(train(examples, "svm", 160, 1000, []).model)
    unseen = [clip for clip in clips if clip.fold == "4"]
    for gain in (1, 0.1):
        files = [write_wav(tmp_path / c.path.name, gain * read_audio(c.path)) for c in unseen]
        labels = [record["label"] for record in classify(model, files)]
        right = np.mean([label == clip.label for label, clip in zip(labels, unseen, strict=True)])
        print(f"gain {gain}: {right:.3f}")
        assert right >= 0.78


def test_a_model_of_saws_and_rain_turns_other_sounds_away(shared_data):
    clips = read_index(shared_data / "esc10/index.csv")
    examples, _ = prepare([clip for clip in clips if clip.label in ("chainsaw", "rain")], 1000)
    model = SoundModel(train(examples, "svm", 160, 1000, []).model)
    for label, least in {
        "baby_cry": 0.9,
        "dog_bark": 0.9,
        "rooster": 0.9,
        "helicopter": 0.5,
    }.items():
        records = list(classify(model, [clip.path for clip in clips if clip.label == label]))
        share = np.mean([record["label"] is None for record in records])
        *_, second, worst = sorted(record["probabilities"]["chainsaw"] for record in records)
        print(f"{label}: {share:.2f} none of these; chainsaw at {worst:.2f}, then {second:.2f}")
        assert share >= least
        # One cry in 32 is a toss-up, which the docs say.
        assert (second < 0.5 and worst < 0.55) or label == "helicopter"


def test_telosb_events_are_flagged(cli, shared_data):
    path = shared_data / "suthaharan-wsn/singlehop.csv"
    arguments = "--attributes", "humidity,temperature", "--mote-column", "mote_id"
    lines = cli("anomalies", path, *arguments, "--format", "jsonl").stdout.splitlines()
    flagged = np.isin([json.loads(line)["state"] for line in lines], ["outlier", "event"])
    events = pd.read_csv(path).label == 1
    print(f"found {flagged[events].mean():.4f}, false positives {flagged[~events].mean():.4f}")
    assert flagged[events].mean() >= 0.98
    assert flagged[~events].mean() <= 0.005
