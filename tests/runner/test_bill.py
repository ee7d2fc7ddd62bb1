"""The cache, the flex tier and the estimate."""

import json
from pathlib import Path

import pytest

from tests.support.billing import Bill, body_of
from tests.support.cli import invoke
from tests.support.clocks import FastForward
from tests.support.files import write_skill
from tests.support.runs import BODY, ONE_CALL, reader, run, setup
from tests.support.stand_in import Error, Say, StandIn, chat_completion, tool


def long_skill(count):
    flags = setup(count)
    write_skill(Path("releases"), body_of(5000, BODY))
    return flags


@pytest.mark.parametrize(
    ("provider", "model"),
    [("openai", "gpt-6-luna"), ("openai", "our-deployment"), ("anthropic", "claude-sonnet-5-5")],
)
@pytest.mark.slow
def test_the_skill_is_read_from_the_cache(provider, model):
    long_skill(12)
    bill = Bill(reader)
    with StandIn(bill) as server:
        run(server, provider, model=f"{provider}:{model}", repeats=1, concurrency=1)
    assert bill.billed < bill.uncached / 2


def test_no_trials_own_path_comes_before_the_skill_without_the_sandbox():
    def script(call):
        return call.last if call.tool_results else tool("read_file", path="../skills/releases/a.md")

    setup(3, tools=["read_file"])
    write_skill(Path("releases"), BODY, {"a.md": "heliotrope"})
    with StandIn(script) as server:
        result = run(server, "anthropic", **ONE_CALL, no_sandbox=True)
    (system,) = {call.system for call in server.calls}
    assert "../skills/releases" in system and result.arms["treatment"].mean_pct == 100


@pytest.mark.parametrize(("tier", "share"), [("flex", 0.5), ("default", 1)])
def test_flex_is_halved_when_it_is_granted_and_its_wait_caps_nothing(tier, share, monkeypatch):
    forward = FastForward(monkeypatch)

    def script(call):
        forward.skip(200)
        say = Say("heliotrope", input_tokens=1000)
        return chat_completion(call, say) | {"service_tier": tier}

    setup(1)
    with StandIn(script) as server:
        result = run(server, **ONE_CALL, flex=True, price=(10, 50), max_seconds=100)
    assert server.calls[0].body["service_tier"] == "flex"
    assert result.arms["treatment"].mean_pct == 100
    assert result.cost_usd == pytest.approx(share * (1000 * 10 + 10 * 50) / 1e6)


def test_a_model_with_no_flex_tier_runs_at_the_usual_one():
    def script(call):
        return Error(400, "Invalid service_tier") if "service_tier" in call.body else reader(call)

    setup()
    with StandIn(script) as server:
        assert run(server, flex=True).uplift_pp == 100
    assert len(server.calls) == 1 + 54


def test_the_estimate_counts_the_cache_reasoning_and_flex():
    with StandIn(reader) as server:
        words = ["run", *long_skill(30), *server.flags(model="gpt-6-luna"), "--dry-run"]

        def estimate(*more):
            return json.loads(invoke(*words, "--format", "json", *more))

        usual, flex, off = estimate(), estimate("--flex"), estimate("--effort", "none")
    assert usual["cached_tokens"] > 0.95 * usual["input_tokens"]
    assert (usual["reasoning_tokens"], off["reasoning_tokens"]) == (270 * 1000, 0)
    assert flex["cost_usd"] == pytest.approx(usual["cost_usd"] / 2, rel=0.001)
    assert off["cost_usd"] < usual["cost_usd"]
