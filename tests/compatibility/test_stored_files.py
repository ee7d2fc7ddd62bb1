"""Files that format 1 wrote, from a scripted model. They are never remade."""

import shutil
from pathlib import Path

import pytest

from tests.support.in_process import invoke
from tests.support.runs import counted, figures, query, reader
from tests.support.stand_in import StandIn
from upliftbench import load_card, run
from upliftbench.tasks.read import read_taskset


@pytest.fixture(autouse=True)
def _a_copy():
    shutil.copytree(Path(__file__).with_name("format-1"), ".", dirs_exist_ok=True)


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
        card = run("releases", "tasks", db="runs.db", repeats=3, **server.options("anthropic"))
    assert (len(server.calls), card.tier1.repeats) == (6, 3)
    assert set(before) < set(counted("runs.db"))
