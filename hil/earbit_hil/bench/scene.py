"""An emulated site in virtual time, with the questions that the bench asks of one."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit

from earbit.model.records import Round
from earbit.network.calendar import fixed_calendar
from earbit.physics.ground import FOREST
from earbit.site import Site
from earbit_hil import sounds
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.field import Source
from earbit_hil.radio.air import Transmission
from earbit_hil.station import VirtualStation
from earbit_hil.world import World
from earbit_protocol.frames import read_envelope, split_frame

FAMILIES = ["esp32", "nano33"]  # the strictest board of each
# Motes of a scene rarely fire by chance, so that each fired bit has a cause.
_CALM = {"margin_db": 4}


class BenchSite:
    def __init__(self, deployment: Deployment, station: VirtualStation) -> None:
        self.world = deployment.world
        self.site = deployment.site
        self.station = station
        self.motes = list(deployment.motes.values())
        self.gateways = deployment.gateways
        self.mote, self.gateway = self.motes[0], self.gateways[0]

    @property
    def counters(self) -> Mapping[str, int]:
        return self.station.base.counters

    def status(self, index: int = 0) -> Any:
        return self.station.updates[-1].fleet.motes()[index]

    def rounds(self, count: int) -> list[Round]:
        """Run until this many more rounds have closed, and return them."""
        self.station.updates.clear()
        self.world.run_until(lambda: len(self.station.updates) >= count, 60 + 2 * count)
        return [update.round for update in self.station.updates][:count]

    def await_bits(self, timeout_s: float = 60) -> float:
        """Run until every mote has a bit again, and return how long that took."""
        began_s = self.world.now_s
        self.station.updates.clear()
        self.station.run_until_all_decide(timeout_s)
        return self.world.now_s - began_s

    def play(self, start_s: float, stop_s: float = np.inf) -> Source:
        """An engine far away, which reaches all motes about 25 dB over their background."""
        place = (-500.0, 0.0)
        early_s = 500 / 343
        level_db = self.world.sound.background_db + 25 + 57
        source = Source(sounds.engine(), place, level_db, start_s - early_s, stop_s - early_s)
        return self.world.sound.add(source)

    def hears_in_step(self) -> bool:
        """Whether a sound within one round fires every mote in that round and no other."""
        round_s = self.station.updates[-1].round.setup.round_s
        ahead = 4 + round(2 / round_s)
        number = self.station.updates[-1].round.number + ahead
        start_s = self.station.round_start_s(number)
        self.play(start_s + 0.2 * round_s, start_s + 0.7 * round_s)
        rounds = self.rounds(ahead + 2)
        return all(one.bits.known.all() for one in rounds) and all(
            (one.bits.fired == (one.number == number)).all() for one in rounds
        )

    def set(self, **settings: object) -> None:
        """Change the [motes] table of site.toml, as a user would."""
        path = self.site.path / "site.toml"
        document: Any = tomlkit.parse(path.read_text("utf-8"))
        document["motes"].update(settings)
        path.write_text(tomlkit.dumps(document), "utf-8")
        self.station.reload()

    def await_settings(self, timeout_s: float = 90) -> float:
        """Run until the first mote has acknowledged a change, and return how long that took."""
        began_s = self.world.now_s
        self.world.run_until(lambda: self.status().settings_pending, 5)
        self.world.run_until(lambda: not self.status().settings_pending, timeout_s)
        return self.world.now_s - began_s


@contextmanager
def open_scene(
    path: Path,
    boards: str | Mapping[str, str],
    motes: int = 1,
    spacing_m: float = 10,
    step_s: float = 0.5,
    in_line: bool = False,
    **settings: object,
) -> Iterator[BenchSite]:
    """Its motes are powered up; `await_bits` lets them join and learn.

    `in_line` puts them in a row that leads away from the gateway, with a forest's mean radio loss.
    """
    tables: dict[str, Any] = {"motes": _CALM | settings}
    if in_line:
        places = [(spacing_m * (index + 1), 0) for index in range(motes)]
        ids = [f"m{index + 1}" for index in range(motes)]
        site = Site.create(path / "site", ids, places, None, tables | {"gateways": [(0, 0)]})
    else:
        site = grid_site(path / "site", motes, spacing_m, tables)
    with World(seed=1, step_s=step_s) as world:
        if in_line:
            world.air.path_loss_exponent = FOREST.radio_exponent
        deployment = Deployment(world, site, boards)
        with VirtualStation(deployment, 1000, fixed_calendar) as station:
            yield BenchSite(deployment, station)
        misuses = [note for board in world.boards for note in board.notes]
        assert not misuses, misuses


def kinds_in(heard: Transmission) -> list[int]:
    return [read_envelope(record)[0] for record in split_frame(heard.earbit_frame)]
