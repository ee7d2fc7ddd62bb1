"""Tell the user what an import did not carry over."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from upliftbench.authoring.new_taskset import NewTaskSet
from upliftbench.authoring.wording import counted
from upliftbench.render.plain import one_line
from upliftbench.spec.tasks import Task


def set_aside(tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        for check in task.set_aside:
            why = "set aside, since only the treatment could pass it"
            yield one_line(f'task "{task.id}": {why}: {one_line(check, 400)}')


def lacking(tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        if task.lacks:
            yield one_line(f'task "{task.id}" lacks {"; ".join(task.lacks)}', None)


def import_report(new: NewTaskSet, path: Path) -> Iterator[str]:
    tasks = new.taskset.tasks
    yield f"Imported {counted(len(tasks), 'task')} into {path}."
    yield from (f"  {line}" for line in (*set_aside(tasks), *lacking(tasks)))
    yield from (f"  note: {one_line(note)}" for note in new.notes)
    if blocked := sum(bool(task.lacks) for task in tasks):
        fix = "supply what is listed under `lacks` and delete that key, or delete the task"
        yield f"{counted(blocked, 'task')} cannot run yet: {fix}."
    yield f"Next: upliftbench taskset validate {path.parent}"
