"""How well `earbit survey` places motes whose records are wrong. A run is one site and one walk.

The sound here is not the survey's own model of it: the wind carries it exactly, motes hang at
different heights, and echoes are spread evenly.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from earbit.calibration.survey import Clap, Onsets, survey
from earbit.model.readings import Floats
from earbit_tools.studies.bench import Bench
from earbit_tools.studies.summary import Row

_WALK_S = 400  # from one spot to the next
_LISTENED_S = 180  # to either side of a clap, as from a store


@dataclass(frozen=True)
class Case:
    motes: int = 60
    spacing_m: float = 220.0
    shape: str = "grid"
    """grid, road or ring."""
    record_sd_m: float = 20.0
    swaps: int = 2
    lost: int = 1
    """Motes that are 200 to 500 m from their records."""
    spots: int = 10
    claps: int = 1
    """At each spot."""
    reach_m: float = 1500.0
    """Half of the motes this far away hear a clap."""
    noted_sd_m: float = 3.0
    wrong_notes: int = 0
    """So many spots are noted 100 to 400 m off, and as many others 20 minutes late."""
    unnoted: int = 0
    """Shots at unknown places, on other days."""
    clock_sd_s: float = 0.007
    """Half of the variance lasts, and half is new at each spot."""
    echoes: float = 0.1
    """The share of paths on which the onset is 20 to 300 ms late."""
    strays: float = 0.01
    """From each mote, a second."""


CASES = {
    "forest": Case(),
    "three claps a spot": Case(claps=3),
    "two wrong notes": Case(wrong_notes=1),
    "heard to 400 m": Case(reach_m=400),
    "heard to 400 m, 30 spots": Case(reach_m=400, spots=30),
    "30 shots, no claps": Case(spots=0, unnoted=30),
    "9 motes": Case(motes=9, spacing_m=100, swaps=1, lost=0),
    "50 m apart": Case(motes=36, spacing_m=50),
    "250 motes": Case(motes=250, spacing_m=150),
    "road": Case(motes=20, spacing_m=100, shape="road", swaps=1),
    "ring": Case(motes=24, spacing_m=150, shape="ring", swaps=1),
    "records right": Case(record_sd_m=0, swaps=0, lost=0),
}


class Walk(NamedTuple):
    """What a survey is given, and the truth."""

    records: Floats
    onsets: Onsets
    claps: list[Clap]
    places: Floats
    swapped: set[frozenset[int]]
    lost: set[int]


def run(bench: Bench) -> list[Row]:
    runs = bench.runs(5)
    tasks = [(case, [bench.seed, number]) for case in CASES.values() for number in range(runs)]
    trials = bench.map(trial, tasks, "Surveys")
    return [
        {"case": name} | summary(trials[index * runs : (index + 1) * runs])
        for index, name in enumerate(CASES)
    ]


def trial(case: Case, seed: list[int]) -> dict[str, Floats]:
    walk = simulate(case, np.random.default_rng(seed))
    found = survey(walk.records, walk.onsets, walk.claps)
    motes = list(enumerate(found.motes))
    named = {frozenset((at, mote.swapped_with)) for at, mote in motes if mote.finding == "swapped"}
    misplaced = {at for at, mote in motes if mote.finding == "misplaced"}
    before_m = np.hypot(*(walk.records - walk.places).T)
    astray = walk.lost.union(*walk.swapped, np.flatnonzero(before_m > 3 * case.record_sd_m + 10))
    return {
        "before_m": before_m,
        "after_m": np.hypot(*(found.positions - walk.places).T),
        "radius_m": np.array([mote.radius_m for mote in found.motes]),
        "swaps": np.array([pair in named for pair in walk.swapped]),
        "lost": np.array([mote in misplaced for mote in walk.lost]),
        "false": np.array([len(named - walk.swapped) + len(misplaced - astray)]),
    }


def summary(trials: list[dict[str, Floats]]) -> Row:
    pooled = {key: np.concatenate([one[key] for one in trials]) for key in trials[0]}
    before_m, after_m = pooled["before_m"], pooled["after_m"]
    return {
        "before_m": round(float(np.median(before_m)), 1),
        "after_m": round(float(np.median(after_m)), 1),
        "radius_m": round(float(np.median(pooled["radius_m"])), 1),
        "held": round(float(np.mean(after_m <= pooled["radius_m"])), 3),
        "worse": round(float(np.mean(after_m > before_m + 1)), 3),
        "swaps_named": f"{pooled['swaps'].sum():.0f}/{len(pooled['swaps'])}",
        "lost_named": f"{pooled['lost'].sum():.0f}/{len(pooled['lost'])}",
        "named_falsely": int(pooled["false"].sum()),
    }


def simulate(case: Case, rng: np.random.Generator) -> Walk:
    places = _layout(case) + rng.normal(0, case.spacing_m / 10, (case.motes, 2))
    records = places + rng.normal(0, case.record_sd_m, places.shape)
    chosen = rng.permutation(case.motes)
    pairs, lost = chosen[: 2 * case.swaps].reshape(-1, 2), chosen[case.motes - case.lost :]
    records[pairs] = records[pairs[:, ::-1]]
    records[lost] += _steps(rng, len(lost), 200, 500)
    spots = _spread_out(places, case.spots, rng)
    shots = places[rng.integers(case.motes, size=case.unnoted)]
    sources = np.vstack([spots, shots]) + _steps(rng, case.spots + case.unnoted, 0, case.spacing_m)
    times_s = np.r_[np.arange(case.spots) * _WALK_S, (1 + np.arange(case.unnoted)) * 86_400.0]
    times_s += _LISTENED_S + rng.uniform(0, 10, len(times_s))
    noted = sources[: case.spots] + rng.normal(0, case.noted_sd_m, (case.spots, 2))
    noted_s = times_s[: case.spots] + rng.uniform(-60, 60, case.spots)
    noted[: case.wrong_notes] += _steps(rng, case.wrong_notes, 100, 400)
    noted_s[case.spots - case.wrong_notes :] += 1200
    claps = [Clap(x, y, time_s) for (x, y), time_s in zip(noted, noted_s, strict=True)]
    onsets = _listen(case, places, sources, times_s, rng)
    return Walk(records, onsets, claps, places, set(map(frozenset, pairs.tolist())), set(lost))


def _layout(case: Case) -> Floats:
    index = np.arange(case.motes)
    if case.shape == "ring":
        angle = 2 * np.pi * index / case.motes
        return case.spacing_m / angle[1] * np.column_stack([np.cos(angle), np.sin(angle)])
    side = case.motes if case.shape == "road" else np.ceil(np.sqrt(case.motes))
    return case.spacing_m * np.column_stack([index % side, index // side]).astype(float)


def _steps(rng: np.random.Generator, count: int, least_m: float, most_m: float) -> Floats:
    angle, length_m = rng.uniform(0, 2 * np.pi, count), rng.uniform(least_m, most_m, count)
    return np.column_stack([length_m * np.cos(angle), length_m * np.sin(angle)])


def _spread_out(places: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each is the farthest of five motes from those before it, as a person might choose."""
    chosen = places[rng.integers(len(places), size=min(count, 1))]
    while len(chosen) < count:
        some = places[rng.integers(len(places), size=5)]
        apart_m = np.linalg.norm(some[:, None] - chosen, axis=2).min(axis=1)
        chosen = np.vstack([chosen, some[apart_m.argmax()]])
    return chosen


