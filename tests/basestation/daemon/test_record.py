"""What a running site stores, and what replay makes of it."""

import json
import math
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from earbit.calibration import calibrate, write_calibration
from earbit.daemon import engine as base
from earbit.daemon import recorder
from earbit.daemon.engine import Engine
from earbit.errors import EarbitError
from earbit.files.decisions import read_decisions
from earbit.inference.tracking.far import FarSounds
from earbit.model.incidents import FarSound
from earbit.network.calendar import fixed_calendar
from earbit.pipeline import Pipeline
from earbit.site import Site
from earbit.store import Store, Stretch, backlog
from earbit.store.database import pack_json
from earbit.store.replay import replay
from earbit_hil.synthetic.field import SimulatedMotes, VirtualSite, make_site
from support.disks import full_disk
from support.files import json_lines

SOURCE = (190, 210)


@pytest.fixture
def field(tmp_path):
    site = make_site(tmp_path / "site", 81)
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    field.run(5)
    yield field
    field.base.close()


def sound(field, rounds, then_quiet=0):
    field.motes.sources = [SOURCE]
    updates = field.run(rounds)
    field.motes.sources = []
    return updates + field.run(then_quiet)


def mishaps(updates):
    return [one.subject for update in updates for one in update.events if one.kind == "mishap"]


def results(rounds):
    """A stored fix learns its incident later than an announced one."""
    return [
        (one.number, one.detected, [replace(fix, incident=None) for fix in one.fixes])
        for one in rounds
    ]


def readings(record):
    bits = record.bits
    return bits.codes, bits.level_db, bits.onset_s, bits.sounds, bits.hints.codes


@pytest.fixture(scope="module")
def eventful(tmp_path_factory):
    """Loss, a restart in mid-incident, a moved mote and several checkpoints."""
    site = make_site(tmp_path_factory.mktemp("eventful"), 81)
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    field.motes.loss = 0.2
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recorder, "KEPT_CHECKPOINT_ROUNDS", 120)
        updates = field.run(110) + sound(field, 30)
        field.base.close()
        field.start()
        updates += sound(field, 40, then_quiet=10)
        field.base.reload(site.change_motes(lambda roster: roster.moved([("m20", 120, 90)])))
        updates += sound(field, 20, then_quiet=130)
        field.base.close()
    return site, updates


def test_the_store_holds_what_was_announced(eventful):
    site, updates = eventful
    live = [update.round for update in updates]
    with Store(site.store_path) as store:
        stored = list(store.rounds())
    assert results(stored) == results(live)
    np.testing.assert_equal(list(map(readings, stored)), list(map(readings, live)))
    assert sum(one.bits.level_db is not None for one in stored) > 80
    errors = [np.hypot(fix.x - SOURCE[0], fix.y - SOURCE[1]) for one in live for fix in one.fixes]
    assert len(errors) > 40 and np.median(errors) < 50


@pytest.mark.parametrize("skipped", [0, 125, 160, 195])
def test_replay_of_any_stretch_gives_the_announced_fixes(eventful, skipped):
    site, updates = eventful
    live = [update.round for update in updates[skipped:215]]
    with Store(site.store_path) as store:
        again = [
            one for one, _ in replay(store, Stretch(first=live[0].number, last=live[-1].number))
        ]
    assert results(again) == results(live)


def test_exported_details_read_back_exactly(cli, eventful, tmp_path):
    site, updates = eventful
    live = [update.round for update in updates[115:125]]
    stretch = "--first-round", live[0].number, "--last-round", live[-1].number
    cli("export", site.path, "--what", "bits", *stretch, "-o", tmp_path / "bits.csv")
    decisions = read_decisions(tmp_path / "bits.csv", site.roster.ids)
    for one, (_, read) in zip(live, decisions.readings(), strict=True):
        fused = one.bits.values == 1
        assert fused.any() and (read.fired == fused).all()
        for name in "level_db", "onset_s", "sounds":
            np.testing.assert_equal(getattr(read, name)[fused], getattr(one.bits, name)[fused])


def test_a_moved_mote_leaves_earlier_rounds_with_its_old_position(eventful):
    with Store(eventful[0].store_path) as store:
        first, *_, last = store.rounds()
    assert first.setup.positions[20].tolist() == [100, 100]
    assert last.setup.positions[20].tolist() == [120, 90]


