"""ShotSpotter's live-fire tests, cut down to what motes would have told."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from earbit.files.table import read_table
from earbit.model.readings import Floats, Readings, codes_of
from earbit_tools.studies.timing.placed import Placed, fixes_of, scored

_CLOCK_SD_S = 0.01  # twice what motes keep to
_SURVEY_M = 2.5  # the firing positions are from a phone's GPS
_FEW = 6  # the fewest sensors from which ShotSpotter gives its own figure
# To tell which sensors heard a shot: the speed of sound that day, and the slack around it.
_SPEED_M_S, _SLACK_S = 331, 0.1
_QUIET_ROUNDS = 3  # before the first pulse


class Test(NamedTuple):
    number: int
    shots: int
    place: Floats
    positions: Floats
    """Of all the site's sensors."""
    sensors: NDArray[np.intp]
    """This and the rest have an entry for each pulse."""
    times_s: Floats
    snrs_db: Floats


def read_tests(folder: Path) -> list[Test]:
    sensors = _columns(folder / "sensors.csv", ["id", "site"], ["x", "y"])
    tests = _columns(folder / "tests.csv", ["site"], ["test", "shots", "x", "y"])
    pulses = _columns(folder / "pulses.csv", ["mote"], ["test", "time_s", "snr_db"])
    found = []
    for site, number, shots, x, y in zip(*tests.values(), strict=True):
        here = sensors["site"] == site
        index_of = {name: index for index, name in enumerate(sensors["id"][here])}
        own = (pulses["test"] == number) & np.isin(pulses["mote"], list(index_of))
        positions = np.column_stack([sensors["x"][here], sensors["y"][here]])
        heard = np.array([index_of[name] for name in pulses["mote"][own]])
        details = pulses["time_s"][own], pulses["snr_db"][own]
        found.append(Test(int(number), int(shots), np.array([x, y]), positions, heard, *details))
    return found


def place(test: Test, seed: int) -> list[Placed]:
    """With all sensors, and with six of those that heard it."""
    rng = np.random.default_rng([seed, test.number])
    choices = {"live fire": np.arange(len(test.positions))}
    if len(hearing := _hearing(test)) >= _FEW:
        choices["live fire, six sensors"] = rng.choice(hearing, _FEW, replace=False)
    placed = []
    for measure, chosen in choices.items():
        fixes = fixes_of(test.positions[chosen], _rounds(test, chosen, rng), bang=True)
        one = scored(measure, fixes, test.place, _SURVEY_M)
        placed.append(one._replace(is_counted=len(fixes) == test.shots))
    return placed


def _columns(path: Path, texts: list[str], numbers: list[str]) -> dict[str, NDArray]:
    table = read_table(path, {name: [name.replace("_", "")] for name in texts + numbers})
    columns = {name: table[name].convert(str, "", object) for name in texts}
    return columns | {name: table[name].numbers() for name in numbers}


def _hearing(test: Test) -> NDArray[np.intp]:
    """The sensors with a pulse of the best-heard shot."""
    left_s = test.times_s - np.hypot(*(test.positions[test.sensors] - test.place).T) / _SPEED_M_S
    together = np.abs(left_s[:, None] - left_s) <= _SLACK_S
    return np.unique(test.sensors[together[together.sum(axis=1).argmax()]])


def _rounds(
    test: Test, chosen: NDArray[np.intp], rng: np.random.Generator
) -> list[tuple[int, Readings]]:
    """Each sensor tells its clearest pulse of each round, by a wrong clock."""
    clocks_s = rng.normal(0, _CLOCK_SD_S, len(test.positions))
    times_s = test.times_s + clocks_s[test.sensors]
    times_s += _QUIET_ROUNDS + rng.random() - times_s.min()
    level_db, onset_s = np.full((2, int(times_s.max()) + 2, len(test.positions)), np.nan)
    for pulse in test.snrs_db.argsort(kind="stable"):
        at = int(times_s[pulse]), test.sensors[pulse]
        level_db[at], onset_s[at] = max(test.snrs_db[pulse], 0), times_s[pulse] % 1
    told = zip(level_db[:, chosen], onset_s[:, chosen], strict=True)
    return list(enumerate(Readings(codes_of(np.isfinite(one[0]) * 1.0), *one) for one in told))
