import json

import numpy as np
import pytest

from earbit.files.positions import read_positions
from earbit.files.times import iso_time
from earbit.model.fixes import Fix
from earbit.model.incidents import Incident
from earbit.model.readings import FIRED, QUIET, Readings
from earbit.model.records import Round
from earbit.site import Site
from earbit.store import Store
from earbit.store.setups import setup_of
from earbit.store.tables import Entry
from earbit.store.writer import Writer
from earbit_protocol.records import SOUND_BANG
from earbit_tools.studies.survey import Case, simulate
from support.stage import KENYA, MONDAY

WALK = simulate(Case(motes=16, spacing_m=200, swaps=1, strays=0.002), np.random.default_rng(4))
IDS = [f"m{index}" for index in range(16)]
ROUNDS = WALK.onsets.times_s.astype(int)
SWAPPED = " and ".join(IDS[at] for at in sorted(*WALK.swapped))


def table(path, *rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def median_error_m(places):
    return np.median(np.hypot(*(places - WALK.places).T))


def bang_round(clap):
    """The busiest round near a clap."""
    return int(np.bincount(ROUNDS[abs(ROUNDS - clap.time_s) < 90]).argmax())


@pytest.fixture
def site(tmp_path):
    """Its store holds the walk, and an incident for each clap. The writer is still open."""
    site = Site.create(tmp_path / "site", IDS, WALK.records, KENYA, {"timezone": "UTC"})
    writer, setup = Writer(site.store_path), setup_of(site)
    incidents = {bang_round(clap): number for number, clap in enumerate(WALK.claps, 1)}
    for index in range(ROUNDS.max() + 1):
        onset_s, number = np.full(16, np.nan), 1000 + index
        onset_s[WALK.onsets.motes[index == ROUNDS]] = WALK.onsets.times_s[index == ROUNDS] - index
        codes = np.where(np.isnan(onset_s), QUIET, FIRED).astype(np.uint8)
        sounds = np.where(codes == FIRED, SOUND_BANG, 0).astype(np.uint8)
        readings = Readings(codes, onset_s * 0 + 20, onset_s, sounds)
        stored = Round(number, MONDAY + index, setup, readings)
        told = []
        if track := incidents.get(index):
            stored = stored._replace(
                fixes=(Fix(0, 0, 50, track_id=track, bang=True, round=number),)
            )
            told = [Incident(track, number, number, open=False, bang=True, track_ids=(track,))]
        writer.add(Entry(stored, incidents=told, incident_of_track={i.id: i.id for i in told}))
        assert index % 1000 or writer.commit()
    assert writer.commit()
    yield site
    writer.close()


@pytest.fixture
def claps(tmp_path):
    rows = [(*KENYA.to_latlon(c.x, c.y), iso_time(MONDAY + c.time_s)) for c in WALK.claps]
    return table(tmp_path / "claps.csv", ("lat", "lon", "time"), *rows)


@pytest.fixture
def files(tmp_path):
    heard = zip(ROUNDS, WALK.onsets.motes, WALK.onsets.times_s, strict=True)
    bits = [(number, IDS[mote], 1, 20, round(at_s - number, 3)) for number, mote, at_s in heard]
    spots = [(bang_round(clap), clap.x, clap.y) for clap in WALK.claps]
    return (
        table(tmp_path / "motes.csv", ("id", "x", "y"), *zip(IDS, *WALK.records.T, strict=True)),
        table(tmp_path / "bits.csv", ("round", "mote", "bit", "level_db", "onset_s"), *bits),
        table(tmp_path / "rounds.csv", ("round", "x", "y"), *spots),
    )


def test_a_site_is_surveyed_and_moved_and_then_needs_no_more(cli, site, claps, tmp_path):
    result = cli("survey", site.path, "--claps", claps, "-o", tmp_path / "new.gpx")
    assert f"{SWAPPED} are swapped." in result.stderr
    assert f"{IDS[min(WALK.lost)]} is misplaced" in result.stderr
    assert "10 known spots, and at 0 others" in result.stderr
    assert Site.open(site.path).roster == site.roster
    assert cli(*result.stderr.partition("To apply it: earbit ")[2].split()).exit_code == 0
    assert median_error_m(Site.open(site.path).roster.positions) < 4
    again = cli("survey", site.path, "--claps", claps, "--format", "jsonl").stdout.splitlines()
    assert max(json.loads(line)["moved_m"] for line in again) < 5


def test_incidents_serve_and_a_found_place_is_a_known_spot(cli, site):
    with Store(site.store_path) as store:
        store.judge(1, "confirmed", found=WALK.claps[0][:2])
        store.judge(2, "false")
    result = cli("survey", site.path)
    assert "1 known spots, and at 8 others" in result.stderr
    assert f"{SWAPPED} are swapped." in result.stderr
    assert "at 5 others" in cli("survey", site.path, "--first-round", 3000).stderr


def test_incidents_from_before_a_mote_was_moved_do_not_pull_it_back(cli, site):
    cli("mote", "move", site.path, "m5", "--x", 900, "--y", 900)
    line = cli("survey", site.path, "--format", "jsonl").stdout.splitlines()[5]
    assert json.loads(line).items() >= {"finding": "unheard", "x": 900, "y": 900}.items()


def test_files_give_places_that_other_commands_read(cli, files, tmp_path):
    result = cli("survey", *files[:2], "--claps", files[2], "--format", "csv")
    (tmp_path / "new.csv").write_text(result.stdout)
    assert median_error_m(read_positions(tmp_path / "new.csv").xy) < 4


def test_wrong_notes_and_unplaced_motes_are_told(cli, files):
    rows = [line.split(",") for line in files[2].read_text().splitlines()]
    rows[1][1] = float(rows[1][1]) + 300
    rows[2][0] = int(rows[2][0]) + 100
    table(files[2], *rows, (90_000, 5000, 5000))
    files[0].write_text(files[0].read_text() + "deaf,300,300\n")
    told = cli("survey", *files[:2], "--claps", files[2]).stderr
    assert "row 2: heard at x" in told and "row 3: heard at round" in told
    assert "row 12: found no bang there near round 90000" in told
    assert "cannot place deaf" in told and "would help deaf" in told


def test_bad_input_is_refused_with_the_cause(cli, site, files, tmp_path):
    late = table(tmp_path / "late.csv", ("x", "y", "time"), (400, 500, "2020-01-01 10:00"))
    bare = table(tmp_path / "bare.csv", ("round", "mote", "bit"), (1, "m1", 1))
    for arguments, complaint in [
        ((site.path, "--claps", late, "--last-round", 5), "no bang near the claps' times"),
        ((site.path, "--last-round", 5), "clap at some spots"),
        ((site.path, "--claps", files[2]), "is not in the store, which has 1000 to"),
        ((files[0],), "both POSITIONS and DECISIONS"),
        ((files[0], bare), "no onset_s"),
        ((*files[:2], "--round-s", 0.5), "give their length with --round-s"),
        ((*files[:2], "-o", files[0]), "is one of the inputs"),
        ((*files[:2], "-o", tmp_path / "a.gpx"), "needs latitudes"),
    ]:
        result = cli("survey", *arguments)
        assert result.exit_code != 0 and complaint in result.stderr
