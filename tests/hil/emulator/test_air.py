import math
import random

import pytest

from earbit.physics.radio import reach_m
from earbit_hil.chip import wire
from earbit_hil.radio.air import BLE, ESPNOW, Air, Transmission
from earbit_hil.radio.transceiver import Transceiver
from earbit_hil.runtime.process import Message
from earbit_hil.runtime.timeline import NEVER, Timeline
from earbit_protocol.radios import ESPNOW_RADIO


@pytest.fixture
def air():
    return Air(Timeline(), random.Random(1))


def radio(air, name, x, kind=wire.ESPNOW, channel=1):
    transceiver = Transceiver(air, name, (x, 0), bytes(6), lambda message: None)
    transceiver.obey(Message(wire.TUNE, 0, kind, channel, 0, b""))
    return transceiver


def drain(air):
    while air.timeline.next_us() < NEVER:
        air.timeline.run_next()


def share_heard(frames, name="ear"):
    return sum(name in frame.heard_by for frame in frames) / len(frames)


@pytest.mark.parametrize(
    ("distance_m", "loss", "share"),
    [(300, 0, 1), (300, 0.2, 0.8), (reach_m(ESPNOW_RADIO, 0), 0, 0.5), (1200, 0, 0)],
)
def test_range_and_loss(air, distance_m, loss, share):
    air.loss = loss
    radio(air, "ear", distance_m)
    frames = air.sniff()
    for index in range(2000):
        air.timeline.at(index * 1000, air.inject, b"x")
    drain(air)
    assert share_heard(frames) == pytest.approx(share, abs=0.03)


def test_random_ble_frames_collide_as_pure_aloha_predicts(air):
    radio(air, "ear", 0, wire.BLE, 37)
    frames, count, span_us = air.sniff(), 3000, 4_000_000
    for _ in range(count):
        frame = Transmission(BLE, 37, bytes(31), (10, 0))
        air.timeline.at(air.rng.randrange(span_us), air.transmit, frame)
    drain(air)
    load = count * 376 / span_us
    assert share_heard(frames) == pytest.approx(math.exp(-2 * load), abs=0.03)


def test_a_much_stronger_frame_survives_a_collision(air):
    radio(air, "ear", 0)
    near, far = Transmission(ESPNOW, 1, b"near", (10, 0)), Transmission(ESPNOW, 1, b"far", (100, 0))
    air.transmit(near)
    air.transmit(far)
    drain(air)
    assert (near.heard_by, far.heard_by) == (["ear"], [])


@pytest.mark.parametrize(("distance_m", "least", "most"), [(50, 0.85, 0.99), (450, 0, 0.1)])
def test_carrier_sense_works_unless_the_senders_are_hidden(air, distance_m, least, most):
    radio(air, "ear", 0)
    senders = [radio(air, "left", -distance_m), radio(air, "right", distance_m)]
    frames = air.sniff()
    message = Message(wire.SEND, 0, wire.ESPNOW, 1, 20, b"\0" + b"\xff" * 6 + bytes(27))
    for index in range(500):
        for sender in senders:
            air.timeline.at(index * 10_000, sender.obey, message)
    drain(air)
    assert least <= share_heard(frames) <= most


def test_a_test_can_block_chosen_frames(air):
    radio(air, "ear", 10)
    radio(air, "other", 10)
    air.block = lambda frame, receiver: receiver == "ear"
    frames = air.sniff()
    air.inject(b"x")
    drain(air)
    assert frames[0].heard_by == ["other"]
