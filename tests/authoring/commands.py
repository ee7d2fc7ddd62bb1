"""Write, import and grade task sets through the command line."""

import json
from pathlib import Path

from tests.support.cli import cli
from tests.support.files import write
from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.graders.tool_calls import example_calls
from upliftbench.render.labels import labels
from upliftbench.scope import Request, scope_of
from upliftbench.spec.options import RunOptions
from upliftbench.spec.tasks import Example
from upliftbench.spec.tree import File
from upliftbench.tasks import parse_taskset, read_taskset


def taskset(*args, code=0):
    return cli("taskset", *args, code=code)


def refused(*args):
    return taskset(*args, code=2).err.splitlines()[-1]


def write_tasks(*tasks, files=None, **fields):
    text = json.dumps({"name": "set", "version": "1.0.0", **fields, "tasks": tasks}, indent=1)
    return write(Path("set"), {"taskset.yaml": text, **(files or {})})


def imported(files, source=None):
    """Write the files, import the first, and return the tasks and what was printed."""
    texts = {k: v if isinstance(v, str | bytes) else json.dumps(v) for k, v in files.items()}
    write(Path("in"), texts)
    done = taskset("import", Path("in", source or next(iter(files))), "--out", "out")
    return parse_taskset(Path("out/taskset.yaml"))[0].tasks, done.out


def fixture_of(task=0):
    return {name: file.data for name, file in read_taskset("out").tasks[task].fixture.items()}


def score(answer="", files=None, task=0, commands=()):
    """What an imported task makes of an answer."""
    loaded = read_taskset("out").tasks[task]
    laid = {name: File(text.encode()) for name, text in (files or {}).items()}
    calls = example_calls(Example(commands=commands))
    work = Submission(loaded, answer, {**loaded.fixture, **laid}, calls)
    return grade(work, GradingContext()).score


def own_taskset(path, say):
    """The tasks that `run` would take from the skills' own evals. `say` hears what is left out."""
    scope = scope_of(RunOptions(skill=path), Request(), say, step=lambda _: None)
    for one in scope.left_out:
        say(labels("en").left_out(one))
    return scope.taskset
