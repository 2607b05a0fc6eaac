from datetime import datetime

import numpy as np
import pytest
from matplotlib.path import Path

from earbit.daemon.outputs.ignore import Rule
from earbit.daemon.outputs.triage import Triage
from earbit.errors import InputError
from earbit.model.incidents import Incident
from earbit.network.calendar import fixed_calendar
from earbit.site import Settings
from earbit.site.output_settings import IgnoreRule
from earbit.site.section import validated
from earbit_hil.synthetic.field import SimulatedMotes, VirtualSite, make_site
from support.stage import KENYA, Stage

MILL = {"name": "mill", "x": 0, "y": 0, "radius_m": 30}


def rule(frame=None, **fields):
    return Rule(IgnoreRule(**fields), 1, frame)


def due_along(stage, places):
    triage = Triage(stage.site)
    updates = [stage.play(place) for place in places]
    return [bool(triage.due(update.incidents, update.round.time)) for update in updates]


@pytest.mark.parametrize(
    ("hours", "moment", "holds"),
    [
        ("08:00-17:30", "2027-03-05 08:00", True),  # a Friday
        ("08:00-17:30", "2027-03-05 17:30", False),
        ("08:00-17:30", "2027-03-06 12:00", False),
        ("22:00-06:00", "2027-03-05 23:00", True),
        ("22:00-06:00", "2027-03-06 05:59", True),
        ("22:00-06:00", "2027-03-05 05:59", False),
        ("22:00-06:00", "2027-03-05 12:00", False),
        ("20:00-24:00", "2027-03-05 23:59", True),
        (None, "2027-03-05 03:00", True),
    ],
)
def test_hours_on_fridays(hours, moment, holds):
    assert rule(hours=hours, days=["fri"]).holds_at(datetime.fromisoformat(moment)) == holds


def test_a_concave_polygon_agrees_with_matplotlib():
    corners = [(0, 0), (10, 0), (10, 10), (5, 2), (0, 10), (0, 0)]
    zone = rule(polygon_xy=corners)
    points = np.random.default_rng(1).uniform(-3, 13, (300, 2))
    inside = [zone.distance_m(*point) == 0 for point in points]
    assert inside == Path(corners).contains_points(points).tolist()
    assert zone.distance_m(13, -4) == pytest.approx(5)


def test_zones_in_degrees_need_a_site_on_the_globe():
    lat, lon = KENYA.to_latlon(100, 50)
    assert rule(KENYA, lat=lat, lon=lon, radius_m=10).distance_m(100, 80) == pytest.approx(20)
    with pytest.raises(InputError, match=r"alerts.ignore\[1\] is in degrees"):
        rule(lat=lat, lon=lon, radius_m=10)


def test_an_incident_is_due_when_it_has_clearly_left_the_zone(tmp_path):
    stage = Stage(tmp_path, alerts={"ignore": [MILL]})
    places = [(20, 0), (32, 0), (36, 0), (60, 0), None, (32, 0)]
    assert due_along(stage, places) == [False, False, True, False, False, True]


@pytest.mark.parametrize(
    ("radii", "chance"), [((30, None), 0.95), ((900, 30), 0.5), ((60, None), 1 - 0.05**0.25)]
)
def test_the_chance_of_being_in_a_circle_is_rayleighs(radii, chance):
    incident = Incident(1, 0, 0, 0, 0, 0, 0, radii[0], True, likely_radius_m=radii[1])
    assert rule(**MILL).chance_within(incident) == pytest.approx(chance, abs=0.01)
    assert rule(**MILL).chance_within(incident._replace(x=None, y=None)) == 0


@pytest.mark.parametrize(("source", "is_due"), [((190, 100), False), ((350, 100), True)])
def test_a_zone_at_the_edge_silences_what_is_in_it_and_not_what_is_beyond(tmp_path, source, is_due):
    site = make_site(tmp_path, 25, alerts={"ignore": [{"x": 200, "y": 100, "radius_m": 60}]})
    field = VirtualSite(site, SimulatedMotes(site, reach_m=250), fixed_calendar)
    with field.base:
        field.run(20)
        field.motes.sources = [source]
        updates = field.run(30)
    triage = Triage(site)
    assert updates[-1].incidents
    assert any(triage.due(one.incidents, one.round.time) for one in updates) == is_due


def test_an_incident_is_due_when_it_outlasts_the_local_hours(tmp_path):
    ignore = [MILL | {"hours": "02:00-03:01"}]
    stage = Stage(tmp_path, timezone="Africa/Nairobi", alerts={"ignore": ignore})
    stage.skip(57)  # 03:00:57 in Nairobi
    assert due_along(stage, [(5, 5)] * 4) == [False, False, True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"alerts": {"ignore": [{"name": "all"}]}}, "hours, days or a zone"),
        ({"alerts": {"ignore": [{"x": 1, "y": 2}]}}, "a zone is one of"),
        ({"alerts": {"ignore": [{"hours": "8-17"}]}}, r"ignore\[1\].hours"),
        ({"alerts": {"sign_of_life": "25:00"}}, "sign_of_life"),
        ({"alerts": {"webhooks": ["http://hush:hush/"]}}, r"webhooks\[1\]"),
        ({"mqtt": {"url": "hush@localhost"}}, "mqtt.url"),
        ({"mqtt": {"topic": "a/#"}}, "mqtt.topic"),
        ({"web": {"host": "0.0.0.0"}}, "needs a token"),
        ({"web": {"url": "https://site.example"}}, "needs a token"),
        ({"web": {"token": "hush"}}, "at least 16"),
        ({"web": {"url": "http://a:hush@localhost"}}, "no password"),
        ({"timezone": "Nairobi"}, "timezone"),
    ],
)
def test_wrong_settings_name_the_key_but_no_secret(content, message):
    with pytest.raises(InputError, match=message) as caught:
        validated(Settings, content, "site.toml")
    assert "hush" not in str(caught.value)
