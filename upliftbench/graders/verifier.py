"""Harbor's verifier: tests that run where the agent worked, and write their reward to a file."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from upliftbench.graders.base import GraderFault, GradingContext, Submission
from upliftbench.graders.missing_tools import text_of_tests
from upliftbench.spec.checks import VerifierCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import CONTAINER
from upliftbench.spec.records import Score
from upliftbench.spec.transcript import Reward
from upliftbench.spec.tree import Tree
from upliftbench.workspace.container import Container
from upliftbench.workspace.guard import OverBound
from upliftbench.workspace.process import output_tail
from upliftbench.workspace.trial import ToolError, Workspace, task_workspace

LOGS = "/logs/verifier"
# Most verifiers first install their tools, and write a reward of 0 if that fails. Each value of
# _NOT_INSTALLED is how a failure reads. Its key is what the verifier's own scripts must hold if
# the failure is theirs.
_LOCAL = r"(?:localhost|127\.|0\.0\.0\.0|\[?::1)"
_DOWNLOAD = rf"\bcurl\b(?:.|\\\n)*?(?:https?://(?!{_LOCAL})|\| *(?:ba)?sh\b)"
_NOT_INSTALLED = {
    r"\bcurl\b": rf"^curl: \([56]\)(?!.*{_LOCAL}).*",
    _DOWNLOAD: rf"^curl: \(\d+\)(?!.*{_LOCAL}).*",
    r"\bapt(?:-get)?\b": r"^E: (?:Failed to fetch|Unable to).*",
    r"\buvx?\b": r"^error: Failed to (?:fetch|download).*|\buvx?: (?:command )?not found",
    r"\bpip[\d.x]*\b": r"^ERROR: (?:No matching distribution|Could not install).*",
    r"\bpytest\b": r"\bpytest: (?:command )?not found|No module named '?pytest",
}
_TESTS_RAN = re.compile(r"\b\d+ (?:passed|failed|errors?)\b.* in [\d.]+s")


def require(checks: Sequence[VerifierCheck], context: GradingContext) -> None:
    if context.sandbox != CONTAINER:
        raise InputError("a verifier runs in the agent's container; give --sandbox container")


def _written(workspace: Workspace) -> object:
    for name in ("reward.txt", "reward.json"):
        with suppress(ToolError, ValueError):
            found = json.loads(re.sub(r"^\.", "0.", workspace.read_file(f"{LOGS}/{name}")))
            if not isinstance(found, dict):
                return found
            return next(iter(found.values())) if len(found) == 1 else found.get("reward")
    return None


def _failed_install(scripts: str, output: str) -> str | None:
    """Find the output's report of a failed install, if the verifier's scripts have that step.

    The agent's logs, and a call to a server that it was to start, can read like such a report.
    """
    for step, failure in _NOT_INSTALLED.items():
        if not re.search(step, scripts):
            continue
        if found := re.search(failure, output, re.MULTILINE):
            return found[0]
    return None


def verify(check: VerifierCheck, tests: Tree, workspace: Workspace) -> Reward:
    """Run the tests and read their reward. Raise GraderFault if the verifier itself failed."""
    assert isinstance(workspace, Container)
    workspace.put_all(("/tests", tests), (LOGS, {}), emptied=True)
    try:
        done = workspace.run(check.command, check.seconds)
    except OverBound as over:
        return Reward(score=0, log=f"stopped at {over}")
    reward = _written(workspace)
    has_run = _TESTS_RAN.search(done.output)
    scripts = text_of_tests(check.command, tests)
    may_lack_tools = reward != 1 and not has_run
    failed = _failed_install(scripts, done.output) if may_lack_tools else None
    if failed:
        fix = "put its tools in the image, or give the task `network: true`"
        raise GraderFault(f"the verifier lacks its tools ({failed[:150]}); {fix}", "its tools")
    if done.timed_out and "pytest" in scripts and "test session starts" in done.output:
        return Reward(score=0, log=f"{done.output}\n[stopped after {check.seconds:g} s]")
    if not isinstance(reward, int | float) or not 0 <= reward <= 1:
        said = output_tail(done.output)
        raise GraderFault(f"the verifier wrote no reward from 0 to 1 in {LOGS} ({said})")
    return Reward(score=reward, log=done.output)


def score(check: VerifierCheck, submission: Submission, context: GradingContext) -> Score:
    reward = submission.reward
    if not reward:
        loaded, example = submission.task, submission.example
        with task_workspace(loaded.task, loaded.fixture, context.sandbox, context.stop) as space:
            if example.script:
                space.put("/solution", submission.example_files)
                space.run(example.script, loaded.task.limits.seconds)
            else:
                space.put(space.root, submission.workspace)
            reward = verify(check, loaded.files[check.files], space)
    return Score(score=reward.score, log=reward.log)
