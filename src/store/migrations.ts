/** Each table that holds data, with its primary key. Rows that are `ofRun` are deleted with the run in their `run_id`. */
export const TABLES: Record<string, { key: string[]; ofRun?: true }> = {
  runs: { key: ['id'] },
  log: { key: ['run_id', 'position'], ofRun: true },
  inbox: { key: ['run_id', 'position'], ofRun: true },
  idempotency_keys: { key: ['owner', 'key'], ofRun: true },
  conversations: { key: ['key'] },
  messages: { key: ['id'] },
  role_waits: { key: ['role', 'run_id'], ofRun: true },
  read_tokens: { key: ['hash'], ofRun: true },
  owners: { key: ['owner'] },
  daily_usage: { key: ['owner', 'day'] },
  files: { key: ['id'] },
  file_contents: { key: ['id'] },
  file_pieces: { key: ['content_id', 'position'] },
  file_holds: { key: ['ticket', 'file_id'] },
  trash: { key: ['id'] },
  tombstones: { key: ['id'] },
  erasures: { key: ['owner'] },
  recent_requests: { key: ['hash', 'id'] },
  connections: { key: ['owner', 'name'] },
  sign_ins: { key: ['hash'] },
  sign_in_waits: { key: ['run_id', 'name', 'refused_grant_id'], ofRun: true },
  definitions: { key: ['owner', 'hash'] },
  denials: { key: ['owner', 'mark'] },
  signing_keys: { key: ['name'] },
  webhooks: { key: ['receiver', 'id'] },
  ledger_queue: { key: ['id'] },
  ledger: { key: ['owner', 'level', 'start', 'agent', 'model'] },
};

export const TABLES_OF_A_RUN = Object.keys(TABLES).filter((table) => TABLES[table]?.ofRun);

