import numpy as np
import pytest

import earbit
from earbit.core._native import WINDOW
from earbit.core.factor import factorise
from earbit.errors import InputError

RNG = np.random.default_rng(0)


def closed_form(a, b, sigma):
    a, b = np.asarray(a, np.longdouble), np.asarray(b, np.longdouble)
    return np.exp(-((a[:, None] - b) ** 2).sum(axis=-1) / (2 * sigma**2))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("dims", [1, 2, 5])
@pytest.mark.parametrize("columns", [1, 3, 8, 13, 257, 530])
def test_kernel_is_the_closed_form_in_the_inputs_type(dtype, dims, columns):
    a, b = (RNG.uniform(0, 100, (count, dims)).astype(dtype) for count in (7, columns))
    kernel = earbit.gaussian_kernel(a, b, 30)
    assert kernel.dtype == dtype
    np.testing.assert_allclose(kernel, closed_form(a, b, 30), rtol=50 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_tail_falls_to_zero_without_wrapping_round(dtype):
    b = np.append(np.linspace(0, 45, 2000), [1e3, 1e6, 1e18, np.finfo(dtype).max]).astype(dtype)
    kernel = earbit.gaussian_kernel(b[:1, None], b[:, None], 1)[0]
    limits = np.finfo(dtype)
    expected = closed_form([[0]], np.minimum(b, 100)[:, None], 1)[0]
    np.testing.assert_allclose(kernel, expected, rtol=4000 * limits.eps, atol=4 * limits.tiny)
    assert kernel[0] == 1


def test_utm_coordinates_lose_no_precision():
    local = RNG.integers(0, 6400, (50, 2)) / 64
    utm = local + np.array([5e5, 5e6])
    assert (earbit.gaussian_kernel(utm, utm, 5) == earbit.gaussian_kernel(local, local, 5)).all()


def test_any_array_like_is_taken():
    points = RNG.integers(0, 50, (20, 2))
    unaligned = np.frombuffer(b"x" + points.astype(float).tobytes(), offset=1).reshape(20, 2)
    strided = np.repeat(points, 2, axis=1).astype(float)[:, ::2]
    swapped = points.astype(">f8")
    for form in (points, points.tolist(), np.asfortranarray(points), strided, swapped, unaligned):
        kernel = earbit.gaussian_kernel(form, form, np.float32(10))
        np.testing.assert_allclose(kernel, closed_form(points, points, 10), rtol=1e-13)


def test_mixed_types_give_float64_and_no_points_give_an_empty_matrix():
    kernel = earbit.gaussian_kernel(np.zeros((0, 2), np.float32), np.zeros((3, 2)), 1)
    assert (kernel.shape, kernel.dtype) == ((0, 3), np.float64)
    assert earbit.gaussian_kernel(np.zeros((3, 2)), np.zeros((0, 2)), 1).shape == (3, 0)


@pytest.mark.parametrize(
    ("a", "sigma", "cause"),
    [
        ([[np.nan, 0]], 1, "NaN"),
        ([[np.inf, 0]], 1, "infinity"),
        ([0, 0], 1, "2-D"),
        ([[0, 0], [0]], 1, "2-D"),
        ([[0, 0, 0]], 1, "columns"),
        ([[1j, 0]], 1, "real"),
        (None, 1, "2-D"),
        *(([[0, 0]], sigma, "sigma") for sigma in (0, -1, np.nan, np.inf, 1e-300, "2", None)),
    ],
)
def test_bad_input_is_refused(a, sigma, cause):
    with pytest.raises(InputError, match=cause):
        earbit.gaussian_kernel(a, [[0, 0]], sigma)


@pytest.mark.parametrize("spread", [0.1, 3, 40, 1e9])
def test_factor_multiplies_out_to_the_kernel(spread):
    points = np.repeat(RNG.normal(0, spread, (12, 2)), 4, axis=0) + RNG.normal(0, 1.5, (48, 2))
    weights, starts = factorise(points)
    factor = np.zeros((len(points), starts.max() + WINDOW))
    for row, (across, down), lines in zip(factor, weights.reshape(48, 2, -1), starts, strict=True):
        row[lines[:, None] + np.arange(WINDOW)] = np.outer(down, across)
    assert factor.shape[1] <= len(points) * WINDOW**2
    np.testing.assert_allclose(factor @ factor.T, closed_form(points, points, 1), atol=5e-7)


def test_a_matrix_that_threads_share_has_every_row(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 3)
    a, b = (np.random.default_rng(n).uniform(0, 100, (n, 2)) for n in (3001, 2003))
    rows = [earbit.gaussian_kernel(part, b, 20) for part in np.array_split(a, 7)]
    np.testing.assert_array_equal(earbit.gaussian_kernel(a, b, 20), np.vstack(rows))
