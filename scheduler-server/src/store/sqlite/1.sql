-- Times are microseconds since 1970.

CREATE TABLE server (
    id            INTEGER PRIMARY KEY CHECK (id = 1),
    paused        INTEGER NOT NULL DEFAULT 0,
    revision      INTEGER NOT NULL DEFAULT 0,
    file_revision INTEGER,
    file_digest   INTEGER,
    trusted_clock INTEGER,
    doubted_clock INTEGER,
    log_bytes     INTEGER NOT NULL DEFAULT 0
);
INSERT INTO server (id) VALUES (1);

-- The working copy of schedules.json. A removed task has nulls from `digest` on.
CREATE TABLE tasks (
    id         INTEGER PRIMARY KEY,
    name       TEXT NOT NULL,
    revision   INTEGER NOT NULL,
    changed_at INTEGER NOT NULL,
    digest     INTEGER,
    kind       TEXT,
    enabled    INTEGER,
    tags       TEXT,
    search     TEXT,
    definition TEXT
);
-- Finds a name exactly, and lists names without regard to case.
CREATE UNIQUE INDEX tasks_by_name ON tasks (name COLLATE NOCASE, name);

-- Apart from `tasks`, because every run rewrites these rows and they should stay small.
CREATE TABLE task_states (
    task_id           INTEGER PRIMARY KEY,
    version           INTEGER NOT NULL DEFAULT 0,
    paused            TEXT,
    queued            INTEGER NOT NULL DEFAULT 0,
    queued_firings    INTEGER NOT NULL DEFAULT 0,
    running           INTEGER NOT NULL DEFAULT 0,
    succeeded         INTEGER NOT NULL DEFAULT 0,
    failed            INTEGER NOT NULL DEFAULT 0,
    failures_in_a_row INTEGER NOT NULL DEFAULT 0,
    prunable          INTEGER NOT NULL DEFAULT 0,
    last_run          INTEGER,
    next_run          INTEGER,
    recent            INTEGER NOT NULL DEFAULT 0,
    timeline          TEXT
);

-- A run, with its latest attempt.
CREATE TABLE runs (
    id             INTEGER PRIMARY KEY,
    task_id        INTEGER NOT NULL,
    state          TEXT NOT NULL,
    reason         TEXT,
    origin         TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    scheduled_for  INTEGER,
    started_at     INTEGER,
    finished_at    INTEGER,
    attempt        INTEGER NOT NULL,
    -- Among queued runs, the lowest goes first. A firing that replaces a run has the lowest of all.
    rank           INTEGER NOT NULL,
    count          INTEGER,
    stopping       TEXT,
    stuck          INTEGER,
    progress_done  INTEGER,
    progress_total INTEGER,
    log_lines      INTEGER,
    error          TEXT,
    input          TEXT,
    output         TEXT
);
CREATE INDEX runs_by_task ON runs (task_id);
-- Partial, so that a run that succeeds leaves nothing behind in them.
CREATE INDEX runs_queued ON runs (task_id, rank) WHERE state = 'queued';
CREATE INDEX runs_by_state ON runs (state) WHERE state <> 'queued' AND state <> 'succeeded';

-- How many runs ended in each minute since 1970, so that a chart reads no run.
CREATE TABLE outcomes (
    minute    INTEGER PRIMARY KEY,
    succeeded INTEGER NOT NULL,
    failed    INTEGER NOT NULL,
    cancelled INTEGER NOT NULL,
    skipped   INTEGER NOT NULL
);

-- Lines in chunks, as JSON: [[time, stream, text], ...].
CREATE TABLE logs (
    id         INTEGER PRIMARY KEY,
    run_id     INTEGER NOT NULL,
    attempt    INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    last_line  INTEGER NOT NULL,
    bytes      INTEGER NOT NULL,
    lines      TEXT NOT NULL
);
CREATE INDEX logs_by_run ON logs (run_id, end_offset, last_line, bytes);

CREATE TRIGGER log_added AFTER INSERT ON logs BEGIN
    UPDATE server SET log_bytes = log_bytes + new.bytes;
END;
CREATE TRIGGER log_deleted AFTER DELETE ON logs BEGIN
    UPDATE server SET log_bytes = log_bytes - old.bytes;
END;
