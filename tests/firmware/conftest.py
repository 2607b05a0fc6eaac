import random
import sys

import pytest

from support.firmware import BoardTime, Radio


@pytest.fixture
def time(monkeypatch):
    """The ticks of every firmware module that is loaded, and seeded delays."""
    time, delays = BoardTime(), {"randint": random.Random(0).randint}
    for name, module in list(sys.modules.items()):
        if name.startswith("earbit_firmware."):
            for function, stand_in in (time.functions() | delays).items():
                if hasattr(module, function):
                    monkeypatch.setattr(module, function, stand_in)
    return time


@pytest.fixture
def radio(time):
    return Radio(time)
