"""The run database's schema. Add a migration at the end; never edit one that was released.

Trials, grades, charges and notes are never removed. Large values are blobs,
named by their SHA-256 and stored once.
"""

APPLICATION_ID = int.from_bytes(b"UpLf")

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
        """CREATE TABLE plans (
            id TEXT PRIMARY KEY, experiment TEXT NOT NULL, protocol TEXT NOT NULL,
            body TEXT NOT NULL)""",
        """CREATE TABLE executions (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, experiment TEXT NOT NULL,
            plan TEXT NOT NULL REFERENCES plans, time TEXT NOT NULL)""",
        """CREATE TABLE attempts (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, execution TEXT NOT NULL,
            experiment TEXT NOT NULL, task TEXT NOT NULL, arm TEXT NOT NULL,
            repeat INTEGER NOT NULL, time TEXT NOT NULL, ending TEXT NOT NULL,
            activated INTEGER NOT NULL, turns INTEGER NOT NULL, input_tokens INTEGER NOT NULL,
            output_tokens INTEGER NOT NULL, first_prompt_tokens INTEGER, seconds REAL NOT NULL,
            model TEXT, harness_version TEXT, needed_human_help INTEGER, faults TEXT NOT NULL,
            system TEXT NOT NULL, transcript TEXT NOT NULL,
            workspace_before TEXT NOT NULL, workspace_after TEXT NOT NULL)""",
        "CREATE INDEX attempts_of_experiment ON attempts (experiment)",
        """CREATE UNIQUE INDEX one_attempt_counts ON attempts (experiment, task, arm, repeat)
            WHERE ending != 'fault'""",
        """CREATE TABLE grades (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE,
            attempt TEXT NOT NULL REFERENCES attempts (id), grader TEXT NOT NULL,
            time TEXT NOT NULL, score REAL, outcomes TEXT NOT NULL, body TEXT NOT NULL)""",
        "CREATE INDEX grades_of_attempt ON grades (attempt)",
        """CREATE TABLE charges (
            id TEXT PRIMARY KEY, experiment TEXT NOT NULL, shard INTEGER NOT NULL,
            shards INTEGER NOT NULL, usd REAL NOT NULL)""",
        "CREATE TABLE settlements (charge TEXT PRIMARY KEY REFERENCES charges, usd REAL NOT NULL)",
        """CREATE TABLE facts (
            experiment TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
            PRIMARY KEY (experiment, name))""",
        """CREATE TABLE notes (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, experiment TEXT NOT NULL,
            attempt TEXT, kind TEXT NOT NULL, parent TEXT, time TEXT NOT NULL,
            text TEXT NOT NULL)""",
    ),
    (
        "ALTER TABLE attempts ADD COLUMN replaced INTEGER NOT NULL DEFAULT 0",
        "DROP INDEX one_attempt_counts",
        """CREATE UNIQUE INDEX one_attempt_counts ON attempts (experiment, task, arm, repeat)
            WHERE ending != 'fault' AND NOT replaced""",
        "ALTER TABLE grades ADD COLUMN revision INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE executions ADD COLUMN failed INTEGER NOT NULL DEFAULT 0",
    ),
    (
        """CREATE TABLE cells (
            experiment TEXT NOT NULL, task TEXT NOT NULL, arm TEXT NOT NULL, cell TEXT NOT NULL,
            PRIMARY KEY (experiment, task, arm)) WITHOUT ROWID""",
        "CREATE INDEX cells_by_hash ON cells (cell)",
        "ALTER TABLE attempts ADD COLUMN origin TEXT",
    ),
    (
        """CREATE TABLE second_tries (
            experiment TEXT NOT NULL, task TEXT NOT NULL, PRIMARY KEY (experiment, task))""",
    ),
    (
        """CREATE TABLE servers (
            experiment TEXT NOT NULL, role TEXT NOT NULL, model TEXT NOT NULL,
            served_by TEXT NOT NULL, address TEXT NOT NULL, listed TEXT NOT NULL,
            answers TEXT NOT NULL, own INTEGER NOT NULL,
            PRIMARY KEY (experiment, role, model, served_by, address, listed))""",
        # Older plans hold the address. Only the agent's model has a name in its trials and twin.
        """WITH ran AS (
               SELECT experiment, body, json_extract(body, '$.setup.model') AS agent,
                      coalesce(json_extract(body, '$.twins.placebo.tokenizer'),
                               json_extract(body, '$.terms.twin.tokenizer')) AS tokenizer,
                      (SELECT model FROM attempts WHERE experiment = plans.experiment
                       AND ending != 'fault' AND model IS NOT NULL ORDER BY seq DESC) AS answers
               FROM plans WHERE json_valid(body)
                 AND id IN (SELECT plan FROM executions)
                 AND experiment IN (SELECT experiment FROM attempts WHERE ending != 'fault')),
           called AS (
               SELECT *, 'model' AS role, agent AS spec FROM ran
               UNION ALL SELECT *, 'counterpart', json_extract(body, '$.setup.counterpart') FROM ran
               UNION ALL SELECT ran.*, 'judge', value FROM ran, json_each(body, '$.config.judges')
               UNION ALL SELECT ran.*, 'judge', value FROM ran, json_each(body, '$.terms.judges')),
           placed AS (
               SELECT *, json_extract(spec, '$.id') AS id, json_extract(spec, '$.base_url') AS url,
                      json_extract(spec, '$.id', '$.base_url')
                        = json_extract(agent, '$.id', '$.base_url') AS is_agent
               FROM called)
           INSERT OR IGNORE INTO servers
           SELECT experiment, role, id, '', url,
                  coalesce(CASE WHEN is_agent THEN nullif(tokenizer, 'o200k_base') END, ''),
                  coalesce(CASE WHEN is_agent THEN answers END, id), 1
           FROM placed WHERE url IS NOT NULL""",
    ),
    (
        """CREATE TABLE bets (
            experiment TEXT NOT NULL, repeat INTEGER NOT NULL, task TEXT NOT NULL,
            stake REAL NOT NULL, PRIMARY KEY (experiment, repeat))""",
    ),
)
