import json

import pytest

from tests.support.cli import cli, refusal
from tests.support.runs import ONE_CALL, reader, run, setup
from tests.support.stand_in import KEY, Say, StandIn
from upliftbench.models.base import Endpoint
from upliftbench.models.connection import Throttle, remote_endpoint, require_key
from upliftbench.models.faults import from_status, retry_after
from upliftbench.models.names import parse_model, parse_second_model
from upliftbench.spec.errors import InputError


@pytest.mark.parametrize(
    ("name", "base_url", "label"),
    [
        ("claude-x", None, "anthropic:claude-x"),
        ("gemini-x", None, "google:gemini-x"),
        ("gpt-x", None, "openai:gpt-x"),
        ("claude-x", "http://localhost:1/v1", "openai:claude-x"),
        ("qwen3:8b", "http://localhost:1/v1", "openai:qwen3:8b"),
        ("Anthropic:x", None, "anthropic:x"),
    ],
)
def test_a_name_finds_its_provider(name, base_url, label):
    assert parse_model(name, base_url).label == label


def test_a_missing_key_names_its_variable():
    with pytest.raises(InputError, match="set GEMINI_API_KEY"):
        require_key(remote_endpoint(parse_model("gemini-x"), 1))


def test_the_shared_key_never_goes_to_a_judges_provider(monkeypatch):
    monkeypatch.setenv("UPLIFT_API_KEY", KEY)
    first = parse_model("claude-x")
    assert remote_endpoint(parse_second_model("gpt-x", first), 1).key is None
    assert remote_endpoint(parse_second_model("claude-y", first), 1).key == KEY


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google"])
def test_token_counts_mean_the_same_everywhere(provider):
    setup(1)
    reply = Say("x", input_tokens=1000, cached=900, output_tokens=10, thinking=40)
    with StandIn(lambda call: reply) as server:
        arm = run(server, provider, **ONE_CALL).arms["treatment"]
    assert (arm.input_tokens, arm.output_tokens) == (1000, 50)


def test_anthropic_caches_the_skill_and_is_billed_less_for_it(monkeypatch):
    setup(1)
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with StandIn(lambda call: Say("x", input_tokens=1000, cached=900)) as server:
        result = run(server, "anthropic", **ONE_CALL, price=(10, 50), effort="low")
    (call,) = server.calls
    assert call.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert call.body["output_config"] == {"effort": "low"}
    # Which header holds the key depends on the SDK's version.
    assert call.headers.get("x-api-key") == KEY or call.headers["authorization"] == f"Bearer {KEY}"
    assert result.cost_usd == pytest.approx((100 * 10 + 900 * 1 + 10 * 50) / 1e6)


def test_settings_reach_the_wire():
    setup(1)
    with StandIn(reader) as server:
        run(server, **ONE_CALL, temperature=0, effort="high")
    body = server.calls[0].body
    assert (body["max_tokens"], body["temperature"]) == (4096 + 25_000, 0)
    assert body["reasoning_effort"] == "high"


@pytest.mark.parametrize("status", [400, 500])
def test_a_fault_keeps_the_servers_words_apart_from_ours(status):
    endpoint = Endpoint(parse_model("openai:m"), "https://api.openai.com/v1", KEY)
    fault = from_status(endpoint, status, json.dumps({"error": f"No tools for {KEY}"}), {})
    assert fault.server_words == "No tools for [key]"


def test_geminis_minute_limit_is_a_wait_not_a_spent_quota():
    details = [{"quotaId": "GenerateRequestsPerMinutePerProject"}, {"retryDelay": "17s"}]
    body = json.dumps(
        [{"error": {"message": "You exceeded your current quota", "details": details}}]
    )
    fault = from_status(Endpoint(parse_model("gemini-x"), "http://h", None), 429, body, {})
    assert (fault.kind, fault.wait) == ("throttled", 17)


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2"}, 2),
        ({"retry-after-ms": "250", "retry-after": "1"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, 0),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert retry_after(headers, "") == seconds


def test_one_burst_of_refusals_halves_concurrency_once():
    throttle = Throttle(16)
    for _ in range(16):
        throttle.throttled(began=0, wait=0)
    assert throttle.limit == 8
    for _ in range(200):
        throttle.succeeded()
    assert throttle.limit == 16


def test_prices_are_shown_and_an_unknown_one_is_refused():
    line = cli("prices", "claude-haiku-4-5").out.splitlines()[1]
    assert line.split() == ["claude-haiku-4-5", "1", "0.1", "5"]
    assert "--price" in refusal("prices", "no-such-model")


def test_updated_prices_are_kept(tmp_path):
    rates = {"input_mtok": 7, "output_mtok": 9}
    model = {"id": "brand-new", "match": {"equals": "brand-new"}, "prices": rates}
    table = [{"id": "openai", "name": "OpenAI", "api_pattern": "x", "models": [model]}]
    cache = {"XDG_CACHE_HOME": str(tmp_path)}
    with StandIn(reader, pages={"/v1/prices.json": table}) as server:
        assert "could not update" in refusal("prices", "--update", "--url", server.url(), env=cache)
        cli("prices", "--update", "--url", f"{server.url()}/prices.json", env=cache)
    assert cli("prices", "brand-new", env=cache, process=True).out.split()[-3:] == ["7", "7", "9"]
