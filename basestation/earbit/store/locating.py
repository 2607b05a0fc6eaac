"""Runs stored or live rounds through the pipeline that their setup asks for."""

from typing import Any

import numpy as np

from earbit.locator import Locator
from earbit.model.fixes import Fix
from earbit.pipeline import IncidentEvent, Pipeline, RoundResult
from earbit.store import Round, Setup, StoredFix


def make_pipeline(setup: Setup, next_ids: tuple[int, int] = (1, 1)) -> Pipeline:
    choices: dict[str, Any] = dict(setup.locate_settings)
    track, name = choices.pop("track"), choices.pop("calibration")
    if setup.calibration is not None:
        from earbit.calibration import parse_calibration

        choices["calibration"] = parse_calibration(setup.calibration, setup.ids, name)
    rate = setup.mote_settings["false_alarm_rate"]
    locator = Locator(setup.positions, false_alarm_rate=rate, round_s=setup.round_s, **choices)
    return Pipeline(locator, track=track, next_ids=next_ids)


def locates_alike(one: Setup, other: Setup) -> bool:
    """Whether a pipeline can go on from one setup to the other, with its open incidents."""

    def essence(setup: Setup) -> tuple[object, ...]:
        rate = setup.mote_settings["false_alarm_rate"]
        return setup.ids, setup.round_s, rate, setup.locate_settings, setup.calibration

    return essence(one) == essence(other) and np.array_equal(one.positions, other.positions)


class RoundLocator:
    def __init__(self, setup: Setup, next_ids: tuple[int, int] = (1, 1)) -> None:
        self.setup = setup
        self.pipeline = make_pipeline(setup, next_ids)

    def follow(self, setup: Setup) -> list[IncidentEvent] | None:
        """Go on with this setup. If that takes a new pipeline, gives the old one's last events."""
        events = None
        if setup is not self.setup and not locates_alike(setup, self.setup):
            events = self.pipeline.finish()
            self.pipeline = make_pipeline(setup, self.pipeline.next_ids)
        self.setup = setup
        return events

    def judge(self, bare: Round) -> tuple[Round, RoundResult]:
        """Gives the round with its detection and fixes, and the pipeline's whole answer."""
        result = self.pipeline.step(bare.number, bare.bits)
        fixes = tuple(self._stored(fix, bare) for fix in result.fixes)
        detected, site_noise = bool(result.detected), bool(result.site_noise)
        return bare._replace(detected=detected, site_noise=site_noise, fixes=fixes), result

    def _stored(self, fix: Fix, bare: Round) -> StoredFix:
        track = getattr(fix, "track_id", None)
        incidents = (one.id for one in self.pipeline.open_incidents if track in one.track_ids)
        return StoredFix(
            bare.number,
            bare.time,
            float(fix.x),
            float(fix.y),
            float(fix.radius_m),
            float(fix.strength),
            bool(fix.outside),
            track,
            next(incidents, None),
            getattr(fix, "speed_m_s", None),
            getattr(fix, "heading_deg", None),
            fix.bearing_deg,
            getattr(fix, "bang", False),
        )
