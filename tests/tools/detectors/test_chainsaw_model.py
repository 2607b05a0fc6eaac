"""The model that ships. It has heard the public clips, so these guard it and do not judge it."""

import csv
from importlib.resources import files

import numpy as np
import pytest

from earbit.files.audio import read_audio
from earbit.provision import load_profile, mote_files
from earbit.provision.image import flash_bytes
from earbit_firmware.detectors.model import SoundModel
from earbit_hil import sounds
from earbit_hil.deployment import grid_site
from earbit_tools.listening.classifying import round_probabilities
from earbit_tools.training.examples import describe
from support.sound import RATE, barks, noise, samples, tone

MODELS = files("earbit.provision") / "models"
DATA = (MODELS / "chainsaw.model").read_bytes()


def tagged_shares(waves):
    """Of each wave's rounds, over a background of 3 counts."""
    model = SoundModel(DATA)
    mixed = (samples(np.resize(wave, 5 * RATE) + noise(5, 3)).reshape(5, -1) for wave in waves)
    return np.array(
        [np.mean(round_probabilities(model, f)[:, 0] >= 0.5) for f in describe(mixed, 1000)]
    )


def at_level(path, rms):
    sound = read_audio(path)
    return sound * (rms / sound.std())


def test_it_wants_chainsaws_in_rounds_of_a_second():
    header = SoundModel(DATA).header
    assert (header["wanted"], header["round_ms"]) == (["chainsaw"], 1000)


def test_it_fits_the_smallest_board(tmp_path):
    site = grid_site(tmp_path, 1, settings={"motes": {"detector": "classifier", "model": "m"}})
    (site.path / "m").write_bytes(DATA)
    profile = load_profile("nano33")
    assert mote_files(site, "m1", profile, profile.arch)["model.bin"] == DATA
    assert flash_bytes({"model": DATA}) - flash_bytes({}) == 2 * 4096


def test_it_ignores_made_up_sounds_that_are_no_saw():
    waves = [noise(5, 30, 1), 30 * sounds.breeze(0, 5), 3000 * barks(5), tone(5, 440), np.zeros(1)]
    assert not tagged_shares(waves).any()


@pytest.mark.parametrize("rms", [6, 600])
def test_it_hears_saws_and_no_background(shared_data, rms):
    saws = tagged_shares(at_level(path, rms) for path in shared_data.glob("esc10/chainsaw/*"))
    assert np.mean(saws >= 0.35) >= 0.9
    others = tagged_shares(at_level(path, rms) for path in shared_data.glob("ambient/*.wav"))
    assert others.max() < 1 / 3  # the share that makes an incident


def test_every_recordist_is_credited(shared_data):
    credits = (MODELS / "CREDITS.md").read_text("utf-8")
    for name in ("esc10", "ambient"):
        with (shared_data / name / "index.csv").open(encoding="utf-8") as stream:
            for row in csv.DictReader(stream):
                assert row["author"] in credits
                assert row["source"] in credits
