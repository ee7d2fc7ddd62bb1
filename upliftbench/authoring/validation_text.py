"""A validation as lines of text, and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict

from upliftbench.authoring.validate import EXAMPLE_KINDS, Validation
from upliftbench.authoring.wording import counted, listed
from upliftbench.render.plain import one_line


def _lines(result: Validation) -> Iterator[str]:
    for task in result.tasks:
        where = f"{result.path}:{task.line}" if task.line else str(result.path)
        yield from (f'{where}: error: task "{task.id}": {text}' for text in task.errors)
        yield from (f'{where}: warning: task "{task.id}": {text}' for text in task.warnings)
    yield from (f"error: {text}" for text in result.errors)
    for kind in EXAMPLE_KINDS:
        if ids := [task.id for task in result.tasks if kind in task.missing_examples]:
            yield f"warning: no `examples.{kind}` to test the grader with in {listed(ids)}"
    if judged := sum(task.judged_checks for task in result.tasks):
        left_out = counted(judged, "judged check")
        yield f"note: validate calls no model, so the examples' scores leave out {left_out}."
    graded = counted(sum(len(task.scores) for task in result.tasks), "answer")
    passed = f"{len(result.tasks) - len(result.failed):,} of {counted(len(result.tasks), 'task')}"
    locked = ", locked" if result.locked else ""
    yield f"{result.name} {result.version}{locked}: {passed} valid, {graded} graded."


def as_text(result: Validation) -> str:
    return "\n".join(one_line(line, None) for line in _lines(result))


def as_json(result: Validation) -> str:
    fields = asdict(result) | {"path": str(result.path), "passed": result.passed}
    return json.dumps(fields, indent=2, ensure_ascii=False)
