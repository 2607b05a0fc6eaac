"""What is played on which site, drawn from a seed."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from earbit.model.layout import Layout
from earbit.model.readings import Floats
from earbit.physics.ground import GROUNDS
from earbit.scene import distances
from earbit_hil.radio.air import Position
from earbit_tools.rehearsal.trials import random_places
from earbit_tools.studies.alerts.recordings import Recordings
from earbit_tools.studies.alerts.sites import lay_out

BACKGROUND_DB = 40.0  # dB SPL, the default of `earbit rehearse`
# Kinds take turns in this order, and so do sites. The two lengths have no common factor.
KINDS = ("inside", "outside", "few", "inside", "strict", "weather", "inside")
_SITES = (
    *(("grid", 4), ("ring", 12), ("road", 8), ("grid", 9), ("L", 9), ("patches", 8)),
    *(("grid", 16), ("road", 5), ("ring", 8), ("patches", 12), ("grid", 5), ("L", 7)),
)
# Emulating a mote costs the same on any site, so large ones come seldom: (every, motes).
_LARGE_GRIDS = ((70, 100), (35, 49))
_SPACINGS_M = (50, 90)
_FOREST_SPACINGS_M = (180, 260)  # where only a few motes hear a saw
_OUTSIDE_M = (25, 300)  # beyond the motes' outline
SAW_DB, SHOT_DB = 110.0, 150.0  # at 1 m, the defaults of `earbit rehearse`
_BARELY_DB = 8  # over the background: a threshold lies 2 to 6 dB over it, and paths vary
_BY_A_MOTE_M = (20, 90)  # from one of the motes, where they are far apart
_FEW_DB = (8, 20)  # at the nearest mote, while the fourth gets less than its background
_BY_ALL_DB = 15  # at the furthest
_RISES_S = (1, 30, 120)  # from a cloudburst to a shower that gathers
_DAWN_S = 240  # the rise of birdsong, which is slower than any weather's


@dataclass(frozen=True, eq=False)
class Case:
    kind: str
    """inside, outside, few (motes far apart), strict (one-bit mode) or weather."""
    layout: str
    positions: Floats
    ground: str
    seed: int
    sound: str | Path
    """A recording, "engine", or "pulsed" for an engine that is 4 s on and 4 s off."""
    model: Path | None
    background: Path | None
    place: Position
    level_db: float
    shot_place: Position
    shot_during: bool
    rise_s: float
    """How long weather takes to rise by 20 dB."""


def draw_case(number: int, seed: int, recordings: Recordings) -> Case:
    """Without recordings, engines stand in for saws, and a breeze for weather."""
    rng = np.random.default_rng([seed, number])
    kind = KINDS[number % len(KINDS)]
    layout, motes = _SITES[number % len(_SITES)]
    for every, large in _LARGE_GRIDS:
        if number % every == every - 1:
            layout, motes = "grid", large
            break
    spacing_m = rng.uniform(*(_FOREST_SPACINGS_M if kind == "few" else _SPACINGS_M))
    positions = lay_out(layout, motes, spacing_m, rng)
    ground = str(rng.choice(list(GROUNDS)))
    pick = {"outside": _places_outside, "few": _places_by_a_mote}.get(kind, random_places)
    place, shot_place = pick(positions, rng, 2)
    losses_db = np.sort(GROUNDS[ground].sound_loss_db(distances(positions, place)[:, 0]))

    sound: str | Path = str(rng.choice(["engine", "pulsed"]))
    model = background = None
    if recordings.saws:
        saw, model = recordings.saws[rng.integers(len(recordings.saws))]
        sound = saw if kind == "few" or rng.random() < 0.7 else sound
    names = list(recordings.weather)
    name = names[number // len(KINDS) % len(names)] if names else None
    if name and (kind == "weather" or rng.random() < 0.5):
        background = recordings.weather[name]
    return Case(
        kind,
        layout,
        positions,
        ground,
        int(rng.integers(2**31)),
        sound,
        model,
        background,
        place,
        _level_db(kind, BACKGROUND_DB + losses_db, rng),
        shot_place,
        shot_during=bool(rng.random() < 0.5),
        rise_s=_DAWN_S if name == "birds" else float(rng.choice(_RISES_S)),
    )


def _level_db(kind: str, even_db: Floats, rng: np.random.Generator) -> float:
    """`even_db` are the levels that match the background at each mote, nearest first."""
    if kind == "few":
        return float(min(even_db[0] + rng.uniform(*_FEW_DB), even_db[3]))
    loud_db = float(max(SAW_DB, even_db[-1] + _BY_ALL_DB))
    if kind == "strict":
        return loud_db
    return rng.uniform(min(even_db[3] + _BARELY_DB, loud_db), loud_db + 10)


def _places_by_a_mote(positions: Floats, rng: np.random.Generator, count: int) -> list[Position]:
    away = rng.uniform(*_BY_A_MOTE_M, count) * np.exp(2j * np.pi * rng.random(count))
    places = rng.choice(positions, count) + np.column_stack([away.real, away.imag])
    return [(x, y) for x, y in places.tolist()]


def _places_outside(positions: Floats, rng: np.random.Generator, count: int) -> list[Position]:
    outline = Layout(positions).hull
    nearest, furthest = map(math.log, _OUTSIDE_M)
    beyond_m = np.exp(rng.uniform(nearest, furthest, count))
    rims = shapely.get_exterior_ring(shapely.buffer(outline, beyond_m))
    places = shapely.line_interpolate_point(rims, rng.random(count), normalized=True)
    return [(x, y) for x, y in shapely.get_coordinates(places).tolist()]
