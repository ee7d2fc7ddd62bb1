import json
from pathlib import Path

import pytest

from tests.authoring.commands import own_taskset, taskset
from tests.support.cli import cli
from tests.support.files import write_skill
from tests.support.stand_in import StandIn
from upliftbench.spec.errors import InputError

NAMES_THE_TAG = {"prompt": "Which tag?", "expectations": ["Names the tag", "Reads SKILL.md"]}
LACKS_A_FILE = NAMES_THE_TAG | {"files": ["gone.txt"]}


def skill_with(*cases, folder="tags", name="tags", files=None):
    evals = json.dumps({"skill_name": name, "evals": cases})
    body = "Releases are tagged rel-3, and never anything else. " * 5
    return write_skill(Path(folder), body, {"evals/evals.json": evals, **(files or {})})


def agent_and_judge(call):
    if "response_format" in call.body:
        return json.dumps({"reason": "Seen.", "1": "yes" if "rel-3" in call.prompt else "no"})
    return "rel-3" if "rel-3" in call.system else "v1"


@pytest.mark.parametrize("route", ["own evals", "imported"])
def test_an_evals_json_runs_through_all_three_arms(route):
    phrase = {"type": "contains_phrase", "phrase": "rel-3"}
    skill, more = skill_with(NAMES_THE_TAG, {"prompt": "And next?", "assertions": [phrase]}), []
    if route == "imported":
        taskset("import", skill / "evals/evals.json", "--out", "out")
        more = ["--taskset", "out"]
    with StandIn(agent_and_judge) as server:
        flags = [*server.flags(), *more, "--repeats", "1", "--format", "json"]
        tier1 = json.loads(cli("run", "--skill", skill, *flags).out)["tier1"]
    means = {arm: summary["mean_pct"] for arm, summary in tier1["arms"].items()}
    assert means == {"baseline": 0, "placebo": 0, "treatment": 100}
    assert (tier1["n_tasks"], tier1["grade"]) == (2, "B")
    assert any("set aside" in caveat for caveat in tier1["caveats"])
    assert not any("Reads SKILL.md" in json.dumps(call.body) for call in server.calls)


def test_tasks_that_cannot_run_are_named_and_left_out():
    said = []
    tasks = own_taskset(skill_with(NAMES_THE_TAG, LACKS_A_FILE), said.append).tasks
    assert [loaded.task.id for loaded in tasks] == ["1"]
    assert said[0] == "Using 1 of 2 tasks in tags/evals/evals.json."
    assert 'The task 2 cannot run (lacks the file "gone.txt")' in said


def test_each_skill_of_a_package_brings_its_own_tasks_and_files():
    with_file = NAMES_THE_TAG | {"files": ["evals/files/a.txt"]}
    skill_with(with_file, folder="pack/one", name="old-name", files={"evals/files/a.txt": "A"})
    skill_with(NAMES_THE_TAG, folder="pack/two", name="two")
    write_skill(Path("pack/three"), "Has no evals.")
    said = []
    one, two = own_taskset(Path("pack"), said.append).tasks
    assert [(t.task.id, t.task.skill) for t in (one, two)] == [("one-1", "one"), ("two-1", "two")]
    assert one.fixture["evals/files/a.txt"].data == b"A"
    assert said[-1].startswith("three has no tasks")


def test_having_nothing_to_run_is_a_clear_error():
    with pytest.raises(InputError, match=r"has no evals/evals\.json.*--taskset"):
        own_taskset(write_skill(Path("bare"), "Hi"), print)
    with pytest.raises(InputError, match="no tasks in"):
        own_taskset(skill_with(), print)
    with pytest.raises(InputError, match=r"no task in .* can run"):
        own_taskset(skill_with(LACKS_A_FILE), print)
