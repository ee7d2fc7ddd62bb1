"""What lies inside a skill but is no part of it."""

import json
from pathlib import Path

import pytest

from tests.support.cli import cli, invoke
from tests.support.files import write
from tests.support.runs import reader, run, setup
from tests.support.stand_in import StandIn

TASKS = """
name: releases
tasks:
  - id: codeword
    prompt: What is the codeword?
    fixture: start
    grader: {kind: tests, command: sh check.sh, files: ../answers/check.sh}
    examples: {solution: {folder: worked}}
"""


@pytest.mark.parametrize("name", ["quiz.yaml", "quiz.txt"])
def test_a_task_set_inside_the_skill_is_hidden_under_any_name(name):
    flags = setup(1)
    secret = {
        f"notes/{name}": TASKS,
        "notes/quiz.judges": "{}",
        "notes/start/a.txt": "a",
        "notes/worked/a.txt": "b",
        "answers/check.sh": "true",
    }
    guide = {"notes/guide.md": "Give tasks a prompt and a grader.", "notes/started.md": "x"}
    write(Path("releases"), secret | guide)
    with StandIn(reader) as server:
        plan = json.loads(invoke("run", *flags, *server.flags(), "--dry-run", "--format", "json"))
    assert set(plan["hidden"]) == {f"releases/{path}" for path in secret}
    assert set(plan["visible"]) == {f"releases/{path}" for path in ("SKILL.md", *guide)}


def test_a_database_inside_the_skill_does_not_make_a_new_experiment():
    setup(1)
    with StandIn(reader) as server:
        runs = [run(server, repeats=1, db=f"releases/{name}.db") for name in ("a", "a", "b")]
    assert (len({result.experiment for result in runs}), len(server.calls)) == (1, 6)


def test_a_graders_file_in_the_skill_is_refused_unless_the_skill_uses_it():
    grader = {"kind": "tests", "command": "sh check.sh", "files": "releases/check.sh"}
    flags = setup(1, fixture="project", grader=grader)
    write(Path(), {"releases/check.sh": "true", "project/a.txt": ""})
    with StandIn(reader) as server:
        command = ["run", *flags, *server.flags(), "--dry-run"]
        assert "grader's file, as releases/check.sh" in cli(*command, code=2).err
        cli(*command, "--exclude", "check.sh")
        write(Path(), {"releases/notes.md": "Run check.sh before you answer."})
        cli(*command)
