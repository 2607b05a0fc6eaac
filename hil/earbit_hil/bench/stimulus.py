"""Three ways to make a mote on the bench hear an engine, or clicks. Each gives a switch for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import serial

from earbit.errors import import_extra
from earbit.provision.remote import Remote
from earbit_hil import sounds
from earbit_hil.bench.rig import Rig, script
from earbit_hil.chip.wire import SAMPLE_RATE
from earbit_hil.field import Source

Switch = Callable[[bool], object]

CLICK_GAP_SAMPLES = 39 * 256  # the script `injected` counts that many blocks; over a bench's round


def _wave(clicks: bool) -> sounds.Wave:
    click = sounds.shot(seconds=0.016)
    return np.pad(click, (0, CLICK_GAP_SAMPLES - len(click))) if clicks else sounds.engine()


@contextmanager
def field(rig: Rig, mote: Remote, clicks: bool = False) -> Iterator[Switch]:
    """A source in the emulator's sound field."""
    world = rig.world
    assert world is not None
    source = Source(_wave(clicks), (0, 1), world.sound.background_db + 40)

    def switch(on: bool) -> None:
        with world.paused():
            world.sound.sources[:] = [source] * on

    mote.reset()
    yield switch


@contextmanager
def speaker(rig: Rig, mote: Remote, clicks: bool = False) -> Iterator[Switch]:
    """This computer's speaker, which has to be 10 dB louder at the mote than the room is."""
    device = import_extra("sounddevice", "speaker")
    wave = _wave(clicks)
    wave /= 2 * np.abs(wave).max()
    mote.reset()
    try:
        yield lambda on: device.play(wave, SAMPLE_RATE, loop=True) if on else device.stop()
    finally:
        device.stop()


@contextmanager
def inject(rig: Rig, mote: Remote, clicks: bool = False) -> Iterator[Switch]:
    """Samples made on the board, in place of the microphone's."""
    mote.run(["exec", "--no-follow", script("injected")])
    with serial.Serial(mote.port, 115200) as port:
        yield lambda on: port.write((b"2" if clicks else b"1") if on else b"0")


STIMULI = {"field": field, "speaker": speaker, "inject": inject}
