"""Test a task set's graders against answers of known quality. Nothing here calls a model."""

import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from upliftbench.graders import GradingContext, Submission, grade, require_graders
from upliftbench.graders.tool_calls import example_calls
from upliftbench.runner.grader_tests import after_example, starting_files, why_not_full
from upliftbench.runner.sandboxes import Say, choose_sandbox, with_images
from upliftbench.skills.covers import ambiguous_covers, is_named, parts_of, tasks_of
from upliftbench.spec.checks import Check, JudgeCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import CONTAINER
from upliftbench.spec.records import Grade
from upliftbench.spec.reports import EXAMPLE_KINDS, TaskReport, Validation
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Example, LoadedTask, Task, TaskSet
from upliftbench.spec.tree import Tree
from upliftbench.tasks.faults import fixture_leaks, missing_file, why_unrunnable
from upliftbench.tasks.fixtures import nothing, read_fixture
from upliftbench.tasks.lock import is_locked
from upliftbench.tasks.read import (
    FILE_NAMES,
    find_taskset,
    load_taskset,
    matching_tasks,
    parse_taskset,
)
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.scratch import scratch_folder
from upliftbench.workspace.trial import SandboxError, SetupError

# Shorter answers ("B", "no", "12") turn up in a prompt by chance, or as one of its choices.
_SHORTEST_ANSWER = 4
_SHORTEST_LINE = 20


def _names(prompt: str, text: str) -> bool:
    pattern = rf"(?<![A-Za-z0-9_-]){re.escape(' '.join(text.split()))}(?![A-Za-z0-9_-])"
    return re.search(pattern, " ".join(prompt.split()), re.IGNORECASE) is not None


def _solution_parts(loaded: LoadedTask) -> Iterator[str]:
    """Yield the pieces of the solution that are too long to turn up in the prompt by chance."""
    task = loaded.task
    for example in task.examples.solution:
        if len(example.answer.strip()) >= _SHORTEST_ANSWER:
            yield example.answer.strip()
        for path, text in example.files.items():
            old = loaded.fixture[path].data if path in loaded.fixture else b""
            for line in map(str.strip, text.splitlines()):
                if len(line) >= _SHORTEST_LINE and line.encode() not in old:
                    yield line
    for check in task.grader:
        if check.kind == "exact":
            yield from (text for text in check.equals if len(text) >= _SHORTEST_ANSWER)


def _echo_passes(task: Task) -> bool:
    if not all(check.kind == "exact" and not check.file for check in task.grader):
        return False
    return grade(Submission(LoadedTask(task), task.request, {}), GradingContext()).score == 1


def names_skill(task: Task, skills: Sequence[str] = ()) -> str | None:
    for name in filter(None, (task.skill, *skills, "SKILL.md")):
        # A skill called "pricing" is named by "the pricing skill", not by every talk of pricing.
        forms = (f"{name} skill", f"skill {name}", f"/{name}") if name.isalpha() else (name,)
        if any(_names(re.sub("[`'\"]", "", task.request), form) for form in forms):
            return name
    return None


def prompt_leaks(loaded: LoadedTask, skills: Sequence[str]) -> Iterator[str]:
    task = loaded.task
    named_parts = (part for part in _solution_parts(loaded) if _names(task.request, part))
    if part := next(named_parts, None):
        yield f"the prompt names its solution, {part[:60]!r}; describe the need instead"
    elif _echo_passes(task):
        yield "the prompt names its solution: an answer that only repeats it passes"
    if name := names_skill(task, skills):
        yield f'the prompt names the skill ("{name}"), which the baseline lacks; leave it out'


def unknown_covers(task: Task, skills: Sequence[Skill]) -> Iterator[str]:
    """Yield a line for each entry of `covers` that is no heading or file of one skill."""
    if not (task.covers and skills):
        return
    own = [skill for skill in skills if tasks_of(skill, [task], is_alone=len(skills) == 1)]
    parts = [part for skill in own for part in parts_of(skill)]
    for entry in task.covers:
        if not any(is_named(part, entry) for part in parts):
            names = {name for part in parts for name in (part.file, part.name)}
            close = get_close_matches(entry, sorted(names), n=1)
            fix = f'did you mean "{close[0]}"?' if close else "write HEADING, FILE or FILE#HEADING"
            yield f'it covers "{entry}", which is no heading or file of its skill; {fix}'
    for entry in sorted(ambiguous_covers([task], skills)):
        yield f'it covers "{entry}", which several skills have; name its own with `skill`'


_MOST_THREADS = 4
_building = threading.Lock()


def _mechanical(task: Task) -> tuple[Check, ...]:
    return tuple(check for check in task.grader if not isinstance(check, JudgeCheck))


def _require(tasks: Sequence[Task], context: GradingContext) -> None:
    require_graders((check for task in tasks for check in _mechanical(task)), context)
    if any(task.setup for task in tasks):
        require_sandbox(context.sandbox, "a task's setup runs commands")
    if any(example.script for task in tasks for *_, example in _examples(task)):
        require_sandbox(context.sandbox, "an example's script runs commands")


def _examples(task: Task) -> Iterator[tuple[str, str, Example]]:
    for kind in EXAMPLE_KINDS:
        examples = getattr(task.examples, kind)
        for number, example in enumerate(examples, 1):
            label = f"{kind} {number}" if len(examples) > 1 else kind
            yield kind, label, example
    yield "empty", "empty", Example()


def folder_of(example: Example, root: Path) -> Tree:
    if example.folder and not (root / example.folder).exists():
        raise InputError(f'an example names "{example.folder}", which is not in {root}')
    return read_fixture(root, example.folder, (), nothing) if example.folder else {}


