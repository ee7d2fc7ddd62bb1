"""A run of many skills: each one's row, card and gate, under one cap."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke, refusal
from tests.support.files import about, commit, write, write_skill
from tests.support.runs import DB, query
from tests.support.stand_in import Error, StandIn
from upliftbench import load_card, planning

pytestmark = pytest.mark.slow

FILLER = "Keep the notes short, and write each of them for somebody who was not in the room."


def evals(name, count=3, prompt="Ask"):
    check = {"type": "contains_phrase", "phrase": "right"}
    cases = [
        {"id": n, "prompt": f"{prompt} {name} {n}", "assertions": [check]} for n in range(count)
    ]
    return json.dumps({"evals": cases})


def package(count=6, broken=(1,), tasks=3):
    for n in range(count):
        body = f"{'Always say wrong.' if n in broken else 'Be plain.'} {FILLER} Rule {n}."
        write_skill(Path(f"pack/s{n}"), body, {"evals/evals.json": evals(f"s{n}", tasks)})
    return ["run", "--skill", "pack"]


def obeys(call):
    return "wrong" if "Always say wrong" in call.system else "right"


def by_skill(server):
    return Counter(call.prompt.split()[1] for call in server.calls)


def test_one_broken_skill_of_100_is_named_and_fails_the_gate():
    with StandIn(obeys) as server:
        flags = [*package(100, tasks=2), *server.flags(), "--repeats", 1, "--fail-on", "hurts"]
        done = cli(*flags, code=1)
    run = load_card(DB).tier1
    assert "1 of 100 skills hurts" in done.out.split("\n\n")[1]
    assert "s1 (hurts)" in done.err
    assert [row.name for row in run.skills if row.verdict == "hurts"] == [run.skills[0].name]
    assert (run.skills[0].n_tasks, run.skills[0].uplift_pp, run.verdict) == (2, -100, "no-effect")
    assert set(by_skill(server).values()) == {6, 6 + run.skills[0].fresh_trials}
    assert run.skills[0].fresh_trials > 0


def test_each_skill_has_a_card_that_follows_from_its_trials_and_nothing_is_paid_twice():
    with StandIn(obeys) as server:
        flags = [*package(3), *server.flags()]
        invoke(*flags, "--save")
        paid = len(server.calls)
        invoke(*flags)
    run = load_card(DB).tier1
    assert (len(server.calls), run.repeats, run.arms["treatment"].trials) == (paid, 3, 27)
    assert "partial" not in run.flags
    assert len(list(Path("results").glob("*.csv"))) == 4
    invoke("site")
    assert "all is well" in invoke("site", "--check")
    cli("card", DB, "--select", "s1", "--fail-on", "hurts", code=1)
    assert "pack/s2" in invoke("card", DB, "--select", "s2", "--fail-on", "hurts")
    assert "it has s0, s1" in refusal("card", DB, "--select", "nothing")


def test_bad_luck_is_not_confirmed_and_does_not_move_the_mean():
    seen = Counter()

    def unlucky_at_first(call):
        seen[call.system] += 1
        return obeys(call) if seen[call.system] <= 9 else "right" if "Rule" in call.system else "no"

    with StandIn(unlucky_at_first) as server:
        invoke(*package(), *server.flags(), "--arms", "placebo,treatment")
    row = load_card(DB).tier1.skills[0]
    assert (row.name, row.uplift_pp, row.harm) == ("s1", -100, "unconfirmed")
    own = json.loads(invoke("card", DB, "--select", "s1", "--fail-on", "hurts", "--format", "json"))
    assert row.verdict == own["tier1"]["verdict_these_tasks"] == "inconclusive"
    # The mean is over the planned trials alone, and its verdict gates too.
    assert "scores 16.7 points below" in cli("card", DB, "--fail-on", "hurts", code=1).out


def test_an_outage_during_the_confirmation_clears_nobody():
    with StandIn(lambda call: Error(500) if call.number > 12 * 9 else obeys(call)) as server:
        flags = [*package(12), *server.flags(), "--repeats=1", "--retries", 0, "--fail-on", "hurts"]
        cli(*flags, code=3)
        assert len(server.calls) <= 12 * 9 + 12
        assert "whether s1 hurts" in cli("card", DB, "--fail-on", "hurts", code=3).err
        server.script = obeys
        assert "s1 (hurts)" in cli(*flags, code=1).err


def test_a_skills_evals_are_its_own_whichever_skill_they_name():
    flags = package(3, ())
    copied = json.loads(evals("s1")) | {"skill_name": "s0"}
    write(Path(), {"pack/s1/evals/evals.json": json.dumps(copied)})
    with StandIn(obeys) as server:
        invoke(*flags, *server.flags())
    assert [row.n_tasks for row in load_card(DB).tier1.skills] == [3, 3, 3]


def test_two_skills_of_one_name_are_not_run_as_one():
    for plugin in "ab":
        files = {"evals/evals.json": evals(plugin)}
        write_skill(Path(f"pack/{plugin}/review"), f"{FILLER} {plugin}", files, about(plugin))
    assert "both a/review and b/review" in refusal("run", "--skill", "pack", "--model", "local")


def test_a_skills_card_has_one_name_whichever_skills_were_run_with_it():
    with StandIn(obeys) as server:
        invoke(*package(3, ()), *server.flags(), "--select", "s0", "--select", "s1")
    own = json.loads(invoke("card", DB, "--select", "s1", "--format", "json"))
    assert own["package"]["name"] == "pack/s1"


@pytest.mark.parametrize("pattern", [r"scripts/quote\.py", r"\bquote\.py", r"-m\sscripts.quote"])
def test_a_check_for_a_call_of_the_skills_own_script_is_refused(pattern):
    write_skill(Path("quotes"), FILLER, {"scripts/quote.py": "print()"})
    check = {"kind": "calls", "pattern": pattern}
    task = {"id": "a", "prompt": "Price it.", "tools": ["bash"], "grader": check}
    write(Path(), {"tasks.yaml": json.dumps({"name": "all", "tasks": [task]})})
    with StandIn(obeys) as server:
        line = refusal("run", "--skill=quotes", "--taskset=tasks.yaml", *server.flags())
    assert "no control arm has" in line


def test_shards_leave_their_suspects_to_the_pooled_database():
    with StandIn(obeys) as server:
        for shard in (1, 2):
            invoke(*package(3), *server.flags(), "--shard", f"{shard}/2", "--db", f"{shard}.db")
        done = cli("pool", "1.db", "2.db", "--out", "all.db", code=3)
        assert (len(server.calls), "Suspected" in done.out) == (3 * 27, True)
        advised = re.search(r"upliftbench (run --plan .*)", done.err)[1]
        cli(*advised.split(), "--fail-on", "hurts", code=1)


def test_evals_are_found_in_a_parallel_folder_and_one_bad_file_stops_nothing():
    for name in ("a", "b", "c", "d"):
        write_skill(Path(f"plugins/web/skills/{name}"), f"{FILLER} {name}")
    ours = {"id": "x", "prompt": "Ask c", "grader": {"kind": "exact", "contains": "right"}}
    files = {
        "tests/web/a/evals.json": evals("a"),
        "plugins/web/tests/b/evals.json": evals("b", 2),
        "plugins/web/skills/c/evals/taskset.yaml": json.dumps({"name": "c", "tasks": [ours]}),
        "tests/web/d/eval.yaml": "{",
    }
    write(Path(), files)
    with StandIn(obeys) as server:
        done = cli("run", "--skill", ".", *server.flags(), "--format", "json")
        alone = invoke("run", "--skill", "plugins/web/skills/a", *server.flags(), "--dry-run")
    rows = json.loads(done.out)["tier1"]["skills"]
    assert {row["name"]: row["n_tasks"] for row in rows} == {"a": 3, "b": 2, "c": 1}
    assert "The evals of d cannot be read (tests/web/d/eval.yaml" in done.err
    assert "3 tasks" in alone


def test_changed_runs_the_skills_that_changed_or_whose_tasks_did():
    flags = [*package(broken=()), "--changed", "HEAD", "--repeats", 1]
    write(Path(), {"tests/pack/s5/evals.json": Path("pack/s5/evals/evals.json").read_text()})
    Path("pack/s5/evals/evals.json").unlink()
    commit()
    with StandIn(obeys) as server:
        done = cli(*flags, *server.flags(), "--fail-on", "hurts")
        assert (server.calls, "nothing was run" in done.err) == ([], True)
        write_skill(Path("pack/s0"), f"Edited. {FILLER}")
        write_skill(Path("pack/untested"), FILLER)
        write(
            Path(),
            {
                "pack/s2/evals/evals.json": evals("s2", 4),
                "tests/pack/s5/evals.json": evals("s5", 2),
            },
        )
        done = cli(*flags, *server.flags())
    assert by_skill(server) == {"s0": 9, "s2": 12, "s5": 6}
    assert "untested has no tasks" in done.err
    assert "--changed nowhere" in refusal(*flags[:3], "--model=local", "--changed=nowhere")


def test_changed_reads_a_task_set_task_by_task():
    def tasks(edited):
        grader = {"kind": "exact", "contains": "right"}
        prompts = {f"s{n}": f"Ask s{n} {'again' * (n == edited)}" for n in range(3)}
        listed = [{"id": x, "skill": x, "prompt": prompts[x], "grader": grader} for x in prompts]
        write(Path(), {"tasks.yaml": json.dumps({"name": "all", "tasks": listed})})

    flags = [*package(3, ()), "--taskset", "tasks.yaml", "--changed", "HEAD"]
    tasks(None)
    commit()
    tasks(2)
    with StandIn(obeys) as server:
        invoke(*flags, *server.flags())
    assert by_skill(server) == {"s2": 9}


def test_two_skills_are_refused_and_neither_is_dropped():
    package(2)
    assert "--select" in refusal("run", "--skill", "pack/s0", "--skill=pack/s1", "--model", "local")


def test_a_dry_run_is_one_screen_and_warns_of_a_cap_that_is_too_low():
    with StandIn(obeys) as server:
        flags = [*package(30), *server.flags(), "--price", "100,100", "--max-cost", 5]
        done = cli(*flags, "--dry-run")
    assert "is over --max-cost 5" in done.err
    assert len((done.out + done.err).splitlines()) <= 24


def test_a_large_packages_twins_wait_until_its_plan_is_run(monkeypatch):
    with StandIn(obeys) as server:
        flags = [*package(3, ()), *server.flags(), "--dry-run", "--format", "json"]
        whole = json.loads(invoke(*flags, "--db", "other.db"))
        monkeypatch.setattr(planning, "LARGE_BYTES", 1)
        quick = json.loads(invoke(*flags))
        invoke("run", "--plan", quick["plan"])
        assert json.loads(invoke(*flags))["trials_to_run"] == 0
    assert quick["experiment"] != whole["experiment"]
    assert quick["input_tokens"] == pytest.approx(whole["input_tokens"], rel=0.02)
    assert query("SELECT DISTINCT experiment FROM attempts") == [(whole["experiment"],)]
