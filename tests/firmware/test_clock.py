"""The site's rounds on a board's ticks, and a gateway's copy of the host's time."""

import pytest

from earbit_protocol.auth import Key
from earbit_protocol.records import beacon_record, read_beacon
from support.firmware import PERIOD, firmware_module, ticks_diff

RoundClock = firmware_module("network.clock").RoundClock
Timekeeper = firmware_module("gateway.timekeeper").Timekeeper
KEY = Key(bytes(32))


def shown(clock, time):
    clock.catch_up(time.ticks_ms())
    return clock.round, clock.phase_ms(time.ticks_ms())


def test_rounds_end_on_the_millisecond_across_the_wrap(time):
    clock = RoundClock(7, 300, 1000, time.ticks_ms())
    for time.ms in range(4000):
        assert shown(clock, time) == divmod(7300 + time.ms, 1000)


def test_it_counts_on_for_longer_than_the_ticks_do(time):
    clock = RoundClock(0, 0, 60_000, time.ticks_ms())
    for time.ms in range(0, 3 * PERIOD, PERIOD // 5):
        assert shown(clock, time) == divmod(time.ms, 60_000)


def test_a_clock_that_is_set_back_repeats_no_round(time):
    clock = RoundClock(7, 20, 1000, time.ticks_ms())
    lag_ms = clock.lag_ms(6, 950, time.ticks_ms())
    clock.shift(lag_ms)
    assert lag_ms == -70 and shown(clock, time) == (7, -50)


@pytest.mark.parametrize("error", [-0.03, -50e-6, 0.001, 0.03])
def test_steering_learns_the_oscillators_error(time, error):
    clock, lags = RoundClock(0, 0, 1000, time.ticks_ms()), []
    for true_ms in range(16_400, 200_000, 16_000):
        time.ms = round(true_ms * (1 + error))
        clock.catch_up(time.ticks_ms())
        lags.append(clock.lag_ms(*divmod(true_ms, 1000), time.ticks_ms()))
        clock.steer(lags[-1], round(16_000 * (1 + error)))
    assert lags[0] == pytest.approx(-16_400 * error, rel=0.05, abs=1)
    assert max(map(abs, lags[-3:])) <= 2


@pytest.mark.parametrize(
    ("lag_ms", "elapsed_ms", "round_ms"),
    [(80, 10_000, 992), (20, 10_000, 999), (80, 100, 980), (900, 4000, 960), (-900, 4000, 1040)],
    ids=["in full", "half, if jitter", "over 4 s at least", "at most 4% fast", "at most 4% slow"],
)
def test_how_much_one_lag_changes_the_rate(time, lag_ms, elapsed_ms, round_ms):
    clock = RoundClock(0, 0, 1000, time.ticks_ms())
    clock.steer(lag_ms, elapsed_ms)
    end = clock.end
    clock.advance()
    assert ticks_diff(clock.end, end) == round_ms


class Kept:
    """A timekeeper that was told round 100 at the start of the test."""

    def __init__(self, time):
        self._time, self._keeper = time, Timekeeper(KEY, time.ticks_ms())
        assert self.beacon() is None
        self.tell(100_000)

    def tell(self, site_ms, round_ms=1000, key=KEY):
        beacon = beacon_record(key, *divmod(site_ms, round_ms), round_ms)
        self._keeper.follow(beacon, self._time.ticks_ms())
        return self.beacon()

    def beacon(self):
        return read_beacon(KEY, self._keeper.beacon(self._time.ticks_ms()))


def test_a_gateway_goes_forward_at_once_and_back_slowly(time):
    kept = Kept(time)
    assert kept.tell(100_300) == (100, 300, 1000)
    assert [kept.tell(100_295)[1] for _ in range(4)] == [298, 296, 295, 295]


def test_it_goes_far_back_only_when_told_so_five_times_running(time):
    kept = Kept(time)
    kept.tell(100_500)
    told = [90_000] * 4 + [100_500] + [90_000] * 5
    assert [kept.tell(site_ms)[0] for site_ms in told] == [100] * 9 + [90]


def test_it_takes_a_new_round_length_at_once_and_no_other_sites_time(time):
    kept = Kept(time)
    assert kept.tell(900_000, key=Key(b"x" * 32)) == (100, 0, 1000)
    assert kept.tell(1100, round_ms=500) == (2, 100, 500)


def test_it_keeps_time_for_ten_minutes_without_the_host_and_a_wrap_does_not_revive_it(time):
    kept = Kept(time)
    time.ms = 600_000
    assert kept.beacon() == (700, 0, 1000)
    for time.ms in (600_001, PERIOD + 1000):
        assert kept.beacon() is None
