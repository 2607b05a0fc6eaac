"""A round number never repeats, and a wrong date reorders nothing."""

import shutil
import time

import pytest

from earbit.network.numbering import CEILING, LEASE_FILE
from earbit.store import Store, Stretch
from earbit_hil.synthetic.field import make_site
from earbit_protocol import records
from support.stations import ScriptedSite
from support.waiting import wait_until

DATE = 1_800_000_000.0


class Calendar:
    def __init__(self, offset, synchronised=True):
        self.offset, self.synchronised = offset, synchronised

    def __call__(self, now):
        return now + self.offset, self.synchronised


@pytest.fixture
def field(tmp_path):
    field = ScriptedSite(make_site(tmp_path / "site", 4), calendar=Calendar(DATE))
    yield field
    field.base.close()


def restart(field, power_cut=True, unset_clock=False):
    """Gives the first round after the restart."""
    field.base.close()
    field.now += 5
    if power_cut:
        field.links["link0"].reboot()
    if unset_clock:
        field.calendar = Calendar(-field.now, synchronised=False)
    field.start()
    return field.run(3)[0].round


def back_up(field):
    field.base.close()
    backup = shutil.copytree(field.site.path, field.site.path.with_name("backup"))
    restart(field, power_cut=False)
    return backup


def restore(field, backup):
    field.base.close()
    written = (backup / LEASE_FILE).stat().st_mtime
    wait_until(lambda: time.time() > written + 0.1)
    shutil.copytree(backup, field.site.path, dirs_exist_ok=True)


def stored_rounds(field):
    field.base.close()
    with Store(field.site.store_path) as store:
        return list(store.rounds())


def test_a_restart_follows_the_running_gateway_so_that_motes_need_not_join(field):
    before = field.base.station.timeline
    restart(field, power_cut=False)
    assert field.base.station.timeline.at(field.now) == before.at(field.now)


def test_frames_recorded_before_a_restart_are_worthless_after_it(field):
    recorded = [field.heartbeat(1), field.report(1)]
    field.close_round(*recorded)
    restart(field, power_cut=False)
    assert not field.close_round(*recorded).round.bits.known.any()
    assert field.base.counters["frames_replayed"] == 2


@pytest.mark.parametrize("unset_clock", [False, True])
def test_a_power_cut_skips_the_rounds_that_motes_may_have_counted_on(field, unset_clock):
    last = field.run(5)[-1].round
    first = restart(field, unset_clock=unset_clock)
    assert last.number + 6000 < first.number < last.number + 20_000
    assert first.time > last.time


@pytest.mark.parametrize("unset_clock", [False, True])
def test_a_restored_backup_repeats_no_round(field, unset_clock):
    backup = back_up(field)
    field.now += 30 * 86_400
    restart(field)
    last = field.run(2)[-1].round
    restore(field, backup)
    assert restart(field, unset_clock=unset_clock).number > last.number


def test_a_lost_store_repeats_no_round(field):
    last = field.run(2)[-1].round
    field.base.close()
    field.site.store_path.unlink()
    assert restart(field, unset_clock=True).number > last.number


def test_a_gateway_left_on_an_older_timeline_is_not_followed(field):
    gateway = field.links["link0"]
    stale = gateway.timeline
    newer = restart(field)
    field.base.close()
    gateway.timeline = stale
    assert restart(field, power_cut=False).number > newer.number


def test_a_gateway_that_turns_up_with_later_rounds_is_followed(field):
    gateway = field.links["link0"]
    ahead = gateway.timeline = gateway.timeline._replace(first=gateway.timeline.first + 500_000)
    field.base.receive("link0", gateway.hello(field.now), field.now)
    assert field.run(3)[0].round.number > ahead.first


def claim(field, mote, number):
    field.send(records.join_record(field.key(mote), mote, number, bytes(8)))
    field.run(2)
    return field.due


def test_it_takes_two_motes_to_move_the_round_and_the_lower_claim_counts(field):
    start = field.due
    assert claim(field, 1, start + 90_000_000) < start + 10
    assert start + 50_000 < claim(field, 2, start + 50_000) < start + 60_000


def test_motes_that_were_in_step_and_then_got_ahead_are_no_witnesses(field):
    field.close_round(field.heartbeat(1), field.heartbeat(2))
    start = field.due
    field.close_round(field.heartbeat(1, age=-9), field.heartbeat(2, age=-9))
    claim(field, 1, start + 20)
    assert claim(field, 2, start + 20) < start + 10


def test_false_witnesses_cannot_use_the_numbers_up(field):
    start = field.due
    claim(field, 1, 2**32 - 5)
    assert claim(field, 2, 2**32 - 5) < start + 10


def test_a_date_far_in_the_future_leaves_decades_of_numbers(field):
    field.calendar = Calendar(DATE * 3)
    assert restart(field).number == CEILING


def test_times_from_an_unset_clock_are_put_right_when_it_is_set(field):
    field.now += 3600
    first = restart(field, unset_clock=True)
    field.run(10)
    field.calendar.offset, field.calendar.synchronised = DATE, True
    last = field.run(3)[-1].round
    assert last.time == pytest.approx(DATE + field.now - 2, abs=0.01)
    since = [one for one in stored_rounds(field) if one.number >= first.number]
    assert [one.time for one in since] == pytest.approx(
        [last.time - (last.number - one.number) for one in since], abs=0.01
    )


@pytest.mark.parametrize("jump_s", [-600, 7200])
def test_a_jump_of_the_clock_reorders_and_overwrites_nothing(field, jump_s):
    field.run(10)
    field.calendar.offset += jump_s
    updates = field.run(10)
    assert any("clock jumped" in event.text for event in updates[0].events)
    rounds = stored_rounds(field)
    assert [one.number - rounds[0].number for one in rounds] == list(range(22))
    assert [one.time for one in rounds[-10:]] == [update.round.time for update in updates]
    with Store(field.site.store_path) as store:
        later = Stretch(updates[0].round.time, updates[-1].round.time + 1)
        assert len(list(store.rounds(later))) == 10


@pytest.mark.parametrize("content", [b"\xff" * 17, b"\x01" + b"\xff" * 16, bytes(17), b"junk"])
def test_a_damaged_lease_is_taken_for_a_lost_one(field, content):
    last = field.run(2)[-1].round
    (field.site.path / LEASE_FILE).write_bytes(content)
    assert 2**20 < restart(field).number - last.number < 2**22
