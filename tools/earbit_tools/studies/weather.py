"""False incidents on a site with gusts and showers but no source. A run is one day."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from earbit.locator import Locator
from earbit.model.incidents import IncidentEvent
from earbit.model.readings import Floats
from earbit.pipeline import COAST_S, Pipeline
from earbit.scene import Field, Scene, Weather
from earbit_tools.studies.bench import Bench
from earbit_tools.studies.summary import Row

SITE = Scene(motes=100, size_m=300, false_alarm_rate=0.01)
ROUNDS_PER_DAY = 86_400  # of one second
_BLOCK_ROUNDS = 1000  # of calm, drawn at once; it bounds memory
_COUNTS = (
    "rounds",
    "weather_rounds",
    "site_noise_rounds",
    "detections",
    "false_incidents",
    "near_weather",
)


def run(bench: Bench) -> list[Row]:
    """Weeks take turns between motes that tell their levels, and one-bit mode."""
    days = bench.runs(70)
    tasks = [
        (min(7, days - first) * ROUNDS_PER_DAY, [bench.seed, first], None, first % 2 == 0)
        for first in range(0, days, 7)
    ]
    weeks = bench.map(listen, tasks, "Weeks")
    labels: list[Row] = [
        {"week": str(week), "details": task[-1]} for week, task in enumerate(tasks, 1)
    ]
    labels.append({"week": "all", "details": None})
    weeks.append(sum(weeks, Counter[str]()))
    return [
        label | {key: counts[key] for key in _COUNTS}
        for label, counts in zip(labels, weeks, strict=True)
    ]


def listen(
    rounds: int, seed: list[int], weather: Weather | None = None, details: bool = False
) -> Counter[str]:
    """Every round of 1 s goes through a pipeline with default settings, on a layout of its own.

    `near_weather` counts the false incidents that began within `COAST_S` of a gust or a shower.
    The others are chance, which the site's false-alarm rate allows once a week.
    """
    rng = np.random.default_rng(seed)
    field = SITE.deploy(rng)
    pipeline = Pipeline(Locator(field.positions, false_alarm_rate=SITE.false_alarm_rate))
    counts = Counter[str]()
    in_weather: list[bool] = []
    events: list[IncidentEvent] = []
    for noise_db in _noise(rng, field, rounds, weather or Weather()):
        in_weather += (noise_db.max(axis=1) > 0).tolist()
        reports = field.report(rng, np.zeros_like(noise_db), noise_db=noise_db)
        for bits, level_db in zip(*reports, strict=True):
            result = pipeline.step(counts["rounds"], bits, level_db=level_db if details else None)
            events += result.events
            counts["rounds"] += 1
            counts["detections"] += result.detected
            counts["site_noise_rounds"] += result.site_noise
    events += pipeline.finish()
    starts = [incident.first_round for change, incident in events if change == "opened"]
    near = round(COAST_S)
    counts["weather_rounds"] = sum(in_weather)
    counts["false_incidents"] = len(starts)
    counts["near_weather"] = sum(any(in_weather[max(0, n - near) : n + near + 1]) for n in starts)
    return counts


def _noise(
    rng: np.random.Generator, field: Field, rounds: int, weather: Weather
) -> Iterator[Floats]:
    """The rise of the noise in all rounds, as blocks of shape (some rounds, motes)."""
    motes, done = len(field.positions), 0
    for start, rise_db in weather.spells(rng, field.positions, rounds):
        yield from _calm(start - done, motes)
        yield rise_db
        done = start + len(rise_db)
    yield from _calm(rounds - done, motes)


def _calm(rounds: int, motes: int) -> Iterator[Floats]:
    for first in range(0, rounds, _BLOCK_ROUNDS):
        yield np.zeros((min(_BLOCK_ROUNDS, rounds - first), motes))
