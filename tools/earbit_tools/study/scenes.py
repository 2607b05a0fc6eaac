"""Every method in the five scenes, beside Red-S with the best sigma and C in hindsight."""

import itertools

from earbit.localizers import METHODS
from earbit.scene import SCENES
from earbit_tools.study.bench import Bench
from earbit_tools.study.methods import Builtin
from earbit_tools.study.plots import sweep_figure
from earbit_tools.study.summary import Row, summarise
from earbit_tools.study.trials import Setting, score_settings

SIGMAS_M = (5, 7, 10, 14, 20, 28, 40)
PENALTIES = (0.125, 0.25, 0.5, 1, 2, 4, 8, 16, 32)
TUNED = "tuned red-s"


def run(bench: Bench) -> list[Row]:
    methods = [Builtin(name, name) for name in METHODS]
    methods += [
        Builtin(TUNED, "red-s", {"sigma": sigma, "c": c, "edge": "none"})
        for sigma, c in itertools.product(SIGMAS_M, PENALTIES)
    ]
    settings = [Setting(scene, methods, runs_per_layout=10) for scene in SCENES.values()]
    scores = score_settings(bench, settings, bench.runs(1000), "Five scenes")
    rows = []
    for scene, setting, score in zip(SCENES, settings, scores, strict=True):
        best: dict[str, Row] = {}
        for method, row in zip(methods, summarise(setting, score, scene=scene), strict=True):
            if method.name not in best or row["mse_m2"] < best[method.name]["mse_m2"]:
                best[method.name] = row | {key: method.options.get(key) for key in ("sigma", "c")}
        tuned = best[TUNED]["mse_m2"]
        rows += [row | {"to_tuned": round(row["mse_m2"] / tuned, 3)} for row in best.values()]
    bench.save(sweep_figure(rows, "scene"), "scenes")
    return rows
