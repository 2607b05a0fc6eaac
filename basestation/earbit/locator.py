"""From the bits of a round to a detection, a region and fixes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from earbit import registry
from earbit.errors import InputError
from earbit.fusion import FUSION_RULES
from earbit.fusion.base import FusionRule, Verdict
from earbit.layout import Layout
from earbit.likelihood.ladder import Ceilings
from earbit.likelihood.rates import FiringRates
from earbit.localizers import METHODS
from earbit.localizers.base import Localizer
from earbit.options import MAX_SOURCES, SECONDS_PER_WEEK, Options
from earbit.results import Floats, Observation, Result

if TYPE_CHECKING:
    from earbit.calibration import Calibration

DEFAULT_FALSE_ALARM_RATE = 0.01


class Locator:
    """Finds sources among motes that stand still. Give it the rounds in order: it learns.

    Args:
        positions: (N, 2) metres, or a `Layout`.
        method: a name in `earbit.localizers.METHODS`.
        fusion: a name in `earbit.fusion.FUSION_RULES`; `scan` by default.
        false_alarm_rate: how often a mote fires with no source: one number, or one per mote.
        site_false_alarm_rate: false detections per round; by default one a week.
        round_s: the length of a round, which says how many make a week.
        assume_source: skip detection, and place a source whenever a mote fired. This is the
            default for methods other than `bayes`, unless `fusion` or the site's rate is given.
        sigma, c, solver: the kernel width in metres, the penalty and the solver of the SVMs.
        edge: the edge correction of Red-S and Red-T. `seed` feeds the paper's random one.
        max_sources: how many sources `bayes` may find in one round.
        calibration: how each mote hears, from `earbit.calibration`.
    """

    def __init__(
        self,
        positions: ArrayLike | Layout,
        method: str = "bayes",
        *,
        fusion: str | None = None,
        false_alarm_rate: ArrayLike = DEFAULT_FALSE_ALARM_RATE,
        site_false_alarm_rate: float | None = None,
        round_s: float = 1.0,
        assume_source: bool | None = None,
        sigma: float | None = None,
        c: float | None = None,
        solver: str = "core",
        edge: str | None = None,
        seed: int = 0,
        max_sources: int = MAX_SOURCES,
        calibration: "Calibration | None" = None,
    ) -> None:
        self.layout = positions if isinstance(positions, Layout) else Layout(positions)
        self._size = len(self.layout.positions)
        if assume_source is None:
            assume_source = method != "bayes" and fusion is None and site_false_alarm_rate is None
        self._rates = self._per_mote("false_alarm_rate", false_alarm_rate)
        if not 0 < self._rates.min() <= self._rates.max() < 1:
            raise InputError("false_alarm_rate must lie between 0 and 1")
        self.method = method
        self.assume_source = assume_source
        self.options = Options(
            round_s / SECONDS_PER_WEEK if site_false_alarm_rate is None else site_false_alarm_rate,
            float(self._rates.mean()),
            sigma=sigma,
            c=c,
            solver=solver,
            edge=edge,
            seed=seed,
            max_sources=max_sources,
            calibration=calibration,
            round_s=round_s,
            rate_is_per_incident=site_false_alarm_rate is None,
        )
        localizer = registry.load("method", METHODS, method)
        rule = registry.load("fusion rule", FUSION_RULES, fusion or "scan")
        self._localizer: Localizer = localizer(self.layout, self.options)
        self._fusion: FusionRule | None = None
        if not assume_source:
            self._fusion = rule(self.layout, self.options)
        self._habits = FiringRates(self.layout, self._rates)
        self._ceilings = Ceilings()
        self._learns_rates = any(
            part and part.uses_firing_rates for part in (self._localizer, self._fusion)
        )

    def locate(
        self,
        bits: ArrayLike,
        offsets_db: ArrayLike | None = None,
        *,
        loss: ArrayLike | None = None,
        thresholds_db: ArrayLike | None = None,
    ) -> Result:
        """Judge the next round. `bits` is (N,) of 0 and 1, with NaN for unknown.

        `Observation` describes the other arguments.
        """
        return self.judge(self.observe(bits, offsets_db, loss=loss, thresholds_db=thresholds_db))

    def observe(
        self,
        bits: ArrayLike,
        offsets_db: ArrayLike | None = None,
        *,
        loss: ArrayLike | None = None,
        thresholds_db: ArrayLike | None = None,
    ) -> Observation:
        """The first half of `locate`: check a round and pack it. Nothing is learnt."""
        values = self._per_mote("bits", bits, allow_one=False)
        fired = values == 1
        known = fired | (values == 0)
        unknown_count = self._size - np.count_nonzero(known)
        if unknown_count and unknown_count != np.count_nonzero(np.isnan(values)):
            mote = np.flatnonzero(~known & ~np.isnan(values))[0]
            raise InputError(f"bits must be 0, 1 or NaN, but bits[{mote}] is {values[mote]:g}")
        if offsets_db is None and loss is None and thresholds_db is None:
            return Observation(fired, known, self._rates, self._habits.rates)
        raised_db = self._optional("offsets_db", offsets_db, 0, 200)
        return Observation(
            fired,
            known,
            self._rates,
            self._habits.rates,
            raised_db,
            self._optional("loss", loss, 0, 1),
            self._levels(thresholds_db),
            None if raised_db is None else self._ceilings.offsets_db,
        )

    def judge(self, observation: Observation) -> Result:
        """The second half of `locate`: detect, place and learn."""
        if self._fusion is None:
            verdict = Verdict.SOURCE if np.count_nonzero(observation.fired) else Verdict.QUIET
        else:
            verdict = self._fusion.decide(observation)
        if verdict is Verdict.SOURCE:
            result = self._localizer.locate(observation)
        else:
            nowhere = np.zeros(self._size, dtype=bool)
            result = Result(False, nowhere, site_noise=verdict is Verdict.SITE_NOISE)
        self._ceilings.learn(observation)
        if self._learns_rates:
            self._habits.learn(observation, result)
        return result

    def locate_event(self, observations: Sequence[Observation]) -> Result:
        """Place one bang from the consecutive rounds that it spanned. Nothing is learnt."""
        return self._localizer.locate_event(observations)

    def state(self) -> dict[str, Any]:
        """All that has been learnt, as JSON data."""
        return {
            "localizer": self._localizer.state(),
            "fusion": self._fusion.state() if self._fusion else {},
            "habits": self._habits.state(),
            "ceilings": self._ceilings.state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from the `state()` of a locator with the same motes and options."""
        self._localizer.restore(state["localizer"])
        if self._fusion:
            self._fusion.restore(state["fusion"])
        self._habits.restore(state["habits"])
        self._ceilings.restore(state["ceilings"])

    def _per_mote(self, name: str, given: ArrayLike, allow_one: bool = True) -> Floats:
        try:
            values = np.array(given, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be numbers: {error}") from error
        if allow_one and values.ndim == 0:
            return np.full(self._size, values)
        if values.shape != (self._size,):
            raise InputError(
                f"{name} must have one entry for each of the {self._size} motes, "
                f"not shape {values.shape}"
            )
        return values

    def _optional(self, name: str, given: ArrayLike | None, low: int, high: int) -> Floats | None:
        """Per-mote values where NaN means 0, or None if all are 0."""
        if given is None:
            return None
        values = self._per_mote(name, given)
        values[np.isnan(values)] = 0
        if not values.any():
            return None
        if values.min() < low or values.max() > high:
            raise InputError(f"{name} must lie between {low} and {high}")
        return values

    def _levels(self, thresholds_db: ArrayLike | None) -> Floats | None:
        """Thresholds relative to their median, which also stands in for those not reported."""
        if thresholds_db is None:
            return None
        values = self._per_mote("thresholds_db", thresholds_db)
        reported = np.isfinite(values)
        if not reported.any():
            return None
        return np.where(reported, values - np.median(values[reported]), 0.0)