def _record(report: TaskReport, kind: str, label: str, name: str, result: Grade) -> None:
    """Add an example's grade. `label` is its key in the scores, and `name` is for messages."""
    if result.score is None:
        report.errors.append(f"the grader fails on {name}: {result.fault}")
        return
    score = round(result.score, 6)
    report.scores[label] = score
    what = "an empty answer" if kind == "empty" else name
    if kind in ("solution", "alternative"):
        if score < 1:
            report.errors.append(
                f"{what} scores {score:.2g}, and must score 1: {why_not_full(result)}"
            )
    elif score == 1 and report.judged_checks:
        report.warnings.append(f"{what} passes every mechanical check; only the judge can fail it")
    elif score == 1:
        report.errors.append(f"{what} passes; make the grader stricter")
    elif score and kind == "empty":
        report.warnings.append(f"{what} scores {score:.2g}; doing nothing should earn nothing")


def _try_examples(
    loaded: LoadedTask,
    root: Path,
    context: GradingContext,
    report: TaskReport,
    solution_name: str | None,
) -> None:
    task = loaded.task
    checks = _mechanical(task)
    report.judged_checks = len(task.grader) - len(checks)
    start = starting_files(loaded, context)
    is_graded = any(check.weight for check in checks)
    if is_graded:
        report.missing_examples = [x for x in EXAMPLE_KINDS if not getattr(task.examples, x)]
    mechanical = replace(loaded, task=task.model_copy(update={"grader": checks}))
    for kind, label, example in _examples(task):
        if not (is_graded or example.script):
            continue
        name = f"the {label} example"
        if solution_name and label == "solution":
            name = solution_name
        own = folder_of(example, root)
        try:
            files = after_example(loaded, start, example, own, context)
        except SetupError as error:
            report.errors.append(f"the {label} {error}")
            continue
        calls = example_calls(example)
        submission = Submission(mechanical, example.answer, files, calls, None, example, own)
        if is_graded:
            _record(report, kind, label, name, grade(submission, context))


def check_task(
    taskset: TaskSet,
    task: Task,
    path: Path,
    context: GradingContext,
    skills: Sequence[str] = (),
    say: Say = lambda _: None,
    solution_name: str | None = None,
) -> TaskReport:
    """Check one task. `path` is the task set's file, which need not be written yet.

    If `solution_name` is given, the report calls the solution example by that name.
    """
    report = TaskReport(task.id)
    if problem := why_unrunnable(task) or missing_file(task, path.parent):
        report.errors.append(problem)
        return report
    try:
        (loaded,) = load_taskset(taskset.model_copy(update={"tasks": (task,)}), path.parent).tasks
        report.errors += fixture_leaks(loaded, path)
        report.warnings += prompt_leaks(loaded, skills)
        if task.stubs and "bash" not in task.offered_tools:
            report.warnings.append("the agent cannot run its `stubs`; add `bash` to `tools`")
        if context.sandbox == CONTAINER:
            with _building:
                (loaded,) = with_images([loaded], None, say)
        _try_examples(loaded, path.parent, context, report, solution_name)
    except (InputError, SetupError, SandboxError) as error:
        report.errors.append(str(error))
    return report


def _chosen(taskset: TaskSet, only: Sequence[str]) -> list[tuple[int, Task]]:
    chosen = matching_tasks([task.id for task in taskset.tasks], only)
    return [(i, task) for i, task in enumerate(taskset.tasks) if not only or task.id in chosen]


def validate(
    source: str | Path,
    only: Sequence[str] = (),
    skills: Sequence[str] = (),
    sandbox: str | None = None,
    say: Say = lambda _: None,
    covered: Sequence[Skill] = (),
) -> Validation:
    """Check a task set, or those of its tasks that match the ids or globs in `only`.

    `skills` holds the names that no prompt should hold. `covers` is checked against `covered`.
    """
    path = find_taskset(source)
    taskset, document = parse_taskset(path)
    chosen = _chosen(taskset, only)
    runnable = [task for _, task in chosen if not why_unrunnable(task)]
    context = GradingContext(sandbox=choose_sandbox(sandbox, runnable))
    _require(runnable, context)

    lines = {index: document.line_of(("tasks", index)) for index, _ in chosen}

    def check(numbered: tuple[int, Task]) -> TaskReport:
        index, task = numbered
        report = check_task(taskset, task, path, context, skills, say)
        report.errors += unknown_covers(task, covered)
        return replace(report, line=lines[index])

    pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
    try:
        reports = tuple(pool.map(check, chosen))
    finally:
        context.stop.set()
        pool.shutdown(cancel_futures=True)
    if not covered and any(task.covers for _, task in chosen):
        say("note: `covers` was not checked; name the skill with --skill")
    result = Validation(path, taskset.name, taskset.version, reports)
    if only or result.failed:
        return result
    try:
        return replace(result, locked=is_locked(load_taskset(taskset, path.parent), path))
    except InputError as error:
        return replace(result, errors=(str(error),))


def try_out(
    task: Task,
    folders: Mapping[str, Tree] = {},
    solution_name: str | None = None,
) -> TaskReport:
    """Check a task that is not yet on disk, with its `folders`. Its commands run in a sandbox."""
    with scratch_folder(folders) as root:
        taskset = TaskSet(name="proposal", tasks=(task,))
        context = GradingContext(sandbox=choose_sandbox(None, [task]))
        path = root / FILE_NAMES[0]
        return check_task(taskset, task, path, context, solution_name=solution_name)
