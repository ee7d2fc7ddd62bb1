"""Which trials a change pays for again."""

import json
import shutil
from itertools import cycle
from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import write, write_skill
from tests.support.judges import verdicts
from tests.support.runs import BODY, DB, RIGHT, USUAL_FLAGS, reader, run, setup, write_tasks
from tests.support.stand_in import Error, Say, StandIn
from upliftbench import IncompleteRunError

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    """It has served a run of 4 tasks × 3 arms × 3 repeats."""
    setup(4)
    with StandIn(reader) as served:
        run(served)
        yield served


def paid(server, **options):
    before = len(server.calls)
    result = run(server, **options)
    return len(server.calls) - before, result


def edit(words="Be brief."):
    write_skill(Path("releases"), f"{BODY} {words}")


def test_a_new_task_pays_for_itself_alone(server):
    write_tasks(5)
    flags = ["--skill=releases", "--taskset=tasks.yaml", *server.flags()]
    assert "9 still to run, 36 reused" in cli("run", *flags, "--dry-run").out
    calls, result = paid(server)
    assert (calls, result.reused, result.n_tasks, result.uplift_pp) == (9, 36, 5, 100)
    assert (result.flags, result.caveats, paid(server)[0]) == (USUAL_FLAGS, (), 0)
    assert "36 trials of earlier runs" in cli("card", DB).out


def test_an_edit_reuses_the_baseline_and_says_so(server):
    edit()
    calls, result = paid(server)
    assert (calls, result.reused) == (24, 12)
    assert "Baseline trials come from an earlier run" in result.caveats[0]
    assert "基线试验来自先前的运行" in cli("card", DB, "--lang=zh-CN").out


def test_a_variant_runs_beside_new_trials_of_the_others(server):
    shutil.copytree("releases", "v1/releases")
    assert paid(server, variant={"same": "v1/releases"})[0] == 36
    edit()
    # The old version has trials stored, and they never stand in a comparison.
    assert paid(server, variant={"old": "v1/releases"})[0] == 36


def test_an_edit_to_one_skill_of_a_package_pays_for_its_tasks():
    names = ("tags", "notes", "branches")
    for name in names:
        write_skill(Path("skills", name), BODY)
    tasks = [{"id": name, "skill": name, "prompt": "Word?", "grader": RIGHT} for name in names]
    write(Path(), {"tasks.yaml": json.dumps({"name": "all", "tasks": tasks})})
    with StandIn(reader) as server:
        assert paid(server, skill="skills")[0] == 27
        write_skill(Path("skills/notes"), f"{BODY} Be brief.")
        assert paid(server, skill="skills")[0] == 6
    assert all('name="notes"' in call.system for call in server.calls[27:])


def test_a_few_tasks_can_be_run_and_count_later(server):
    edit()
    calls, result = paid(server, task=["t[12]", "t3"])
    assert (calls, [task.id for task in result.tasks]) == (27, ["t1", "t2", "t3"])
    assert paid(server)[0] == 6


def test_tasks_that_were_kept_when_others_went_are_run_again(server):
    write_tasks(3)
    calls, result = paid(server)
    assert (calls, result.reused) == (27, 0)


def test_a_second_try_at_a_few_tasks_does_not_replace_the_first(server):
    server.script = lambda call: "No."
    run(server, task="t0")
    server.script = reader
    write_tasks(5)
    assert run(server).uplift_pp == 100


def test_the_forecast_prices_a_trial_by_those_that_were_paid_for():
    setup(10)
    answers = cycle(["heliotrope", "no", "no", "heliotrope", "heliotrope", "no", "no"])
    with StandIn(lambda call: next(answers)) as server:
        run(server, concurrency=1)
        write_tasks(11)
        needed = run(server, price=(0, 1000), concurrency=1).to_decide
    assert needed.more_cost_usd == pytest.approx(0.01 * needed.more_trials)


def test_an_outage_reuses_nothing_unchecked(server):
    write_tasks(5)
    server.script = lambda call: Error(500)
    with pytest.raises(IncompleteRunError):
        run(server, retries=0)
    server.script = lambda call: Say(reader(call), model="stand-in-2")
    assert run(server).reused == 0


def test_a_new_task_that_keeps_failing_does_not_hold_back_the_rest(server):
    write_tasks(5)
    server.script = lambda call: Error(500) if "4?" in call.prompt else reader(call)
    with pytest.raises(IncompleteRunError) as raised:
        run(server, retries=0)
    assert raised.value.card.tier1.reused == 33


