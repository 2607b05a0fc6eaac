"""Synthetic sound, and small helpers that run detectors over it."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile

from earbit_firmware.detectors import make_detector
from earbit_hil import sounds
from earbit_tools.listening.lanes import feed_rounds
from earbit_tools.listening.rounds import listen

RATE = 16_000


def samples(wave):
    return np.rint(wave).clip(-32768, 32767).astype("<i2")


def noise(seconds, rms=100, seed=0):
    return np.random.default_rng(seed).normal(0, rms, round(seconds * RATE))


def tone(seconds, hz, amplitude=1000):
    return amplitude * np.sin(2 * np.pi * hz / RATE * np.arange(round(seconds * RATE)))


def barks(seconds, seed=0):
    """Two short, falling yelps a second."""
    rng = np.random.default_rng(seed)
    time = (np.arange(round(seconds * RATE)) / RATE + rng.uniform()) % 0.5
    phase = 2 * np.pi * rng.uniform(500, 700) * (time - time**2)
    return sum(np.sin(k * phase) / k for k in range(1, 5)) * np.exp(-(((time - 0.1) / 0.05) ** 2))


def extreme_blocks(count=256):
    """Blocks that overflow a careless kernel."""
    rng = np.random.default_rng(0)
    index = np.arange(count)
    waves = [
        np.where(index % 2, 32767, -32768),
        np.where(index % 64 < 32, 32767, -32768),
        np.where(index == 5, 32767, -32768),
        np.full(count, -32768),
        np.full(count, 32767),
        32767 * np.sin(index * 0.3),
        rng.uniform(-32768, 32767, count),
        rng.normal(30000, 3, count),
        rng.normal(-30000, 300, count),
        rng.normal(0, 1, count),
    ]
    return [samples(wave) for wave in waves]


def feed(detector, wave, block_samples=256):
    sound = samples(wave)
    for start in range(0, len(sound), block_samples):
        detector.feed(bytearray(sound[start : start + block_samples]))


def bits(wave, **settings):
    """Each round's bit, NaN where there is none."""
    return np.array([record["bit"] for record in listen([samples(wave)], settings)], dtype=float)


def onsets(wave, **settings):
    """(seconds from the start of the wave, SOUND_) for each fired round, after 2 s of learning."""
    detector, heard = make_detector({"learning_ms": 2000} | settings), []
    for number, _ in enumerate(feed_rounds(detector, [samples(wave)])):
        if detector.decide():
            _, onset_ms, sound = detector.told
            heard.append(((number * detector.round_ms + onset_ms) / 1000, sound))
    return heard


def write_wav(path, wave):
    soundfile.write(path, samples(wave), RATE)
    return path


def write_corpus(folder, clips=4):
    """Clips of an engine, a dog and hiss, and their index."""
    lines = ["file,label,fold"]
    for seed in range(clips):
        waves = {"engine": sounds.engine(seed, 2), "dog": barks(2, seed), "hiss": noise(2, 1, seed)}
        for label, wave in waves.items():
            write_wav(folder / f"{label}{seed}.wav", 2000 * wave / wave.std())
            lines.append(f"{label}{seed}.wav,{label},{seed % 2}")
    (folder / "index.csv").write_text("\n".join(lines))
    return folder / "index.csv"


def train_model(index, wanted, method="svm", keep=lambda clip: True):
    from earbit_tools.training.index import read_index
    from earbit_tools.training.training import prepare, train

    examples, _ = prepare([clip for clip in read_index(index) if keep(clip)], 1000)
    return train(examples, method, 48, 1000, [wanted]).model


@cache
def engine_model():
    """A model of the synthetic corpus that wants engines."""
    with TemporaryDirectory() as folder:
        return train_model(write_corpus(Path(folder)), "engine")
