"""The zones and hours in which an incident raises no alert."""

import math
from datetime import datetime, timedelta
from typing import get_args

import numpy as np

from earbit.errors import InputError
from earbit.geo import Frame
from earbit.site.output_settings import Day, IgnoreRule, minute_span


class Rule:
    """An `IgnoreRule` with its zone in the site's metres."""

    def __init__(self, rule: IgnoreRule, place: int, frame: Frame | None) -> None:
        key = f"alerts.ignore[{place}]"
        self.name = rule.name or key
        self.radius_m = rule.radius_m or 0.0
        self.corners = _corners(rule, key, frame)
        """(K, 2): a polygon, or a circle's centre. None for everywhere."""
        self._span = minute_span(rule.hours) if rule.hours else None
        self._days = {get_args(Day).index(day) for day in rule.days or get_args(Day)}

    def holds_at(self, local: datetime) -> bool:
        if self._span is None:
            return local.weekday() in self._days
        start, end = self._span
        minute = 60 * local.hour + local.minute
        if minute < end < start:  # the small hours belong to the evening before
            return (local - timedelta(days=1)).weekday() in self._days
        return start <= minute and (minute < end or end < start) and local.weekday() in self._days

    def distance_m(self, x: float | None, y: float | None) -> float:
        """How far a place lies outside the zone. An unknown place is in no zone."""
        if self.corners is None:
            return 0.0
        if x is None or y is None:
            return math.inf
        here = self.corners - (x, y)
        if len(here) == 1:
            return max(0.0, math.hypot(*here[0]) - self.radius_m)
        start = here[:, 0] + 1j * here[:, 1]
        end = np.roll(start, -1)
        if abs(np.angle(end * start.conj()).sum()) > math.pi:  # the border winds around the place
            return 0.0
        edge = end - start
        along = np.clip(-(start * edge.conj()).real / np.maximum(abs(edge) ** 2, 1e-12), 0, 1)
        return float(abs(start + along * edge).min())


def read_rules(rules: list[IgnoreRule], frame: Frame | None) -> list[Rule]:
    return [Rule(rule, place, frame) for place, rule in enumerate(rules, 1)]


def _corners(rule: IgnoreRule, key: str, frame: Frame | None) -> np.ndarray | None:
    if rule.polygon_xy or rule.x is not None:
        return np.array(rule.polygon_xy or (rule.x, rule.y), dtype=float).reshape(-1, 2)
    if not rule.polygon_latlon and rule.lat is None:
        return None
    if frame is None:
        raise InputError(f"{key} is in degrees, but the site's motes have only x and y")
    lat, lon = np.array(rule.polygon_latlon or (rule.lat, rule.lon), dtype=float).reshape(-1, 2).T
    return np.column_stack(frame.to_xy(lat, lon))
