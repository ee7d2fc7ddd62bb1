"""A card at the floor names the command that failed alike, and does not blame the model."""

from pathlib import Path

import pytest

from tests.support.agent_clis import MODELS, Trial, need_sandbox, shell, use_own_clis
from tests.support.cli import cli, unwrapped
from tests.support.files import write
from tests.support.runs import DB, RULE, setup
from tests.support.stand_in import StandIn, tool
from tests.support.streaming import steps
from upliftbench.analysis.failed_command import Failure, failures_in

pytestmark = pytest.mark.system

SCRIPT = 'echo "Opening $1"\nheadless-browser --screenshot "$1"\n'


def card_of(commands):
    """The text of a run in which every answer is wrong. Only the skill leads to `commands`."""
    need_sandbox()
    flags = setup(3, tools=["bash"])
    write(Path("releases"), {"shot.sh": SCRIPT})

    def agent(call):
        left = commands(call)[len(call.tool_results) :] if RULE in call.system else []
        return tool("bash", command=left[0]) if left else "I could not."

    with StandIn(agent) as server:
        return unwrapped(cli("run", *flags, *server.flags(), "--repeats=1", "--save").out)


def test_a_script_that_needs_a_missing_browser_is_named_and_not_published():
    text = card_of(lambda call: ["ls", f"sh /skills/releases/shot.sh page{call.number}.html"])
    assert "failed in the same way, with exit code 127, in 3 of the 3 trials" in text
    assert "/releases/shot.sh page" in text and "headless-browser: not found" in text
    assert "stronger model" not in text and "an `image`" in text
    assert "headless-browser" in cli("card", DB, "--lang=zh-CN").out
    (saved,) = Path("results").glob("*.json")
    assert "headless-browser" not in saved.read_text()
    assert "stronger model" not in unwrapped(cli("card", saved).out)
    cli("site")
    cli("site", "--check")


@pytest.mark.parametrize(
    "commands",
    [
        lambda call: ["true"],
        lambda call: ["missing-program"] if "release 1" in call.prompt else [],
        lambda call: [f"exit {call.prompt[-2]}"],
        lambda call: ["cat made", "touch made", "cat made"],
    ],
    ids=["no failure", "in one trial", "unlike", "then mended"],
)
def test_other_failures_are_not_taken_for_the_cause(commands):
    text = card_of(commands)
    assert "failed in the same way" not in text and "stronger model" in text


# OpenCode tells the model no exit code.
@pytest.mark.parametrize("harness", sorted(MODELS.keys() - {"opencode"}))
def test_a_failure_is_read_from_each_agent_cli(harness, monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path / "home")
    command = "sh -c 'echo Opening; echo There is no browser; exit 4'"
    transcript = Trial(harness).run(steps(shell(harness, command), "Done."))
    assert list(failures_in(transcript)) == [Failure(command, 4, "There is no browser")]