// Two columns are easy to misread: `runs.parent_id` is a parent message, and the `position` of `log` and `inbox`
// numbers their rows, and is not an event's position.
//
// A released migration never changes: add another. Whatever a person or a model wrote is stored as JSON text,
// which is how NUL and lone surrogates come back whole.
export const MIGRATIONS = [
  `CREATE TABLE runs (
     id TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     status TEXT NOT NULL,
     node TEXT,
     epoch INTEGER NOT NULL,
     inbox_count INTEGER NOT NULL DEFAULT 0,
     created_at BIGINT NOT NULL,
     ended_at BIGINT
   ) WITHOUT ROWID;
   CREATE INDEX runs_running ON runs (node, inbox_count) WHERE status = 'running';
   CREATE TABLE log (
     run_id TEXT NOT NULL,
     position INTEGER NOT NULL,
     entries TEXT NOT NULL,
     PRIMARY KEY (run_id, position)
   );
   CREATE TABLE inbox (
     run_id TEXT NOT NULL,
     position INTEGER NOT NULL,
     key TEXT,
     item TEXT NOT NULL,
     PRIMARY KEY (run_id, position)
   );
   CREATE TABLE idempotency_keys (
     owner TEXT NOT NULL,
     key TEXT NOT NULL,
     hash TEXT NOT NULL,
     run_id TEXT NOT NULL,
     PRIMARY KEY (owner, key)
   ) WITHOUT ROWID;
   CREATE TABLE nodes (
     id TEXT PRIMARY KEY,
     lease_until BIGINT NOT NULL
   ) WITHOUT ROWID`,

  `ALTER TABLE runs ADD COLUMN conversation TEXT;
   ALTER TABLE runs ADD COLUMN parent_id TEXT;
   ALTER TABLE runs ADD COLUMN wake_at BIGINT;
   CREATE INDEX runs_by_owner ON runs (owner, status, id);
   CREATE INDEX runs_by_conversation ON runs (conversation, status, id) WHERE conversation IS NOT NULL;
   CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;
   CREATE INDEX runs_by_end ON runs (ended_at) WHERE conversation IS NULL AND ended_at IS NOT NULL;
   ALTER TABLE idempotency_keys ADD COLUMN position INTEGER NOT NULL DEFAULT 0;
   CREATE INDEX idempotency_keys_by_run ON idempotency_keys (run_id);
   CREATE TABLE conversations (
     key TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     id TEXT NOT NULL,
     head TEXT,
     active_run_id TEXT,
     created_at BIGINT NOT NULL,
     updated_at BIGINT NOT NULL,
     title TEXT NOT NULL,
     settings TEXT NOT NULL,
     UNIQUE (owner, id)
   );
   CREATE INDEX conversations_by_owner ON conversations (owner, updated_at, key);
   CREATE INDEX conversations_by_age ON conversations (updated_at);
   CREATE TABLE messages (
     id TEXT PRIMARY KEY,
     conversation TEXT NOT NULL,
     parent_id TEXT,
     run_id TEXT NOT NULL,
     body TEXT NOT NULL
   );
   CREATE INDEX messages_by_conversation ON messages (conversation, run_id)`,

  'ALTER TABLE messages ADD COLUMN summary TEXT',

  `ALTER TABLE runs ADD COLUMN charged BIGINT NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN reserved BIGINT NOT NULL DEFAULT 0;
   CREATE TABLE owners (
     owner TEXT PRIMARY KEY,
     minute_start BIGINT NOT NULL,
     minute_runs INTEGER NOT NULL
   ) WITHOUT ROWID;
   CREATE TABLE daily_usage (
     owner TEXT NOT NULL,
     day INTEGER NOT NULL,
     tokens BIGINT NOT NULL,
     PRIMARY KEY (owner, day)
   ) WITHOUT ROWID;
   CREATE TABLE role_waits (
     role TEXT NOT NULL,
     run_id TEXT NOT NULL,
     PRIMARY KEY (role, run_id)
   ) WITHOUT ROWID;
   CREATE INDEX role_waits_by_run ON role_waits (run_id);
   CREATE TABLE read_tokens (
     hash TEXT PRIMARY KEY,
     run_id TEXT NOT NULL,
     expires_at BIGINT NOT NULL
   ) WITHOUT ROWID;
   CREATE INDEX read_tokens_by_run ON read_tokens (run_id)`,

  `ALTER TABLE runs ADD COLUMN label TEXT;
   CREATE INDEX runs_by_label ON runs (owner, label, id) WHERE label IS NOT NULL`,

  `CREATE TABLE files (
     id TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     content_id TEXT NOT NULL,
     name TEXT NOT NULL,
     type TEXT NOT NULL,
     origin TEXT NOT NULL,
     is_listed INTEGER NOT NULL,
     created_at BIGINT NOT NULL
   );
   CREATE INDEX files_by_owner ON files (owner, id);
   CREATE INDEX files_by_content ON files (content_id, origin);
   CREATE TABLE file_contents (
     id TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     hash TEXT NOT NULL,
     facts TEXT NOT NULL,
     UNIQUE (owner, hash)
   );
   CREATE TABLE file_pieces (
     content_id TEXT NOT NULL,
     position INTEGER NOT NULL,
     bytes BLOB NOT NULL,
     PRIMARY KEY (content_id, position)
   );
   CREATE TABLE file_holds (
     ticket TEXT NOT NULL,
     file_id TEXT NOT NULL,
     run_id TEXT,
     expires_at BIGINT,
     PRIMARY KEY (ticket, file_id)
   ) WITHOUT ROWID;
   CREATE INDEX file_holds_by_file ON file_holds (file_id);
   CREATE INDEX file_holds_by_run ON file_holds (run_id) WHERE run_id IS NOT NULL;
   CREATE INDEX file_holds_by_expiry ON file_holds (expires_at) WHERE expires_at IS NOT NULL;
   CREATE TABLE trash (
     id TEXT PRIMARY KEY,
     kind TEXT NOT NULL,
     owner TEXT NOT NULL,
     due_at BIGINT NOT NULL
   ) WITHOUT ROWID;
   CREATE TABLE recent_requests (
     hash TEXT NOT NULL,
     id TEXT NOT NULL,
     key TEXT NOT NULL,
     node TEXT,
     outcome TEXT NOT NULL,
     closed_at BIGINT,
     PRIMARY KEY (hash, id)
   ) WITHOUT ROWID;
   ALTER TABLE conversations ADD COLUMN stores_files INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN crashed_in_tool INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN listing TEXT;
   ALTER TABLE nodes ADD COLUMN lease_ms BIGINT`,

  'ALTER TABLE runs ADD COLUMN home TEXT',

  `CREATE TABLE connections (
     owner TEXT NOT NULL,
     name TEXT NOT NULL,
     link TEXT NOT NULL UNIQUE,
     challenge TEXT NOT NULL DEFAULT '',
     grant_id TEXT NOT NULL DEFAULT '',
     held_until BIGINT NOT NULL DEFAULT 0,
     listed_at BIGINT NOT NULL DEFAULT 0,
     tokens TEXT NOT NULL DEFAULT '',
     listing TEXT NOT NULL DEFAULT '',
     PRIMARY KEY (owner, name)
   );
   CREATE TABLE sign_ins (
     hash TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     name TEXT NOT NULL,
     expires_at BIGINT NOT NULL,
     attempt TEXT NOT NULL
   );
   CREATE INDEX sign_ins_by_owner ON sign_ins (owner, name);
   CREATE TABLE sign_in_waits (
     run_id TEXT NOT NULL,
     name TEXT NOT NULL,
     refused_grant_id TEXT NOT NULL,
     PRIMARY KEY (run_id, name, refused_grant_id)
   ) WITHOUT ROWID`,

  `CREATE TABLE denials (
     owner TEXT NOT NULL,
     mark INTEGER NOT NULL,
     denied_at BIGINT NOT NULL,
     PRIMARY KEY (owner, mark)
   ) WITHOUT ROWID`,

  `CREATE TABLE signing_keys (
     name TEXT PRIMARY KEY,
     secret TEXT NOT NULL
   ) WITHOUT ROWID;
   CREATE TABLE webhooks (
     receiver TEXT NOT NULL,
     id TEXT NOT NULL,
     type TEXT NOT NULL,
     run_id TEXT NOT NULL,
     owner TEXT NOT NULL,
     conversation TEXT,
     created_at BIGINT NOT NULL,
     due_at BIGINT,
     node TEXT,
     attempts INTEGER NOT NULL DEFAULT 0,
     failed_at BIGINT,
     failure TEXT,
     body TEXT NOT NULL,
     PRIMARY KEY (receiver, id)
   );
   CREATE INDEX webhooks_by_due ON webhooks (receiver, due_at);
   CREATE INDEX webhooks_by_node ON webhooks (node) WHERE node IS NOT NULL;
   CREATE INDEX webhooks_by_owner ON webhooks (owner, run_id)`,

  'ALTER TABLE runs ADD COLUMN parent_run_id TEXT',

  `CREATE TABLE ledger_queue (
     id TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     booking TEXT NOT NULL
   ) WITHOUT ROWID;
   CREATE TABLE ledger (
     owner TEXT NOT NULL,
     level INTEGER NOT NULL,
     start BIGINT NOT NULL,
     agent TEXT NOT NULL,
     model TEXT NOT NULL,
     runs BIGINT NOT NULL,
     failed_runs BIGINT NOT NULL,
     cancelled_runs BIGINT NOT NULL,
     model_calls BIGINT NOT NULL,
     tokens BIGINT NOT NULL,
     fresh_tokens BIGINT NOT NULL,
     cached_tokens BIGINT NOT NULL,
     short_cache_write_tokens BIGINT NOT NULL,
     long_cache_write_tokens BIGINT NOT NULL,
     completion_tokens BIGINT NOT NULL,
     reasoning_tokens BIGINT NOT NULL,
     cost DOUBLE PRECISION NOT NULL,
     unpriced_tokens BIGINT NOT NULL,
     estimated_tokens BIGINT NOT NULL,
     timed_calls BIGINT NOT NULL,
     first_token_ms BIGINT NOT NULL,
     PRIMARY KEY (owner, level, start, agent, model)
   ) WITHOUT ROWID;
   CREATE INDEX ledger_by_time ON ledger (level, start, owner);
   CREATE INDEX ledger_by_tokens ON ledger (level, start, agent, model, tokens) WHERE level = 2 OR level = 4;
   ALTER TABLE trash ADD COLUMN booked_epoch INTEGER;
   ALTER TABLE trash ADD COLUMN booked_calls INTEGER;
   ALTER TABLE trash ADD COLUMN category TEXT;
   ALTER TABLE runs ADD COLUMN booked_epoch INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN booked_calls INTEGER NOT NULL DEFAULT 0;
   ALTER TABLE runs ADD COLUMN category TEXT;
   ALTER TABLE runs ADD COLUMN score INTEGER;
   ALTER TABLE runs ADD COLUMN feedback TEXT;
   CREATE INDEX runs_unbooked ON runs (created_at)
     WHERE status <> 'queued' AND status <> 'running' AND booked_epoch <> epoch;
   CREATE INDEX runs_by_category ON runs (category, status, created_at, id)
     WHERE status <> 'running' AND category IS NOT NULL;
   CREATE INDEX runs_by_owner_and_category ON runs (owner, category, status, created_at, id)
     WHERE status <> 'running' AND category IS NOT NULL;
   CREATE INDEX runs_by_score ON runs (category, status, score, created_at, id) WHERE score IS NOT NULL;
   CREATE INDEX runs_by_owner_and_score ON runs (owner, category, status, score, created_at, id) WHERE score IS NOT NULL`,

  `CREATE TABLE erasures (
     owner TEXT PRIMARY KEY,
     with_usage INTEGER NOT NULL,
     due_at BIGINT NOT NULL
   ) WITHOUT ROWID`,

  `CREATE TABLE definitions (
     owner TEXT NOT NULL,
     hash TEXT NOT NULL,
     body TEXT NOT NULL,
     PRIMARY KEY (owner, hash)
   )`,

  'CREATE TABLE tombstones (id TEXT PRIMARY KEY) WITHOUT ROWID',
];
