"""Three ways to make a mote on the bench hear a sound. Each gives a switch for it."""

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


@contextmanager
def field(rig: Rig, mote: Remote) -> Iterator[Switch]:
    """A source in the emulator's sound field."""
    world = rig.world
    assert world is not None
    source = Source(sounds.engine(), (0, 1), world.sound.background_db + 40)

    def switch(on: bool) -> None:
        with world.paused():
            world.sound.sources[:] = [source] * on

    mote.reset()
    yield switch


@contextmanager
def speaker(rig: Rig, mote: Remote) -> Iterator[Switch]:
    """This computer's speaker, which has to be 10 dB louder at the mote than the room is."""
    device = import_extra("sounddevice", "speaker")
    wave = sounds.engine()
    wave /= 2 * np.abs(wave).max()
    mote.reset()
    try:
        yield lambda on: device.play(wave, SAMPLE_RATE, loop=True) if on else device.stop()
    finally:
        device.stop()


@contextmanager
def inject(rig: Rig, mote: Remote) -> Iterator[Switch]:
    """Samples made on the board, in place of the microphone's."""
    mote.run(["exec", "--no-follow", script("injected")])
    with serial.Serial(mote.port, 115200) as port:
        yield lambda on: port.write(b"1" if on else b"0")


STIMULI = {"field": field, "speaker": speaker, "inject": inject}
