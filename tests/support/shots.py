"""Shots and saws as motes would tell of them, without the audio."""

from dataclasses import dataclass

import numpy as np

from earbit.locator import Locator
from earbit.model.readings import Readings, codes_of
from earbit.physics.ground import FOREST
from earbit.pipeline import Pipeline
from earbit_protocol.records import SOUND_BANG, SOUND_OTHER

THRESHOLD_DB = 44


@dataclass
class Forest:
    """Each mote tells its loudest rise of each round. `positions` are the recorded ones."""

    seed: int = 0
    columns: int = 10
    rows: int = 6
    spacing_m: float = 220
    misplaced_m: float = 0
    clock_sd_s: float = 0.005
    speed_m_s: float = 343
    wind_m_s: tuple = (0, 0)
    rounds: int = 24
    tells: tuple = ("level_db", "onset_s", "sounds")

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        grid = np.argwhere(np.ones((self.columns, self.rows)))
        self.true = self.spacing_m * (grid + rng.normal(0, 0.1, grid.shape))
        self.positions = self.true + rng.normal(0, self.misplaced_m, grid.shape)
        self.clocks_s = rng.normal(0, self.clock_sd_s, len(grid))
        shape = self.rounds, len(grid)
        self.level_db = np.where(rng.random(shape) < 0.01, rng.exponential(2, shape), -np.inf)
        self.onset_s = rng.random(shape)
        self.sounds = np.full(shape, SOUND_OTHER, np.uint8)

    def somewhere(self):
        return self.rng.uniform(self.true.min(axis=0), self.true.max(axis=0))

    def shoot(self, place, *times_s, level_db=140, echoes=0.0, cliff_x=None):
        """`echoes` is the chance that a mote hears each shot again, later and fainter.

        A cliff along `cliff_x`, east of the place, returns it to the motes on this side.
        """
        heard_db = self._heard_db(place, level_db)
        for time_s in times_s:
            count = len(heard_db)
            arrivals_s = time_s + self._delays_s(place)
            self._hear(arrivals_s, heard_db + self.rng.normal(0, 1, count), SOUND_BANG)
            echo_db = heard_db - self.rng.uniform(8, 20, count)
            echo_db[self.rng.random(count) >= echoes] = -np.inf
            self._hear(arrivals_s + self.rng.uniform(0.1, 1.5, count), echo_db, SOUND_BANG)
            if cliff_x:
                image = np.array([2 * cliff_x - place[0], place[1]])
                echo_db = np.where(
                    self.true[:, 0] < cliff_x, self._heard_db(image, level_db - 6), -1
                )
                self._hear(time_s + self._delays_s(image), echo_db, SOUND_BANG)
        return self

    def saw(self, place, first=0, revs=0.0, level_db=110, velocity_m_s=(0, 0)):
        """In this share of seconds it revs, and most motes that hear it well tell that edge."""
        heard_db, count = self._heard_db(place, level_db), len(self.true)
        numbers = np.arange(first, self.rounds)
        places = place + np.outer(numbers - first, velocity_m_s)
        for number, now in zip(numbers, places, strict=True):
            moved_db = self._loss_db(place) - self._loss_db(now)
            level_db = heard_db + moved_db + self.rng.normal(0, 1.5, count)
            self._hear(number + self.rng.random(count), level_db, SOUND_OTHER)
        for number, now in zip(numbers, places, strict=True):
            if self.rng.random() < revs:
                times_s = number + self.rng.random() + self._delays_s(now)
                times_s += self.rng.normal(0, 0.02, count)
                for mote in np.flatnonzero(
                    (self.rng.random(count) < 0.7) & (times_s < self.rounds)
                ):
                    if self.sounds[int(times_s[mote]), mote] == SOUND_OTHER:
                        self.onset_s[int(times_s[mote]), mote] = times_s[mote] % 1
        return self

    def readings(self):
        for number, fired in enumerate(self.level_db >= 0):
            details = {
                "level_db": np.where(fired, self.level_db[number], np.nan),
                "onset_s": np.where(fired, self.onset_s[number], np.nan),
                "sounds": self.sounds[number] * fired,
            }
            told = {name: details[name] for name in self.tells}
            yield number, Readings(codes_of(fired * 1.0), **told)

    def run(self):
        """All fixes, and each incident as it last stood."""
        results = list(Pipeline(Locator(self.positions)).run(self.readings()))
        incidents = {one.incident.id: one.incident for result in results for one in result.events}
        return [fix for result in results for fix in result.fixes], list(incidents.values())

    def _loss_db(self, place):
        return FOREST.sound_loss_db(np.hypot(*(self.true - place).T))

    def _heard_db(self, place, level_db):
        paths_db = self.rng.normal(0, FOREST.sound_path_sd_db, len(self.true))
        return level_db - self._loss_db(place) - THRESHOLD_DB + paths_db

    def _delays_s(self, place):
        """Exactly: the front is a circle that grows, and drifts with the wind."""
        away, wind = self.true - place, np.array(self.wind_m_s)
        along, room = away @ wind, self.speed_m_s**2 - wind @ wind
        return (np.sqrt(along**2 + room * (away**2).sum(axis=1)) - along) / room + self.clocks_s

    def _hear(self, times_s, level_db, sound):
        motes = np.flatnonzero(times_s < self.rounds)
        motes = motes[level_db[motes] > self.level_db[times_s[motes].astype(int), motes]]
        at = times_s[motes].astype(int), motes
        self.level_db[at], self.sounds[at] = level_db[motes], sound
        self.onset_s[at] = times_s[motes] % 1
