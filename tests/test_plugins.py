"""Another package adds a harness and a sandbox by entry point, as the manual says."""

import json
from pathlib import Path

import pytest

from tests.support.cli import cli, refusal
from tests.support.files import write
from tests.support.needs import ROOT
from tests.support.runs import reader, setup
from tests.support.stand_in import StandIn
from tests.test_docs import blocks

pytestmark = pytest.mark.slow

ENTRY_POINTS = """
[upliftbench.harnesses]
one-shot = one_shot
[upliftbench.sandboxes]
marked = marked
"""
SANDBOX = """
from upliftbench.workspace import unconfined

CONFINED, problem = False, unconfined.problem

def run(access, argv, *rest):
    return unconfined.run(access, ["env", "MARK=here", *argv], *rest)
"""


@pytest.fixture
def env(monkeypatch):
    (harness,) = blocks(ROOT / "docs/extending.md", "python")
    files = {"one_shot.py": harness, "marked.py": SANDBOX}
    files["outside-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: outside\nVersion: 1\n"
    files["outside-1.dist-info/entry_points.txt"] = ENTRY_POINTS
    return {"PYTHONPATH": f"{write(Path('site'), files).absolute()}:{ROOT}"}


def test_an_outside_harness_and_sandbox_run_an_experiment(env):
    check = {"kind": "tests", "command": 'test "$MARK" && grep -q heliotrope "$ANSWER_FILE"'}
    with StandIn(reader) as server:
        words = [*setup(2, grader=check), *server.flags(), "--harness=one-shot", "--sandbox=marked"]
        words += ["--repeats=1"]
        card = json.loads(cli("run", *words, "--format=json", env=env, process=True).out)["tier1"]
        assert "needs --activation forced" in refusal(
            "run", *words, "--activation=auto", env=env, process=True
        )
    assert (card["harness"], card["uplift_pp"], card["flags"]) == ("one-shot", 100, ["no-sandbox"])


def test_an_unknown_name_lists_the_known_ones(env):
    line = refusal("run", *setup(1), "--model=x", "--harness=two-shot", env=env, process=True)
    assert "builtin, claude-code, codex, gemini-cli, opencode, copilot, acp:, one-shot" in line
