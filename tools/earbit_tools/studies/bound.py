"""The Cramér-Rao bound on the position of one source, from one bit per mote."""

import numpy as np

from earbit.model.readings import Floats
from earbit.scene import Field


def fisher_information(field: Field, source: Floats) -> Floats:
    """(2, 2): the sum over motes of grad(p) grad(p)' / (p (1 - p)), p being the chance of a 1.

    The power, the exponent and every mote's gain and fault are taken as known.
    """
    scene = field.scene
    working = ~(field.stuck | field.deaf | field.dead)
    away = source - field.positions[working]
    distance = np.maximum(np.hypot(*away.T), 1e-9)
    power = field.received(source)[working]
    amplitude = np.sqrt(power)
    chance = (1 - scene.loss) * scene.firing_chance(power)
    by_amplitude = _normal(amplitude - scene.threshold) - _normal(amplitude + scene.threshold)
    fading = distance**scene.exponent
    by_distance = -amplitude * scene.exponent * fading / (2 * distance * (1 + fading))
    gradients = away.T * ((1 - scene.loss) * by_amplitude * by_distance / distance)
    return (gradients / np.maximum(chance * (1 - chance), 1e-12)) @ gradients.T


def error_bound(field: Field, source: Floats, area: float) -> float:
    """The least mean squared error of an unbiased estimate at `source`.

    Where hardly a mote hears, that is infinite, so the knowledge that the source is on a site of
    this area is added: the inverse of a square's variance, area / 12 along each axis.
    """
    (a, b), (_, d) = fisher_information(field, source) + np.eye(2) * 12 / area
    return float((a + d) / (a * d - b * b))


def _normal(z: Floats) -> Floats:
    return np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
