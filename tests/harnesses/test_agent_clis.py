"""What holds in both real CLIs, one trial at a time."""

import pytest

import upliftbench
from tests.support.agent_clis import (
    BODY,
    KEY,
    MODELS,
    PROGRAMS,
    Trial,
    load,
    shell,
    skill,
    skill_md,
    use_own_clis,
)
from tests.support.runs import setup
from tests.support.streaming import Cut, Error, steps
from upliftbench.harnesses.base import harness_for
from upliftbench.models.faults import Halt
from upliftbench.models.names import parse_model
from upliftbench.models.prices import price_of
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Setup
from upliftbench.spec.transcript import Usage

pytestmark = [pytest.mark.system, pytest.mark.parametrize("harness", ["claude-code", "codex"])]


@pytest.fixture(autouse=True)
def _own_clis(monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path / "home")


def in_turn(*replies):
    remaining = iter(replies)
    return lambda _: next(remaining)


def test_a_second_message_goes_on_with_the_same_conversation(harness):
    trial = Trial(harness, effort="high", workspace={"stubs": {"deploy": "echo stubbed"}})
    script = in_turn(
        shell(harness, "deploy > log"), "Which month?", shell(harness, "cat log"), "heron-3"
    )
    transcript = trial.run(script, "Name the tag.", "March.")

    assert transcript.ending == "finished", transcript.detail
    assert [m.role for m in transcript.messages] == ["user", "assistant", "tool", "assistant"] * 2
    assert [m.text for m in transcript.messages if m.role == "user"] == ["Name the tag.", "March."]
    assert transcript.answer == "heron-3"
    assert "stubbed" in transcript.messages[-2].text
    assert trial.files["log"].data == b"stubbed\n"
    last = trial.seen[-1].text
    assert all(last.count(said) == 1 for said in ("Name the tag.", "Which month?", "word heron"))
    assert BODY in transcript.system
    assert transcript.usage == Usage(input_tokens=400, output_tokens=28, cache_read_tokens=120)
    assert (transcript.turns, transcript.first_prompt_tokens) == (4, 100)
    assert transcript.model == MODELS[harness].partition(":")[2] + "-resolved"
    assert transcript.harness_version == PROGRAMS[harness].tested_version
    assert all(KEY in str(seen.headers) for seen in trial.seen)


@pytest.mark.parametrize("activation", ["auto", "told"])
def test_a_skill_counts_as_loaded_only_when_its_text_arrives(harness, activation):
    skills = (skill(), skill("branches", "Branches are named after rivers."))
    trial = Trial(harness, skills, tools=(), settings={"activation": activation})
    wrong = shell(harness, "cat nowhere/branches/SKILL.md")
    transcript = trial.run(steps(wrong, load(harness), "heron-3"))

    assert (transcript.ending, transcript.skills_loaded) == ("finished", ("tags",))
    first, last = trial.seen[0].text, trial.seen[-1].text
    assert "Says how tags are named." in first
    assert "Says how branches are named." in first
    assert ("Use the tags, branches skills" in first) == (activation == "told")
    assert "word heron" not in first
    assert "word heron" in last
    assert "word heron" in transcript.messages[-2].text


def test_reading_a_foreign_skill_of_the_fixture_is_a_fault(harness):
    path = ".claude/skills/other/SKILL.md"
    trial = Trial(harness, fixture={path: skill_md("other", "FOREIGN")})
    transcript = trial.run(steps(shell(harness, f"cat {path}"), "done"))
    assert transcript.ending == "fault"
    assert f"another skill was loaded: {path}" in transcript.detail
    assert "FOREIGN" not in trial.seen[-1].text


def test_passing_faults_are_retried_unseen_and_stay_off_the_clock(harness):
    trial = Trial(harness, retries=6, limits={"seconds": 60})
    faults = [Error(429, headers={"retry-after": "1"}), Cut("disconnect"), ""]
    transcript = trial.run(in_turn(*faults, "heron-3"))
    assert (transcript.ending, transcript.answer, transcript.turns) == ("finished", "heron-3", 1)
    assert transcript.faults == ("throttled", "connection-lost", "empty-reply")


