"""Files that each format wrote, from a scripted model. They are never remade."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import invoke
from tests.support.runs import counted, figures, query, reader, transcripts
from tests.support.stand_in import Say, StandIn
from upliftbench import load_card, run
from upliftbench.tasks.read import read_taskset


@pytest.fixture(autouse=True)
def _a_copy():
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)


def at_the_stored_address(server, db):
    """The file's own port may be taken, so it gets this server's before it is first opened."""
    with closing(sqlite3.connect(db)) as connection, connection:
        [(url,)] = connection.execute(
            "SELECT DISTINCT json_extract(body, '$.setup.model.base_url') FROM plans"
        )
        connection.execute(
            "UPDATE plans SET body = replace(body, ?, ?)", (url, server.url("anthropic"))
        )
    return {"db": db, **server.options("anthropic")}


def test_the_database_the_card_and_the_csv_agree():
    stored, saved, trials = (load_card(name).tier1 for name in ("runs.db", "card.json", "card.csv"))
    assert figures(stored) == figures(saved)
    assert figures(trials)[:-1] == figures(saved)[:-1]  # a CSV has no domains
    assert (stored.uplift_pp, stored.n_tasks, stored.cost_usd) == (100, 2, saved.cost_usd)


def test_trials_notes_and_workspaces_open():
    [(trial,)] = query("SELECT attempt FROM notes", "runs.db")
    assert "A note." in invoke("runs", "show", trial, "--db", "runs.db")
    invoke("runs", "materialize", trial, "--db", "runs.db", "--out", "workspace")
    assert Path("workspace/notes.txt").read_text() == "Nothing yet.\n"


def test_the_task_set_is_still_locked():
    assert read_taskset("tasks").locked


def test_the_run_resumes_without_paying_again():
    before = counted("runs.db")
    with StandIn(reader) as server:
        card = run("releases", "tasks", repeats=3, **at_the_stored_address(server, "runs.db"))
    assert (len(server.calls), card.tier1.repeats) == (6, 3)
    assert set(before) < set(counted("runs.db"))


def test_a_finished_run_resumes_with_no_call():
    with StandIn(reader) as server:
        card = run("releases", "tasks", repeats=2, **at_the_stored_address(server, "runs.db"))
    assert (server.calls, figures(card.tier1)) == ([], figures(load_card("card.json").tier1))


@pytest.mark.parametrize("keep_data", [True, False])
def test_a_finished_study_resumes_with_no_call(keep_data):
    data = Path("study/data.csv")
    before = data.read_text()
    data.rename(data if keep_data else "gone.csv")
    with StandIn(reader) as server:
        at_the_stored_address(server, "study.db")
        address = ["--base-url", server.url("anthropic")]
        invoke("study", "releases", "--out", "study", "--db", "study.db", *address)
    assert (server.calls, data.read_text()) == ([], before)


KILLED_MIDWAY = """
import os, sys
from pathlib import Path
from upliftbench.store.database import Database

rows = Database.rows
def dying(db, query, *values):
    found = rows(db, query, *values)
    return os._exit(9) if sys.argv[1] in query else found
Database.rows = dying
Database(Path("runs.db"))
"""


@pytest.mark.parametrize("after", ["DROP INDEX", "CREATE TABLE cells", "PRAGMA user_version ="])
def test_a_migration_that_is_killed_halfway_loses_nothing(after):
    before = counted("runs.db")
    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, after]).returncode == 9
    assert query("PRAGMA user_version", "runs.db") == [(1,)]
    assert figures(load_card("runs.db").tier1) == figures(load_card("card.json").tier1)
    assert counted("runs.db") == before


def test_format_3_opens_whole_and_resumes_with_no_call():
    shutil.copytree(Path(__file__).with_name("format-3"), ".", dirs_exist_ok=True)
    with StandIn(reader) as server:
        options = at_the_stored_address(server, "runs.db")
        stored, saved = (load_card(name).tier1 for name in ("runs.db", "card.json"))
        run("releases", "tasks", repeats=2, **options)
    assert (figures(stored), stored.caveats) == (figures(saved), saved.caveats)
    assert (stored.reused, "redone" in stored.flags) == (6, True)
    assert server.calls == []


@pytest.mark.parametrize("stored_as", ["format-1", "format-3"])
def test_at_another_port_one_call_shows_whose_trials_are_stored(stored_as):
    shutil.copytree(Path(__file__).with_name(stored_as), ".", dirs_exist_ok=True)
    saved = load_card("card.json").tier1
    for name, calls in ((saved.model, 1), ("another", 13)):
        with StandIn(lambda call, name=name: Say(reader(call), model=name)) as server:
            card = run("releases", "tasks", db="runs.db", repeats=2, **server.options("anthropic"))
        assert (card.tier1.model, len(server.calls)) == (name, calls)
        assert (card.tier1.experiment == saved.experiment) == (name == saved.model)


@pytest.mark.parametrize(("name", "skill"), [("context", "AGENTS.md"), ("plugin", "port")])
def test_a_context_file_and_a_plugin_open_whole_and_resume_with_no_call(name, skill):
    shutil.copytree(Path(__file__).parent / "format-3/payloads", ".", dirs_exist_ok=True)
    with StandIn(reader) as server:
        options = at_the_stored_address(server, f"{name}.db")
        stored, saved = (load_card(f"{name}.{ending}").tier1 for ending in ("db", "json"))
        run(skill, "tasks.yaml", repeats=2, **options)
    assert (figures(stored), stored.caveats) == (figures(saved), saved.caveats)
    assert (server.calls, stored.uplift_pp) == ([], 100)


def test_a_run_in_a_container_opens_with_its_verifiers_rewards():
    shutil.copytree(Path(__file__).parent / "format-3/payloads", ".", dirs_exist_ok=True)
    stored, saved = (load_card(f"verifier.{ending}").tier1 for ending in ("db", "json"))
    assert figures(stored) == figures(saved)
    assert sorted(one.reward.score for one in transcripts("verifier.db")) == [0, 0, 1]
    invoke("runs", "materialize", "--db", "verifier.db", "--arm", "treatment", "--out", "skill")
    assert Path("skill/SKILL.md").is_file()
