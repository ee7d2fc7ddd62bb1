import json
from itertools import cycle

from tests.authoring.commands import taskset, write_tasks
from tests.support.cli import cli
from tests.support.files import write_skill
from tests.support.judges import verdicts
from tests.support.stand_in import Error, Say, StandIn

DOMAINS = {"easy": "ops", "hard": "ops", "coin": "docs", "long": "docs"}


def four_tasks():
    grader = {"kind": "exact", "equals": "yes"}
    tasks = ({"id": n, "prompt": n, "domain": d, "grader": grader} for n, d in DOMAINS.items())
    return write_tasks(*tasks)


def model(**changed):
    coin = cycle(["yes", "no"])
    answers = {"easy": "yes", "hard": "no", "long": Say("y", stop="length")} | changed
    return StandIn(lambda call: answers.get(call.prompt) or next(coin))


def test_tasks_are_sorted_into_saturated_floor_and_flaky():
    with model() as server:
        command = ["calibrate", four_tasks(), *server.flags(), "--repeats", "2"]
        result = json.loads(taskset(*command, "--format", "json").out)
        text = taskset(*command).out
    assert len(server.calls) == 8  # the second command found the trials stored
    marks = {
        mark: [task["id"] for task in result["tasks"] if task[mark]]
        for mark in ("saturated", "floor", "flaky", "capped")
    }
    assert marks == {
        "saturated": ["easy"],
        "floor": ["hard", "long"],
        "flaky": ["coin"],
        "capped": ["long"],
    }
    assert {name: d["mean_pct"] for name, d in result["domains"].items()} == {"docs": 25, "ops": 50}
    assert (
        result["command"] == "upliftbench taskset calibrate set --model openai:stand-in --repeats 2"
    )
    assert ["all", "4", "37.5%", "1", "2", "1"] in [line.split() for line in text.splitlines()]


def test_a_lost_trial_is_not_a_floor():
    with model(hard=Error(500)) as server:
        flags = [*server.flags(), "--repeats", "1", "--retries", "0", "--format", "json"]
        result = json.loads(taskset("calibrate", four_tasks(), *flags, code=3).out)
    hard = result["tasks"][1]
    assert (hard["mean_pct"], hard["floor"], hard["lost"]) == (None, False, 1)
    assert (result["complete"], result["overall"]["n_tasks"]) == (False, 3)


def test_a_dry_run_calls_no_model():
    with model() as server:
        assert (
            "12 still to run"
            in taskset("calibrate", four_tasks(), *server.flags(), "--dry-run").out
        )
    assert not server.calls


def test_a_later_dry_run_finds_the_calibration(tmp_path):
    grader = {"kind": "exact", "equals": "yes"}
    tasks = write_tasks(*({"id": n, "prompt": "hard", "grader": grader} for n in "abcde"))
    skill = write_skill(tmp_path / "tags", "Say yes to all that is asked of you.")
    with model() as server:
        dry_run = ["run", "--skill", skill, "--taskset", tasks, *server.flags(), "--dry-run"]
        assert '"calibration"' not in cli(*dry_run, "--format", "json").out
        taskset("calibrate", tasks, *server.flags(), "--repeats", "1")
        assert '"calibration"' in cli(*dry_run, "--format", "json").out


def test_a_judge_that_passes_everything_is_named_beside_the_score():
    tasks = write_tasks({"id": "memo", "prompt": "Write.", "grader": {"kind": "rubric"}})
    with StandIn(lambda _: "A memo.") as agent, StandIn(verdicts(lambda *_: "5")) as judge:
        command = ["calibrate", tasks, *agent.flags(), "--repeats", "1"]
        command += ["--judge", "openai:judge", "--judge-base-url", judge.url()]
        flags = json.loads(taskset(*command, "--format", "json").out)["flags"]
        text = taskset(*command).out
    assert flags == ["judge-uncalibrated", "judge-ceiling"]
    assert "The judge gave nearly every answer full marks" in text
