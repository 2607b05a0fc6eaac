"""The quarter-sphere SVM, in fixed point so that a refit is too quick to cost a mote any audio."""

from array import array
from math import sqrt

from earbit_firmware.detectors.viper import micropython, ptr32

_OUTSIDE_SHARE = 0.1  # nu
_ONE = 4096  # a weighted coordinate has 12 fractional bits
_FARTHEST = 1 << 28  # bounds a coordinate, so that the gap between two is a small integer


@micropython.viper
def sum_kernels(points: object, length: int, others: object, first: int, size: int) -> int:
    """The sum of exp(-|point - other| ** 2), times 2**15; `other` starts at `first`."""
    words = ptr32(points)
    other = ptr32(others)
    total = 0
    while length:
        length -= size
        square = 0
        index = 0
        while index < size and square < 0x8000000:  # past 8, the kernel is as good as nothing
            gap = words[length + index] - other[first + index]
            gap = gap if gap > 0 else 0 - gap
            square += gap * gap if gap < 0x4000 else 0x8000000
            index += 1
        if square < 0x8000000:
            # exp(-x) is (1 - y + y * y / 2) ** 8 for y = x / 8, with 15 fractional bits.
            square = (square + 0x800) >> 12
            kernel = 0x8000 - square + ((square * square + 0x8000) >> 16)
            for _ in range(3):
                kernel = (kernel * kernel + 0x4000) >> 15
            total += kernel
    return total


class Sphere:
    """The quarter sphere around points, for k(a, b) = exp(-sum(((a - b) * weights) ** 2)).

    The dual of minimising R**2 + sum(xi) / (nu n) is a linear program whose answer needs no
    solver: R**2 is the floor(nu n) + 1-th largest diagonal entry of the centred kernel matrix.
    """

    def __init__(self, points: list, weights: list[float], nu: float = _OUTSIDE_SHARE) -> None:
        self.weights = weights
        self.origin = points[0]
        self.points = self.weigh(points)
        means = sorted(self.mean_kernels(self.points))
        self._grand_mean = sum(means) / len(means)
        self.radius = self._from_centre(means[int(nu * len(means) + 1e-4)])

    def distance(self, point: list[float]) -> float:
        return self._from_centre(self.mean_kernels(self.weigh([point]))[0])

    def _from_centre(self, mean_kernel: float) -> float:
        return sqrt(max(0, 1 - 2 * mean_kernel + self._grand_mean))

    def weigh(self, points: list) -> array:
        """The points' coordinates in one row, measured from the origin and made non-negative."""
        words = array("i")
        for point in points:
            for value, origin, weight in zip(point, self.origin, self.weights):
                place = max(-_FARTHEST, min(_FARTHEST, (value - origin) * weight * _ONE))
                words.append(round(place) + _FARTHEST)
        return words

    def mean_kernels(self, others: array) -> list[float]:
        size, length = len(self.weights), len(self.points)
        return [
            sum_kernels(self.points, length, others, first, size) * size / length / 32768
            for first in range(0, len(others), size)
        ]
