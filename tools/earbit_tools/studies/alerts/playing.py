"""Runs one case on emulated boards."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbit.site import Site
from earbit_hil import sounds
from earbit_hil.field import Source
from earbit_tools.rehearsal.stage import Stage
from earbit_tools.rehearsal.trials import LASTING_S, SoundTrial, TrialSound, play
from earbit_tools.studies.alerts.cases import BACKGROUND_DB, SHOT_DB, Case

_SOUND_S = 60  # half a rehearsal's, on sites that also get a shot
_SHOT_AFTER_S = 35  # of the sound's start, by when it has its incident
_WEATHER_RISE_DB = 20  # over the background that the motes have learnt
_WEATHER_STAYS_S = 120  # after the rise: as long as a rehearsal's lasting sound


@dataclass
class Outcome:
    """Its trials' sounds have lost their waves, to be small."""

    case: Case
    lasting: SoundTrial | None = None
    shot: SoundTrial | None = None
    false_incidents: int = 0


def run_case(case: Case) -> Outcome:
    motes: dict[str, object] = {"details": case.kind != "strict", "relays": False}
    if case.model:
        motes["model"] = str(case.model)
    ids = [f"m{number}" for number in range(len(case.positions))]
    with tempfile.TemporaryDirectory(prefix="earbit-") as folder:
        site = Site.create(Path(folder) / "site", ids, case.positions, None, {"motes": motes})
        with Stage(site, case.ground, seed=case.seed) as stage:
            return perform(stage, case)


def perform(stage: Stage, case: Case) -> Outcome:
    breeze = sounds.breeze(case.seed)
    background = sounds.recording(case.background) if case.background else breeze
    outcome = Outcome(case)
    if case.kind == "weather":
        stage.settle(breeze, BACKGROUND_DB)
        _bring_weather(stage, background, case.rise_s)
    else:
        stage.settle(background, BACKGROUND_DB)
        _play_sounds(stage, outcome)
    trials = [trial for trial in (outcome.lasting, outcome.shot) if trial]
    outcome.false_incidents = len(stage.told) - sum(len(trial.told) for trial in trials)
    for trial in trials:
        trial.sound = TrialSound(
            trial.sound.kind, trial.sound.name, breeze[:0], trial.sound.level_db
        )
    return outcome


def _bring_weather(stage: Stage, wave: sounds.Wave, rise_s: float) -> None:
    stage.world.sound.set_background(wave, BACKGROUND_DB)
    for share in np.linspace(0, 1, round(rise_s) + 1)[1:]:
        stage.world.sound.background_db = BACKGROUND_DB + _WEATHER_RISE_DB * share
        stage.run(1)
    stage.run(_WEATHER_STAYS_S)


def _play_sounds(stage: Stage, outcome: Outcome) -> None:
    case = outcome.case
    sound = TrialSound("lasting", Path(case.sound).name, _wave(case), case.level_db)
    if case.kind in ("few", "strict"):
        outcome.lasting = play(stage, sound, case.place, LASTING_S)
        return
    shot = TrialSound("shot", "shot", sounds.shot(case.seed), SHOT_DB)
    if not case.shot_during:
        outcome.shot = play(stage, shot, case.shot_place)
        outcome.lasting = play(stage, sound, case.place, _SOUND_S)
        return
    at_s = stage.world.now_s + _SHOT_AFTER_S + stage.rng.random()
    stage.world.sound.add(Source(shot.wave, case.shot_place, shot.level_db, at_s, loop=False))
    outcome.lasting = lasting = play(stage, sound, case.place, _SOUND_S)
    bangs = [one for one in lasting.told if one.opening.bang and one.opened_s > at_s]
    outcome.shot = SoundTrial(shot, case.shot_place, at_s, bangs)
    lasting.told = [one for one in lasting.told if one not in bangs]


def _wave(case: Case) -> sounds.Wave:
    if isinstance(case.sound, Path):
        return sounds.recording(case.sound)
    engine = sounds.engine(case.seed)
    return np.concatenate([engine, 0 * engine]) if case.sound == "pulsed" else engine
