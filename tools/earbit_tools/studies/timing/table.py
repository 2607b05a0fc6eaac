"""Runs both parts, and sums each measure up as one row."""

import math
from collections.abc import Sequence

import numpy as np

from earbit_tools.studies.bench import Bench
from earbit_tools.studies.summary import Row
from earbit_tools.studies.timing import forest, pittsburgh
from earbit_tools.studies.timing.placed import Placed

_WITHIN_M = (7.5, 15)  # half of ShotSpotter's own figure, and that figure


def run(bench: Bench) -> list[Row]:
    placed = []
    if bench.data:
        tests = pittsburgh.read_tests(bench.data / "shotspotter-pittsburgh")
        placed += bench.map(pittsburgh.place, [(one, bench.seed) for one in tests], "Live fire")
    sites = forest.sites(bench.runs(8), bench.seed, bench.data)
    placed += bench.map(forest.place, sites, "Sites")
    groups: dict[str, list[Placed]] = {}
    for some in placed:
        for one in some:
            groups.setdefault(one.measure, []).append(one)
    return [{"measure": name} | _figures(group) for name, group in groups.items()]


def _figures(group: Sequence[Placed]) -> Row:
    """A sound that got no fix counts as infinitely far off."""
    errors_m = np.array([one.error_m for one in group])
    counted = [one.is_counted for one in group if one.is_counted is not None]
    figures: Row = {"sounds": len(group), "placed": sum(map(math.isfinite, errors_m))}
    figures["error_m"] = round(float(np.median(errors_m)), 1)
    for most_m in _WITHIN_M:
        figures[f"within_{most_m:g}_m"] = round(float(np.mean(errors_m <= most_m)), 3)
    figures["radius_m"] = round(float(np.median([one.radius_m for one in group])), 1)
    figures["held"] = round(float(np.mean([one.is_held for one in group])), 3)
    figures["counted"] = round(float(np.mean(counted)), 3) if counted else None
    return figures