@pytest.mark.parametrize(
    ("reply", "limits", "ending", "detail", "calls"),
    [
        ("again", {"turns": 2}, "capped", "2 turns", 2),
        (Cut("error"), {}, "fault", "HTTP 5", 1),
    ],
)
def test_a_trial_ends_as_in_the_builtin_harness(harness, reply, limits, ending, detail, calls):
    """test_gateway.py has the other endings, which reach the CLI in the same way."""
    trial = Trial(harness, limits=limits, retries=0)
    transcript = trial.run(steps(shell(harness, "true") if reply == "again" else reply))
    assert (transcript.ending, len(trial.seen)) == (ending, calls)
    assert detail in transcript.detail
    body = trial.seen[0].body
    assert body.get("max_tokens", body.get("max_output_tokens")) == 4096 + 25_000


def test_the_time_cap_ends_a_running_command(harness):
    trial = Trial(harness, limits={"seconds": 2})
    transcript = trial.run(steps(shell(harness, "tail -f /dev/null"), "done"))
    assert (transcript.ending, transcript.detail) == ("capped", "the cap of 2 seconds")


def test_the_cost_cap_stops_a_call_before_it_is_made(harness):
    class OneCall:
        settled = []

        def reserve(self, usd):
            if self.settled:
                raise Halt("the cap")
            return "charge"

        def settle(self, charge, usd):
            self.settled.append(usd)

    price = price_of(parse_model("openai:any").model_copy(update={"price": (1e6, 1e6)}))
    trial = Trial(harness, price=price, ledger=OneCall())
    with pytest.raises(Halt):
        trial.run(steps(shell(harness, "true")))
    assert len(trial.seen) == 1
    assert OneCall.settled == [pytest.approx(107)]


def test_a_cli_that_dies_is_a_fault(harness):
    trial = Trial(harness, tools=("bash",), workspace={"stubs": {"crash": "kill -KILL 2"}})
    transcript = trial.run(steps(shell(harness, "crash"), "done"))
    assert transcript.ending == "fault"
    assert "exited 137" in transcript.detail


@pytest.mark.parametrize(
    ("settings", "workspace"), [({"sandboxed": False}, {}), ({}, {"network": True})]
)
def test_the_key_stays_outside_without_the_network_wall(harness, settings, workspace):
    trial = Trial(
        harness,
        fixture={".agents/skills/other/SKILL.md": skill_md("other", "FOREIGN")},
        settings={"activation": "auto", **settings},
        workspace=workspace,
    )
    transcript = trial.run(steps(load(harness), shell(harness, "env > variables"), "done"))
    assert (transcript.ending, transcript.skills_loaded) == ("finished", ("tags",))
    assert b"HOME=" in trial.files["variables"].data
    assert KEY.encode() not in trial.files["variables"].data


def test_doctor_gives_the_version_or_the_way_to_install(harness, monkeypatch, tmp_path):
    module, program = harness_for(harness), PROGRAMS[harness]
    assert module.diagnose() == (True, f"{program.name} {program.tested_version}")

    monkeypatch.setenv("PATH", str(tmp_path))
    assert module.diagnose() == (
        False,
        f"`{program.name}` is not on PATH; install it with: {program.install}",
    )

    old = tmp_path / program.name
    old.write_text("#!/bin/sh\necho 0.1.0 --verbose\n")
    old.chmod(0o755)
    with pytest.raises(InputError, match=r"0\.1\.0 has no --(print|json), "):
        module.require(Setup(model=parse_model(MODELS[harness]), harness=harness, sandboxed=False))


def test_a_model_of_another_provider_is_refused(harness):
    setup(1)
    with pytest.raises(InputError, match="cannot use google:gemini-3; give --model"):
        upliftbench.run("releases", "tasks.yaml", "gemini-3", harness=harness)


def test_a_command_of_the_program_that_passes_a_bound_caps_the_trial(harness):
    trial = Trial(harness, limits={"disk_mb": 100})
    transcript = trial.run(steps(shell(harness, "cat /dev/zero > log"), "Done."))
    assert (transcript.ending, transcript.detail) == ("capped", "the cap of 100 MB of disk")
