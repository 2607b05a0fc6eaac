"""Incidents, fixes and motes as the JSON that alerts, MQTT and the web API share."""

from typing import Any

from earbit.daemon.listener import Update
from earbit.files.records import place_record
from earbit.files.times import iso_time
from earbit.model.frame import Frame
from earbit.store import Fleet, Incident, MoteStatus, StoredFix

# The states that call for a visit, most urgent first.
_ADVICE = {
    "overdue": "Gone silent: check its battery and its radio path",
    "unheard": "Never heard: flash it, switch it on, or bring a gateway nearer",
    "outdated": "Runs an earlier version of Earbit: flash it again",
    "fault": "Reports a fault",
    "deaf": "Misses what its neighbours hear: clear or replace its microphone",
    "stuck": "Fires all the time: check its microphone, and for noise beside it",
    "chattering": "Fires too often: check for wind, water or rubbing near it",
    "unplaced": "Has no position: give it one with `earbit mote`",
}
_URGENCY = {state: rank for rank, state in enumerate(_ADVICE)}
_HIGH_LOSS = 0.3


def place_view(x: float | None, y: float | None, frame: Frame | None) -> dict[str, Any]:
    return {"x": None, "y": None} if x is None or y is None else place_record(x, y, frame)


def fix_view(fix: StoredFix, frame: Frame | None) -> dict[str, Any]:
    return place_record(fix.x, fix.y, frame) | {
        "radius_m": round(fix.radius_m, 3),
        "outside": fix.outside,
        "track": fix.track,
        "incident": fix.incident,
        "speed_m_s": fix.speed_m_s and round(fix.speed_m_s, 2),
        "heading_deg": fix.heading_deg and round(fix.heading_deg, 1),
        "bearing_deg": fix.bearing_deg and round(fix.bearing_deg, 1),
        "bang": fix.bang,
    }


def incident_view(incident: Incident, frame: Frame | None) -> dict[str, Any]:
    return {
        "id": incident.id,
        "open": incident.open,
        "start": iso_time(incident.start),
        "end": iso_time(incident.end),
        "duration_s": round(incident.end - incident.start, 3),
        "first_round": incident.first_round,
        "last_round": incident.last_round,
        **place_view(incident.x, incident.y, frame),
        "radius_m": None if incident.radius_m is None else round(incident.radius_m, 3),
        "outside": incident.outside,
        "bearing_deg": incident.bearing_deg and round(incident.bearing_deg, 1),
        "likely_radius_m": incident.likely_radius_m and round(incident.likely_radius_m, 3),
        "bang": incident.bang,
        "wanted": incident.wanted,
    }


def visit_advice(mote: MoteStatus, low_battery_v: float) -> str | None:
    """Why someone should walk to this mote, if anyone should."""
    if mote.state == "fault" and mote.faults:
        return f"{_ADVICE['fault']}: {', '.join(mote.faults)}"
    if mote.state in _ADVICE:
        return _ADVICE[mote.state]
    if mote.state in ("disabled", "revoked"):
        return None
    if mote.battery_v and mote.battery_v < low_battery_v:
        return "Low battery: change or charge it"
    if mote.loss and mote.loss > _HIGH_LOSS:
        return "Loses many reports: raise it, or bring a gateway nearer"
    return None


def by_urgency(fleet: Fleet, low_battery_v: float) -> list[tuple[MoteStatus, str | None]]:
    """Each mote with its advice. Those that need a visit come first, the rest in their order."""
    advised = [(mote, visit_advice(mote, low_battery_v)) for mote in fleet.motes()]
    return sorted(
        advised, key=lambda pair: (pair[1] is None, _URGENCY.get(pair[0].state, len(_URGENCY)))
    )


def site_problem(update: Update) -> str | None:
    """What keeps the whole site from doing its job, in a few words."""
    if not any(link.up for link in update.links):
        return "No gateway"
    if not update.round.bits.known.any():
        return "No mote is listening"
    return "Not recording" if update.store_failure else None
