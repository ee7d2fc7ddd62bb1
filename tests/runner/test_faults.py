import random
import threading
import time
from collections import Counter

import pytest

from tests.support.cli import cli, logged_so_far
from tests.support.clocks import FastForward
from tests.support.processes import wait_until
from tests.support.runs import (
    ONE_CALL,
    RULE,
    counted,
    figures,
    query,
    reader,
    run,
    setup,
    transcripts,
)
from tests.support.stand_in import Error, Say, StandIn, tool
from upliftbench import IncompleteRunError


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
@pytest.mark.slow
def test_a_fifth_of_calls_failing_gives_the_same_card(provider):
    setup(10)
    dice = random.Random(1)
    faults = [Error(429, "slow down", headers={"retry-after-ms": 5}), Error(500), Say("")]

    def model(call):
        return "heliotrope" if "release 3" in call.prompt else reader(call)

    with StandIn(model) as server:
        clean = run(server, provider, db="clean.db")
        server.script = lambda call: dice.choice(faults) if dice.random() < 0.2 else model(call)
        shaken = run(server, provider)
    assert figures(shaken) == figures(clean)
    met = sum((Counter(arm.faults) for arm in shaken.arms.values()), Counter())
    assert set(met) == {"throttled", "server-error", "empty-reply"}
    assert met.total() == len(server.calls) - 2 * 90


def test_a_lost_trial_is_never_a_zero_and_is_tried_again_on_resume():
    setup()

    def flaky(call):
        return Error(500) if RULE in call.system and "release 2" in call.prompt else reader(call)

    with StandIn(flaky) as server:
        with pytest.raises(IncompleteRunError, match="3 trials were lost") as raised:
            run(server, retries=1)
        server.script, before = reader, len(server.calls)
        mended = run(server)
    broken = raised.value.card.tier1
    assert (broken.arms["treatment"].mean_pct, broken.arms["treatment"].errors) == (100, 3)
    assert broken.verdict == "invalid"
    assert len(server.calls) - before == 3
    assert (mended.leading_verdict, mended.arms["treatment"].faults) == (
        "helps",
        {"server-error": 6},
    )
    assert query("SELECT count(*) FROM attempts") == [(57,)]


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_caps_and_refusals_score_zero(provider):
    setup(2)
    with StandIn(
        lambda call: Say("heliotrope", stop="length" if "release 0" in call.prompt else "refusal")
    ) as server:
        arm = run(server, provider).arms["treatment"]
    assert (arm.mean_pct, arm.trials, arm.capped, arm.refused) == (0, 6, 3, 3)


def test_retry_after_is_obeyed_and_is_not_the_agents_time(monkeypatch):
    setup(1)
    times = []
    forward = FastForward(monkeypatch)
    wait = threading.Event.wait

    def skipping_long_waits(event, timeout=None):
        if timeout and timeout >= 500:
            forward.skip(timeout)
            return event.is_set()
        return wait(event, timeout)

    def throttled_once(call):
        times.append(time.monotonic())
        return Error(429, headers={"retry-after": 500}) if call.number == 1 else "heliotrope"

    monkeypatch.setattr(threading.Event, "wait", skipping_long_waits)
    with StandIn(throttled_once) as server:
        result = run(server, repeats=1, max_seconds=400, arms=["treatment"])
    assert times[1] - times[0] >= 500
    assert result.arms["treatment"].mean_pct == 100


def test_a_call_that_hangs_times_out_and_stays_charged(monkeypatch):
    setup(1)
    release = threading.Event()
    forward = FastForward(monkeypatch)

    def hangs_once(call):
        if call.number == 1:
            forward.skip(101)
            release.wait(30)
        return "heliotrope"

    with StandIn(hangs_once) as server:
        result = run(server, repeats=1, timeout=100, price=(1, 1), arms=["treatment"])
        release.set()
    assert result.arms["treatment"].faults == {"timeout": 1}
    assert result.cost_usd > 4096 / 1e6


def test_an_error_that_drips_meets_the_timeout(monkeypatch):
    setup(1)
    forward = FastForward(monkeypatch)

    def drips_once(call):
        if call.number > 1:
            return reader(call)
        forward.skip(101)
        return Error(500, "x" * 9999)

    # The server's answer to the question for its models drips too.
    monkeypatch.setattr("upliftbench.models.hosts.ASKING_SECONDS", 0.05)
    with StandIn(drips_once) as server:
        server.drip = 0.5
        result = run(server, **ONE_CALL, timeout=100)
    assert (result.arms["treatment"].faults, counted()[0][3]) == ({"timeout": 1}, 1)


@pytest.mark.parametrize(("is_suspended", "ending"), [(True, "finished"), (False, "capped")])
def test_time_spent_suspended_is_not_the_agents(is_suspended, ending, monkeypatch):
    forward = FastForward(monkeypatch, as_suspension=is_suspended)

    def script(call):
        if not call.tool_results:
            forward.skip(200)
            return tool("read_file", path=".")
        return reader(call)

    setup(1, tools=["read_file"])
    with StandIn(script) as server:
        run(server, "google", **ONE_CALL, max_seconds=100, timeout=100 if is_suspended else 600)
    assert [(one.ending, one.faults) for one in transcripts()] == [(ending, ())]


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("openai", Error(429, "You exceeded your current quota", "insufficient_quota")),
        ("anthropic", Error(400, "Your credit balance is too low", "invalid_request_error")),
        ("google", Error(429, "Quota GenerateRequestsPerDayPerProject", "RESOURCE_EXHAUSTED")),
    ],
)
def test_a_spent_quota_stops_the_run_at_once(provider, error):
    setup()
    with (
        StandIn(lambda call: error if call.number > 7 else reader(call)) as server,
        pytest.raises(IncompleteRunError, match="quota or credit is spent") as raised,
    ):
        run(server, provider, concurrency=1)
    assert (len(server.calls), len(counted())) == (8, 7)
    assert {arm.trials for arm in raised.value.card.tier1.arms.values()} == {2}


def test_a_log_tells_throttled_from_hung(monkeypatch):
    def slow(call):
        if awaited := {1: "hung?", 3: "throttled"}.get(call.number):
            wait_until(lambda: awaited in logged_so_far())
        return Error(429) if call.number == 2 else reader(call)

    monkeypatch.setattr("upliftbench.runner.progress.HUNG_AFTER", 0.2)
    with StandIn(slow) as server:
        flags = ["--repeats", "1", "--concurrency", "1"]
        log = cli("run", *setup(1), *server.flags(), *flags).err
    assert log.index("hung?") < log.index("throttled") < log.index("3/3 trials")
