"""Saws, engines and shots among emulated motes 220 m apart, placed with onsets and without."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from earbit.errors import InputError
from earbit.model.readings import Readings
from earbit.site import Site
from earbit_hil import sounds
from earbit_hil.field import Source
from earbit_tools.rehearsal.stage import Stage
from earbit_tools.rehearsal.trials import random_places
from earbit_tools.studies.alerts.cases import BACKGROUND_DB, SAW_DB, SHOT_DB
from earbit_tools.studies.alerts.sites import lay_out
from earbit_tools.studies.timing.placed import Placed, fixes_of, scored

_MOTES, _SPACING_M = 16, 220  # a corner of a forest: no more than these hear a saw
_SAWS, _SHOTS = 4, 3  # on each site
_LASTING_S = 30
_CLOSING_S = 2  # until a round has reached the host
_CROSSING_S = 8  # in which a sound leaves the site, and its rounds come in


def sites(count: int, seed: int, data: Path | None) -> list[tuple[list[int], list[Path]]]:
    """Each one's seed and recordings. Without `data` there are no saws."""
    saws = sorted((data / "esc10" / "chainsaw").glob("*")) if data else []
    if data and not saws:
        raise InputError(f"{data / 'esc10' / 'chainsaw'} holds no recordings")
    turns = [saws[turn % len(saws)] for turn in range(count * _SAWS * bool(saws))]
    return [([seed, number], turns[number::count]) for number in range(count)]


def place(seed: list[int], saws: list[Path]) -> list[Placed]:
    rng = np.random.default_rng(seed)
    positions, number = lay_out("grid", _MOTES, _SPACING_M, rng), int(rng.integers(2**31))
    played = [("saws", sounds.recording(saw)) for saw in saws]
    played += [("steady engines", sounds.engine(number))]
    played += [("shots", sounds.shot(number + shot)) for shot in range(_SHOTS)]
    rounds: list[tuple[int, Readings]] = []
    placed = []
    with tempfile.TemporaryDirectory(prefix="earbit-") as folder:
        ids, direct = [f"m{n}" for n in range(_MOTES)], {"motes": {"relays": False}}
        site = Site.create(Path(folder) / "site", ids, positions, None, direct)
        with Stage(site, "forest", seed=number) as stage:
            stage.settle(sounds.breeze(number), BACKGROUND_DB)
            stage.watchers.append(lambda told: rounds.append((told.round.number, told.round.bits)))
            for (kind, wave), at in zip(
                played, random_places(positions, rng, len(played)), strict=True
            ):
                rounds.clear()
                stage.run(_CROSSING_S)
                is_shot, start_s = kind == "shots", stage.world.now_s + rng.random()
                level_db = SHOT_DB if is_shot else SAW_DB
                source = stage.world.sound.add(
                    Source(wave, at, level_db, start_s, loop=not is_shot)
                )
                stage.run(_CROSSING_S if is_shot else _LASTING_S + _CLOSING_S)
                untimed = [(n, replace(readings, onset_s=None)) for n, readings in rounds]
                for measure, some in (kind, rounds), (f"{kind}, without onsets", untimed):
                    placed.append(scored(measure, fixes_of(positions, some, is_shot)[-1:], at))
                stage.world.sound.sources.remove(source)
                stage.run(0 if is_shot else _CROSSING_S)
    return placed
