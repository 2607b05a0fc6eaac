import hmac
import random
import struct

import pytest

from earbit_protocol import frames, records
from earbit_protocol.advert import advert_data, advert_frame
from earbit_protocol.auth import Key, beacon_secret, mote_secret
from earbit_protocol.settings import SETTINGS_BYTES, pack_settings, unpack_settings

SITE = bytes(range(32))
SECRET = mote_secret(SITE, 7)
KEY = Key(SECRET)
FRAMES = [
    records.report_record(KEY, 7, 99, None),
    records.heartbeat_record(KEY, 7, 99, records.Heartbeat(2**40 - 1, 40, -60, -55, 3700, 0, 1)),
    records.join_record(KEY, 7, 0, bytes(8)),
    records.welcome_record(KEY, 7, 99, 1000, b""),
    records.beacon_record(KEY, 99, 1, 1000),
    records.command_record(KEY, 7, 99, bytes(SETTINGS_BYTES)),
]


def test_the_hash_is_standard_hmac():
    rng = random.Random(1)
    for size in range(0, 200, 7):
        secret, message = rng.randbytes(32), rng.randbytes(size)
        assert Key(secret).digest(message) == hmac.digest(secret, message, "sha256")


def test_a_report_can_be_made_from_the_manual_alone():
    key = hmac.digest(SITE, b"earbit mote\x07\x00", "sha256")
    signed = struct.pack("<BHIBB", 0b001_000_00, 7, 99, 3 << 2 | 1, 0b101)
    expected = signed + hmac.digest(key, signed, "sha256")[:8]
    assert records.report_record(KEY, 7, 99, 1, 3, 0b101) == expected


@pytest.mark.parametrize("frame", FRAMES)
def test_each_frame_fits_an_advertisement(frame):
    assert len(frame) <= frames.SMALL_FRAME_BYTES
    assert len(advert_data(frame)) <= 31
    assert advert_frame(advert_data(frame)) == frame


@pytest.mark.parametrize("frame", FRAMES)
def test_only_the_hop_count_can_change_unnoticed(frame):
    accepted = []
    for bit in range(8 * len(frame)):
        changed = (int.from_bytes(frame, "little") ^ 1 << bit).to_bytes(len(frame), "little")
        if records.read_header(changed) and frames.is_authentic(KEY, changed):
            accepted.append(bit)
    assert accepted == [0, 1]


def test_no_other_key_of_the_site_speaks_for_a_mote():
    for secret in mote_secret(SITE, 8), beacon_secret(SITE), SITE:
        assert not frames.is_authentic(Key(secret), FRAMES[0])


def test_telemetry_out_of_range_is_clamped():
    beat = records.Heartbeat(0, 0, float("-inf"), 12.0, 9000, 0, 0)
    read = records.read_heartbeat(records.heartbeat_record(KEY, 7, 1, beat))
    assert (read.floor_db, read.threshold_db, read.battery_mv) == (-127.5, 0, 5100)


def test_a_beacon_with_an_impossible_time_is_refused():
    assert records.read_beacon(KEY, records.beacon_record(KEY, 5, 0, 0)) is None


def test_random_bytes_never_pass_or_raise():
    rng = random.Random(2)
    shaped = 0
    for _ in range(20_000):
        data = bytes([0x20 | rng.getrandbits(5)])[: rng.randrange(9)] + rng.randbytes(
            rng.randrange(29)
        )
        advert_frame(data)
        assert records.read_beacon(KEY, data) is None
        if records.read_header(data):
            shaped += 1
            assert not frames.is_authentic(KEY, data)
    assert shaped > 100


def test_settings_survive_a_second_packing():
    rng = random.Random(3)
    for _ in range(500):
        body = bytes([rng.randrange(4), 1]) + rng.randbytes(7) + bytes([rng.randint(1, 40), 1])
        assert pack_settings(unpack_settings(body)) == body


def test_settings_for_an_unknown_detector_are_refused():
    with pytest.raises(ValueError, match="cannot use"):
        unpack_settings(b"\x7f" * SETTINGS_BYTES)
