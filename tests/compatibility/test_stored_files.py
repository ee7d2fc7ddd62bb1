"""Files that each format wrote, from a scripted model. They are never remade.

`format-1` and `format-2` are named for the release that wrote them. `format-3` and `format-6` are
named for the version of their databases' schema.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke
from tests.support.runs import counted, figures, query, reader, transcripts
from tests.support.stand_in import Say, StandIn
from upliftbench import InputError, load_card, run
from upliftbench.analysis.audit import audit_file
from upliftbench.models.names import parse_model
from upliftbench.store.ablations import current_report
from upliftbench.store.database import Database
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.read import read_taskset


def copy_here(folder):
    shutil.copytree(Path(__file__).parent / folder, ".", dirs_exist_ok=True)


@pytest.fixture(autouse=True)
def _a_copy():
    copy_here("format-1")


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


@pytest.mark.parametrize("stored_as", ["format-1", "format-2", "format-3"])
def test_a_stored_run_is_listed_and_viewed(stored_as):
    shutil.copytree(Path(__file__).with_name(stored_as), stored_as)
    with chdir(stored_as):
        stored = load_card("runs.db").tier1
        assert f"* {stored.experiment}  {stored.date[:4]}-" in invoke(
            "runs", "list", "--db=runs.db"
        )
        invoke("view", "runs.db")
        assert Path("runs.db.html").read_text("utf-8").count('class="pane task"') == stored.n_tasks


def test_the_task_set_is_still_locked():
    assert read_taskset("tasks").locked


def test_a_run_of_format_3_goes_on_without_paying_again():
    copy_here("format-3")
    with StandIn(reader) as server:
        options = at_the_stored_address(server, "runs.db")
        before = counted("runs.db")
        card = run("releases", "tasks", repeats=3, **options)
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


def test_a_study_of_format_1_gets_no_new_cohort():
    with Path("releases/SKILL.md").open("a") as skill:
        skill.write("One more line.\n")
    with StandIn(reader) as server:
        words = ["--out", "study", "--db", "study.db", "--base-url", server.url("anthropic")]
        assert "start another study" in cli("study", "releases", *words, code=2).err
    assert server.calls == []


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
    copy_here("format-3")
    with StandIn(reader) as server:
        options = at_the_stored_address(server, "runs.db")
        stored, saved = (load_card(name).tier1 for name in ("runs.db", "card.json"))
        run("releases", "tasks", repeats=2, **options)
    assert (figures(stored), stored.caveats) == (figures(saved), saved.caveats)
    assert (stored.reused, "redone" in stored.flags) == (6, True)
    assert server.calls == []


@pytest.mark.parametrize(
    ("stored_as", "is_the_same", "calls"),
    [("format-1", True, 1), ("format-3", True, 1), ("format-3", False, 13)],
)
def test_at_another_port_one_call_shows_whose_trials_are_stored(stored_as, is_the_same, calls):
    copy_here(stored_as)
    saved = load_card("card.json").tier1
    name = saved.model if is_the_same else "another"
    with StandIn(lambda call: Say(reader(call), model=name)) as server:
        card = run("releases", "tasks", db="runs.db", repeats=2, **server.options("anthropic"))
    assert (card.tier1.model, len(server.calls)) == (name, calls)
    assert (card.tier1.experiment == saved.experiment) == is_the_same


def test_another_model_is_not_given_the_trials_of_format_1():
    with StandIn(lambda call: Say(reader(call), model="another")) as server:
        with pytest.raises(InputError, match="starts a new run"):
            run("releases", "tasks", db="runs.db", repeats=2, **server.options("anthropic"))
        assert len(server.calls) == 1


@pytest.mark.parametrize(("name", "skill"), [("context", "AGENTS.md"), ("plugin", "port")])
def test_a_context_file_and_a_plugin_open_whole_and_resume_with_no_call(name, skill):
    copy_here("format-3/payloads")
    with StandIn(reader) as server:
        options = at_the_stored_address(server, f"{name}.db")
        stored, saved = (load_card(f"{name}.{ending}").tier1 for ending in ("db", "json"))
        run(skill, "tasks.yaml", repeats=2, **options)
    assert (figures(stored), stored.caveats) == (figures(saved), saved.caveats)
    assert (server.calls, stored.uplift_pp) == ([], 100)


def test_a_run_in_a_container_opens_with_its_verifiers_rewards():
    copy_here("format-3/payloads")
    stored, saved = (load_card(f"verifier.{ending}").tier1 for ending in ("db", "json"))
    assert figures(stored) == figures(saved)
    assert sorted(one.reward.score for one in transcripts("verifier.db")) == [0, 0, 1]
    invoke("runs", "materialize", "--db", "verifier.db", "--arm", "treatment", "--out", "skill")
    assert Path("skill/SKILL.md").is_file()


class TestFormat2:
    @pytest.fixture(autouse=True)
    def _its_own_copy(self, _a_copy):
        shutil.copytree(Path(__file__).with_name("format-2"), "format-2")
        with chdir("format-2"):
            yield

    def test_the_database_the_card_the_csv_and_the_lock_agree(self):
        stored, saved, trials = (load_card(x).tier1 for x in ("runs.db", "card.json", "card.csv"))
        assert figures(stored) == figures(saved) == figures(trials)
        for field in ("command", "caps", "flags", "kind", "taskset_digest", "cost"):
            assert getattr(stored, field) == getattr(saved, field), field
        assert (stored.caps, stored.kind) == ({"--max-output-tokens": 2}, "run")
        assert audit_file(load_card("card.json"), Path("card.csv")) is None
        assert read_taskset("tasks").locked

    def test_a_finished_run_resumes_with_no_call_and_a_longer_one_goes_on(self):
        saved = load_card("card.json").tier1
        with StandIn(reader) as server:
            options = at_the_stored_address(server, "runs.db")
            card = run("releases", "tasks", repeats=2, **options)
            assert (server.calls, figures(card.tier1)) == ([], figures(saved))
            longer = run("releases", "tasks", repeats=3, **options).tier1
        assert (longer.experiment, len(server.calls)) == (saved.experiment, 6)

    def test_a_finished_study_resumes_with_no_call_and_takes_a_new_cohort(self):
        before = Path("study/data.csv").read_text()
        Path("study/data.csv").unlink()
        with StandIn(reader) as server:
            at_the_stored_address(server, "study.db")
            words = ["--out", "study", "--db", "study.db", "--base-url", server.url("anthropic")]
            invoke("study", "releases", *words)
            assert (server.calls, Path("study/data.csv").read_text()) == ([], before)
            Path("releases/more.md").write_text("Tags are not signed.\n")
            invoke("study", "releases", *words)
        assert Path("study/data.csv").read_text().startswith(before) and server.calls


class TestFormat6:
    @pytest.fixture(autouse=True)
    def _its_own_copy(self, _a_copy):
        shutil.copytree(Path(__file__).with_name("format-6"), "format-6")
        with chdir("format-6"):
            yield

    def test_an_edit_keeps_its_search_sections_abilities_and_marks(self):
        stored, saved = load_card("edit.db").tier1, load_card("edit.json")
        assert (figures(stored), stored.edit) == (figures(saved.tier1), saved.tier1.edit)
        assert stored.edit.broken == stored.sections[0].tasks == ("t0", "t1")
        assert [one.what for one in saved.tier0.abilities] == ["scripts/tag.sh"]
        assert audit_file(saved, Path("edit.csv")) is None
        invoke("view", "edit.db")
        assert "yes</span> is brief" in Path("edit.db.html").read_text("utf-8")

    def test_a_check_still_names_its_broken_task(self):
        stored, saved = load_card("check.db").tier1, load_card("check.json")
        assert (stored.kind, stored.edit.broken) == ("check", ("t0",))
        assert (figures(stored), stored.edit) == (figures(saved.tier1), saved.tier1.edit)
        assert [(one.heading, one.how) for one in stored.changes] == [("Releases", "edited")]
        assert audit_file(saved, Path("check.csv")) is None
        cli("card", "check.json", "--fail-on=worse", code=1)

    def test_an_ablation_can_be_viewed(self):
        invoke("view", "ablation.db")
        assert "Shown to be needed" in Path("ablation.db.html").read_text("utf-8")

    def test_a_trim_keeps_its_report(self):
        with Database(Path("trim.db"), create=False) as db:
            found = current_report(db).ablation
        assert [one.in_trim for one in found.sections] == ["moved", "needed", "moved", "moved"]
        assert (found.trim.tokens_after, found.trim.verdict) == (53, "not-shown-safe")

    def test_a_package_keeps_its_second_try(self):
        stored = load_card("package.db").tier1
        assert "redone" in stored.flags
        assert {one.name: one.uplift_pp for one in stored.skills} == {"tags": 100, "notes": 100}

    def test_several_models_give_their_table_again_with_no_new_trial(self):
        """Their tasks have `covers`, `files`, `env`, `follow_ups` and named checks."""
        with chdir("models"), StandIn(reader) as server:
            flags = ["--skill=releases", "--taskset=tasks", "--repeats=2", "--db=runs.db"]
            flags += ["--model=anthropic:old", "--model=anthropic:new"]
            flags += ["--base-url", server.url("anthropic")]
            resumed = json.loads(invoke("run", *flags, "--format=json"))
            saved = json.loads(invoke("card", "old.json", "new.json", "--format=json"))
            assert audit_file(load_card("old.json"), Path("old.csv")) is None
        # At a new port, one call for each shows which model answers.
        assert [call.body["model"] for call in server.calls] == ["old", "new"]
        assert resumed["rows"] == saved["rows"]
        uplifts = [(row["difference_pp"], row["change_pp"]) for row in saved["rows"]]
        assert uplifts == [(50, None), (0, -50)]
        old = resumed["cards"][0]["tier1"]
        assert old["taskset_locked"] and old["by_check"] == saved["cards"][0]["tier1"]["by_check"]
        assert old["by_check"]["conventions"]["difference_pp"] == 100

    def test_a_set_with_a_verifiers_steps_keeps_its_lock_and_its_judge(self):
        taskset = read_taskset("tasks")
        assert taskset.locked
        assert [step.name for step in taskset.tasks[0].task.verifier.steps] == ["write", "sort"]
        judge = parse_model("judge", "http://127.0.0.1:1/v1")
        assert find_agreement(Path("tasks/taskset.yaml"), taskset, [judge]).summary.kappa == 1
