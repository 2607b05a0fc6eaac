"""Red-S as a user of scikit-learn would run it."""

from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from earbit.core.checks import TOLERANCE
from earbit.errors import import_extra
from earbit.model.readings import Floats, Mask
from earbit_tools.benchmarks.timing import Side
from earbit_tools.output import tell


def svm_peers(sigma: float, c: float) -> dict[str, Side]:
    """Each peer, as a function from (positions, bits) to the region."""
    # The cache is large enough for the whole matrix, so that no peer computes a row twice.
    settings = {"gamma": 0.5 / sigma**2, "C": c, "tol": TOLERANCE, "cache_size": 1000}
    return {name: partial(_region, partial(svc, **settings)) for name, svc in _classes().items()}


@cache
def _classes() -> dict[str, Any]:
    classes = {"scikit-learn": import_extra("sklearn.svm", "bench").SVC}
    try:
        classes["intelex"] = import_module("sklearnex.svm").SVC
    except ImportError:
        tell("scikit-learn-intelex is absent, so the only peer is scikit-learn (extra: bench)")
    for svc in classes.values():
        svc().fit([[0.0], [1.0]], [0, 1]).predict([[0.0]])  # lazy loading is not to be timed
    return classes


def _region(svc: Any, problem: tuple[Floats, Floats]) -> Mask:
    positions, bits = problem
    known = ~np.isnan(bits)
    positions, labels = positions[known], bits[known]
    region = bits == 1
    if labels.min() < labels.max():
        region[known] = svc().fit(positions, labels).predict(positions) == 1
    return region
