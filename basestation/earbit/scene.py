"""A seeded simulator of motes, sources and weather.

The signal model is that of Javadi, Moosaei and Ciuonzo (2019), (20), (27) and (28): a mote at
distance d reads z = sqrt(P0 / (1 + d^a)) + v with standard normal v, and fires when z^2 is above
the threshold that gives its false-alarm rate. Gains, faulty motes, lost reports and weather
are added on top. All randomness comes from the generator that the caller passes in.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from earbit.errors import InputError
from earbit.model.readings import Floats, Mask
from earbit.physics.ground import SPEED_OF_SOUND_M_S

LAYOUTS = ("random", "grid")
MAX_MOTES = 100_000  # with the next, bounds the distances worked out for a round
MAX_SOURCES = 10  # in one round


@dataclass(frozen=True)
class Scene:
    """What to simulate. The defaults are the paper's scene."""

    motes: int = 1000
    size_m: float = 100.0  # side of the square site, whose corner is the origin
    layout: str = "random"
    power: float = 1000.0  # P0, in units of the noise variance
    false_alarm_rate: float = 0.1
    exponent: float = 2.0
    gain_sd_db: float = 0.0  # spread of the motes' sensitivity to the source
    stuck: float = 0.0  # share of motes that always fire
    deaf: float = 0.0  # share of motes that seem alive and never fire
    dead: float = 0.0  # share of motes that are known to be silent: their bit is NaN
    loss: float = 0.0  # chance that a report is lost, which turns a 1 into a 0
    sources: int = 1
    separation_m: float = 0.0  # least distance between two sources

    def __post_init__(self) -> None:
        limits = {
            "motes": (1, MAX_MOTES),
            "sources": (0, MAX_SOURCES),
            "size_m": (1e-6, 1e9),
            "power": (0, 1e30),
            "false_alarm_rate": (1e-12, 0.5),
            "exponent": (0.5, 8),
            "gain_sd_db": (0, 40),
            "separation_m": (0, 1e9),
        } | dict.fromkeys(("stuck", "deaf", "dead", "loss"), (0, 1))
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} must be {low:g} to {high:g}, not {getattr(self, name)}")
        if self.layout not in LAYOUTS:
            raise InputError(f"layout must be {' or '.join(LAYOUTS)}, not {self.layout!r}")

    @property
    def threshold(self) -> float:
        """The |z| above which a mote fires."""
        return -NormalDist().inv_cdf(self.false_alarm_rate / 2)

    def amplitude(self, distance_m: ArrayLike) -> Floats:
        """sqrt(P) at these distances from one source."""
        return np.sqrt(self.power / (1 + np.asarray(distance_m, dtype=float) ** self.exponent))

    def firing_chance(self, power: ArrayLike) -> Floats:
        """The chance that a sound mote fires when it receives this power."""
        from scipy.special import ndtr

        amplitude = np.sqrt(power)
        return ndtr(amplitude - self.threshold) + ndtr(-amplitude - self.threshold)

    def deploy(self, rng: np.random.Generator, positions: ArrayLike | None = None) -> "Field":
        """Lay out the motes, unless (N, 2) positions are given, and draw their lasting faults."""
        if positions is None:
            positions = self._lay_out(rng)
        positions = np.asarray(positions, dtype=float)
        count = len(positions)
        gains = 10 ** (self.gain_sd_db * rng.standard_normal(count) / 10)
        stuck, deaf, dead = rng.random((3, count)) < [[self.stuck], [self.deaf], [self.dead]]
        return Field(self, positions, gains, stuck, deaf, dead)

    def place_sources(
        self, rng: np.random.Generator, anywhere: Callable[[int], Floats] | None = None
    ) -> Floats:
        """(sources, 2) positions at least `separation_m` apart, on the square or `anywhere`."""
        for _ in range(10_000):
            if anywhere is None:
                sources = rng.uniform(0, self.size_m, (self.sources, 2))
            else:
                sources = anywhere(self.sources)
            if np.count_nonzero(distances(sources, sources) < self.separation_m) <= self.sources:
                return sources
        raise InputError(f"{self.sources} sources do not fit {self.separation_m:g} m apart")

    def draw(self, rng: np.random.Generator) -> "Trial":
        """One round on a fresh layout."""
        field = self.deploy(rng)
        sources = self.place_sources(rng)
        return Trial(field.positions, sources, field.bits(rng, sources), field.region(sources))

    def _lay_out(self, rng: np.random.Generator) -> Floats:
        if self.layout == "random":
            return rng.uniform(0, self.size_m, (self.motes, 2))
        rows = np.array_split(np.arange(self.motes), round(math.sqrt(self.motes)))
        cells = [
            ((column + 0.5) / len(row), (line + 0.5) / len(rows))
            for line, row in enumerate(rows)
            for column in range(len(row))
        ]
        return self.size_m * np.array(cells)


@dataclass(frozen=True)
class Trial:
    positions: Floats  # (N, 2)
    sources: Floats  # (S, 2)
    bits: Floats  # (N,) of 0 and 1, NaN for unknown
    region: Mask  # (N,) the motes that would fire without noise


