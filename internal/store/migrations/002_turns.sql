-- What is too large for a message's body: an image, or the whole of a result that was cut.
CREATE TABLE files (
    message_id INTEGER NOT NULL REFERENCES messages (id) ON DELETE CASCADE,
    id         TEXT NOT NULL,
    media_type TEXT NOT NULL,
    data       BLOB NOT NULL,
    PRIMARY KEY (message_id, id)
) STRICT;
CREATE INDEX files_by_id ON files (id);

-- What a model reads in place of a chat's messages up to and with this one.
CREATE TABLE summaries (
    message_id INTEGER PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE,
    text       TEXT NOT NULL
) STRICT;

-- The chats that a loop began, one for each run. Until it has ended, a run's outcome is empty.
CREATE TABLE loop_runs (
    chat_id     TEXT PRIMARY KEY REFERENCES chats (id) ON DELETE CASCADE,
    loop        TEXT NOT NULL,
    started_at  INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL DEFAULT 0,
    outcome     TEXT NOT NULL DEFAULT '',
    text        TEXT NOT NULL DEFAULT ''
) STRICT;
CREATE INDEX loop_runs_by_time ON loop_runs (loop, started_at);

-- What person and model said. Trigrams find parts of words, and text that has no spaces.
CREATE VIEW spoken AS
    SELECT id, chat_id, substr(body ->> 'text', 1, 100000) AS text FROM messages WHERE body ->> 'role' IN ('user', 'assistant');
CREATE VIRTUAL TABLE spoken_index USING fts5 (text, content = '', contentless_delete = 1, tokenize = 'trigram remove_diacritics 1');
INSERT INTO spoken_index (rowid, text) SELECT id, text FROM spoken;

CREATE TRIGGER index_message AFTER INSERT ON messages BEGIN
    INSERT INTO spoken_index (rowid, text) SELECT id, text FROM spoken WHERE id = new.id;
END;
CREATE TRIGGER unindex_message AFTER DELETE ON messages BEGIN
    DELETE FROM spoken_index WHERE rowid = old.id;
END;
