"""95% confidence intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike

_Z = 1.959964


def mean_interval(values: ArrayLike, group_size: int = 1) -> tuple[float, float, float]:
    """The mean of values that cannot be negative, and its bounds, which are NaN for one group.

    Each `group_size` consecutive values may be correlated, as runs on one layout are. Squared
    errors have a long tail, so the interval is Student's on the logarithm of the mean.
    """
    from scipy.special import stdtrit

    values = np.asarray(values, dtype=float)
    mean = float(values.mean())
    sums = np.add.reduceat(values - mean, np.arange(0, len(values), group_size))
    groups = len(sums)
    if groups < 2:
        return mean, math.nan, math.nan
    standard_error = math.sqrt(sums @ sums * groups / (groups - 1)) / len(values)
    factor = math.exp(stdtrit(groups - 1, 0.975) * standard_error / mean) if mean else 1.0
    return mean, mean / factor, mean * factor


def share_interval(hits: int, total: int) -> tuple[float, float, float]:
    """A share and the bounds of Wilson's score interval."""
    share, pull = hits / total, _Z**2 / total
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return share, max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))
