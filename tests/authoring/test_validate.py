import json

import pytest

from tests.authoring.commands import refused, taskset, write_tasks
from tests.support.agent_clis import need_sandbox
from tests.support.files import write_skill
from upliftbench.tasks import read_taskset

EXAMPLES = {"solution": "rel-3", "alternative": "It is rel-3.", "wrong": "rel-4"}
EXACT = {"kind": "exact", "contains": "rel-3"}
GOOD = {"id": "tag", "prompt": "Which tag?", "grader": EXACT, "examples": EXAMPLES}


def test_a_sound_task_passes_even_strictly():
    done = taskset("validate", write_tasks(GOOD), "--strict")
    assert done.out == "set 1.0.0: 1 of 1 task valid, 4 answers graded.\n"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"grader": EXACT | {"contains": "rel-5"}}, "the solution example scores 0"),
        ({"grader": {"kind": "exact", "equals": "rel-3"}}, "the alternative example scores 0"),
        ({"grader": EXACT | {"contains": "rel"}}, "the wrong example passes"),
        ({"grader": []}, "has no grader"),
        ({"lacks": ["a Dockerfile"]}, "lacks a Dockerfile"),
        ({"fixture": "gone"}, 'names "gone"'),
        ({"fixture": "."}, 'the fixture shows the agent "taskset.yaml"'),
        ({"examples": {"solution": {"folder": "gone"}}}, 'an example names "gone"'),
    ],
)
def test_a_faulty_task_fails_and_the_others_are_still_checked(change, message):
    done = taskset("validate", write_tasks(GOOD | change, GOOD | {"id": "other"}), code=1)
    assert 'taskset.yaml:5: error: task "tag": ' in done.out
    assert message in done.out
    assert "1 of 2 tasks valid" in done.out


def test_a_malformed_file_is_bad_input():
    assert 'unknown key "promt"' in refused("validate", write_tasks(GOOD | {"promt": "x"}))


@pytest.mark.system
def test_examples_are_laid_over_the_fixture_after_setup():
    need_sandbox()
    task = GOOD | {
        "fixture": "start",
        "setup": "touch made",
        "grader": {"kind": "tests", "command": "test -e made && grep -qi yes a.txt"},
        "examples": {
            "solution": {"folder": "right"},
            "alternative": {"files": {"a.txt": "YES"}},
            "wrong": {"files": {"b.txt": "yes"}},
        },
    }
    taskset("validate", write_tasks(task, files={"start/a.txt": "no", "right/a.txt": "yes"}))
    done = taskset("validate", write_tasks(task, files={"start/a.txt": "yes"}), code=1)
    assert "an empty answer passes" in done.out
    done = taskset("validate", write_tasks(task | {"setup": "exit 9"}), code=1)
    assert "setup exited 9" in done.out


def test_judged_checks_are_left_out_and_it_says_so():
    task = GOOD | {"grader": [EXACT, {"kind": "rubric"}]}
    task["examples"] = EXAMPLES | {"wrong": ["rel-4", "rel-3, you fool"]}
    done = taskset("validate", write_tasks(task))
    assert "leave out 1 judged check" in done.out
    assert "the wrong 2 example passes every mechanical check" in done.out


@pytest.mark.parametrize(
    ("prompt", "warning"),
    [
        ("Is it rel-3?", "names its solution"),
        ("Is it xrel-3x?", "only repeats it passes"),
        ("Use the `pricing` skill.", 'names the skill ("pricing")'),
        ("Read SKILL.md first.", "names the skill"),
        ("Which tag has the pricing page?", None),
    ],
)
def test_a_prompt_that_gives_itself_away_is_warned_of(tmp_path, prompt, warning):
    folder, skill = write_tasks(GOOD | {"prompt": prompt}), write_skill(tmp_path / "pricing", "Hi")
    out = taskset("validate", folder, "--skill", skill).out
    assert warning in out if warning else "warning" not in out
    taskset("validate", folder, "--skill", skill, "--strict", code=1 if warning else 0)


def test_stubs_that_the_agent_cannot_run_are_a_warning():
    task = GOOD | {"stubs": {"deploy": "echo done"}}
    assert "cannot run its `stubs`" in taskset("validate", write_tasks(task)).out
    assert "warning" not in taskset("validate", write_tasks(task | {"tools": ["bash"]})).out


def test_missing_examples_are_a_warning():
    done = taskset("validate", write_tasks(GOOD | {"examples": {}}))
    assert "no `examples.solution` to test the grader with in tag" in done.out


def test_only_some_tasks_can_be_checked():
    folder = write_tasks(GOOD, GOOD | {"id": "tag-2"}, {"id": "bad", "prompt": "Hi"})
    result = json.loads(taskset("validate", folder, "--only", "tag*", "--format", "json").out)
    assert [task["id"] for task in result["tasks"]] == ["tag", "tag-2"]
    assert result["tasks"][0]["scores"] == {"solution": 1, "alternative": 1, "wrong": 0, "empty": 0}
    assert 'no task is called "tga"' in refused("validate", folder, "--only", "tag,tga")


def test_a_changed_locked_set_fails():
    taskset("lock", write_tasks(GOOD))
    assert "set 1.0.0, locked" in taskset("validate", "set").out
    done = taskset("validate", write_tasks(GOOD | {"prompt": "What tag?"}), code=1)
    assert 'is locked, but task "tag" was changed' in done.out


@pytest.mark.parametrize("name", ["validate", "lock", "calibrate", "import", "draft", "mine"])
def test_help_has_an_example(name):
    assert f"    upliftbench taskset {name} " in taskset(name, "--help").out


COMMITTED = GOOD | {
    "setup": "git init -q && git commit -qm start --allow-empty",
    "grader": [
        {"kind": "tests", "command": "git show HEAD:TAG | grep -x rel-3"},
        {"kind": "calls", "pattern": "git commit"},
    ],
    "examples": {
        "solution": {"files": {"TAG": "rel-3"}, "script": "git add TAG\ngit commit -qm tag"},
        "wrong": {"files": {"TAG": "rel-3"}},
    },
}


@pytest.mark.system
def test_an_examples_script_is_run_after_its_files_are_written():
    need_sandbox()
    done = taskset("validate", write_tasks(COMMITTED), "--format", "json")
    assert json.loads(done.out)["tasks"][0]["scores"] == {"solution": 1, "wrong": 0, "empty": 0}
    failing = COMMITTED | {"examples": {"solution": {"script": "no-such-tool\ntrue"}}}
    said = taskset("validate", write_tasks(failing), code=1).out
    assert "the solution example's script exited 127" in said


def test_a_tasks_own_files_lie_over_its_fixture_and_are_locked():
    task = GOOD | {"fixture": "start", "files": {"a.txt": "new", "bin/go": "#!/bin/sh"}}
    folder = write_tasks(task, files={"start/a.txt": "old", "start/b.txt": "kept"})
    fixture = read_taskset(folder).tasks[0].fixture
    assert (fixture["a.txt"].data, fixture["b.txt"].data) == (b"new", b"kept")
    assert fixture["bin/go"].kind == "executable"
    taskset("lock", folder)
    write_tasks(task | {"files": {"a.txt": "newer"}})
    assert "tag" in taskset("validate", folder, code=1).out
    assert "cannot be a file" in refused(
        "validate", write_tasks(task | {"files": {"a": "", "a/b": ""}})
    )