def test_an_incident_goes_on_across_a_restart_and_owns_its_first_fixes(eventful):
    site, updates = eventful
    with Store(site.store_path) as store:
        first, second = store.incidents()
        assert next(store.fixes()).incident == first.id
    assert [one.id for update in updates for one in update.opened] == [first.id, second.id]
    assert first.last_round - first.first_round > 60 and not first.open and not second.open
    announced = [one for update in updates for one in update.incidents if one.id == first.id]
    assert announced[-1] == first


def test_heartbeats_complete_the_record_at_a_fifth_of_frames_lost(tmp_path):
    site = make_site(tmp_path, 36, motes={"false_alarm_rate": 0.2})
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    field.motes.loss = 0.2
    truth = []
    with field.base:
        first = field.run(3)[-1].round.number + 1
        for _ in range(260):
            field.run(1)
            truth.append(field.motes.fired)
    with Store(site.store_path) as store:
        stretch = Stretch(first=first, last=first + 199)
        live, repaired = (
            np.array([one.bits.raw for one in store.rounds(stretch, r)]) for r in (0, 1)
        )
    assert (live == truth[:200]).mean() < 0.97
    assert (repaired == truth[:200]).mean() > 0.99
    assert not (repaired[~np.array(truth[:200])] == 1).any()


def test_replay_command_takes_another_method_and_repaired_bits(cli, eventful):
    site, updates = eventful
    stretch = [
        "--first-round",
        updates[115].round.number,
        "--last-round",
        updates[135].round.number,
    ]

    def fixes(*options):
        result = cli("replay", site.path, *stretch, "--format", "jsonl", *options)
        return [json.loads(line)["fixes"] for line in result.stdout.splitlines()]

    same = fixes()
    assert [fix["x"] for line in same for fix in line] == [
        round(fix.x, 3) for update in updates[115:136] for fix in update.round.fixes
    ]
    assert fixes("--method", "bayes") == same
    for other in fixes("--method", "red-s"), fixes("--repaired"):
        assert len(other) == 21 and any(other) and other != same


def test_status_keeps_the_fleet_across_a_restart(cli, field):
    field.motes.field.dead[3] = True
    events = [event for update in field.run(110) for event in update.events]
    assert [(one.subject, one.text) for one in events if one.kind == "mote"] == [
        ("m3", "is overdue")
    ]
    field.base.close()
    field.start()
    field.run(3)
    field.base.close()
    result = cli("status", field.site.path, "--format", "jsonl")
    motes = [json.loads(line) for line in result.stdout.splitlines()]
    assert [mote["id"] for mote in motes if mote["state"] != "ok"] == ["m3"]
    assert (motes[9]["x"], motes[7]["battery_v"], motes[7]["rssi_dbm"]) == (50, 3.7, -70)
    assert motes[3]["last_contact"] < motes[7]["last_contact"]
    assert "80 ok, 1 overdue" in result.stderr and "NOT RUNNING" in result.stderr


def test_status_and_replay_of_a_new_site_say_so_and_make_no_store(cli, tmp_path):
    site = make_site(tmp_path, 2)
    status = cli("status", site.path)
    assert status.stdout.count("unheard") == 2 and "earbit run" in status.stderr
    assert "no stored rounds" in cli("replay", site.path).stderr
    assert not site.store_path.exists()


def test_a_far_sound_is_stored_and_is_no_incident(field, monkeypatch):
    monkeypatch.setattr(FarSounds, "step", lambda _, number, __: FarSound(number - 3, number - 2))
    (update,) = field.run(1)
    with Store(field.site.store_path) as store:
        (far,) = store.far_sounds()
        assert store.incidents() == store.far_sounds(Stretch(first=far.last_round + 1)) == []
    assert (far.start, far.end) == (update.round.time - 3, update.round.time - 1)


