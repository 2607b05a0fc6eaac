"""The firmware's quarter sphere, with its two loops over the window given to numpy."""

from typing import Any

import numpy as np

from earbit_firmware.detectors.sphere import Sphere, Watcher


class FastSphere(Sphere):
    def weigh(self, points: list) -> Any:
        return np.array(points) * self.weights

    def mean_kernels(self, others: Any) -> list[float]:
        if len(others) == 1:
            gaps = self.points - others
            return [float(np.exp(-np.einsum("ij,ij->i", gaps, gaps)).sum()) / len(gaps)]
        # Measured from one of the points, so that large readings lose no precision to squaring.
        points, others = self.points - self.points[0], others - self.points[0]
        exponents = 2 * others @ points.T
        exponents -= np.einsum("ij,ij->i", points, points)
        exponents -= np.einsum("ij,ij->i", others, others)[:, None]
        means: list[float] = (np.exp(exponents, out=exponents).sum(axis=1) / len(points)).tolist()
        return means


class FastWatcher(Watcher):
    SPHERE = FastSphere
