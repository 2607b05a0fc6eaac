"""The bundled detectors on real MicroPython, and the limits of a board's integers."""

import json
import subprocess

import numpy as np
import pytest

from earbit.provision.bundle import bundle_source
from earbit_firmware.detectors import make_detector
from earbit_hil import sounds
from earbit_hil.runtime.interpreter import find_micropython, native_arch
from earbit_protocol.detectors import DETECTORS
from support.sound import engine_model, extreme_blocks, feed, noise, samples

SCRIPT = """
import micropython, sys
detector = make_detector(json.loads(sys.argv[1]))
block = bytearray(512)
with open("sound", "rb") as file:
    for _ in range(30):
        for _ in range(4):
            file.readinto(block)
            if LOCK:
                micropython.heap_lock()
            detector.feed(block)
            if LOCK:
                micropython.heap_unlock()
        print(json.dumps([detector.decide(), detector.level_db, list(detector.told or ())]))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("detectors")
    (folder / "model.bin").write_bytes(engine_model())
    wave = noise(30 * 1024 / 16000) + 5000
    wave[-4096:] += 2000 * sounds.engine()[:4096]
    samples(wave).tofile(folder / "sound")
    return folder


@pytest.mark.parametrize("native", [True, False])
@pytest.mark.parametrize("name", DETECTORS)
def test_micropython_agrees_with_cpython_and_feeds_without_allocating(
    folder, monkeypatch, name, native
):
    if native and not native_arch():
        pytest.skip("this MicroPython has no native emitter")
    monkeypatch.chdir(folder)
    settings = {"detector": name, "band_low_hz": 100, "band_high_hz": 6000, "min_probability": 0.1}
    modules = ["earbit_firmware.detectors", *(entry.split(":")[0] for entry in DETECTORS.values())]
    source = bundle_source(modules, native) + f"LOCK = {native}\n" + SCRIPT
    (folder / "main.py").write_text(source)
    output = subprocess.check_output([find_micropython(), "main.py", json.dumps(settings)])
    detector, expected = make_detector(settings), []
    for wave in np.fromfile("sound", "<i2").reshape(30, -1):
        feed(detector, wave)
        bit = detector.decide()
        expected.append(
            [bit, pytest.approx(detector.level_db), pytest.approx(list(detector.told or ()))]
        )
    assert [json.loads(line) for line in output.splitlines()] == expected
    assert 1 in [bit for bit, *_ in expected[-4:]]


class Small(int):
    """An integer whose arithmetic fails where a board would have to allocate."""

    def __new__(cls, value):
        assert -(2**30) <= value < 2**30
        return super().__new__(cls, value)


for _name in ("add", "sub", "mul", "floordiv", "lshift", "rshift", "and", "or", "xor"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(Small, _method, lambda a, b, method=_method: Small(getattr(int, method)(a, b)))


@pytest.mark.parametrize("name", ["segments", "quarter-sphere"])
def test_a_long_round_at_full_scale_stays_within_31_bits(name):
    detector = make_detector({"detector": name})
    own = {words: getattr(detector, words) for words in detector.WORDS}
    for block in extreme_blocks(1600):
        vars(detector).update(own)
        detector.feed(bytearray(block))
        vars(detector).update({words: list(map(Small, own[words])) for words in own})
        for _ in range(20):
            detector.absorb(1600)
    assert detector.samples > 20 * 16000
    if name == "quarter-sphere":
        assert max(detector._statistics) < 2**30
