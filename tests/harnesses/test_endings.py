"""Whose doing an agent CLI's ending is, in each of the real CLIs."""

import json
import threading

import pytest

from tests.support import streaming
from tests.support.agent_clis import MODELS, Trial, shell, use_own_clis
from tests.support.streaming import Error, steps
from upliftbench.harnesses.agent_cli.gateway import _Route
from upliftbench.spec.errors import InputError
from upliftbench.workspace import guard

pytestmark = pytest.mark.system
# The quickest to start of those that print events, and of those that speak ACP.
ONE_OF_EACH_KIND = pytest.mark.parametrize("harness", ["codex", "gemini-cli"])


@pytest.fixture(autouse=True)
def _own_clis(monkeypatch, tmp_path):
    use_own_clis(monkeypatch, tmp_path / "home")


@pytest.fixture
def _busy_machine(monkeypatch):
    """Every command seems to have spent its time in the queue for a processor."""
    real = guard.require_fair_share
    monkeypatch.setattr(guard, "require_fair_share", lambda *_: real(60, 1, 59))


@pytest.mark.usefixtures("_busy_machine")
@ONE_OF_EACH_KIND
def test_a_cli_that_we_end_on_a_busy_machine_shows_why_we_ended_it(harness, monkeypatch):
    def held(route, *request):
        """The CLI hears of no error, so it is still running when we end it."""
        answer = real(route, *request)
        if answer[0] != 200 and route.conversation.ending:
            over.wait(60)
        return answer

    real, over = _Route.answer, threading.Event()
    monkeypatch.setattr(_Route, "answer", held)
    look = shell(harness, "true")
    try:
        rejected = Trial(harness).run(steps(look, Error(400, "no such field")))
        capped = Trial(harness, limits={"turns": 1}).run(steps(look))
    finally:
        over.set()
    assert (rejected.ending, rejected.detail) == ("fault", "rejected: HTTP 400: no such field")
    assert (capped.ending, capped.detail) == ("capped", "the cap of 1 turns")


@pytest.mark.usefixtures("_busy_machine")
@ONE_OF_EACH_KIND
def test_on_a_busy_machine_only_a_cli_that_runs_out_of_time_is_lost(harness):
    assert Trial(harness).run(steps("heron-3")).ending == "finished"
    late = Trial(harness, limits={"seconds": 2}).run(steps(shell(harness, "sleep 20")))
    assert (late.ending, "busy machine" in late.detail) == ("fault", True)


@ONE_OF_EACH_KIND
def test_a_fault_of_the_machine_that_the_cli_outlived_loses_the_trial(harness, monkeypatch):
    def script(seen):
        monkeypatch.setattr(guard.Guard, "_was_killed_for_memory", lambda *_: True)
        return "heron-3"

    lost = Trial(harness).run(script)
    assert (lost.ending, "out of memory" in lost.detail) == ("fault", True)


def test_a_log_that_names_a_skill_loads_none():
    for name in ("other", "tags"):
        script = steps(shell("claude-code", f"echo Launching skill: {name}"), "heron-3")
        transcript = Trial("claude-code", settings={"activation": "auto"}).run(script)
        assert (transcript.ending, transcript.skills_loaded) == ("finished", ())


@pytest.mark.parametrize("harness", [name for name in MODELS if name != "copilot"])
@pytest.mark.parametrize("cuts", [True, False])
def test_a_server_that_cuts_a_clis_prompt_is_told_from_one_that_does_not(
    harness, cuts, monkeypatch
):
    def script(seen):
        over = (len(json.dumps(seen.body)) - len(json.dumps(trial.seen[0].body))) // 2
        monkeypatch.setattr(streaming, "INPUT_TOKENS", 4096 if cuts else 4096 + over)
        return "heron-3" if len(trial.seen) == 1 else "only counted"

    trial = Trial(harness)
    if cuts:
        with pytest.raises(InputError, match=r"read 4,096 tokens.*context is too short"):
            trial.run(script)
    else:
        transcript = trial.run(script)
        assert (transcript.answer, transcript.turns, len(trial.seen)) == ("heron-3", 1, 2)