@dataclass(frozen=True)
class Field:
    """Deployed motes. Their gains and faults last from round to round."""

    scene: Scene
    positions: Floats
    gains: Floats
    stuck: Mask
    deaf: Mask
    dead: Mask

    def received(self, sources: ArrayLike) -> Floats:
        """(N,) power at each mote from sources at (S, 2) or (2,). Powers add."""
        amplitudes = self.scene.amplitude(distances(self.positions, sources))
        return self.gains * (amplitudes**2).sum(axis=1)

    def region(self, sources: ArrayLike) -> Mask:
        return self.received(sources) > self.scene.threshold**2

    def bits(
        self,
        rng: np.random.Generator,
        sources: ArrayLike = (),
        offsets_db: ArrayLike = 0.0,
        noise_db: ArrayLike = 0.0,
    ) -> Floats:
        """One round's bits, with thresholds raised by `offsets_db` and the noise by `noise_db`."""
        return self.decide(rng, self.received(sources), offsets_db, noise_db)

    def decide(
        self,
        rng: np.random.Generator,
        power: Floats,
        offsets_db: ArrayLike = 0.0,
        noise_db: ArrayLike = 0.0,
    ) -> Floats:
        """The bits for a received power of shape (N,) or (rounds, N)."""
        return self.report(rng, power, offsets_db, noise_db)[0]

    def report(
        self,
        rng: np.random.Generator,
        power: Floats,
        offsets_db: ArrayLike = 0.0,
        noise_db: ArrayLike = 0.0,
    ) -> tuple[Floats, Floats]:
        """As `decide`, and how far over its threshold each fired mote was, in dB."""
        noise = 10 ** (np.asarray(noise_db) / 20) * rng.standard_normal(power.shape)
        threshold = self.scene.threshold * 10 ** (np.asarray(offsets_db) / 20)
        over = np.abs(np.sqrt(power) + noise) / threshold
        fired = self.stuck | (~self.deaf & (over > 1))
        fired &= (rng.random(power.shape) >= self.scene.loss) & ~self.dead
        level_db = np.full(power.shape, np.nan)
        level_db[fired] = 20 * np.log10(np.maximum(over[fired], 1))
        return np.where(self.dead, np.nan, fired), level_db

    def bang(
        self, rng: np.random.Generator, source: ArrayLike, at_s: float, round_s: float, rounds: int
    ) -> Floats:
        """(rounds, N) bits of one short sound, which each mote hears in the round it arrives."""
        arrival_s = at_s + distances(self.positions, source)[:, 0] / SPEED_OF_SOUND_M_S
        hears = np.arange(rounds)[:, None] == arrival_s // round_s
        return self.decide(rng, hears * self.received(source))


@dataclass(frozen=True)
class Weather:
    """Gusts and showers, which raise the noise of many motes together.

    A gust is a front that crosses the site in a straight line. A shower swells and fades over
    minutes, a little earlier on one side. Motes differ in how exposed they are to both.
    """

    gusts_per_hour: float = 2.0
    showers_per_day: float = 1.0

    def spells(
        self, rng: np.random.Generator, positions: Floats, rounds: int, round_s: float = 1.0
    ) -> Iterator[tuple[int, Floats]]:
        """Each spell's first round, in order, and its (length, N) rise of the noise in dB."""
        rates_per_s = np.array([self.gusts_per_hour / 3600, self.showers_per_day / 86400])
        exposure = rng.uniform(0.5, 1.0, len(positions))
        start = 0
        while rates_per_s.any():
            start += int(rng.exponential(1 / rates_per_s.sum()) / round_s)
            if start >= rounds:
                return
            is_gust = rng.random() < rates_per_s[0] / rates_per_s.sum()
            lasts_s = rng.uniform(3, 15) if is_gust else rng.uniform(300, 1800)
            rise_db = exposure * _front(rng, positions, lasts_s, round_s)[: rounds - start]
            yield start, rise_db
            start += len(rise_db)


def _front(rng: np.random.Generator, positions: Floats, lasts_s: float, round_s: float) -> Floats:
    """A swell of 6 to 20 dB that lasts `lasts_s` at each mote and travels at 5 to 20 m/s."""
    heading = rng.uniform(0, 2 * math.pi)
    delay_s = positions @ [math.cos(heading), math.sin(heading)] / rng.uniform(5, 20)
    delay_s -= delay_s.min()
    time_s = np.arange(round_s / 2, lasts_s + delay_s.max() + round_s, round_s)
    phase = np.clip((time_s[:, None] - delay_s) / lasts_s, 0, 1)
    return rng.uniform(6, 20) * np.sin(math.pi * phase) ** 2


def distances(a: ArrayLike, b: ArrayLike) -> Floats:
    """(len(a), len(b)) distances between two sets of points. A lone point counts as a set."""
    a, b = (np.asarray(points, dtype=float).reshape(-1, 2) for points in (a, b))
    return np.hypot(a[:, :1] - b[:, 0], a[:, 1:] - b[:, 1])


def _rough(motes: int) -> Scene:
    return Scene(motes, power=30000, false_alarm_rate=0.05, exponent=3, gain_sd_db=3, stuck=0.05)


# The five scenes on which the methods are compared.
SCENES = {
    "paper": Scene(),
    "sparse": Scene(200, false_alarm_rate=0.05),
    "small": Scene(50, power=5000, false_alarm_rate=0.01),
    "rough-200": _rough(200),
    "rough-1000": _rough(1000),
}