def test_effort_and_outages(field):
    field.run(20)
    field.cut.add("link0")
    field.run(12)
    field.cut.clear()
    field.run(20)
    field.base.close()
    field.now += 100
    field.start()
    field.run(20)
    field.base.close()
    with Store(field.site.store_path) as store:
        long = [one for one in store.outages() if one.end - one.start > 3]
        effort, rounds = store.effort()["m0"], list(store.rounds())
    assert [one.cause for one in long] == ["no mote heard", "not recording"]
    assert [one.end - one.start for one in long] == pytest.approx([11, 101], abs=2)
    assert effort.deployed_s == len(rounds)
    assert effort.listened_rounds == sum(one.bits.values[0] >= 0 for one in rounds)


def test_a_full_disk_is_reported_once_and_locating_goes_on_and_nothing_is_lost(field, caplog):
    with full_disk():
        during = sound(field, 10)
    after = field.run(2)
    assert [bool(update.store_failure) for update in during if update.round.fixes][:6] == [True] * 6
    assert caplog.text.count("cannot store") == 1 and after[0].store_failure is None
    field.base.flush()
    with Store(field.site.store_path) as store:
        assert results(store.rounds())[-12:] == results(one.round for one in during + after)


def test_a_long_full_disk_keeps_memory_bounded_and_the_incidents(field, monkeypatch):
    field.base.flush()
    monkeypatch.setattr(backlog, "MAX_WEIGHT", 5500)
    with full_disk():
        during = sound(field, 10, then_quiet=20)
    field.run(1)
    assert during[-1].counters["rounds_unstored"] == 25
    with Store(field.site.store_path) as store:
        assert len(store.incidents()) == 1
        assert [one.cause for one in store.outages()][-1] == "not recording"


