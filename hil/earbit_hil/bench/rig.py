"""Boards behind serial ports, real or emulated. Tests reach them only as a user can."""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from earbit.errors import EarbitError
from earbit.provision import site_radio
from earbit.provision.remote import Remote
from earbit.site import Site
from earbit_hil.bench.launch import Choices
from earbit_hil.world import World

T = TypeVar("T")

# In the order of their ports. The first is the gateway, as the first ESP32 is among real boards.
_EMULATED = ("esp32s3", "esp32", "nano33")
_FAST_BYTES_PER_S = 1_000_000  # far above a real link, so that files copy quickly
# Short rounds and frequent heartbeats keep the bench quick; the margin allows for a lived-in room.
_SETTINGS = {"round_s": 0.5, "heartbeat_rounds": 4, "margin_db": 6}


def emulated_boards(choices: Choices) -> Sequence[str]:
    return choices.boards or _EMULATED


def script(name: str) -> str:
    return files("earbit_hil.bench.scripts").joinpath(f"{name}.py").read_text("utf-8")


def wait_for(condition: Callable[[], T], timeout_s: float, what: str) -> T:
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline_s:
            raise TimeoutError(f"waited {timeout_s} s for {what}")
        time.sleep(0.05)
    return value


class Rig:
    """A scratch site with one mote for each port."""

    def __init__(
        self, folder: Path, ports: Sequence[str], choices: Choices, world: World | None
    ) -> None:
        self.world = world
        self._boards = choices.boards
        self.remotes = [Remote(port) for port in ports]
        self.ids = [f"port{index + 1}" for index in range(len(ports))]
        places = [(10 * index, 0) for index in range(len(ports))]
        motes = _SETTINGS | {"region": choices.region, "relays": choices.relays}
        self.site = Site.create(folder / "site", self.ids, places, None, {"motes": motes})
        self.is_nrf = [
            r.evaluate("sys.platform", "import sys").startswith("nrf") for r in self.remotes
        ]
        self.radios = [site_radio(self.site, board).name for board in choices.boards] or [
            "ble" if is_nrf else "espnow" for is_nrf in self.is_nrf
        ]
        able = [index for index, radio in enumerate(self.radios) if radio != "ble"]
        self.gateway_index = able[0] if able and len(ports) > 1 else None
        self._gateway_radio: str | None = None

    def has_relays(self, index: int) -> bool:
        return self.site.settings.motes.has_relays(self.radios[index])

    def flash_mote(self, index: int, *options: str) -> dict[str, Any]:
        return self._flash(index, "--mote", self.ids[index], *options)

    def gateway_for(self, index: int) -> Remote | None:
        """The gateway, with the radio of the mote at this index."""
        radio = self.radios[index]
        if self.gateway_index is None:
            return None
        if radio != self._gateway_radio:
            self._flash(self.gateway_index, "--gateway", "--radio", radio, "--no-self-test")
            self._gateway_radio = radio
        return self.remotes[self.gateway_index]

    def _flash(self, index: int, *options: str) -> dict[str, Any]:
        command = [sys.executable, "-m", "earbit_tools", "flash", str(self.site.path)]
        command += ["--port", self.remotes[index].port, "--format", "jsonl", *options]
        command += ["--board", self._boards[index]] if self._boards else []
        self.remotes[index].await_boot()
        done = subprocess.run(command, capture_output=True, text=True)
        self.remotes[index].note_reset()
        self.site = Site.open(self.site.path)  # a board that changes roles retires a key
        if done.returncode:
            raise EarbitError(done.stderr.strip())
        record: dict[str, Any] = json.loads(done.stdout)
        return record


@contextmanager
def open_rig(folder: Path, choices: Choices) -> Iterator[Rig]:
    if choices.ports:
        yield Rig(folder, choices.ports, choices, None)
        return
    with World(seed=1, step_s=0.02) as world:
        for index, model in enumerate(emulated_boards(choices)):
            board = world.add_board(model, position=(2 * index, 0))
            board.serial.bytes_per_s = _FAST_BYTES_PER_S
        world.run(1)
        links = [str(board.serial.open_pty(folder / board.name)) for board in world.boards]
        with world.real_time():
            yield Rig(folder, links, choices, world)
