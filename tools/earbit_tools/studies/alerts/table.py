"""Runs the cases, and sums them up as one row for each measure."""

import statistics
from collections.abc import Iterator, Sequence

from earbit_tools.rehearsal.trials import SoundTrial
from earbit_tools.results_folder import write_table
from earbit_tools.studies.alerts.cases import draw_case
from earbit_tools.studies.alerts.playing import Outcome, run_case
from earbit_tools.studies.alerts.recordings import Recordings, read_recordings
from earbit_tools.studies.alerts.sites import LAYOUTS
from earbit_tools.studies.bench import Bench
from earbit_tools.studies.summary import Row

_ENOUGH_MOTES = 4  # to be sure of a sound that no mote can name


def run(bench: Bench) -> list[Row]:
    recordings = read_recordings(bench.data, bench.folder) if bench.data else Recordings()
    cases = [(draw_case(number, bench.seed, recordings),) for number in range(bench.runs(140))]
    outcomes = bench.map(run_case, cases, "Sites")
    write_table(bench.folder / "runs.csv", [row for one in outcomes for row in runs_of(one)])
    return rows_of(outcomes)


def runs_of(outcome: Outcome) -> Iterator[Row]:
    case = outcome.case
    site: Row = {"case": case.kind, "layout": case.layout, "motes": len(case.positions)}
    site |= {"ground": case.ground, "background": case.background and case.background.stem}
    site["false_incidents"] = outcome.false_incidents
    trials = [trial for trial in (outcome.lasting, outcome.shot) if trial]
    yield from (site | trial.record() for trial in trials) if trials else [site]


def rows_of(outcomes: Sequence[Outcome]) -> list[Row]:
    lasting = [(one.case, one.lasting) for one in outcomes if one.lasting]
    shots = [(one.case, one.shot) for one in outcomes if one.shot]
    detailed = [
        (case, trial) for case, trial in lasting if case.kind != "strict" and trial.heard_by
    ]
    groups = {
        "lasting, heard by 4 or more": [t for _, t in detailed if t.heard_by >= _ENOUGH_MOTES],
        "saws heard by 1 to 3": [
            trial
            for case, trial in detailed
            if trial.heard_by < _ENOUGH_MOTES and not isinstance(case.sound, str)
        ],
        "shots": [trial for case, trial in shots if not case.shot_during],
        "shots during a lasting sound": [trial for case, trial in shots if case.shot_during],
        "one-bit mode, heard by all": [trial for case, trial in lasting if case.kind == "strict"],
        "lasting, inside": [trial for case, trial in detailed if case.kind != "outside"],
        "lasting, outside": [trial for case, trial in detailed if case.kind == "outside"],
    }
    for layout in LAYOUTS:
        groups[f"lasting, {layout}"] = [trial for case, trial in detailed if case.layout == layout]
    rows = [{"measure": name} | _figures(trials) for name, trials in groups.items() if trials]
    for name, is_weather in ("weather", True), ("before a sound", False):
        alarms = [one.false_incidents for one in outcomes if (not one.lasting) == is_weather]
        if alarms:
            rows.append(dict.fromkeys(rows[0] if rows else ()) | _false_figures(name, alarms))
    return rows


def _figures(trials: list[SoundTrial]) -> Row:
    """`held` is how often the 95% radius holds: at the alert, at the end, and for each fix."""
    told = [trial for trial in trials if trial.told]
    fixes = [_share([t.is_held_by(fix) for fix in t.fixes]) for t in told if t.fixes]
    return {
        "trials": len(trials),
        "alerted": _share([trial.alerted for trial in trials]),
        "once": _share([len(trial.told) == 1 for trial in trials]),
        "delay_s": _median([trial.delay_s or 0 for trial in told]),
        "error_m": _median([trial.error_m(trial.told[0].latest) for trial in told]),
        "held_first": _share([trial.is_held_by(trial.told[0].opening) for trial in told]),
        "held_last": _share([trial.is_held_by(trial.told[0].latest) for trial in told]),
        "held_fixes": _share([share or 0 for share in fixes]),
    }


def _false_figures(name: str, alarms: list[int]) -> Row:
    return {"measure": name, "trials": len(alarms), "alerted": _share([n > 0 for n in alarms])}


def _share(values: Sequence[float]) -> float | None:
    return round(statistics.fmean(values), 3) if values else None


def _median(values: Sequence[float]) -> float | None:
    return round(statistics.median(values), 1) if values else None
