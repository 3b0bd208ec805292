"""The schema, as forward-only migrations: one for each format version.

A released one is never edited. Until its release, the last one takes more steps: SQL scripts, or
functions of the database for what SQL cannot do, such as rewriting stored JSON.

Times are milliseconds since the epoch. What stands in braces is the dialect's to fill in.
"""

from ctxwatch.store.database import Migration
from ctxwatch.store.upgrades import name_stored_runs

_RUNS_AND_EVENTS = """
-- A transcript, and how far it has been read.
CREATE TABLE sources (
    path {bytes} PRIMARY KEY,
    revision BIGINT NOT NULL,
    stamp TEXT NOT NULL,          -- the file as it was when read to its end, else ''
    read_bytes BIGINT NOT NULL,
    text_bytes BIGINT NOT NULL,   -- at most read_bytes: text may follow later
    problems TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    position TEXT,
    text_position TEXT            -- NULL while text keeps up
);

CREATE TABLE runs (
    key {key},
    id TEXT NOT NULL UNIQUE,
    session_id TEXT NOT NULL,
    parent_id TEXT,
    client TEXT NOT NULL,
    project TEXT,
    cwd TEXT,
    label TEXT,
    source {bytes},
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    startup_load BIGINT,
    events BIGINT NOT NULL,
    text_pruned_before BIGINT NOT NULL DEFAULT 0,
    changed BIGINT NOT NULL,      -- a counter over all runs, for live views
    checkpoint TEXT NOT NULL,
    user_name TEXT NOT NULL,      -- who recorded it, and where
    host TEXT NOT NULL,
    reading TEXT NOT NULL         -- random, and new whenever the run is read from its start
);
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX runs_by_time ON runs (updated_at);
CREATE INDEX runs_by_parent ON runs (parent_id);
CREATE INDEX runs_by_change ON runs (changed);

-- What a run's transcript holds now, in batches: see history.py.
CREATE TABLE events (
    run BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    batch TEXT NOT NULL,
    PRIMARY KEY (run, seq)
);

-- What was paid for. Like text, it stays when a transcript is rewritten without it.
CREATE TABLE requests (
    run BIGINT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    model TEXT,
    context_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    cache_creation_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_creation_1h_tokens BIGINT NOT NULL,
    PRIMARY KEY (run, id)
);
CREATE INDEX requests_by_time ON requests (at);

-- An item's text, in parts, so that a huge one is never held or indexed whole.
CREATE TABLE texts (
    key {key},
    handle TEXT NOT NULL,
    run BIGINT NOT NULL,
    part BIGINT NOT NULL,
    kind TEXT NOT NULL,
    at BIGINT NOT NULL,
    tool TEXT NOT NULL,
    call_id TEXT NOT NULL,
    body TEXT NOT NULL,           -- never updated: a new text gets a new key, for the index to see
    UNIQUE ({run_and_handle}, part)
);
CREATE INDEX texts_by_run ON texts (run, part, at);
CREATE INDEX texts_in_order ON texts (run, key);

-- One row: see identity.py.
CREATE TABLE identity (id TEXT PRIMARY KEY);

-- A session of the `cp_*` tools. It exists before its first run, and gives each run its limit.
CREATE TABLE budget_sessions (
    id TEXT PRIMARY KEY,
    label TEXT,
    token_limit BIGINT NOT NULL,
    started_at BIGINT NOT NULL,
    ended_at BIGINT
);

CREATE TABLE rates (
    model TEXT NOT NULL,
    catalogue TEXT NOT NULL,      -- the version of the price table
    listed_window BIGINT,
    rates TEXT NOT NULL,
    PRIMARY KEY (catalogue, model)
);

CREATE TABLE alerts (
    key {key},
    run BIGINT NOT NULL,
    kind TEXT NOT NULL,
    episode TEXT NOT NULL,        -- the stretch's number, or the loop's id
    at BIGINT NOT NULL,
    details TEXT NOT NULL,
    UNIQUE (run, kind, episode)
);
CREATE INDEX alerts_by_time ON alerts (at);

-- Alerts that a destination has yet to take.
CREATE TABLE outbox (
    alert BIGINT NOT NULL,
    channel TEXT NOT NULL,
    target TEXT NOT NULL,
    attempts BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    error TEXT,
    holder TEXT,                  -- what kind of process is sending it now
    held_until BIGINT NOT NULL,
    PRIMARY KEY (channel, target, alert)
);

-- The rest stays empty outside a team's store.

-- What its servers and workers deliver to, so that every recorder's alerts go there too.
CREATE TABLE subscriptions (
    channel TEXT NOT NULL,
    target TEXT NOT NULL,
    renewed_at BIGINT NOT NULL,
    PRIMARY KEY (channel, target)
);

-- A run that `share` brings from another store, and how much of it has come.
CREATE TABLE copies (
    run BIGINT PRIMARY KEY,
    reading TEXT NOT NULL,        -- as in that store
    last_text BIGINT NOT NULL
);

CREATE TABLE pins (
    run_id TEXT NOT NULL,
    id TEXT NOT NULL,
    at BIGINT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE forgotten (id TEXT PRIMARY KEY);
"""