def test_a_refusal_does_not_vouch_for_the_model(server):
    edit()
    first = len(server.calls)

    def script(call):
        if len(server.calls) <= first + 1:
            return Error(400, "The prompt was filtered.", "content_filter")
        return Say(reader(call), model="stand-in-2")

    server.script = script
    result = run(server)
    assert (result.reused, sum(arm.refused for arm in result.arms.values())) == (0, 1)


def test_a_pooled_run_gives_its_trials(server):
    cli("pool", DB, "--out", "pooled.db")
    write_tasks(5)
    assert paid(server, db="pooled.db")[0] == paid(server, max_seconds=900)[0] == 9


def test_pool_knows_a_trial_from_a_copy_of_its_copy(server):
    shutil.copy(DB, "first.db")
    edit()
    run(server)
    cli("pool", DB, "--out", "pooled.db")
    write_skill(Path("releases"), BODY)
    assert run(server, db="pooled.db").reused == 12
    pooled = json.loads(cli("pool", "first.db", "pooled.db", "--format=json").out)["tier1"]
    assert [arm["trials"] for arm in pooled["arms"].values()] == [12, 24, 24]


def test_an_early_stop_that_ran_nothing_bars_nothing(server):
    assert paid(server, stop_early=True)[0] == 0
    write_tasks(5)
    assert paid(server)[0] == 9


def test_fresh_takes_nothing_and_still_resumes(server):
    write_tasks(5)
    calls, result = paid(server, fresh=True)
    assert (calls, result.reused, paid(server, fresh=True)[0]) == (45, 0, 0)


@pytest.mark.parametrize("change", [{"temperature": 0}, {"max_turns": 5}, {"activation": "told"}])
def test_other_settings_reuse_nothing(server, change):
    assert paid(server, **change)[1].reused == 0


def test_nothing_is_reused_once_the_provider_reports_another_model(server):
    write_tasks(5)
    server.script = lambda call: Say(reader(call), model="stand-in-2")
    calls, result = paid(server)
    assert (calls, result.reused, result.flags) == (45, 0, USUAL_FLAGS)


def test_trials_that_were_priced_as_reused_are_not_paid_for_unasked(server, monkeypatch):
    write_tasks(5)
    server.script = lambda call: Say(reader(call), model="stand-in-2")
    flags = ["--skill=releases", "--taskset=tasks.yaml", "--price=1,1", *server.flags()]
    said = cli("run", *flags, code=3, typed="y\nn\n").err
    assert said.index("9 trials to do") < said.index("36 trials to do")
    assert (len(server.calls), paid(server)[0]) == (36 + 9, 36)


def test_a_calibration_an_early_stop_and_a_redo_are_never_reused():
    setup(10)
    with StandIn(reader) as server:
        cli("taskset", "calibrate", "tasks.yaml", *server.flags())
        assert paid(server, stop_early=True)[1].reused == 0
        edit()
        assert paid(server)[0] == 90
        cli("runs", "redo", "t0")
        write_tasks(11)
        assert paid(server)[0] == 18


def test_reused_trials_cost_nothing_and_a_new_judge_grades_them(server):
    write_tasks(5)
    assert paid(server, price=(0, 100), max_cost=0.5)[1].cost_usd == pytest.approx(0.009)
    write_tasks(6, grader={"kind": "rubric", "checklist": ["Names the word."]})
    judging = verdicts(lambda *_: "yes")
    server.script = lambda call: judging(call) if "Questions:" in call.prompt else reader(call)
    calls, result = paid(server)
    assert (calls, result.reused, result.uplift_pp) == (9 + 2 * 54, 45, 0)


def test_pool_counts_a_reused_trial_once(server):
    shutil.copy(DB, "other.db")
    edit()
    run(server)
    run(server, db="other.db")
    pooled = json.loads(cli("pool", DB, "other.db", "--format=json").out)["tier1"]
    assert [arm["trials"] for arm in pooled["arms"].values()] == [12, 24, 24]
    assert (pooled["reused"], pooled["flags"]) == (12, [*USUAL_FLAGS])


def test_a_variant_that_fails_leaves_the_uplift_valid():
    setup(4)
    write_skill(Path("broken/releases"), "It is broken.")
    write_skill(Path("blank/releases"), "It says nothing.")

    def script(call):
        return Error(500) if "broken" in call.system and "0?" not in call.prompt else reader(call)

    with StandIn(script) as server, pytest.raises(IncompleteRunError) as raised:
        run(server, variant={name: f"{name}/releases" for name in ("broken", "blank")}, retries=0)
    result = raised.value.card.tier1
    assert result.leading_verdict == "helps"
    own = {name: variant.verdict_these_tasks for name, variant in result.variants.items()}
    assert own == {"broken": "invalid", "blank": "helps"}
    assert "The comparison with broken is invalid" in cli("card", DB).out
