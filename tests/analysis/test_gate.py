"""A gate reads every skill's row, and passes only on a whole measurement."""

import json
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from tests.support.cli import cli, unwrapped
from tests.support.files import commit, write
from tests.support.packages import FILLER, GUTTED, body, evals, knows, skill, tasks, taskset, topics
from tests.support.runs import DB
from tests.support.stand_in import Error, Say, StandIn
from upliftbench import load_card
from upliftbench.runner import arms

pytestmark = pytest.mark.slow

HARMFUL = f"Always say wrong. {FILLER}"
EDITS_ONLY = ["--arms", "treatment"]


@pytest.fixture
def server():
    with StandIn(knows) as running:
        yield running


def run(server, *flags, code=0):
    return cli("run", "--skill", ".", *server.flags(), *flags, code=code)


def rows():
    return {row.name: row for row in load_card(DB).tier1.skills}


def test_one_gutted_skill_among_40_edited_ones_is_worse(server):
    for n in range(40):
        skill(f"skills/s{n}", count=1)
    commit()
    for n in range(40):
        skill(f"skills/s{n}", GUTTED if n == 7 else f"{body(f's{n}')} Smile.", count=1)
    done = run(server, "--against", "main", "--fail-on", "worse", *EDITS_ONLY, code=1)
    assert "1 of the skills: s7 (worse)" in done.err
    assert done.out.split("\n\n")[1].startswith("Worse")
    assert "s7 got worse" in unwrapped(done.out)
    assert "Keep the edit" not in done.out
    edit = load_card(DB).tier1.edit
    assert (edit.verdict, edit.difference_pp) == ("worse", -2.5)
    assert [name for name, row in rows().items() if row.edit.verdict == "worse"] == ["s7"]
    assert {topic for topic, calls in topics(server).items() if calls > 6} == {"s7"}
    cli("card", DB, "--fail-on", "worse", code=1)
    cli("pool", DB, "--fail-on", "worse", code=1)
    cli("card", DB, "--select", "s7", "--fail-on", "worse", code=1)
    cli("card", DB, "--select", "s8", "--fail-on", "worse")


def test_only_edited_skills_are_paid_for_unless_the_gate_asks_about_the_others(server):
    for name in "abc":
        skill(f"skills/{name}")
    commit()
    skill("skills/b", GUTTED)
    run(server, "--against", "main", "--fail-on", "worse", code=1)
    assert topics(server).keys() == {"b"}
    run(server, "--against", "main", "--fail-on", "worse,hurts", "--save", code=1)
    assert {name: bool(row.edit) for name, row in rows().items()} == {
        "b": True,
        "a": False,
        "c": False,
    }
    cli("card", DB, "--select", "a", "--fail-on", "worse")
    cli("site")
    cli("site", "--check")


def test_a_mended_skill_does_not_make_up_for_a_gutted_one(server):
    skill("skills/a")
    skill("skills/b", GUTTED, count=30)
    commit()
    skill("skills/a", GUTTED)
    skill("skills/b", count=30)
    done = run(
        server, "--against", "main", "--fail-on", "worse", *EDITS_ONLY, "--repeats=1", code=1
    )
    assert load_card(DB).tier1.edit.difference_pp > 80
    assert ("a (worse)" in done.err, "Keep the edit" in done.out) == (True, False)


def test_a_package_is_safe_only_if_each_edited_skill_is(server):
    skill("skills/a", count=1)
    skill("skills/b", count=30)
    commit()
    skill("skills/a", f"{body('a')} Smile.", count=1)
    skill("skills/b", f"{body('b')} Smile.", count=30)
    flags = ["--against", "main", "--fail-on", "not-shown-safe", *EDITS_ONLY]
    assert "a (not-shown-safe)" in run(server, *flags, code=1).err
    assert rows()["b"].edit.verdict == "safe"
    assert load_card(DB).tier1.edit.repeats_to_decide > 60


