"""A map of a rehearsal's hits and misses."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from earbit_tools.figures import COLOURS, label_motes, literal, new_figure
from earbit_tools.rehearsal.script import Rehearsal
from earbit_tools.rehearsal.stage import Stage
from earbit_tools.rehearsal.trials import SoundTrial

_GATEWAY, _MISS, _HIT, _FALSE = COLOURS[:4]
_MARKERS = {"lasting": "o", "shot": "*"}


def draw(rehearsal: Rehearsal, title: str, path: Path) -> None:
    stage, trials = rehearsal.stage, rehearsal.trials
    figure, axes = new_figure(panel_inches=(7.5, 7))
    positions, ids = stage.site.roster.positions, stage.site.roster.ids
    absent = np.isin(ids, [*stage.unreached, *rehearsal.killed])
    axes.scatter(*positions[~absent].T, s=14, color="k", label="Mote")
    if absent.any():
        axes.scatter(*positions[absent].T, s=30, marker="x", color="k", label="Mote not heard")
    axes.scatter(
        *np.transpose(stage.gateways), s=45, marker="^", color=_GATEWAY, label="Gateway", zorder=0
    )
    _draw_tree(axes, stage)
    label_motes(axes, ids, positions)
    for number, trial in enumerate(trials, 1):
        _draw_trial(axes, number, trial)
    for told in rehearsal.false_incidents:
        axes.scatter(
            told.latest.x, told.latest.y, s=90, marker="D", color=_FALSE, label="False incident"
        )
    shown = np.vstack([positions, stage.gateways, *(trial.place for trial in trials)])
    middle, half = (shown.min(axis=0) + shown.max(axis=0)) / 2, np.ptp(shown, axis=0) / 2
    xlim, ylim = middle[:, None] + np.outer(half + max(0.25 * half.max(), 10), (-1, 1))
    axes.set(xlabel="x (m)", ylabel="y (m)", xlim=xlim, ylim=ylim, aspect="equal")
    axes.ticklabel_format(style="plain", useOffset=False)
    alerted = sum(trial.alerted for trial in trials)
    axes.set_title(f"{literal(title)}: {alerted} of {len(trials)} sounds raised an alert")
    handles, labels = axes.get_legend_handles_labels()
    keys = dict(zip(labels, handles, strict=True))
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, bbox_inches="tight")


def _draw_tree(axes: Any, stage: Stage) -> None:
    places = {name: board.position for name, board in stage.motes.items() if board.powered}
    for name, mote in stage.fleet.items():
        if mote.link_quality is not None and name in places:
            nearest = min(stage.gateways, key=partial(math.dist, places[name]))
            if end := places.get(mote.parent) if mote.parent else nearest:
                line = np.transpose([places[name], end])
                axes.plot(*line, color="0.75", linewidth=0.7, zorder=-1, label="Link to parent")


def _draw_trial(axes: Any, number: int, trial: SoundTrial) -> None:
    colour, kind = _HIT if trial.alerted else _MISS, trial.sound.kind
    label = (
        f"{'Shot' if kind == 'shot' else 'Lasting sound'}: {'alert' if trial.alerted else 'missed'}"
    )
    size = 170 if kind == "shot" else 70
    axes.scatter(*trial.place, s=size, marker=_MARKERS[kind], color=colour, label=label, zorder=3)
    axes.annotate(number, trial.place, (6, -10), textcoords="offset points", color=colour, size=9)
    for incident in (told.latest for told in trial.told):
        line = [trial.place[0], incident.x], [trial.place[1], incident.y]
        axes.plot(
            *line, "+-", markevery=[1], color=colour, linewidth=1, label="Where it was placed"
        )
        rim = complex(incident.x or 0, incident.y or 0)
        rim += (incident.radius_m or 0) * np.exp(np.linspace(0, 2j * np.pi, 120))
        axes.plot(rim.real, rim.imag, color=colour, linewidth=0.7, alpha=0.35, label="Its radius")
