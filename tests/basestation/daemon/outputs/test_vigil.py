import pytest

from earbit.daemon.outputs.vigil import Vigil
from earbit.model.troubles import Trouble
from earbit.network.event_log import EventLog

GONE = Trouble("hearing", "No gateway", "", gravity=2, grace_s=120)


def told(vigil, troubles, seconds):
    """(the second, whether it is bad news) of each piece of news."""
    news = [vigil.news(troubles, 1.0) for _ in range(seconds)]
    return [(at, bool(one.begun)) for at, one in enumerate(news) if one.begun or one.over]


@pytest.mark.parametrize(("down_s", "up_s"), [(50, 5), (60, 60), (180, 120), (600, 600)])
def test_a_loose_cable_is_told_but_makes_no_storm(down_s, up_s):
    vigil, news = Vigil({}), []
    for _ in range(6 * 3600 // (down_s + up_s)):
        news += told(vigil, [GONE], down_s) + told(vigil, [], up_s)
    assert 1 <= len(news) <= 7 and vigil.standing == ["No gateway"]
    assert [is_bad for _, is_bad in told(vigil, [], 3700)] == [False]


def test_bad_news_never_waits_for_the_damping_and_a_calm_hour_ends_that():
    vigil = Vigil({})
    for hold_s in 60, 180, 540:
        assert told(vigil, [GONE], 200) == [(119, True)]
        assert told(vigil, [], 600) == [(hold_s, False)]
    told(vigil, [], 3600)
    told(vigil, [GONE], 200)
    assert told(vigil, [], 600) == [(60, False)]


def test_the_log_tells_a_trouble_once_and_a_mishap_has_no_end():
    events, vigil, kinds, news = EventLog(), Vigil({}), [], []
    events.tell("mended", "Cloned key", "It is over.")
    events.tell("mishap", "Store was damaged", "It was set aside.")
    for number in range(1000):
        events.tell("trouble" if number < 100 else "mended", "Cloned key", "Replace it.")
        kinds += [event.kind for event in events.take(number, 0.0)]
        begun, over = vigil.news(events.troubles, 1.0)
        news += [[trouble.title for trouble in begun] + over] * bool(begun or over)
    assert kinds == ["mishap", "trouble", "mended"] and events.troubles == ()
    assert news == [["Cloned key", "Store was damaged"], ["Cloned key"]]
