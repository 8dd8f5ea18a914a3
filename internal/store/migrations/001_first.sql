-- Times are milliseconds since the Unix epoch.

CREATE TABLE chats (
    id         TEXT PRIMARY KEY,
    title      TEXT NOT NULL,
    updated_at INTEGER NOT NULL
) STRICT;
CREATE INDEX chats_by_time ON chats (updated_at);

CREATE TABLE messages (
    id         INTEGER PRIMARY KEY,
    chat_id    TEXT NOT NULL REFERENCES chats (id) ON DELETE CASCADE,
    created_at INTEGER NOT NULL,
    body       TEXT NOT NULL -- a brain.Message as JSON
) STRICT;
CREATE INDEX messages_by_chat ON messages (chat_id, id);

-- Tools that the person allowed "always".
CREATE TABLE approvals (
    server     TEXT NOT NULL,
    tool       TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (server, tool)
) STRICT;

CREATE TABLE audit (
    id          INTEGER PRIMARY KEY,
    started_at  INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    caller      TEXT NOT NULL,
    server      TEXT NOT NULL,
    tool        TEXT NOT NULL,
    outcome     TEXT NOT NULL
) STRICT;

-- Browsers that are signed in to the dashboard.
CREATE TABLE sessions (
    token_hash BLOB PRIMARY KEY,
    expires_at INTEGER NOT NULL
) STRICT;
