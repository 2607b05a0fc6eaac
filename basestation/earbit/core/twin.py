"""The kernel twin SVM of Red-T on the C core: equations (14) to (18).

Each class has a surface f = K w + b that is near 0 on its own motes and at least 1 on the others:

    minimise  |H u|² / 2 + ridge |u|² / 2 + c sum(max(0, 1 - G u)),   u = (w, b),

where H and G are the rows of [K 1] for the class and for the others. The ridge is c3 or c4 of the
twin bounded SVM. The paper gives the first surface the opposite sign, which no label depends on.
"""

import numpy as np

from earbit.core import _native
from earbit.core.checks import TOLERANCE, ConvergenceError
from earbit.errors import InputError
from earbit.model.readings import Floats, Mask

MAX_RANK = 1000  # bounds the factor's memory to 8 kB a mote
MAX_STEPS = 50_000_000  # bounds the time of a fit that does not converge
_RESIDUAL = 1e-3  # as the solver's tolerance; it changes under one label in 10,000


class TwinSvm:
    """Twin SVMs on one set of motes, in the few dimensions that a smooth kernel spans.

    The problem depends on K only through K K'. With K = F'F and F F' = L L', that is the same as
    for F'L, so [F'L 1] can stand in for [K 1].
    """

    def __init__(self, centred: Floats, sigma: float) -> None:
        factor = _pivoted_cholesky(centred, sigma)
        rank = len(factor)
        self._features = np.empty((len(centred), rank + 1))
        np.matmul(factor.T, np.linalg.cholesky(factor @ factor.T), out=self._features[:, :rank])
        self._features[:, rank] = 1

    def surface(self, own: Mask, c: float, ridge: float) -> Floats:
        """The surface of the class `own`, at every mote."""
        h = self._features[own]
        # With H'H + ridge I = R'R and v = R u, the first two terms are |v|² / 2.
        size = h.shape[1]
        v = np.empty(size + -size % _native.PADDING)
        whiten = np.zeros((size, len(v)))
        whiten[:, :size] = np.linalg.inv(np.linalg.cholesky(h.T @ h + ridge * np.eye(size))).T
        if not _native.solve_hinge(self._features[~own] @ whiten, c, TOLERANCE, MAX_STEPS, v):
            raise ConvergenceError(
                f"the twin SVM did not converge in {MAX_STEPS:,} steps with c = {c:g} "
                f"and a ridge of {ridge:g}"
            )
        return self._features @ (whiten @ v)


def _pivoted_cholesky(points: Floats, sigma: float) -> Floats:
    """F, of shape (rank, N), with no entry of K - F'F above _RESIDUAL."""
    count = len(points)
    points, columns = np.ascontiguousarray(points), points.T.copy()
    factor = np.empty((min(count, MAX_RANK), count))
    residual = np.ones(count)
    pivot = 0
    for rank, row in enumerate(factor):
        _native.gaussian(points[pivot, None], columns, sigma, False, row[None])
        row -= factor[:rank, pivot].dot(factor[:rank])
        row *= residual.item(pivot) ** -0.5
        residual -= row * row
        pivot = int(residual.argmax())
        if residual.item(pivot) < _RESIDUAL:
            return factor[: rank + 1]
    raise InputError(f"sigma = {sigma:g} is too narrow for a twin SVM on these {count:,} motes")
