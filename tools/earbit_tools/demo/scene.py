"""The demo's scene: a grid of motes over a background, and one source that drives among them."""

import math
import random
from pathlib import Path
from typing import Any

import numpy as np

from earbit.site import Site
from earbit_hil.air import Position
from earbit_hil.deployment import Deployment, grid_site
from earbit_hil.field import Source, loss_db
from earbit_hil.models import find_model
from earbit_hil.sounds import Wave
from earbit_hil.world import World

_SPACING_M = 50.0
_WIDEST_M = {"esp32": 400, "nrf": 120}
_BACKGROUND_DB = 50.0
_SPACINGS_PER_S = 0.1
_BOOT_S = 2.0
_LEARNING_S = 11.0


def make_site(path: Path, motes: int, board: str, method_choices: dict[str, Any]) -> Site:
    """A grid that one gateway's radio covers."""
    locate = dict(method_choices)
    if "calibration" in locate:
        locate["calibration"] = str(locate["calibration"].resolve())
    widest_m = _WIDEST_M[find_model(board).family]
    spacing_m = min(_SPACING_M, widest_m // math.ceil(math.sqrt(motes) - 1))
    return grid_site(path, motes, spacing_m, {"locate": locate})


class Scene:
    def __init__(self, world: World, site: Site, board: str, background: Wave, seed: int) -> None:
        self.world = world
        world.sound.set_background(background, _BACKGROUND_DB)
        self.deployment = Deployment(world, site, board)
        self.gateway = self.deployment.gateways[0]
        positions = site.roster.positions
        self.spacing_m = math.dist(positions[0], positions[1])
        self._centre = (positions.min(axis=0) + positions.max(axis=0)) / 2
        self._reach = np.ptp(positions, axis=0) * 0.32
        self._phase = random.Random(seed).uniform(0, 2 * math.pi)

    def learn(self) -> None:
        """Let the motes, which start with nothing learnt, hear the background in virtual time."""
        self.gateway.power_off()  # nobody would answer it yet
        self.world.run(_LEARNING_S)
        self.gateway.power_on()
        self.world.run(_BOOT_S)

    def start_source(self, sound: Wave, snr_db: float) -> None:
        """`snr_db` is its level over the background at one mote spacing."""
        level_db = _BACKGROUND_DB + snr_db + loss_db(self.spacing_m)
        self.world.sound.add(Source(sound, self.source_at, level_db, start_s=self.world.now_s))

    def source_at(self, time_s: float) -> Position:
        """A figure of eight."""
        (x, y), (reach_x, reach_y) = self._centre.tolist(), self._reach.tolist()
        angle = self._phase + time_s * _SPACINGS_PER_S * self.spacing_m / (1.5 * reach_x)
        return x + reach_x * math.sin(angle), y + reach_y * math.sin(2 * angle)
