"""One robust least-squares fit of all motes, spots, clocks and airs to the times of the paths.

    travel = start[spot] + |mote - spot| / c + air_columns(mote - spot) . air + clock[mote]

The air is that of the spot's outing plus a change of its own. Every unknown has a Gaussian prior,
which is one more row. Each step is a Gauss-Newton step. Then the paths are weighed by their chance
of being direct sounds, and the variances are learnt, by the fixed point of restricted maximum
likelihood: a variance is its rows' sum of squares over their share of the redundancy.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from earbit.calibration.survey.bangs import BEYOND_M, RECORD_SD_M
from earbit.calibration.survey.onsets import ECHO_SHARE, HEARD_NEARBY, Indices, densities, hearing
from earbit.calibration.survey.spots import Paths
from earbit.inference.timing.air import air_columns
from earbit.model.readings import Floats
from earbit.physics.ground import SPEED_OF_SOUND_M_S

WRONG_SHARE = 0.04  # of records and of noted spots, those assumed to be far out
ASTRAY_M = 100.0  # half of those by about this, and half by more
_OUTING_S = 3 * 3600  # the air of one morning or afternoon
_START_SD_S = 0.3  # far more than a bang's first time is out
_HEIGHT_M = 1.5  # a mote hangs about this far above a clap, so no path is shorter
_NUDGE_M = 0.001  # for slopes: tiny beside any path, and huge beside rounding
_OWN = 3  # the first unknowns of a path are its mote's: x, y and the clock
_USUAL_WORTH = 4  # the usual spreads count as this many observations


class Spreads(NamedTuple):
    """Standard deviations. These are the usual ones, and each survey learns its own."""

    record_m: float = RECORD_SD_M
    noted_m: float = 4.0  # a phone's GPS in a gap of the canopy
    clock_s: float = 0.005  # the part of a mote's clock error that lasts
    slowing: float = 0.3  # between spots, as a share of all that is unknown: 4 °C
    wind: float = 0.7  # likewise
    onset_s: float = 0.007  # the rest of the clock error, and the mote's picking
    path: float = 0.002  # as a share of the travel time: slopes, and eddies of the air


_LEAST_SPREADS = np.divide(Spreads(), 10)  # 2 m for a record and 0.7 ms for an onset


class Forecast(NamedTuple):
    """What the other motes say of one mote's paths."""

    travel_s: Floats
    """Each path's time, less all but the effect of the mote's place."""
    variance_s2: Floats


