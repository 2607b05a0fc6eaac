"""What the times at which a bang reached the motes say about its place.

A mote that tells no onset still tells the round, which is an onset as wide as the round. So a bang
that straddles rounds can be placed from bits alone, even if it fires every mote.
"""

import math

import numpy as np
from numpy.typing import NDArray

from earbit.inference.likelihood.area import Area, Singles, singles, squared_distances
from earbit.model.readings import Floats, Mask
from earbit.physics.ground import SPEED_OF_SOUND_M_S

# Logistic scales of an onset's error, each as likely: clocks and audio blocks alone, and with
# motes that hang some 15 m from their recorded places.
_ERRORS_S = singles([0.006, 0.025])
_SPEED_ERROR = 0.01  # 6 °C, or a light wind
_STRAY_SHARE = 0.1  # assumed share of onsets that are echoes, or another sound's
_STARTS = np.linspace(-0.5, 0.5, 13, dtype=np.float32)
_MOST_MOTES = 96  # bounds the cost; more add nothing that the clocks could keep
_FITS_WITHIN = 6  # scales


class Arrivals:
    """`times_s` are the middles of spans `widths_s` long. A stray comes any time in `window_s`."""

    def __init__(
        self,
        area: Area,
        motes: NDArray[np.intp],
        times_s: Floats,
        widths_s: Floats,
        window_s: float,
    ) -> None:
        self._places = area.motes[:, motes]
        self._times_s, self._widths_s = singles(times_s), singles(widths_s)
        self._some = np.s_[:: math.ceil(len(motes) / _MOST_MOTES)]
        self._window_s = window_s
        self._s_per_unit = area.unit_m / SPEED_OF_SOUND_M_S
        self._spread = float(np.sqrt(self._places.var(axis=1).sum()))
        self._width_s = float(np.median(widths_s))
        crossing_s = math.sqrt(6) * self._spread * self._s_per_unit + 1e-6  # a square's side
        self.coarseness = math.hypot(self._width_s, _ERRORS_S[-1]) / crossing_s
        """The doubt of an onset, over about the time that sound takes to cross these motes."""

    def log_likelihood(self, places: Singles, sides: Singles) -> Singles:
        """(M,) for a source in each cell, over all starting times, against times at random."""
        return self._weigh(*self._delays_s(places, sides))

    def log_at_once(self) -> float:
        """The same for a sound that reaches all motes together, as from overhead."""
        nothing = np.zeros(1, np.float32)
        return float(self._weigh(nothing[:, None], nothing)[0])

    def _weigh(self, delays_s: Singles, blur_s: Singles) -> Singles:
        starts_s = (self._times_s - delays_s)[:, self._some]
        starts_s -= np.sort(starts_s, axis=1)[:, [starts_s.shape[1] // 2]]
        # No start that is tried may fall through the gap between two others.
        scales_s = np.hypot(np.maximum(_ERRORS_S, self._width_s / 40)[:, None], blur_s)
        spans_s = self._width_s + 6 * scales_s
        lags_s = starts_s[:, None] - (spans_s[..., None] * _STARTS)[..., None]
        scales_s = scales_s[..., None, None]
        widths_s = np.maximum(self._widths_s[self._some], scales_s / 2)
        lags_s /= 2 * scales_s
        half = widths_s / (4 * scales_s)
        ratios = np.tanh(lags_s + half)
        ratios -= np.tanh(lags_s - half)
        ratios *= (1 - _STRAY_SHARE) * self._window_s / (2 * widths_s)
        ratios += _STRAY_SHARE
        by_start = np.log(ratios, out=ratios).sum(axis=-1)
        by_start += np.log(spans_s / self._window_s)[..., None]
        peak = by_start.max(axis=(0, 2))
        return peak + np.log(np.exp(np.maximum(by_start - peak[:, None], -40)).mean(axis=(0, 2)))

    def fitting(self, place: Singles) -> tuple[Mask, float]:
        """The motes that a bang at a (2, 1) place explains, and when it went off."""
        delays_s, blur_s = self._delays_s(place, np.zeros(1, np.float32))
        starts_s = self._times_s - delays_s[0]
        start_s = float(np.sort(starts_s)[len(starts_s) // 2])
        slack_s = _FITS_WITHIN * math.hypot(_ERRORS_S[-1], blur_s[0]) + 0.75 * self._widths_s
        return np.abs(starts_s - start_s) <= slack_s, start_s

    def _delays_s(self, places: Singles, sides: Singles) -> tuple[Singles, Singles]:
        """(M, motes) from each cell's centre, and (M,): how much their differences are in doubt."""
        distances = np.sqrt(squared_distances(places, self._places))
        # From afar, a step across a cell changes the way to all motes alike.
        across = sides * np.minimum(self._spread / distances.mean(axis=1), 1)
        blur = np.hypot(0.15 * across, 0.5 * _SPEED_ERROR * self._spread)
        return singles(distances * self._s_per_unit), singles(blur * self._s_per_unit)
