"""95% confidence intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike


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
    from scipy.stats import binomtest

    low, high = binomtest(int(hits), total).proportion_ci(method="wilson")
    return hits / total, float(low), float(high)
