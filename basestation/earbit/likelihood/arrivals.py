"""What the order of arrival says about a bang.

The motes that a sound reaches before a round ends lie within a circle around the source. So a
bang that straddles rounds can be placed even if it fires every mote.
"""

import math
from collections.abc import Sequence

import numpy as np

from earbit.likelihood.area import Area, Singles, squared_distances
from earbit.results import Floats, Observation
from earbit.scene import SPEED_OF_SOUND_M_S

# The motes' clocks and audio blocks blur the end of a round by about this much.
_TIMING_S = 0.015
_STRAY = 0.03
_MAX_MOTES = 512
_BINS_PER_ROUND = 64
_LAGS = np.arange(-2 * _BINS_PER_ROUND, 2 * _BINS_PER_ROUND + 1) / _BINS_PER_ROUND
_STARTS = np.arange(-_BINS_PER_ROUND // 4, 5 * _BINS_PER_ROUND // 4) / _BINS_PER_ROUND


class Arrivals:
    """The round in which each mote first heard a sound."""

    def __init__(self, area: Area, observations: Sequence[Observation], round_s: float) -> None:
        heard = np.array([observation.heard for observation in observations])
        motes = np.flatnonzero(heard.any(axis=0))
        motes = motes[:: math.ceil(len(motes) / _MAX_MOTES)]
        self._motes = area.motes[:, motes]
        self._first = heard[:, motes].argmax(axis=0).astype(np.float32)
        self._rounds_per_unit = area.unit_m / (SPEED_OF_SOUND_M_S * round_s)
        self._softness = max(_TIMING_S / round_s, 0.5 / _BINS_PER_ROUND)

    def log_likelihood(self, places: Singles, blur: float = 0.0) -> Floats:
        """(M,) for sources at (2, M) places, each known to `blur`, over all starting times.

        A sound made at time t (in rounds) is first heard in round k if t + delay - k lies
        between 0 and 1. The lags k - delay are binned, so that all times cost one product.
        """
        delays = np.sqrt(squared_distances(places, self._motes)) * self._rounds_per_unit
        lags = self._first - delays
        lags -= np.median(lags, axis=1, keepdims=True)
        bins = np.rint((lags.clip(_LAGS[0], _LAGS[-1]) - _LAGS[0]) * _BINS_PER_ROUND).astype(int)
        bins += len(_LAGS) * np.arange(len(bins))[:, None]
        counts = np.bincount(bins.ravel(), minlength=len(bins) * len(_LAGS))
        softness = self._softness + 0.3 * blur * self._rounds_per_unit
        inside = 0.5 - np.abs(_STARTS - _LAGS[:, None] - 0.5)
        fits = np.log(_STRAY + (1 - _STRAY) * (1 + np.tanh(inside / (2 * softness))) / 2)
        by_start = counts.reshape(len(bins), -1) @ fits
        peak = by_start.max(axis=1)
        return peak + np.log(np.exp(by_start - peak[:, None]).mean(axis=1))