def test_someone_elses_write_lock_costs_no_round(field):
    with closing(sqlite3.connect(field.site.store_path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        field.base.flush()
        (held,) = field.run(1)
    field.run(1)
    assert "locked" in held.store_failure
    with Store(field.site.store_path) as store:
        assert held.round.number in [one.number for one in store.rounds()]


def test_a_fix_is_on_the_disk_when_it_is_announced_and_quiet_rounds_wait(field, monkeypatch):
    behind = []

    def announce(update):
        with Store(field.site.store_path) as store:
            behind.append((bool(update.round.fixes), update.round.number - store.spans()[-1].last))

    monkeypatch.setattr(backlog, "QUIET_WAIT_S", 20)
    monkeypatch.setattr(field.base, "_announce", announce)
    field.run(45)
    sound(field, 10)
    assert {rounds for has_fix, rounds in behind if has_fix} == {0}
    assert {rounds for has_fix, rounds in behind if not has_fix} == set(range(20))


def test_a_fault_in_a_method_does_not_cost_the_bits(field, monkeypatch, caplog):
    monkeypatch.setattr(Pipeline, "step", lambda *_, **__: 1 / 0)
    field.base.advance(field.now + 3)
    assert field.base.counters["rounds_failed"] == 3 and caplog.text.count("locating failed") == 1
    field.base.flush()
    with Store(field.site.store_path) as store:
        assert len(list(store.rounds())) == field.base.counters["rounds"]


def test_a_calibration_is_stored_with_the_rounds_that_used_it(field):
    rng, site = np.random.default_rng(0), field.site
    places = rng.uniform(0, 400, (60, 2))
    bits = np.array([field.motes.field.bits(rng, place) for place in places])
    calibration, _ = calibrate(site.roster.positions, bits, places)
    write_calibration(site.path / "heard.json", calibration, site.roster.ids)
    settings = site.path / "site.toml"
    settings.write_text(
        settings.read_text().replace("[locate]", '[locate]\ncalibration="heard.json"')
    )
    field.base.reload(Site.open(site.path))
    live = [update.round for update in sound(field, 8)]
    (site.path / "heard.json").unlink()
    field.base.flush()
    with Store(site.store_path) as store:
        again = [one for one, _ in replay(store, Stretch(first=live[0].number))]
    assert live[-1].setup.calibration and any(one.fixes for one in live[2:])
    assert results(again) == results(live)


def test_retention_leaves_a_record_that_replays(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "KEPT_CHECKPOINT_ROUNDS", 60)
    monkeypatch.setattr(base, "_PRUNE_ROUNDS", 50)
    monkeypatch.setattr(backlog, "QUIET_WAIT_S", 5)
    site = make_site(tmp_path, 81, store={"retention_days": 30 / 86_400})
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    with field.base:
        live = [update.round for update in field.run(55) + sound(field, 15, then_quiet=40)]
    with Store(site.store_path) as store:
        assert results(one for one, _ in replay(store)) == results(live[60:])


def test_a_source_that_sounds_before_the_daemon_starts_is_found(field):
    field.base.close()
    field.site.store_path.unlink()
    field.motes.sources = [SOURCE]
    field.start()
    updates = field.run(40)
    assert sum(bool(update.round.fixes) for update in updates[20:]) > 15


def test_a_restart_of_a_large_quiet_site_detects_nothing(tmp_path):
    """At first the motes that fire by chance are a large share of those known."""
    site = make_site(tmp_path, 400, motes={"false_alarm_rate": 0.1}, locate={"fusion": "counting"})
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    field.run(5)
    field.base.close()
    field.start()
    with field.base:
        assert not any(update.round.detected for update in field.run(20))


def test_a_damaged_checkpoint_closes_open_incidents_and_reuses_no_id(field):
    sound(field, 12)
    field.base.close()
    with closing(sqlite3.connect(field.site.store_path, isolation_level=None)) as connection:
        connection.execute("UPDATE checkpoints SET state = x'00'")
    field.start()
    assert mishaps(sound(field, 30)) == ["What was learnt is lost"]
    with Store(field.site.store_path) as store:
        assert [(one.id, one.open) for one in store.incidents()] == [(1, False), (2, True)]


def test_a_second_daemon_is_refused(field):
    with pytest.raises(EarbitError, match="another daemon"):
        Engine(Site.open(field.site.path), 0, print)


def test_rounds_that_outlast_a_long_full_disk_replay_as_announced(field, monkeypatch):
    monkeypatch.setattr(recorder, "CHECKPOINT_ROUNDS", 10)
    monkeypatch.setattr(backlog, "MAX_WEIGHT", 17_000)
    with full_disk():
        live = sound(field, 10, then_quiet=20) + sound(field, 22)
    live += sound(field, 25)
    announced = {update.round.number: update.round for update in live}
    with Store(field.site.store_path) as store:
        again = [one for one, _ in replay(store, Stretch(first=live[0].round.number))]
    assert 30 < len(again) < len(live)
    assert results(again) == results(announced[one.number] for one in again)


def test_a_store_that_is_moved_away_keeps_its_rounds_and_a_new_one_takes_the_rest(field, caplog):
    before = sound(field, 10)
    archive = field.site.store_path.rename(field.site.path.parent / "archive.sqlite")
    after = sound(field, 10)
    with Store(archive) as old, Store(field.site.store_path) as new:
        assert results(old.rounds())[-10:] == results(update.round for update in before)
        assert results(one for one, _ in replay(new)) == results(update.round for update in after)
        assert [one.open for one in new.incidents()] == [True]
    assert caplog.text.count("was moved or deleted") == 1


def test_a_site_that_is_renamed_keeps_its_store(field):
    renamed = field.site.path.rename(field.site.path.with_name("renamed"))
    last = field.run(3)[-1]
    field.base.flush()
    with Store(renamed / "store.sqlite") as store:
        assert store.spans()[-1].last == last.round.number and not last.store_failure


def test_a_pipeline_that_keeps_failing_is_replaced(field):
    sound(field, 12)
    field.base._recorder._round_locator.pipeline.last_round = 2**40
    field.base.advance(field.now + 12)
    field.now += 12
    assert field.base.counters.pop("rounds_failed") == 10
    assert any(update.round.fixes for update in sound(field, 40)[-10:])
    with Store(field.site.store_path) as store:
        assert [(one.id, one.open) for one in store.incidents()] == [(1, False), (2, True)]


def test_an_open_incident_is_redated_when_the_clock_is_set(tmp_path):
    site, offset = make_site(tmp_path, 81), [0.0]
    field = VirtualSite(site, SimulatedMotes(site), lambda now: (now + offset[0], offset[0] > 0))
    with field.base:
        assert sound(field, 30)[-1].incidents
        offset[0] = 1.8e9
        live = sound(field, 3)[-1].incidents
    with Store(site.store_path) as store:
        assert [live[0]._replace(open=False)] == store.incidents() and live[0].start >= 1.8e9


@pytest.mark.parametrize("jump_s", [-3600, 10 * 365 * 86_400])
def test_a_jump_of_the_clock_leaves_an_incident_and_its_track_their_length(tmp_path, cli, jump_s):
    site, offset = make_site(tmp_path, 81), [1.8e9]
    field = VirtualSite(site, SimulatedMotes(site), lambda now: (now + offset[0], True))
    with field.base:
        field.run(5)
        (before,) = sound(field, 15)[-1].incidents
        offset[0] += jump_s
        (live,) = sound(field, 10)[-1].incidents
    assert (live.start, live.end - live.start) == (before.start, before.end - before.start + 10)
    with Store(site.store_path) as store:
        assert store.incidents() == [live._replace(open=False)]
    (track,) = json_lines(cli("export", site.path, "--what=tracks", "--format=jsonl"))
    start, end = (datetime.fromisoformat(track[name]) for name in ("start", "end"))
    assert 15 < (end - start).total_seconds() < 25


def test_a_stop_closes_an_incident_and_a_prompt_start_takes_it_up(field, cli):
    def exported():
        lines = json_lines(cli("export", field.site.path, "--what=incidents", "--format=jsonl"))
        return [(line["incident"], line["open"]) for line in lines]

    sound(field, 12)
    field.base.close()
    assert exported() == [(1, False)]
    field.start()
    assert not any(update.opened for update in sound(field, 30))
    with Store(field.site.store_path) as store:
        assert [(one.id, one.open) for one in store.incidents()] == [(1, True)]


def test_exported_bits_give_locate_the_fixes_of_the_daemon(tmp_path, cli):
    site = make_site(tmp_path / "site", 49)
    field = VirtualSite(site, SimulatedMotes(site), fixed_calendar)
    field.motes.loss = 0.1
    with field.base:
        live = [update.round for update in field.run(40) + sound(field, 25, then_quiet=5)]
    files = tmp_path / "motes.csv", tmp_path / "bits.csv"
    for file in files:
        cli("export", site.path, "-o", file)
    again = json_lines(cli("locate", *files, "--track", "--format=jsonl"))
    ours = {one.number: (fix.x, fix.y) for one in live for fix in one.fixes}
    theirs = {one["round"]: (fix["x"], fix["y"]) for one in again for fix in one["fixes"]}
    assert len(ours) > 15 and theirs.keys() == ours.keys()
    assert max(math.dist(ours[number], theirs[number]) for number in ours) < 0.01


def test_a_damaged_fleet_record_and_setup_do_not_stop_the_recording(field, caplog, cli):
    field.base.close()
    with closing(sqlite3.connect(field.site.store_path, isolation_level=None)) as connection:
        connection.execute("UPDATE latest SET content = x'00'")
        connection.execute("UPDATE setups SET content = CAST(x'ff' AS TEXT)")
    assert "store.sqlite is damaged" in cli("status", field.site.path).stderr
    field.start()
    assert not field.run(5)[-1].store_failure and "health starts afresh" in caplog.text
    assert cli("status", field.site.path).exit_code == 0


def test_alerts_that_could_never_be_raised_are_refused(tmp_path):
    site = make_site(tmp_path, 4, locate={"track": False}, alerts={"webhooks": ["http://[::1]/"]})
    with pytest.raises(EarbitError, match=r"locate\.track"):
        Engine(site, 0, print)


def test_a_gateway_that_is_back_under_another_name_is_not_shown_as_down(field):
    field.base.close_link("link0", field.now)
    assert [link[:2] for link in field.base.links()] == [("link0", False)]
    field.links = {"renamed": field.links["link0"]}
    field.base.open_link("renamed", field.now)
    assert [link[:2] for link in field.run(2)[-1].links] == [("renamed", True)]


def test_replay_goes_on_without_a_checkpoint_that_it_cannot_use(field, cli, caplog):
    sound(field, 12)
    field.base.close()
    with closing(sqlite3.connect(field.site.store_path, isolation_level=None)) as connection:
        connection.execute("UPDATE checkpoints SET state = ?", (pack_json({"version": 1}),))
    result = cli("replay", field.site.path, "--format=jsonl")
    assert result.exit_code == 0 and json.loads(result.stdout.splitlines()[-1])["fixes"]
    assert caplog.text.count("another version") == 1
