import numpy as np
import pytest
from scipy.optimize import least_squares

from earbit.calibration.survey.adjustment import Adjustment
from earbit.calibration.survey.belief import Belief
from earbit.calibration.survey.cells import Guess, explore
from earbit.calibration.survey.spots import Paths
from earbit.inference.timing.air import delays_s
from earbit.model.fixes import RADIUS_SIGMAS

MOTES, SPOTS = 8, 6


@pytest.fixture(scope="module")
def problem():
    rng = np.random.default_rng(1)
    places, spots = rng.uniform(0, 600, (MOTES, 2)), rng.uniform(-400, 1000, (SPOTS, 2))
    motes, at = np.divmod(np.arange(MOTES * SPOTS), SPOTS)
    travel_s = delays_s(places[motes] - spots[at], np.array([0.5, 1, -1]))
    travel_s += rng.normal(0, 0.005, len(at))
    paths = Paths(motes, at, travel_s, np.zeros(len(at)), np.full(len(at), 0.01))
    records, noted = places + rng.normal(0, 20, places.shape), spots + rng.normal(0, 3, spots.shape)
    fit = Adjustment(records, paths, noted, noted, np.zeros(SPOTS), np.full(SPOTS, 2000.0))
    fit.begin()
    for slack_s in [0.06, 0.03, 0.01] + [0.0] * 40:
        fit.step(slack_s)
    return fit, records, noted


def reference(fit, records, noted, weights):
    """The same model, written plainly and solved by MINPACK with numerical slopes."""
    paths, sd = fit.paths, fit.spreads

    def unpack(values):
        ends = np.cumsum([2 * MOTES, MOTES, 2 * SPOTS, SPOTS, 3 * SPOTS])
        motes, clocks, spots, starts, changes, air = np.split(values, ends)
        return (
            motes.reshape(-1, 2),
            clocks,
            spots.reshape(-1, 2),
            starts,
            changes.reshape(-1, 3),
            air,
        )

    def residuals(values):
        motes, clocks, spots, starts, changes, air = unpack(values)
        due_s = [
            starts[s] + clocks + delays_s(motes - spots[s], air + changes[s]) for s in range(SPOTS)
        ]
        late_s = paths.travel_s - np.transpose(due_s).ravel()
        rows = [
            late_s * np.sqrt(weights / fit.noise_s2()),
            (motes - records) / sd.record_m,
            clocks / sd.clock_s,
            (spots - noted) / sd.noted_m,
            starts / 0.3,
            changes / (sd.slowing, sd.wind, sd.wind),
            air,
        ]
        return np.concatenate([row.ravel() for row in rows])

    start = np.r_[records.ravel(), np.zeros(MOTES), noted.ravel(), np.zeros(4 * SPOTS + 3)]
    solved = least_squares(residuals, start, method="lm")
    return solved.x, np.linalg.inv(solved.jac.T @ solved.jac)


def test_the_fit_and_its_covariance_match_an_independent_solver(problem):
    fit = problem[0]
    values, covariance = reference(*problem, fit.weights)
    assert fit.values[fit.motes].ravel() == pytest.approx(values[: 2 * MOTES], abs=0.1)
    assert np.diag(fit.covariance) ** 0.5 == pytest.approx(np.diag(covariance) ** 0.5, rel=0.03)


def test_a_forecast_is_what_a_fit_without_the_mote_gives(problem):
    fit = problem[0]
    own = fit.paths.motes == 2
    values, _ = reference(*problem, fit.weights * ~own)
    spots, starts, changes, air = np.split(values[3 * MOTES :], np.cumsum([2, 1, 3]) * SPOTS)
    place, airs = fit.values[fit.motes[2]], air + changes.reshape(-1, 3)
    due_s = [
        delays_s((place - spot)[None], airs[s])[0] for s, spot in enumerate(spots.reshape(-1, 2))
    ]
    late_s = fit.forecast(2, *fit.linearised()).travel_s - fit.travel_s(place[None])[1][0]
    assert late_s == pytest.approx(fit.paths.travel_s[own] - starts - due_s, abs=5e-4)
    assert late_s != pytest.approx(fit.linearised()[0][own], abs=2e-3)


def test_cells_find_a_sharp_peak_far_away_and_its_closed_form_evidence():
    peak, sd_m, prior = np.array([731.0, -412.0]), 3.0, [Guess(1.0, np.zeros(2), 500.0)]

    def log_gaussian(away, variance):
        return -np.square(away).sum(axis=-1) / (2 * variance) - np.log(2 * np.pi * variance)

    cells = explore(lambda at, blur: log_gaussian(at - peak, sd_m**2 + blur), prior, 2000, 1.5)
    assert cells.log_evidence(prior) == pytest.approx(log_gaussian(peak, 500**2 + 9), abs=0.1)
    masses = cells.masses(prior)[0]
    belief = Belief.of(cells.points, masses / masses.sum())
    assert belief.median() == pytest.approx(peak, abs=0.3)
    assert belief.radius_m(peak) == pytest.approx(RADIUS_SIGMAS * sd_m, rel=0.15)


def test_a_gaussian_belief_has_the_closed_form_radius_and_risk():
    belief = Belief.gaussian(np.array([10.0, 0.0]), 25 * np.eye(2))
    assert belief.radius_m(np.array([10.0, 0.0])) == pytest.approx(5 * RADIUS_SIGMAS, rel=0.02)
    assert belief.risk(np.array([10.0, 0.0]), np.zeros(2), 0) == pytest.approx(0.159, abs=0.01)
