import numpy as np
import pytest
import soundfile

from earbit.errors import InputError
from earbit_hil import sounds
from earbit_hil.field import Microphone, SoundField, Source

RATE = 16_000


def listen(field, place=(0, 0), seconds=1, seed=0, step=1600, **changes):
    microphone = Microphone(field, np.random.default_rng(seed))
    vars(microphone).update(changes)
    pieces = [microphone.record(place, first, step) for first in range(0, seconds * RATE, step)]
    return np.frombuffer(b"".join(pieces), "<i2").astype(float)


def level_db_spl(samples):
    return 20 * np.log10(samples.std() * np.sqrt(2) / 32767) + 26 + 94


def field_with(source, background_db=0):
    field = SoundField()
    field.background_db = background_db
    field.add(source)
    return field


@pytest.mark.parametrize(("distance_m", "level_db"), [(1, 110), (10, 89.95), (200, 62.98)])
def test_sound_spreads_and_is_absorbed(distance_m, level_db):
    samples = listen(field_with(Source(sounds.engine(), (distance_m, 0), 110)), seconds=5)
    assert level_db_spl(samples[RATE:]) == pytest.approx(level_db, abs=0.05)


def test_a_shot_arrives_once_after_its_travel_time():
    field = field_with(Source(sounds.shot(), (343, 0), 140, start_s=0.5, loop=False))
    loud = np.flatnonzero(abs(listen(field, seconds=3)) > 10) / RATE
    assert (loud[0], loud[-1]) == pytest.approx((1.5, 1.65), abs=1e-3)


@pytest.mark.parametrize("step", [800, 16_000])
def test_an_approaching_source_has_its_doppler_shift(step):
    field = field_with(Source(sounds.tone(1000), lambda t: (400 - 20 * t, 0), 130, start_s=-5))
    spectrum = abs(np.fft.rfft(listen(field, seconds=4, step=step)))
    assert spectrum.argmax() / 4 == pytest.approx(1000 / (1 - 20 / 343), abs=4)


@pytest.mark.parametrize("wave", [None, sounds.breeze(seconds=10)])
def test_each_microphone_has_its_own_background(wave):
    field = SoundField()
    field.set_background(wave, 60)
    one, other = (listen(field, seconds=10, seed=seed) for seed in (1, 2))
    assert level_db_spl(one) == pytest.approx(60, abs=0.1)
    assert abs(np.corrcoef(one, other)[0, 1]) < 0.02


def test_microphone_faults():
    field = SoundField()
    assert set(listen(field, fault="dead")) == {0}
    assert len(set(listen(field, fault="stuck")) - {0}) == 1
    assert np.mean(abs(listen(field, fault="clipping")) >= 32767) > 0.8
    assert listen(field, dc_offset=-9000).mean() == pytest.approx(-9000, abs=1)
    assert listen(field, gain_db=20).std() == pytest.approx(10 * listen(field).std(), rel=0.01)
    with pytest.raises(InputError, match="dead, stuck"):
        listen(field, fault="deaf")


def test_a_recording_loses_its_padding_and_silence_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.r_[np.zeros(500), np.tile([0.1, -0.1], 50), 0, 0], RATE)
    soundfile.write(tmp_path / "b.wav", np.zeros(500), RATE)
    assert len(sounds.recording(tmp_path / "a.wav")) == 100
    with pytest.raises(InputError, match=r"b\.wav: holds only silence"):
        sounds.recording(tmp_path / "b.wav")
