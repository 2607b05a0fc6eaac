"""When a mote sends, and for how long its radio is on."""

import pytest

from support.firmware import firmware_module

Outbox = firmware_module("network.outbox").Outbox


@pytest.fixture
def outbox(radio):
    return Outbox(radio)


def run(outbox, time, until):
    """Poll as the mote does, sleeping for as long as the outbox allows."""
    for _ in range(2000):
        outbox.poll(time.ticks_ms())
        if until():
            return
        time.ms += outbox.wait_ms(time.ticks_ms(), 32)
    pytest.fail("it never happened")


def finish(outbox, time, radio):
    run(outbox, time, lambda: radio.sent and not radio.on)
    return [frame for _, frame in radio.sent]


def test_an_idle_outbox_leaves_the_radio_off_and_lets_the_mote_sleep(outbox, time, radio):
    outbox.poll(time.ticks_ms())
    assert radio.starts == 0 and outbox.wait_ms(time.ticks_ms(), 32) == 32


@pytest.mark.parametrize(
    ("frame_bytes", "sent"), [(6, [b"onetwo"] * 2), (5, [b"one", b"one", b"two", b"two"])]
)
def test_records_share_a_frame_if_they_fit(outbox, time, radio, frame_bytes, sent):
    radio.frame_bytes = frame_bytes
    outbox.post([b"one", b"two"], False, 0)
    assert finish(outbox, time, radio) == sent and radio.starts == 1


def test_sending_is_spread_over_the_window_and_ends_within_it(outbox, time, radio):
    delays, gaps = [], set()
    for _ in range(200):
        posted = time.ms
        radio.sent.clear()
        outbox.post([b"one"], False, 800)
        finish(outbox, time, radio)
        (first, _), (last, _) = radio.sent
        assert last + radio.start_ms <= posted + 800
        delays.append(first - posted)
        gaps.add(last - first)
    assert min(delays) < 50 and max(delays) > 600
    assert gaps == set(range(8, 25))


def test_a_radio_that_is_on_already_sends_at_once(outbox, time, radio):
    outbox.wake()
    outbox.post([b"one"], False, 800)
    outbox.poll(time.ticks_ms())
    assert radio.sent == [(0, b"one")]


def test_a_new_rounds_frames_displace_the_copies_left_over(outbox, time, radio):
    outbox.post([b"old"], False, 0)
    outbox.poll(time.ticks_ms())
    outbox.post([b"new"], False, 800)
    assert finish(outbox, time, radio) == [b"old", b"new", b"new"]
    assert time.ms < 100


@pytest.mark.parametrize(("expects_answer", "least_ms"), [(False, 0), (True, 250)])
def test_it_listens_only_for_an_answer(outbox, time, radio, expects_answer, least_ms):
    time.ms = 1400  # so that the ticks wrap meanwhile
    outbox.satisfy()  # an earlier answer does not count
    outbox.post([b"one"], expects_answer, 0)
    finish(outbox, time, radio)
    assert least_ms <= time.ms - radio.sent[-1][0] <= least_ms + 32
    assert not outbox.listening and not outbox.active


def test_it_listens_from_the_last_frame_until_answered_and_every_copy_is_out(outbox, time, radio):
    radio.frame_bytes = 3
    outbox.post([b"one", b"two"], True, 0)
    run(outbox, time, lambda: outbox.listening)
    assert len(radio.sent) == 3 and outbox.wait_ms(time.ticks_ms(), 32) == 1
    outbox.satisfy()
    assert len(finish(outbox, time, radio)) == 4
    assert time.ms == radio.sent[-1][0] + 1
