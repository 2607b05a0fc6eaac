"""What the daemon finds out about keys, and what it cannot be made to believe without one."""

import random
import shutil
from dataclasses import replace

import pytest

from earbit.daemon.site_watcher import SiteWatcher
from earbit.network.keyring import Keyring
from earbit.network.numbering import LEASE_FILE
from earbit.site import Site
from earbit_hil.synthetic.field import make_site
from earbit_protocol import records
from support.stations import ScriptedSite

INTERVAL = 4


@pytest.fixture
def field(tmp_path):
    site = make_site(tmp_path / "site", 4, motes={"heartbeat_rounds": INTERVAL})
    field = ScriptedSite(site, gateways=2)
    yield field
    field.base.close()


def warnings(field):
    field.run(2)
    return list(Site.open(field.site.path).roster.warnings)


def told(updates, kind):
    return [event.subject for update in updates for event in update.events if event.kind == kind]


def join(site, mote_id, last_round=0):
    mote = site.roster.mote(mote_id)
    key = Keyring(site.read_key(), site.roster).key(mote.number)
    nonce = (bytes.fromhex(mote.salt) + bytes(8))[: records.SALTED_NONCE_BYTES]
    return records.join_record(key, mote.number, last_round, nonce)


def change(field, how):
    field.base.reload(site := field.site.change_motes(how))
    return site


def restart(field, power_cut=True):
    field.base.close()
    field.site = Site.open(field.site.path)
    for gateway in field.links.values() if power_cut else ():
        gateway.reboot()
    field.start()
    return field.run(3)


@pytest.fixture
def elsewhere(field):
    """A later state of the site, in which m0 has another board."""
    return replace(field.site, roster=field.site.roster.replaced("m0"))


def test_a_board_that_the_folder_lacks_is_told_of_until_it_is_shut_out(field, elsewhere):
    field.send(join(elsewhere, "m0"))
    assert told(field.run(3), "trouble") == ["Board #5 is not in motes.json"]
    assert told(restart(field), "trouble") == ["Board #5 is not in motes.json"]
    change(field, lambda roster: roster.confirmed())
    updates = field.run(3)
    field.send(join(elsewhere, "m0"))
    assert told(updates, "mended") == ["Board #5 is not in motes.json"]
    assert (updates[-1].fleet.motes()[-1].state, warnings(field)) == ("revoked", [])
    assert change(field, lambda roster: roster.replaced("m0")).roster.mote("m0").number == 6


def test_an_adopted_board_is_heard_and_the_one_before_it_is_not(cli, field, elsewhere):
    assert "no board #5" in cli("mote", "adopt", field.site.path, "m0", 5).stderr
    field.send(join(elsewhere, "m0"))
    assert warnings(field)
    assert cli("mote", "adopt", field.site.path, "m0", 5).stderr == "Board #5 is now m0.\n"
    field.base.reload(Site.open(field.site.path))
    field.motes.keyring.follow(elsewhere.roster)
    assert warnings(field) == []
    assert not field.close_round(field.heartbeat(1)).round.bits.known[0]
    assert field.close_round(field.heartbeat(5)).round.bits.known[0]


def test_a_board_cannot_speak_for_the_mote_that_got_its_number(field, elsewhere):
    ours = change(field, lambda roster: roster.replaced("m0"))
    field.run(2)
    field.motes.keyring.follow(elsewhere.roster)
    update = field.close_round(join(elsewhere, "m0"), field.heartbeat(5, history=1))
    assert not update.round.bits.known[0] and not field.links["link0"].mail
    assert warnings(field) == ["Board #5 is not in motes.json"]
    field.motes.keyring.follow(ours.roster)
    assert field.close_round(field.heartbeat(5, history=1)).round.bits.fired[0]


def test_a_running_daemon_keeps_refusing_a_key_that_an_old_file_brings_back(field):
    path = field.site.path / "motes.json"
    old = path.read_text()
    watcher = SiteWatcher(field.site)
    field.motes.keyring.follow(change(field, lambda roster: roster.replaced("m0")).roster)
    field.run(2)
    path.write_text(old)
    watcher.poll(field.base.reload)
    field.run(2)
    assert not field.close_round(field.heartbeat(1)).round.bits.known.any()
    assert warnings(field) == ["The site's folder may be out of date", "Mote m0 has a revoked key"]


