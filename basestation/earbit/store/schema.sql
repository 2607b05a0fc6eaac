-- Format 1. migrations.py has what later formats add.
--
-- Rows are keyed by round. Only `spans` holds wall-clock times, so a wrong clock cannot reorder
-- anything, and is put right in one place.

CREATE TABLE setups (id INTEGER PRIMARY KEY, content TEXT NOT NULL);

CREATE TABLE spans (
    first INTEGER PRIMARY KEY,
    last INTEGER,  -- NULL in the newest span, which ends at the newest round
    start REAL NOT NULL,
    round_s REAL NOT NULL,
    setup INTEGER NOT NULL REFERENCES setups,
    listening INTEGER NOT NULL,
    clock_sure INTEGER NOT NULL
);

-- Bits as they stood at the round's deadline, and as later frames showed them. See packing.py.
CREATE TABLE rounds (
    round INTEGER PRIMARY KEY,
    bits BLOB NOT NULL,
    detected INTEGER NOT NULL,
    site_noise INTEGER NOT NULL
);
CREATE TABLE repairs (round INTEGER PRIMARY KEY, bits BLOB NOT NULL);

-- Each row holds from its round until the next row.
CREATE TABLE hints (round INTEGER PRIMARY KEY, content BLOB NOT NULL);

CREATE TABLE fixes (
    round INTEGER NOT NULL,
    rank INTEGER NOT NULL,
    x REAL NOT NULL,
    y REAL NOT NULL,
    radius_m REAL NOT NULL,
    strength REAL NOT NULL,
    outside INTEGER NOT NULL,
    track INTEGER,
    speed_m_s REAL,
    heading_deg REAL,
    PRIMARY KEY (round, rank)
) WITHOUT ROWID;

CREATE TABLE incident_tracks (track INTEGER PRIMARY KEY, incident INTEGER NOT NULL);

CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    first_round INTEGER NOT NULL,
    last_round INTEGER NOT NULL,
    x REAL,
    y REAL,
    radius_m REAL,
    open INTEGER NOT NULL,
    bang INTEGER NOT NULL,
    outside INTEGER NOT NULL,
    verdict TEXT,
    note TEXT NOT NULL DEFAULT '',
    found_x REAL,
    found_y REAL
);

-- A mote's latest heartbeat at `round`, and its counts since its row before.
CREATE TABLE telemetry (
    round INTEGER NOT NULL,
    mote INTEGER NOT NULL,
    state INTEGER NOT NULL,
    rounds INTEGER NOT NULL,
    listened INTEGER NOT NULL,
    fired INTEGER NOT NULL,
    faults INTEGER NOT NULL,
    battery_mv INTEGER,
    rssi_dbm INTEGER,
    loss_percent INTEGER,
    floor_half_db INTEGER,
    threshold_half_db INTEGER,
    PRIMARY KEY (round, mote)
) WITHOUT ROWID;

CREATE TABLE events (round INTEGER NOT NULL, kind TEXT NOT NULL, subject TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX events_by_round ON events (round);

-- The pipeline's state before `round`, as deflated JSON. Only the newest that is not `kept` stays.
CREATE TABLE checkpoints (round INTEGER PRIMARY KEY, kept INTEGER NOT NULL, state BLOB NOT NULL);

-- What the daemon resumes from, each overwritten in place.
CREATE TABLE latest (name TEXT PRIMARY KEY, content BLOB NOT NULL);
