import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

from earbit_firmware.detectors import make_detector
from earbit_firmware.detectors.sphere import Sphere
from earbit_firmware.detectors.watcher import Watcher, judge_group, moved_attributes
from earbit_protocol.records import FAULT_LEARNING, FAULT_SENSOR
from earbit_tools.listening.fast_sphere import FastSphere, FastWatcher
from support.sound import bits, noise, tone


@pytest.mark.parametrize(("kind", "tolerance"), [(FastSphere, 1e-9), (Sphere, 1e-3)])
@pytest.mark.parametrize(("count", "nu"), [(57, 0.1), (250, 0.05), (33, 0.3)])
def test_the_radius_solves_the_linear_program(kind, tolerance, count, nu):
    points = np.random.default_rng(count).normal(1000, 1, (count, 3))
    weights = np.array([0.1, 0.3, 0.2])
    kernel = np.exp(-(((points[:, None] - points) * weights) ** 2).sum(axis=2))
    centring = np.eye(count) - 1 / count
    norms = np.diag(centring @ kernel @ centring)
    # The primal, in R**2 and the slacks: norms <= R**2 + slack.
    costs = np.append(1, np.full(count, 1 / (nu * count)))
    solution = linprog(costs, -np.column_stack([np.ones(count), np.eye(count)]), -norms)
    sphere = kind(points.tolist(), weights.tolist(), nu)
    assert sphere.radius**2 == pytest.approx(solution.x[0], abs=tolerance)
    assert sphere.distance(points[7].tolist()) ** 2 == pytest.approx(norms[7], abs=tolerance)
    assert sphere.distance([1e30, 0, 0]) ** 2 == pytest.approx(1 + kernel.mean(), abs=tolerance)


def states(values, kind=FastWatcher, **options):
    """For (time, sensor, attribute) readings."""
    watchers = [kind(options, values.shape[2]) for _ in range(values.shape[1])]
    return np.array([[state for state, _ in judge_group(watchers, r)] for r in values.tolist()])


def readings(*shape):
    return np.random.default_rng(0).normal(0, 1, shape)


@pytest.mark.parametrize("method", ["st", "sta"])
def test_neighbours_tell_an_event_from_a_fault(method):
    values = readings(200, 5, 3)
    values[120, :3, 1] += 12
    values[150, :2, 0] -= 12
    found = states(values, method=method)
    assert found[120].tolist() == ["event"] * 3 + ["normal"] * 2
    assert found[150].tolist() == ["outlier"] * 2 + ["normal"] * 3
    assert np.isin(found, ["outlier", "event"]).sum() == 5


def test_the_attribute_radius_sees_an_attribute_leave_the_others():
    values = 5 * readings(300, 1, 1) + 0.1 * readings(300, 1, 4)
    values[280, 0] = [8, -8, 8, -8]
    assert states(values, method="st")[280] == "normal"
    assert states(values, method="sta")[280] == "outlier"


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, 0), (0.1, 1013)])
def test_the_unit_does_not_matter_for_steady_readings(scale, offset):
    values = readings(300, 1, 2)
    values[250, 0, 0] += 9
    assert np.flatnonzero(states(values * scale + offset) == "outlier").tolist() == [250]


def test_an_event_is_not_learnt_but_a_lasting_change_is():
    values = 20 + 0.1 * readings(1200, 1, 2)
    values[300:500, 0, 0] += 10
    values[700:, 0, 1] += 10
    flagged = states(values)[:, 0] == "outlier"
    assert flagged[300:500].all()
    assert not flagged[502:700].any()
    assert flagged[700:940].all()
    assert not flagged[960:].any()


def test_drift_and_a_coarse_sensor_raise_no_alarm():
    time = np.arange(2000)[:, None, None]
    values = 40 + 8 * np.sin(time / 200) + 0.05 * readings(2000, 1, 2)
    values[..., 1] = values[..., 1].round()
    assert (states(values) == "outlier").mean() < 0.005


def test_a_constant_attribute_that_jumps_is_named():
    watcher = Watcher({"window": 40}, 2)
    for value in readings(30).tolist():
        judge_group([watcher], [[value, 0.0]])
    ((state, deviations),) = judge_group([watcher], [[0.0, 1.0]])
    assert (state, moved_attributes(deviations)) == ("outlier", [1])


def test_fixed_point_and_numpy_decide_alike():
    values = readings(150, 3, 2)
    values[60::7] *= 4
    options = {"method": "sta", "window": 40}
    found = states(values, Watcher, **options)
    assert (found == "outlier").any()
    assert (found == states(values, FastWatcher, **options)).mean() > 0.99


def test_on_sound_a_rise_in_one_band_fires_and_a_fall_does_not():
    wave = noise(40, 300).reshape(40, -1)
    wave[30:33] += tone(1, 200, 600)
    wave[36:38] /= 5
    assert bits(wave.ravel(), detector="quarter-sphere")[28:].tolist() == [0, 0, 1, 1, 1] + [0] * 7


@pytest.fixture
def sensing(monkeypatch):
    """A trained mote with three arrays, as a function from its readings to (bit, faults, moved)."""
    queue = []
    monkeypatch.setitem(sys.modules, "sensors", SimpleNamespace(read=lambda: queue.pop()))
    detector = make_detector({"detector": "quarter-sphere", "options": {"sensors": "sensors"}})

    def sense(*arrays):
        queue.extend([list(arrays)] if arrays else [])
        return detector.decide(), detector.faults, detector.moved

    answers = [sense(*arrays) for arrays in readings(40, 3, 2).tolist()]
    assert answers[0] == (None, FAULT_LEARNING, [])
    assert answers[-1] == (0, 0, [])
    return sense


def test_a_motes_arrays_vote(sensing):
    assert sensing([0, 20], [0, 20], [0, 0]) == (1, 0, [1])
    assert sensing([20, 0], [0, 0], [0, 0]) == (0, FAULT_SENSOR, [0])


def test_a_failing_sensor_is_a_fault(sensing):
    assert sensing([0, 0], None, [float("nan"), 0]) == (0, FAULT_SENSOR, [])
    assert sensing([0, 20], [0, 20], [0]) == (1, FAULT_SENSOR, [1])
    assert sensing("a", "b") == (None, FAULT_SENSOR, [])
    assert sensing() == (None, FAULT_SENSOR, [])  # read() raises


@pytest.mark.parametrize("rows_a_day", [288, 1440])
def test_a_jump_within_a_daily_cycle_is_flagged_and_the_cycle_is_not(rows_a_day):
    rows = np.arange(3 * rows_a_day)
    values = (20 - 10 * np.cos(2 * np.pi * rows / rows_a_day))[:, None, None]
    values += 0.1 * readings(len(rows), 1, 1)
    dawn = 2 * rows_a_day
    values[dawn:] += 12
    flagged = np.flatnonzero(states(values) == "outlier")
    assert flagged[0] == dawn