def test_after_a_restore_all_boards_must_join_so_that_unknown_ones_show(field, tmp_path):
    last = field.run(1)[-1].round.number
    roster = field.site.path / "motes.json"
    shutil.copy(roster, tmp_path / "backup.json").replace(roster)
    updates = restart(field, power_cut=False)
    assert told(updates, "trouble") == ["The site's folder may be out of date"]
    assert updates[0].round.number > last + 1000
    theirs = lose_a_month(field)
    restart(field)
    field.send(*(join(field.site, mote, theirs) for mote in ("m0", "m1")))
    assert warnings(field) == ["The site's folder may be out of date"], "one warning is enough"


def lose_a_month(field):
    """As when a memory card's image is put back: no file shows it. Gives the boards' round."""
    field.base.close()
    field.now += 30 * 86_400
    return field.due


def test_two_motes_that_name_a_round_beyond_the_lease_give_a_restored_image_away(field):
    theirs = lose_a_month(field)
    assert restart(field)[0].round.number > theirs
    field.send(join(field.site, "m0", theirs), join(field.site, "m0", theirs + 1))
    assert warnings(field) == []
    field.send(join(field.site, "m1", theirs))
    assert warnings(field) == ["The site's folder is older than its motes"]
    change(field, lambda roster: roster.confirmed())
    for _ in range(2):
        field.send(*(join(field.site, mote, theirs) for mote in field.site.roster.ids))
        assert warnings(field) == []
        restart(field)


def test_so_does_a_gateway_that_is_beyond_the_lease(field):
    gateway = field.links["link0"]
    gateway.timeline = gateway.timeline._replace(first=gateway.timeline.first + 20_000)
    restart(field, power_cut=False)
    assert warnings(field) == ["The site's folder is older than its motes"]


def test_a_month_without_power_is_no_restore(field):
    last = field.due + 600
    lose_a_month(field)
    restart(field)
    field.send(*(join(field.site, mote, last) for mote in ("m0", "m1")))
    field.send(*(join(field.site, mote, field.due) for mote in ("m2", "m3")))
    assert warnings(field) == []


def test_a_damaged_lease_is_set_aside(field):
    field.base.close()
    (field.site.path / LEASE_FILE).write_bytes(b"junk")
    restart(field)
    (aside,) = field.site.path.glob(f"{LEASE_FILE}.damaged*")
    assert aside.read_bytes() == b"junk"


def contradict(field, rounds):
    for _ in range(rounds):
        field.send(field.heartbeat(2, history=0b10))
        field.close_round(field.heartbeat(2, history=0b100), link="link1")


def test_a_clone_is_flagged_until_its_key_is_replaced(field):
    for _ in range(2):
        contradict(field, 1)
        field.run(INTERVAL - 1)
    restart(field)
    assert warnings(field) == ["Mote m1 has a clone"]
    change(field, lambda roster: roster.replaced("m1"))
    assert told(field.run(2), "mended") == ["Mote m1 has a clone"]


def test_a_mote_that_ran_ahead_and_joined_again_is_no_clone(field):
    for _ in range(3):
        contradict(field, INTERVAL - 1)
        field.run(6 * INTERVAL)
    assert warnings(field) == []


def test_nobody_without_a_key_can_raise_a_warning(field):
    rng, recorded = random.Random(3), []
    forger = Keyring(bytes(32))
    gone = join(field.site, "m3", field.due)
    change(field, lambda roster: roster.replaced("m3"))
    for step in range(60):
        said = [
            field.heartbeat(1, history=step),
            field.report(2),
            join(field.site, "m2", field.due),
        ]
        recorded += said
        number = rng.choice([1, 4, 5, 6, 900])
        key, later = forger.key(number), field.due + 10**6
        forged = [
            records.join_record(key, number, later, rng.randbytes(rng.choice([8, 11]))),
            records.report_record(key, number, field.due, rng.randrange(9), 16),
        ]
        field.send(*said, *said, *forged, gone)
        field.close_round(*said, *rng.choices(recorded, k=9), link="link1")
        if step == 30:
            restart(field)
    assert warnings(field) == []
    assert field.base.counters["frames_forged"] and field.base.counters["frames_replayed"]


@pytest.mark.parametrize("typo", ["round_s = 'fast'", "rounds = 1", "[[["])
def test_a_typo_does_not_keep_a_revocation_from_the_running_daemon(field, caplog, typo):
    watcher = SiteWatcher(field.site)
    path = field.site.path / "site.toml"
    path.write_text(path.read_text().replace("# round_s = 1.0", typo))
    watcher.poll(field.base.reload)
    field.site.change_motes(lambda roster: roster.revoked("m0"))
    site = watcher.poll(field.base.reload)
    assert not field.close_round(field.heartbeat(1)).round.bits.known.any()
    assert site.settings == field.site.settings
    assert caplog.text.count("site.toml") == 1