_BATCH_IDS = """
-- See batch_ids.py.
CREATE TABLE batch_ids (
    run BIGINT NOT NULL,
    batch TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (batch, run)
);
CREATE INDEX batch_ids_by_run ON batch_ids (run);
CREATE INDEX batch_ids_by_time ON batch_ids (at);
"""

_TIERS_AND_ROUNDS = """
ALTER TABLE requests ADD COLUMN tier TEXT NOT NULL DEFAULT '';
-- An extra round of a request is a row of its own, with that request's id here.
ALTER TABLE requests ADD COLUMN round_of TEXT;
"""

_READER_VERSIONS = """
-- The READER_VERSION that the source was read with.
ALTER TABLE sources ADD COLUMN reader_version BIGINT NOT NULL DEFAULT 1;
"""

_CHARGES = """
-- See charges.py.
CREATE TABLE charges (run BIGINT PRIMARY KEY, stamp TEXT NOT NULL, body TEXT NOT NULL);
"""

_NAMES = """
-- See core/names.py. A title is text: `prune` drops it, and a share of numbers leaves it out.
ALTER TABLE runs ADD COLUMN title TEXT;
ALTER TABLE runs ADD COLUMN title_rank BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN titled_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN branch TEXT;
-- See core/projects.py.
ALTER TABLE runs ADD COLUMN worktree TEXT;
ALTER TABLE runs ADD COLUMN project_mark TEXT;
-- Its project before that folder was renamed.
ALTER TABLE runs ADD COLUMN moved_from TEXT;
CREATE INDEX runs_by_project ON runs (project);
CREATE INDEX runs_by_mark ON runs (project_mark, project);
CREATE INDEX runs_by_move ON runs (moved_from);
"""

_ACCOUNTS = """
-- See accounts.py. Both stay empty outside a team's store.
CREATE TABLE accounts (
    name TEXT PRIMARY KEY,
    is_admin BIGINT NOT NULL,
    token_hash TEXT UNIQUE,       -- NULL once it is removed
    added_at BIGINT NOT NULL
);
CREATE TABLE open_projects (
    user_name TEXT NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (user_name, project)
);

ALTER TABLE budget_sessions ADD COLUMN user_name TEXT;
UPDATE budget_sessions SET user_name = (
    SELECT MIN(user_name) FROM runs WHERE session_id = budget_sessions.id
);
"""

_SPANS = """
-- See spans.py.
CREATE TABLE spans (id BIGINT PRIMARY KEY, grp BIGINT NOT NULL, body TEXT NOT NULL);
CREATE INDEX spans_by_group ON spans (grp);
CREATE TABLE span_links (link BIGINT NOT NULL, grp BIGINT NOT NULL, PRIMARY KEY (link, grp));
CREATE INDEX span_links_by_group ON span_links (grp);
CREATE TABLE span_groups (
    id BIGINT PRIMARY KEY,
    revision BIGINT NOT NULL,
    written TEXT NOT NULL,
    held TEXT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX span_groups_by_expiry ON span_groups (expires_at);

-- The runs that were made from spans.
CREATE TABLE span_runs (
    run BIGINT PRIMARY KEY,
    grp BIGINT NOT NULL,
    conversation TEXT NOT NULL,   -- as the sender calls it, which a transcript may too
    member TEXT NOT NULL          -- the account that sent them, or ''
);
CREATE INDEX span_runs_by_group ON span_runs (grp);
CREATE INDEX span_runs_by_conversation ON span_runs (conversation);
"""

_SHARING = """
-- See visits.py.
CREATE TABLE visits (
    run BIGINT NOT NULL,
    at BIGINT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (run, at, folder)
);

-- See repositories.py. Both stay empty outside a team's store.
CREATE TABLE repositories (address TEXT PRIMARY KEY, project TEXT NOT NULL);
ALTER TABLE runs ADD COLUMN folder TEXT;
"""

_UNFINISHED_OUTPUT = """
-- 1 if its replies are longer than their logged output counts allow.
ALTER TABLE runs ADD COLUMN has_unfinished_output BIGINT NOT NULL DEFAULT 0;
"""

MIGRATIONS: tuple[Migration, ...] = (
    (_RUNS_AND_EVENTS,),
    (
        _BATCH_IDS,
        _TIERS_AND_ROUNDS,
        _READER_VERSIONS,
        _NAMES,
        name_stored_runs,
        _CHARGES,
        _ACCOUNTS,
        _SPANS,
        _SHARING,
        _UNFINISHED_OUTPUT,
    ),
)
