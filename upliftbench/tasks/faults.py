"""What a well-formed task can still get wrong. Each of these would give a score that misleads."""

from collections.abc import Iterator
from pathlib import Path

from upliftbench.spec.checks import Check, PageCheck
from upliftbench.spec.tasks import LoadedTask, Task

GRADER_EXAMPLE = "for example {kind: exact, contains: [...]}"


def _check_fault(check: Check, task: Task) -> str | None:
    file = check.page if isinstance(check, PageCheck) else None
    if check.kind == "exact":
        file = check.file
        if check.decoys and not check.seeded:
            return "has `decoys` but no `seeded`, so they would not count; use `not_regex`"
        if "\b" in "".join(check.regex + check.not_regex + check.seeded + check.decoys):
            return r'has a pattern in which "\b" is read as a backspace; write "\\b"'
    if file and not {"write_file", "bash"} & set(task.offered_tools):
        return f'checks "{file}", which the agent has no tool to write; add `tools: [write_file]`'
    if check.kind == "recall" and not (check.facts or task.counterpart):
        return "has a recall check with no facts; add `facts`, or a counterpart"
    return None


def why_unrunnable(task: Task) -> str | None:
    if task.lacks:
        return f"lacks {'; '.join(task.lacks)}; supply it and delete `lacks`, or delete the task"
    if not task.grader:
        return f"has no grader; add one, {GRADER_EXAMPLE}"
    if not any(check.weight for check in task.grader):
        return "has only checks of weight 0; give one a weight"
    return next(filter(None, (_check_fault(check, task) for check in task.grader)), None)


def missing_file(task: Task, root: Path) -> str | None:
    fixture = [task.fixture] if isinstance(task.fixture, str) else []
    secret = [path for check in task.grader for path in check.paths]
    for path in fixture + secret:
        if not (root / path).exists():
            return f'names "{path}", which is not in {root}; paths start at the task set\'s folder'
    return None


def fixture_leaks(loaded: LoadedTask, path: Path) -> Iterator[str]:
    """Files that the agent must not see, and that the fixture of the set at `path` holds."""
    task, root = loaded.task, path.parent
    if not isinstance(task.fixture, str):
        return
    fixture = (root / task.fixture).resolve()
    solutions = (example.folder for example in task.examples.solution + task.examples.alternative)
    for name in filter(None, (path.name, *loaded.files, *solutions)):
        secret = (root / name).resolve()
        if secret.is_relative_to(fixture):
            inside = secret.relative_to(fixture)
            if any(Path(file).is_relative_to(inside) for file in loaded.fixture):
                yield f'the fixture shows the agent "{name}"; move it, or list it under `exclude`'
