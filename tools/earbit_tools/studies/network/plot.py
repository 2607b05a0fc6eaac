"""A row of panels for each site: how soon fired rounds arrive, at what cost, and for how long."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from earbit_tools.figures import COLOURS, new_figure
from earbit_tools.studies.network.contest import METHODS, Score
from earbit_tools.studies.network.trials import HOLD_S
from earbit_tools.studies.plots import add_legend

_COLOUR_OF = dict(zip(METHODS, COLOURS, strict=False))


def contest_figure(groups: dict[tuple[str, str], list[Score]]) -> Any:
    sites = list(dict.fromkeys(site for site, _ in groups))
    figure, panels = new_figure(len(sites), 3, (4, 3.1), squeeze=False)
    for (site, method), scores in groups.items():
        delays, currents, lives = panels[sites.index(site)]
        style = {"color": _COLOUR_OF[method], "label": method}
        _draw_delays(delays, scores, style)
        _draw_currents(currents, scores, style)
        days = [score.first_dead_days for score in scores]
        lives.barh(method, np.mean(days), **style)
        lives.plot(days, [method] * len(days), "k|")
    for site, (delays, currents, lives) in zip(sites, panels, strict=True):
        delays.set_title(site.capitalize(), loc="left", weight="bold")
        delays.set(xlabel="Delay (s)", ylabel="Share of fired rounds at the host", ylim=(0, 1.02))
        currents.set(xlabel="Motes, busiest first", ylabel="Radio's mean current (mA)")
        delays.xaxis.set_major_formatter("{x:g}")
        currents.yaxis.set_major_formatter("{x:g}")
        lives.set(xlabel="Days to the first empty battery (marks: each run)")
        lives.invert_yaxis()
    add_legend(figure)
    return figure


def _draw_delays(axes: Any, scores: Sequence[Score], style: dict[str, str]) -> None:
    delays_s = np.sort(np.concatenate([score.delays_s for score in scores]))
    times_s = np.geomspace(1, HOLD_S)
    axes.semilogx(times_s, np.searchsorted(delays_s, times_s, "right") / len(delays_s), **style)
    axes.grid(alpha=0.25)


def _draw_currents(axes: Any, scores: Sequence[Score], style: dict[str, str]) -> None:
    motes = min(len(score.radio_ma) for score in scores)
    ranked_ma = np.mean([-np.sort(-score.radio_ma)[:motes] for score in scores], axis=0)
    axes.semilogy(1 + np.arange(motes), ranked_ma, **style)
    axes.grid(alpha=0.25)
