"""The firmware's quarter sphere, with its fixed-point kernel given to numpy, for long windows."""

from typing import Any

import numpy as np

from earbit_firmware.detectors.sphere import Sphere
from earbit_firmware.detectors.watcher import Watcher


class FastSphere(Sphere):
    def weigh(self, points: list) -> Any:
        return np.subtract(points, self.origin) * self.weights

    def mean_kernels(self, others: Any) -> list[float]:
        if len(others) == 1:
            gaps = self.points - others
            return [float(np.exp(-np.einsum("ij,ij->i", gaps, gaps)).sum()) / len(gaps)]
        points: Any = self.points
        exponents = 2 * others @ points.T
        exponents -= np.einsum("ij,ij->i", points, points)
        exponents -= np.einsum("ij,ij->i", others, others)[:, None]
        np.minimum(exponents, 0, out=exponents)  # rounding, for points very far apart
        means: list[float] = (np.exp(exponents, out=exponents).sum(axis=1) / len(points)).tolist()
        return means


class FastWatcher(Watcher):
    SPHERE = FastSphere