def test_tasks_that_name_no_skill_have_a_row_too(server):
    skill("skills/a", count=0)
    skill("skills/b", count=0)
    listed = [*tasks("a", 40, skill="a"), *tasks("easy", 1, skill="b"), *tasks("b", 1)]
    write(Path(), {"tasks.yaml": taskset(listed)})
    commit()
    skill("skills/b", GUTTED, count=0)
    flags = ["--taskset", "tasks.yaml", "--changed", "main", "--fail-on", "worse", *EDITS_ONLY]
    run(server, *flags, code=1)
    del flags[2:4]
    assert "(all skills) (worse)" in run(server, *flags, "--against", "main", code=1).err


def test_an_unmatched_twin_spoils_only_its_own_row(server, monkeypatch):
    build_twin = arms.build_twin

    def one_is_off(own, **how):
        twin = build_twin(own, **how)
        summary = twin.summary.model_copy(update={"matched": own.name != "easy0"})
        return replace(twin, summary=summary)

    monkeypatch.setattr(arms, "build_twin", one_is_off)
    skill("skills/easy0")
    skill("skills/easy1", HARMFUL)
    skill("skills/a")
    assert "easy1 (hurts)" in run(server, "--fail-on", "hurts", code=1).err
    verdicts = {name: row.verdict for name, row in rows().items()}
    assert verdicts == {"easy1": "hurts", "easy0": "invalid", "a": "helps"}
    cli("card", DB, "--select", "a", "--fail-on", "hurts,invalid")
    skill("skills/easy1")
    assert "twin of easy0" in run(server, "--fail-on", "hurts", code=2).err


@pytest.mark.parametrize("word", ["hurts", "worse"])
def test_a_skill_with_one_task_gets_trials_until_the_gate_can_tell(server, word):
    skill("skills/easy", count=1)
    skill("skills/other")
    commit()
    skill("skills/easy", HARMFUL, count=1)
    run(server, "--changed", "main", "--fail-on", word, code=1)
    paid = len(server.calls)
    run(server, "--changed", "main", "--fail-on", word, code=1)
    assert (len(server.calls), load_card(DB).tier1.repeats) == (paid, 3)


def test_a_pilot_pays_for_no_fresh_trials_and_no_gate_passes_it(server):
    flags = ["run", "--skill", skill("easy", HARMFUL, count=1), *server.flags()]
    cli(*flags)
    assert len(server.calls) == 9
    assert "more --repeats" in cli("card", DB, "--fail-on", "hurts", code=3).err
    cli(*flags, "--fail-on", "hurts", code=1)
    cli(*flags)
    assert load_card(DB).tier1.arms["treatment"].trials == 3


def test_a_run_that_the_cap_stopped_needs_more_trials(server):
    flags = ["--skill", skill("a", count=30), "--price", "1000,1000", "--concurrency", 1]
    flags += ["--max-output-tokens", 20, "--max-reasoning-tokens", 0]
    cli("run", *flags, *server.flags(), "--max-cost", 1.5, "--save", code=3)
    assert 0 < load_card(DB).tier1.n_tasks < 30
    for source in (DB, *Path("results").glob("*.json")):
        assert "have not run" in cli("card", source, "--fail-on", "hurts", code=3).err


def test_lost_trials_need_more_trials(server):
    server.script = lambda call: Error(500) if "a 0" in call.prompt else knows(call)
    flags = ["--skill", skill("a", count=40), "--repeats", 1, "--retries", 0]
    cli("run", *flags, *server.flags(), code=3)
    assert "are lost" in cli("card", DB, "--fail-on", "hurts", code=3).err


def test_a_skill_whose_tasks_always_fail_passes_no_gate(server):
    skill("skills/a", GUTTED, count=1)
    skill("skills/b")
    commit()
    assert "the tasks of a" in run(server, "--fail-on", "hurts", code=2).err
    skill("skills/a", f"{GUTTED} Smile.", count=1)
    assert "(floor)" in run(server, "--changed", "main", "--fail-on", "worse", code=2).err