def _listen(
    case: Case, places: Floats, sources: Floats, times_s: Floats, rng: np.random.Generator
) -> Onsets:
    """Each mote keeps one onset a round of 1 s."""
    count, clock_s = case.motes, case.clock_sd_s / np.sqrt(2)
    lasting_s, heights_m = rng.normal(0, clock_s, count), rng.uniform(0, 4, count)
    celsius, breeze = rng.uniform(0, 35), rng.normal(0, 2, 2)
    motes, heard_s = [], []
    for index, (source, time_s) in enumerate(zip(sources, times_s, strict=True)):
        if index >= case.spots:
            celsius, breeze = rng.uniform(0, 35), rng.normal(0, 2, 2)
        speed = 331.3 * np.sqrt(1 + (celsius + rng.normal(0, 2)) / 273.15)
        away_m = places - source
        squares = np.square(away_m).sum(axis=1) + heights_m**2
        late_s = lasting_s + rng.normal(0, clock_s, count)
        late_s += (rng.random(count) < case.echoes) * rng.uniform(0.02, 0.3, count)
        reach_m = case.reach_m * rng.lognormal(0, 0.3, count)
        for at_s in time_s + np.cumsum(rng.uniform(2, 5, case.claps)):
            wind = breeze + rng.normal(0, 1, 2)
            # The root of |away - wind t| = speed t.
            along, room = away_m @ wind, speed**2 - wind @ wind
            travel_s = (np.sqrt(along**2 + room * squares) - along) / room
            heard = np.flatnonzero((squares < reach_m**2) & (rng.random(count) < 0.95))
            motes.append(heard)
            heard_s.append((at_s + travel_s + late_s + rng.normal(0, 0.002, count))[heard])
        strays = rng.poisson(case.strays * count * 2 * _LISTENED_S)
        motes.append(rng.integers(count, size=strays))
        heard_s.append(time_s + rng.uniform(-_LISTENED_S, _LISTENED_S, strays))
    mote, time = np.concatenate(motes), np.concatenate(heard_s)
    _, kept = np.unique(np.floor(time) * count + mote, return_index=True)
    return Onsets.of(mote[kept], time[kept])