class Adjustment:
    """The unknowns lie in one vector. `motes`, `spots` and the like hold their indices in it."""

    def __init__(
        self,
        records: Floats,
        paths: Paths,
        places: Floats,
        noted: Floats,
        times_s: Floats,
        reaches_m: Floats,
    ) -> None:
        """Each spot has a rough place, a noted one or NaN, a time and a reach."""
        self.paths, self.noted, self.reaches_m = paths, noted, reaches_m
        self._outing_of = _outings(times_s)
        count, spots, outings = len(records), len(places), self._outing_of.max() + 1
        blocks = _blocks([(count, 2), (count,), (spots, 2), (spots,), (spots, 3), (outings, 3)])
        self.motes, self._clocks, self.spots, self._starts, self._changes, self._airs = blocks
        at_mote, at_spot = paths.motes, paths.spots
        self._ends = np.hstack([self.motes[at_mote], self.spots[at_spot]])
        self._columns = np.column_stack([
            self.motes[at_mote], self._clocks[at_mote], self.spots[at_spot], self._starts[at_spot],
            self._changes[at_spot], self._airs[self._outing_of[at_spot]],
        ])  # fmt: skip
        self.values = np.zeros(self._airs.max() + 1)
        self.values[self.motes], self.values[self.spots] = records, places
        self._centres = self.values.copy()
        self.spreads, self.echo_share = Spreads(), ECHO_SHARE
        self.lost = np.zeros(count, bool)
        """The motes that are not where any record says."""
        self.trusted = np.hypot(*(places - noted).T) < 2 * RECORD_SD_M
        """The spots that are where they were noted."""
        self.weights = np.ones(len(at_mote))
        """Each path's chance of being a direct sound."""
        self.covariance = np.diag(np.minimum(self._priors()[1], RECORD_SD_M**2))

    def restart(self, mote: int, place: Floats, centre: Floats, lost: bool) -> None:
        """Carry on from another place for this mote, and with its prior about `centre`."""
        self.values[self.motes[mote]], self._centres[self.motes[mote]] = place, centre
        self.values[self._clocks[mote]], self.lost[mote] = 0.0, lost

    def begin(self) -> None:
        """Weigh the paths by the priors alone."""
        late_s, slopes = self.linearised()
        self._weigh(late_s, self.noise_s2() + self._variances_of(slopes))

    def reweigh(self) -> None:
        """After restarts, which place a mote to within a clock's error."""
        self._weigh(self.linearised()[0], 2 * (self.noise_s2() + self.spreads.clock_s**2))

    def step(self, slack_s: float = 0.0) -> None:
        """`slack_s` widens the noise, so that the first steps do not settle on a wrong answer."""
        late_s, slopes = self.linearised()
        noise_s2 = self.noise_s2() + self._bending_s2() + slack_s**2
        centres, variances = self._prior = self._priors()
        rows = np.repeat(np.arange(len(late_s)), slopes.shape[1])
        shape = len(late_s), len(self.values)
        design = sparse.csr_array((slopes.ravel(), (rows, self._columns.ravel())), shape)
        self._precisions = self.weights / noise_s2
        weighted = design.T * self._precisions
        normal = (weighted @ design + sparse.diags_array(1 / variances)).toarray()
        self.covariance = linalg.cho_solve(linalg.cho_factor(normal), np.eye(len(normal)))
        self.values += self.covariance @ (weighted @ late_s + (centres - self.values) / variances)
        late_s, slopes = self.linearised()
        if not slack_s:
            self._learn(late_s, slopes, noise_s2)
        self._judge_spots()
        self._weigh(late_s, noise_s2)

    def linearised(self) -> tuple[Floats, Floats]:
        """How late each path is, and its slopes by the unknowns in `_columns`."""
        spots, away_m = self.paths.spots, self._away_m()
        airs, columns, ones = self.airs[spots], air_columns(away_m), np.ones(len(spots))
        due_s = _delays_s(away_m, airs)
        nudged_s = [_delays_s(away_m + step_m, airs) for step_m in _NUDGE_M * np.eye(2)]
        along = (nudged_s - due_s).T / _NUDGE_M
        due_s += self.values[self._starts[spots]] + self.values[self._clocks[self.paths.motes]]
        slopes = np.column_stack([along, ones, -along, ones, columns, columns])
        return self.paths.travel_s - due_s, slopes

    @property
    def airs(self) -> Floats:
        """(spots, 3), in the units of `air_columns`."""
        return self.values[self._changes] + self.values[self._airs[self._outing_of]]

    def noise_s2(self) -> Floats:
        return self.paths.clock_sd_s**2 + sum(self._noises_s2())

    def covariances(self, unknowns: Indices) -> Floats:
        """(..., k, k) for (..., k) indices."""
        return self.covariance[unknowns[..., :, None], unknowns[..., None, :]]

    def travel_s(self, points: Floats) -> tuple[Floats, Floats]:
        """(points, spots) distances, and the times that sound takes over them."""
        away_m = points[:, None] - self.values[self.spots]
        return _lengths_m(away_m), _delays_s(away_m, self.airs)

    def agreement(self, mote: int) -> tuple[int, int]:
        """How many spots the mote heard, and how many of them agree with its fitted place."""
        rows = self.paths.motes == mote
        spots, direct = self.paths.spots[rows], self.weights[rows] > 0.5
        away_m = self.values[self.spots[spots]] - self.values[self.motes[mote]]
        in_earshot = hearing(_lengths_m(away_m), self.reaches_m[spots]) > HEARD_NEARBY / 4
        return len(set(spots[direct | in_earshot])), len(set(spots[direct]))

    def forecast(self, mote: int, late_s: Floats, slopes: Floats) -> Forecast:
        """Take a mote's own paths back out of the fit, by Woodbury's identity."""
        rows = np.flatnonzero(self.paths.motes == mote)
        own, shared = np.hsplit(slopes[rows], [_OWN])
        own_columns, shared_columns = np.hsplit(self._columns[rows], [_OWN])
        among = self.covariance[shared_columns[..., None, None], shared_columns]
        fitted = np.einsum("ai,aibj,bj->ab", shared, among, shared)
        precisions = self._precisions[rows]
        prior = (own * self._prior[1][own_columns]) @ own.T
        eye = np.eye(len(rows))
        given = np.linalg.solve(eye + precisions[:, None] * prior, np.diag(precisions))
        without = np.linalg.solve(eye - fitted @ given, fitted)
        start_s = self.values[self._starts[self.paths.spots[rows]]]
        start_s -= without @ (precisions * late_s[rows])
        variance_s2 = np.abs(np.diag(without)) + self.noise_s2()[rows] + self.spreads.clock_s**2
        return Forecast(self.paths.travel_s[rows] - start_s, variance_s2)

    def _away_m(self) -> Floats:
        return self.values[self._ends[:, :2]] - self.values[self._ends[:, 2:]]

    def _noises_s2(self) -> tuple[Floats, Floats]:
        travel_s = _lengths_m(self._away_m()) / SPEED_OF_SOUND_M_S
        return np.full(len(travel_s), self.spreads.onset_s**2), (self.spreads.path * travel_s) ** 2

    def _bending_s2(self) -> Floats:
        """What a straight line misses of a path whose ends are unsure across it."""
        away_m = self._away_m()
        distance_m = _lengths_m(away_m)
        across = away_m[:, ::-1] * (1, -1) / distance_m[:, None]
        slopes = np.hstack([across, -across])
        ends = self.covariances(self._ends)
        across_m2 = np.einsum("ri,rij,rj->r", slopes, ends, slopes)
        return np.minimum(across_m2, (across_m2 / distance_m) ** 2 / 2) / SPEED_OF_SOUND_M_S**2

    def _variances_of(self, slopes: Floats) -> Floats:
        return np.einsum("ri,rij,rj->r", slopes, self.covariances(self._columns), slopes)

    def _groups(self) -> tuple[Indices, ...]:
        """The unknowns that each of the first `Spreads` is the prior of."""
        motes, spots = self.motes[~self.lost], self.spots[self.trusted]
        return motes, spots, self._clocks, self._changes[:, 0], self._changes[:, 1:]

    def _priors(self) -> tuple[Floats, Floats]:
        centres, sds = self._centres.copy(), np.full(len(self.values), BEYOND_M)
        centres[self.spots[self.trusted]] = self.noted[self.trusted]
        sds[self._starts], sds[self._airs] = _START_SD_S, 1.0
        for unknowns, sd in zip(self._groups(), self.spreads, strict=False):
            sds[unknowns] = sd
        return centres, sds**2

    def _weigh(self, late_s: Floats, variance_s2: Floats) -> None:
        direct, echo = densities(late_s, np.sqrt(variance_s2), self.echo_share)
        heard = hearing(_lengths_m(self._away_m()), self.reaches_m[self.paths.spots])
        odds = heard / (1 - heard) / self.paths.stray_rates
        path = self.paths.motes * len(self.spots) + self.paths.spots
        total = 1 + np.bincount(path, (direct + echo) * odds)[path]
        self.weights, echoes = direct * odds / total, (echo * odds / total).sum()
        worth = _USUAL_WORTH / ECHO_SHARE
        self.echo_share = (echoes + _USUAL_WORTH) / (echoes + self.weights.sum() + worth)

    def _learn(self, late_s: Floats, slopes: Floats, noise_s2: Floats) -> None:
        centres, variances = self._prior
        squares, spare = (self.values - centres) ** 2, 1 - np.diag(self.covariance) / variances
        sums = [(squares[group].sum(), spare[group].sum()) for group in self._groups()]
        spare = self.weights * np.maximum(0, 1 - self._precisions * self._variances_of(slopes))
        for part_s2, sd in zip(self._noises_s2(), self.spreads[-2:], strict=True):
            share = part_s2 / noise_s2
            sums.append((sd**2 * (share * self._precisions) @ late_s**2, share @ spare))
        square, count = np.transpose(sums)
        # A geometric mean, so that the usual spread yields as readily to a smaller as to a larger.
        told = count / (count + _USUAL_WORTH)
        learnt = np.square(Spreads()) ** (1 - told) * (square / np.maximum(count, 1e-9)) ** told
        self.spreads = Spreads(*np.maximum(np.sqrt(learnt), _LEAST_SPREADS).tolist())

    def _judge_spots(self) -> None:
        """Trust a noted place unless the onsets, left to themselves, put the spot elsewhere."""
        centres, variances = self._prior
        for spot in np.flatnonzero(np.isfinite(self.noted[:, 0])):
            at, eye = self.spots[spot], np.eye(2)
            precision = np.linalg.inv(self.covariances(at))
            pull = (self.values[at] - centres[at]) / variances[at]
            unsure = np.linalg.inv(precision - eye / variances[at] + eye / BEYOND_M**2)
            off_m = self.values[at] + unsure @ pull - self.noted[spot]
            right = _log_density(off_m, unsure + eye * self.spreads.noted_m**2)
            wrong = max(_log_density(off_m, unsure + eye * sd**2) for sd in (ASTRAY_M, BEYOND_M))
            self.trusted[spot] = right - wrong > np.log(WRONG_SHARE / 2)


def _log_density(off: Floats, covariance: Floats) -> float:
    return -0.5 * (off @ np.linalg.solve(covariance, off) + np.linalg.slogdet(covariance)[1])


def _lengths_m(away_m: Floats) -> Floats:
    return np.sqrt(away_m[..., 0] ** 2 + away_m[..., 1] ** 2 + _HEIGHT_M**2)


def _delays_s(away_m: Floats, airs: Floats) -> Floats:
    """On (..., 2) paths, each in its own (..., 3) air."""
    columns = air_columns(away_m.reshape(-1, 2)).reshape(*away_m.shape[:-1], 3)
    return _lengths_m(away_m) / SPEED_OF_SOUND_M_S + np.einsum("...k,...k", columns, airs)


def _blocks(shapes: Sequence[tuple[int, ...]]) -> list[Indices]:
    """Consecutive indices, in arrays of these shapes."""
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    parts = np.split(np.arange(ends[-1]), ends[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


def _outings(times_s: Floats) -> Indices:
    return np.unique((times_s - times_s.min()) // _OUTING_S, return_inverse=True)[1]
