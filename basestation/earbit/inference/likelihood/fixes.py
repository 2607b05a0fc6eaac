"""From a posterior over places to the fix that a person is given."""

import math
from collections.abc import Callable

import numpy as np

from earbit.inference.likelihood.area import Area
from earbit.model.fixes import Cloud, Fix
from earbit.model.readings import Floats, Mask

_SECTORS = 16  # the points of the compass
# A source amid a ring looks like one far outside it, so a 1% chance of that stays in the radius.
_INSIDE_WARINESS = 6
_SEEMS_OUTSIDE = 0.8  # of the wary weights
_MEDIAN_STEPS = 12  # each closes most of the gap to a peak that holds over half of the weight

Centre = Callable[[Cloud], Floats]
"""The (2,) point that stands for a cloud."""


def mean_of(cloud: Cloud) -> Floats:
    return np.asarray(cloud.weights.dot(cloud.points) / cloud.weights.sum())


def median_of(cloud: Cloud) -> Floats:
    """The point whose expected distance is least, by Weiszfeld's steps.

    It stays on a sharp peak, from which a long tail would draw the mean.
    """
    point = mean_of(cloud)
    for _ in range(_MEDIAN_STEPS):
        distances_m = np.hypot(np.hypot(*(cloud.points - point).T), cloud.pitch_m / 2)
        point = mean_of(cloud._replace(weights=cloud.weights / distances_m))
    return point


def fix_of(
    area: Area,
    cloud: Cloud,
    outside: Mask,
    strength: float,
    range_m: float | None,
    wariness: float,
    centre: Centre = mean_of,
) -> Fix:
    """The centre on the likelier side of the outline, and a radius that allows for both sides.

    A mean over both would be drawn far out by a slight chance of a distant source. `outside`
    marks the cloud's points. For the radius of a mean inside they count `wariness` times over,
    since it must hold for sources outside by themselves, and not only among the many inside.
    """
    is_likelier = outside == (cloud.weights.dot(outside) > 0.5)
    weights = cloud.weights * is_likelier
    x, y = centre(cloud._replace(weights=weights)).tolist()
    wary = _scaled(cloud.weights, outside, wariness)
    if is_likelier[outside].any():
        cloud = cloud._replace(wary=_scaled(cloud.weights, ~outside, _INSIDE_WARINESS))
    else:
        cloud = cloud._replace(wary=wary)
    radius_m, likely_m = cloud.radii_m(x, y)
    bearing_deg = None
    if wary.dot(outside) > _SEEMS_OUTSIDE:
        bearing_deg = _bearing_deg(cloud.points - area.middle, wary * outside)
    elif area.metres_outside(x, y) > likely_m:
        bearing_deg = _bearing_deg(cloud.points - area.middle, weights)
    is_outside = bearing_deg is not None
    return Fix(x, y, radius_m, strength, is_outside, cloud, range_m, bearing_deg, likely_m)


def _scaled(weights: Floats, some: Mask, times: float) -> Floats:
    weights = weights * np.where(some, times, 1)
    return weights / weights.sum()


def _bearing_deg(away: Floats, weights: Floats) -> float:
    """The mean direction around the likeliest one. A line of motes leaves two that are opposed."""
    turns = np.arctan2(away[:, 0], away[:, 1])
    sectors = np.arange(_SECTORS) * (2 * math.pi / _SECTORS)
    near = np.cos(turns - sectors[:, None]) > 0.5
    mean = (near[near.dot(weights).argmax()] * weights).dot(np.exp(1j * turns))
    return math.degrees(np.angle(mean)) % 360
