"""What the solvers accept, and how they fail."""

from numbers import Real

from earbit.errors import EarbitError, InputError

TOLERANCE = 1e-3  # of the optimality conditions, as in scikit-learn's SVC


class ConvergenceError(EarbitError):
    """A solver ran out of steps. Its unfinished answer is never used."""


def checked_sigma(sigma: float) -> float:
    return _within("sigma", sigma, 1e-18, 1e18)


def checked_penalty(c: float) -> float:
    return _within("c", c, 1e-10, 1e10)


def _within(name: str, value: float, low: float, high: float) -> float:
    if not (isinstance(value, Real) and low <= value <= high):
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(value)