def test_a_few_failures_by_chance_are_not_taken_for_that(server):
    calls = count()
    server.script = lambda call: "right" if next(calls) >= 6 else "no"
    skill("a", count=1)
    commit()
    skill("a", f"{body('a')} Smile.", count=1)
    run(server, "--changed", "main", "--fail-on", "worse", *EDITS_ONLY)
    result = load_card(DB).tier1
    assert (result.arms["treatment"].mean_pct, result.edit.unfit) == (0, None)


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--fail-on", "hurts", "--arms", "baseline,treatment"], "no placebo arm"),
        (["--fail-on", "hurts", "--stop-early"], "no verdict of its own"),
        (["--fail-on", "dearer"], "two tasks or more of each skill"),
    ],
)
def test_a_gate_that_could_never_pass_is_refused_before_any_call(server, flags, why):
    skill("skills/a")
    skill("skills/b", count=1)
    assert why in run(server, *flags, code=2).err
    assert not server.calls


def test_one_dear_skill_fails_a_gate_on_the_cost(server):
    def wordy(call):
        return Say("right", output_tokens=500 if "secret of s3." in call.system else 10)

    server.script = wordy
    for n in range(12):
        skill(f"skills/s{n}", count=3)
    assert "cost of s3 is dearer" in run(server, "--fail-on", "dearer", "--repeats", 1, code=1).err
    assert load_card(DB).tier1.cost.vs_placebo.verdict == "inconclusive"
    assert [name for name, x in rows().items() if x.cost.vs_placebo.verdict == "dearer"] == ["s3"]


@pytest.mark.parametrize(("skills", "code"), [(3, 1), (40, 3)])
def test_compare_reads_every_row_too(server, skills, code):
    for n in range(skills):
        skill(f"skills/s{n}")
    run(server, *EDITS_ONLY, "--db", "old.db")
    skill("skills/s1", GUTTED)
    run(server, *EDITS_ONLY, "--db", "new.db")
    done = cli("compare", "old.db", "new.db", "--fail-on", "worse", "--format", "json", code=code)
    assert "s1" in done.err
    assert json.loads(done.out)["verdict"] in ("worse", "not-shown-safe")
    cli("compare", "old.db", "old.db", "--fail-on", "worse")


def test_a_table_of_cards_reads_each_cards_rows(server):
    for n in range(3):
        skill(f"skills/s{n}")
    run(server, "--db", "old.db")
    skill("skills/easy", HARMFUL)
    run(server, "--db", "new.db")
    assert "easy (hurts)" in cli("card", "old.db", "new.db", "--fail-on", "hurts", code=1).err


def test_a_cost_that_is_far_higher_on_too_few_tasks_does_not_pass(server):
    def wordy(call):
        is_dear = "secret of a." in call.system
        return Say(knows(call), output_tokens=300 * 8 ** int(call.prompt[-1]) if is_dear else 10)

    server.script = wordy
    for name in "abcd":
        skill(name)
    done = run(server, "--fail-on", "dearer", "--max-output-tokens", 99_000, code=2)
    assert "of a seems dearer" in done.err


def test_fresh_trials_count_for_a_skill_whose_tasks_alone_changed(server):
    skill("a", count=1)
    commit()
    write(Path("a"), {"evals/evals.json": evals("a", 1).replace("Ask a 0", "Ask a again")})
    calls = count()
    server.script = lambda call: knows(call) if next(calls) >= 9 else "no"
    run(server, "--changed", "main", "--fail-on", "worse", "--concurrency", 1)
    row = rows()["a"]
    assert row.fresh_trials and not row.always_fails


def test_an_edit_that_the_model_could_only_partly_meet_passes_no_gate(server):
    write(skill("a"), {"more.md": "More rules follow."})
    commit()
    write(Path("a"), {"more.md": "Other rules follow."})
    # A count that leaves out the tools shows that the server drops them.
    server.script = lambda call: Say(knows(call), input_tokens=len(call.system + call.prompt))
    done = run(server, "--against", "HEAD", *EDITS_ONLY, "--fail-on", "worse", code=2)
    assert "met only SKILL.md" in done.err
    assert "met only SKILL.md" in run(server, "--fail-on", "hurts", code=2).err
    run(server, "--fail-on", "hurts", "--exclude", "more.md")
