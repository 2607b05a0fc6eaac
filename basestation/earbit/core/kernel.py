"""The Gaussian kernel matrix."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earbit.core import _native
from earbit.core.checks import checked_sigma
from earbit.errors import InputError

_ENTRIES_PER_THREAD = 2_000_000  # the least work for which a thread is started


def gaussian_kernel(a: ArrayLike, b: ArrayLike, sigma: float) -> NDArray[np.floating]:
    """K[i, j] = exp(-|a[i] - b[j]|² / (2 sigma²)), for points a (M, D) and b (N, D).

    The result is float32 if both inputs are, and float64 otherwise.
    """
    a, b = _points("a", a), _points("b", b)
    if a.shape[1] != b.shape[1]:
        raise InputError(f"a has {a.shape[1]} columns but b has {b.shape[1]}")
    single = all(x.dtype.kind == "f" and x.itemsize <= 4 for x in (a, b))
    dtype = np.float32 if single else np.float64
    out = np.empty((len(a), len(b)), dtype)
    a, b = np.array(a, dtype, order="C"), np.array(b.T, dtype, order="C")
    sigma = checked_sigma(sigma)

    def fill(points: np.ndarray, rows: np.ndarray) -> None:
        _native.gaussian(points, b, sigma, single, rows)

    threads = min(out.size // _ENTRIES_PER_THREAD, os.cpu_count() or 1)
    if threads < 2:
        fill(a, out)
        return out
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(fill, np.array_split(a, threads), np.array_split(out, threads)))
    return out


def _points(name: str, points: ArrayLike) -> np.ndarray:
    try:
        array = np.asarray(points)
    except ValueError as error:
        raise InputError(f"{name} must be a 2-D array of real numbers: {error}") from error
    if array.ndim != 2 or array.dtype.kind not in "fiub":
        raise InputError(
            f"{name} must be a 2-D array of real numbers, not {array.dtype} of shape {array.shape}"
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity")
    return array
