"""Check whether the agent did, or did not, run a command or read or write a file."""

from collections.abc import Sequence

from upliftbench.graders.base import GradingContext, Submission
from upliftbench.graders.exact import search, shown
from upliftbench.graders.tool_calls import Call, plain_calls
from upliftbench.spec.checks import CallsCheck
from upliftbench.spec.records import Score

_LOGGED = 200


def require(checks: Sequence[CallsCheck], context: GradingContext) -> None:
    """This grader needs nothing from the machine."""


def _matches(call: Call, check: CallsCheck) -> bool:
    if call.tool != check.tool:
        return False
    if check.pattern is None:
        return not call.only_files
    texts = (call.text, *call.parts)
    return any(search(check.pattern, text, ignore_case=check.ignore_case) for text in texts)


def score(check: CallsCheck, submission: Submission, context: GradingContext) -> Score:
    calls = plain_calls(submission.calls)
    if found := next((call for call in calls if _matches(call, check)), None):
        return Score(score=check.called, log=f"called {check.tool}: {found.text[:_LOGGED]}")
    if not (check.called or calls or submission.answer.strip()):
        # Otherwise doing nothing would pass every ban.
        return Score(score=0, log="the answer is empty")
    matching = f" matches {shown(check.pattern)}" if check.pattern else ""
    return Score(score=not check.called, log=f"no call of {check.tool}{matching}")
