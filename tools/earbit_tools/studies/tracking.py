"""How much tracking gains over single fixes, for a source that moves steadily."""

import math

import numpy as np

from earbit.locator import Locator
from earbit.model.readings import Floats
from earbit.pipeline import Pipeline
from earbit.scene import SCENES, Scene
from earbit_tools.figures import new_figure
from earbit_tools.studies import plots
from earbit_tools.studies.bench import Bench
from earbit_tools.studies.statistics import mean_interval
from earbit_tools.studies.summary import Row, rounded

# The rounds in which the source crosses 80 m of the site.
CROSSING_ROUNDS = (160, 80, 40)
_PATH_M = 80


def run(bench: Bench) -> list[Row]:
    runs = bench.runs(20)
    points = [(name, rounds) for name in SCENES for rounds in CROSSING_ROUNDS]
    tasks = [(SCENES[name], n, [bench.seed, run]) for name, n in points for run in range(runs)]
    crossings = iter(bench.map(cross, tasks, "Crossings"))
    rows = []
    for name, rounds in points:
        scores = np.concatenate([next(crossings) for _ in range(runs)], axis=1)
        for method, (errors, covered, _) in zip(("single", "tracked"), scores.mT, strict=True):
            mse, low, high = mean_interval(errors, rounds)
            figures = {"mse_m2": mse, "mse_low_m2": low, "mse_high_m2": high}
            figures |= {"to_single": mse / scores[0, :, 0].mean(), "coverage": np.nanmean(covered)}
            labels = {"scene": name, "m_per_round": _PATH_M / rounds, "method": method}
            rows.append(labels | rounded(figures))
        rows[-1] |= rounded({"median_speed": np.nanmedian(scores[1, :, 2])})
    figure, panels = new_figure(1, len(CROSSING_ROUNDS), sharey=True)
    for axes, rounds in zip(panels, CROSSING_ROUNDS, strict=True):
        plots.draw_error(axes, [r for r in rows if r["m_per_round"] == _PATH_M / rounds], "scene")
        axes.set_title(f"{_PATH_M / rounds:g} m a round")
    plots.add_legend(figure)
    bench.save(figure, "tracking")
    return rows


def cross(scene: Scene, rounds: int, seed: list[int]) -> Floats:
    """(2, rounds, 3): without and with tracking, the squared error, coverage and speed."""
    rng = np.random.default_rng(seed)
    field, middle = scene.deploy(rng), np.full(2, scene.size_m / 2)
    heading = rng.uniform(0, 2 * math.pi)
    along = (np.arange(rounds) / rounds - 0.5) * _PATH_M
    path = (
        middle + rng.uniform(-10, 10, 2) + np.outer(along, [math.cos(heading), math.sin(heading)])
    )
    heard = [field.bits(rng, source) for source in path]
    scores = np.full((2, rounds, 3), math.nan)
    for score, track in zip(scores, (False, True), strict=True):
        locator = Locator(
            field.positions, false_alarm_rate=scene.false_alarm_rate, assume_source=True
        )
        pipeline = Pipeline(locator, track=track)
        for number, (source, bits) in enumerate(zip(path, heard, strict=True)):
            score[number, 0] = math.dist(source, middle) ** 2
            for fix in pipeline.step(number, bits).fixes[:1]:
                error = math.dist(source, (fix.x, fix.y))
                score[number] = error**2, error <= fix.radius_m, fix.speed_m_s
    return scores
