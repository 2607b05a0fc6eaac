# ruff: noqa: F811
"""The page in a real browser, on scripted rounds. tests/tools/test_demo_map.py has the demo's."""

from earbit.model.fleet import MoteState
from earbit.model.routes import blank_routes
from earbit_protocol.relaying import FIRST_GATEWAY
from support.browser import browser, page, pixels, serving  # noqa: F401
from support.stage import Stage
from support.waiting import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
TOKEN = "a-token-of-16-or-more"


def test_on_a_phone_a_link_leads_through_login_to_a_verdict(tmp_path, page):
    web = {"port": 0, "token": TOKEN, "tiles": "tiles/{z}/{x}/{y}.png", "tiles_credit": MARKUP}
    stage = Stage(tmp_path, 16, ids=[f"{MARKUP}{n}" for n in range(16)], name=MARKUP, web=web)
    stage.rows["state"][5] = MoteState.OVERDUE
    stage.sound((30, 30))
    page.set_viewport_size({"width": 360, "height": 740})
    with serving(stage) as url:
        page.goto(f"{url}#incident/1")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.get_by_text("Round 1 of 3").wait_for()
        page.get_by_role("button", name="Play").click()
        page.get_by_text("Round 3 of 3").wait_for()
        page.get_by_label("Confirmed", exact=True).check()
        page.get_by_label("Note").fill(MARKUP)
        page.get_by_label("Latitude").fill("-1.2497")
        page.get_by_label("Longitude").fill("36.7503")
        page.get_by_role("button", name="Save").click()
        page.get_by_text("Saved", exact=True).wait_for()
        incident = stage.writer.incident(1)
        assert (incident.verdict, incident.note) == ("confirmed", MARKUP)
        assert [round(metres) for metres in incident.found] == [33, 33]
        assert page.evaluate("incident.scrollWidth") <= 360

        page.get_by_role("link", name="Incidents").click()
        wait_until(lambda: MARKUP in page.text_content("#incident-rows"))
        page.get_by_role("link", name="Fleet").click()
        assert page.text_content("#fleet-rows tr").startswith(f"{MARKUP}5Overdue")
        assert page.evaluate("fleet.scrollWidth") <= 360
        page.click("#fleet-rows a")
        assert page.text_content(".leaflet-tooltip") == f"{MARKUP}5"
        assert page.text_content("h1") == MARKUP
        assert page.locator("img[src=x]").count() == 0
    page.get_by_text("No connection").wait_for()


def test_a_thousand_motes_and_ten_thousand_incidents_make_a_small_page(tmp_path, page):
    stage = Stage(tmp_path, 1000, frame=None, web={"port": 0})
    stage.copy(stage.sound(), 9999)
    with serving(stage) as url:
        page.goto(url)
        page.get_by_text("All quiet").wait_for()
        assert pixels(page, "#live-map", "fired") == 0
        stage.play((300, 300))
        page.get_by_text("x 300.0, y 300.0").wait_for()
        wait_until(lambda: pixels(page, "#live-map", "fired"))
        page.get_by_role("link", name="Incidents").click()
        page.get_by_role("button", name="Show older").click()
        page.get_by_role("link", name="Incident 9802").wait_for()
        page.get_by_role("link", name="Fleet").click()
        page.get_by_text("1,000 motes, none in need of a visit").wait_for()
        assert page.locator("*").count() < 6000


def test_far_sounds_are_listed_and_an_outside_incident_is_in_view_with_its_bearing(tmp_path, page):
    stage = Stage(tmp_path, 16, web={"port": 0})
    stage.far_sound(12)
    stage.play((200, 30), outside=True, bearing_deg=90.2)
    with serving(stage) as url:
        page.goto(f"{url}#incidents")
        page.locator("#far-rows").get_by_text("12 s").wait_for()
        page.get_by_role("link", name="Incident 1").click()
        page.get_by_text("Beyond the motes, at 90° from their middle").wait_for()
        wait_until(lambda: pixels(page, "#methods section:last-child", "fix"))
        page.get_by_role("link", name="Live").click()
        stage.play((400, 30), outside=True)
        wait_until(lambda: pixels(page, "#live-map", "fix"))


def test_the_tree_is_drawn_and_a_mote_names_the_relay_that_cuts_it_off(tmp_path, page):
    stage = Stage(tmp_path, 4, web={"port": 0}, gateways=[[-20, 0]])
    stage.routes = blank_routes(stage.setup.numbers)
    stage.routes[["cycle_ms", "parent", "hops", "delivery", "behind"]] = [
        (8000, FIRST_GATEWAY, 1, 0.9, 0),
        (8000, 1, 2, 0.5, 0),
        (8000, 1, 2, 0.9, 0),
        (8000, 3, 3, 0.8, 3),
    ]
    stage.rows["state"][2:] = MoteState.OVERDUE, MoteState.UNREACHED
    with serving(stage) as url:
        page.goto(url)
        page.get_by_text("Link to parent").wait_for()
        wait_until(lambda: pixels(page, ".leaflet-tree-pane", "faulty"))
        page.get_by_role("link", name="Fleet").click()
        page.get_by_text("cuts off 1 more").wait_for()
        assert "Cut off behind m02" in page.text_content("#fleet-rows")
        page.set_viewport_size({"width": 360, "height": 740})
        page.get_by_text("3 hops, to m02 at 80%").wait_for()
        assert page.evaluate("fleet.scrollWidth") <= 360
