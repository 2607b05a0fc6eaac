"""The JSON API, as docs/web.md describes it."""

import hashlib
from typing import Any, Literal, Self

from flask import Blueprint, Response, abort, request
from pydantic import Field, model_validator

from earbit.daemon.listener import Update
from earbit.daemon.outputs import upkeep
from earbit.daemon.web import geometry
from earbit.daemon.web.live import Live, layout_name
from earbit.daemon.web.replayer import ReplayProcess
from earbit.errors import InputError
from earbit.files.limits import MAX_COORDINATE_M
from earbit.files.records import (
    far_sound_record,
    incident_record,
    json_text,
    place_record,
)
from earbit.files.times import iso_time
from earbit.model.incidents import Incident
from earbit.site import Site
from earbit.site.output_settings import Latitude, Longitude
from earbit.site.section import Section, validated
from earbit.store import Store
from earbit.store.reader import MAX_NOTE_LENGTH, VerdictChangedError

MAX_PAGE = 1000  # rows; bounds the work of one request
MAX_FOUND_AWAY_M = 50_000  # further than that is a slip in the numbers
_TREE_FIELDS = "id", "parent", "hops", "link_quality", "state"
Verdict = Literal["unchecked", "confirmed", "false", "unsure"]


class IncidentsQuery(Section):
    limit: int = Field(100, ge=1, le=MAX_PAGE)
    before: int | None = Field(None, ge=1, lt=2**63)
    verdict: Verdict | None = None


class FarSoundsQuery(Section):
    limit: int = Field(20, ge=1, le=MAX_PAGE)


class MotesQuery(Section):
    limit: int | None = Field(None, ge=0)


class ReplayQuery(Section):
    round: int | None = None


class Found(Section):
    x: float | None = Field(None, ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)
    y: float | None = Field(None, ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)
    lat: Latitude | None = None
    lon: Longitude | None = None

    @model_validator(mode="after")
    def _one_pair(self) -> Self:
        if {name for name, value in self if value is not None} not in ({"x", "y"}, {"lat", "lon"}):
            raise ValueError("give x and y, or lat and lon")
        return self


class VerdictForm(Section):
    verdict: Verdict
    note: str = Field("", max_length=MAX_NOTE_LENGTH)
    found: Found | None = None
    revision: str | None = None


def json_response(content: Any) -> Response:
    return Response(json_text(content), mimetype="application/json")


def _revision(incident: Incident) -> str:
    """Changes with what a person has said of the incident, and not with its fixes."""
    said = json_text([incident.verdict, incident.note, incident.found])
    return hashlib.sha256(said.encode()).hexdigest()[:16]


class Api:
    def __init__(self, site: Site, live: Live) -> None:
        self._site = site
        self._live = live
        self._replayer = ReplayProcess(site.store_path)

    def blueprint(self) -> Blueprint:
        routes = Blueprint("api", __name__, url_prefix="/api")
        routes.get("/site")(self.site)
        routes.get("/live")(self.live)
        routes.get("/motes")(self.motes)
        routes.get("/incidents")(self.incidents)
        routes.get("/incidents/<int:number>")(self.incident)
        routes.get("/incidents/<int:number>/replay")(self.replay)
        routes.get("/far-sounds")(self.far_sounds)
        routes.put("/incidents/<int:number>/verdict")(self.judge)
        return routes

    def site(self) -> Response:
        setup, settings = self._update().round.setup, self._site.settings
        projection = geometry.projection_view(setup)
        content = {
            "name": self._site.name,
            "timezone": settings.timezone and settings.timezone.key,
            "round_s": setup.round_s,
            "method": setup.locate_settings["method"],
            "layout": layout_name(setup),
            "projection": projection,
            "tiles": bool(projection and settings.web.tiles),
            "tiles_credit": settings.web.tiles_credit,
        }
        content["gateways"] = [{"x": x, "y": y} for x, y in self._site.gateways]
        return json_response(content | geometry.layout_view(setup))

    def live(self) -> Response:
        return json_response(self._live.view())

    def motes(self) -> Response:
        query, fleet = validated(MotesQuery, request.args.to_dict(), "query"), self._update().fleet
        advised = upkeep.by_urgency(fleet, self._site.settings.alerts.low_battery_v)
        motes = [
            mote._asdict()
            | place_record(mote.x, mote.y, fleet.setup.frame)
            | {"last_contact": mote.last_contact and iso_time(mote.last_contact), "visit": advice}
            for mote, advice in advised[: query.limit]
        ]
        to_visit = [mote.id for mote, advice in advised if advice]
        in_tree = [mote for mote, _ in advised if mote.link_quality is not None]
        tree = [{name: getattr(mote, name) for name in _TREE_FIELDS} for mote in in_tree]
        content = {"count": len(advised), "to_visit": to_visit, "motes": motes, "tree": tree}
        return json_response(content)

    def incidents(self) -> Response:
        query = validated(IncidentsQuery, request.args.to_dict(), "query")
        with Store(self._site.store_path) as store:
            found = store.newest_incidents(query.limit + 1, query.before, query.verdict)
        page = [self._view(incident) for incident in found[: query.limit]]
        next_before = page[-1]["id"] if len(found) > query.limit else None
        return json_response({"incidents": page, "next_before": next_before})

    def incident(self, number: int) -> Response:
        return json_response(self._view(self._stored(number)))

    def far_sounds(self) -> Response:
        query = validated(FarSoundsQuery, request.args.to_dict(), "query")
        with Store(self._site.store_path) as store:
            newest = store.far_sounds()[::-1][: query.limit]
        return json_response({"far_sounds": list(map(far_sound_record, newest))})

    def replay(self, number: int) -> Response:
        query = validated(ReplayQuery, request.args.to_dict(), "query")
        text = self._replayer.stretch(self._stored(number), query.round)
        return Response(text, mimetype="application/json")

    def judge(self, number: int) -> Response:
        stored = self._stored(number)
        judgement = validated(VerdictForm, request.get_json(), "body")
        if judgement.revision not in (None, _revision(stored)):
            raise VerdictChangedError(number)
        found = self._metres(judgement.found) if judgement.found else None
        verdict = None if judgement.verdict == "unchecked" else judgement.verdict
        with Store(self._site.store_path) as store:
            store.judge(number, verdict, judgement.note, found, replacing=stored)
        return self.incident(number)

    def _update(self) -> Update:
        return self._live.latest() or abort(503, "the first round has not ended yet")

    def _stored(self, number: int) -> Incident:
        with Store(self._site.store_path) as store:
            try:
                return store.incident(number)
            except InputError as error:
                abort(404, str(error))

    def _view(self, incident: Incident) -> dict[str, Any]:
        frame = self._site.frame
        return incident_record(incident, frame) | {
            "verdict": incident.verdict or "unchecked",
            "note": incident.note,
            "found": incident.found and place_record(*incident.found, frame),
            "revision": _revision(incident),
        }

    def _metres(self, found: Found) -> tuple[float, float]:
        if found.x is not None and found.y is not None:
            x, y = found.x, found.y
        elif self._site.frame and found.lat is not None and found.lon is not None:
            x, y = map(float, self._site.frame.to_xy(found.lat, found.lon))
        else:
            raise InputError("this site has no degrees; give x and y")
        away_m = abs(self._site.roster.positions - (x, y)).max(axis=1).min(initial=float("inf"))
        if not away_m <= MAX_FOUND_AWAY_M:
            raise InputError(
                f"that place is over {MAX_FOUND_AWAY_M // 1000} km from every mote; "
                "are the two numbers swapped, or is a minus sign missing?"
            )
        return x, y
