"""Run a command on a copy of the final workspace, with the check's files laid over it."""

import json
import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from upliftbench.graders.base import GraderFault, GradingContext, Submission
from upliftbench.graders.missing_tools import Lack, missing_tools
from upliftbench.spec.base import as_utf8
from upliftbench.spec.checks import TestsCheck
from upliftbench.spec.records import Score
from upliftbench.spec.tree import File
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.trees import overlay
from upliftbench.workspace.trial import Completed, task_workspace

_LOOK_UP_SECONDS = 60


def require(checks: Sequence[TestsCheck], context: GradingContext) -> None:
    require_sandbox(context.sandbox, "the tests grader runs commands")


def _report(output: str) -> dict[str, Any]:
    """Read the output's last line, if it is a JSON object."""
    try:
        report = json.loads(output.rstrip().rpartition("\n")[2], parse_int=float)
    except (ValueError, RecursionError):
        return {}
    return report if isinstance(report, dict) else {}


def _scored(done: Completed) -> Score:
    report = _report(done.output)
    method = report.pop("method", None)
    value = report.pop("score", done.code == 0)
    if not isinstance(value, bool | float) or not 0 <= value <= 1:
        raise GraderFault(f"the tests printed the score {value!r}; print a number from 0 to 1")
    outcomes = {
        name: float(number)
        for name, number in report.items()
        if isinstance(number, bool | float) and math.isfinite(number)
    }
    return Score(
        # The code under test can print too, so failed tests are never worth full marks.
        score=0 if done.code and value == 1 else float(value),
        log=f"{done.output}\n[exit code {done.code}]" if done.code else done.output,
        outcomes=outcomes,
        method=method if isinstance(method, str) else None,
    )


def _run(
    check: TestsCheck, submission: Submission, context: GradingContext
) -> tuple[Score, list[Lack]]:
    task = submission.task.task
    own = submission.task.files[check.files] if check.files else {}
    files = overlay(submission.workspace, own)
    with task_workspace(task, files, context.sandbox, context.stop, with_setup=False) as workspace:
        answer = File(as_utf8(submission.answer))
        workspace.put(workspace.home, {"answer.txt": answer})
        export = f"export ANSWER_FILE={shlex.quote(f'{workspace.home}/answer.txt')}; "
        done = workspace.run(export + check.command, check.seconds)
        if done.timed_out:
            return Score(score=0, log=f"{done.output}\n[stopped after {check.seconds:g} s]"), []
        result = _scored(done)
        if result.score == 1:
            return result, []

        def is_on_path(name: str) -> bool:
            return not workspace.run(f"command -v -- {shlex.quote(name)}", _LOOK_UP_SECONDS).code

        work = submission.workspace
        lacks = missing_tools(done.output, check.command, own, submission.task, work, is_on_path)
        return result, list(lacks)


def _without_the_words(submission: Submission, lacks: Sequence[Lack]) -> Submission:
    """Disguise the words that tell of a lack, in the answer and in its files.

    Only their letter case changes, so that code that holds the words still runs.
    """
    answer = submission.answer
    files = dict(submission.workspace)
    for _, words in lacks:
        other = words.swapcase()
        answer = answer.replace(words, other)
        for path, file in files.items():
            files[path] = File(file.data.replace(words.encode(), other.encode()), file.kind)
    return replace(submission, answer=answer, workspace=files)


def score(check: TestsCheck, submission: Submission, context: GradingContext) -> Score:
    result, lacks = _run(check, submission, context)
    if not lacks:
        return result
    unquoted = _without_the_words(submission, lacks)
    if unquoted != submission:
        # The tests may only have shown the answer or a log. A real lack outlasts those words.
        _, lacks = _run(check, unquoted, context)
    if lacks:
        name = lacks[0].name
        fix = "install it, or give the task a reference solution if the agent is to supply it"
        raise GraderFault(f"the tests need {name}, which the sandbox lacks; {fix}", name)
    return result
