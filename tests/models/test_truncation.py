"""A server that cuts a prompt halts the run, and one that only counts in its own way does not."""

from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import write, write_skill
from tests.support.runs import BODY, ONE_CALL, counted, reader, run, setup, transcripts
from tests.support.stand_in import Error, Say, StandIn, chat_completion, tool
from upliftbench import InputError
from upliftbench.skills.tokens import count_tokens

pytestmark = pytest.mark.slow


def lines(tokens):
    return "".join(f"\n\nRule {n % 90}: keep shelf {n % 77} tidy." for n in range(tokens // 10))


def long_skill(tokens, count=2, **fields):
    flags = setup(count, **fields)
    write_skill(Path("releases"), BODY + lines(tokens))
    return flags


def whole(call, rate=1):
    texts = [call.system, *(text for _, text in call.messages)]
    return 20 + round(rate * sum(map(count_tokens, texts)))


def is_recount(call):
    return call.system[0].isdigit()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize(
    ("tokens", "rate", "kept"),
    [
        (6300, 1, 4096),
        (4150, 1, 4095),
        (6300, 1, 5300),
        (3700, 1.25, 4096),
        (2600, 1.25, 3000),
        (8000, 0.6, 4096),
    ],
)
def test_a_cut_prompt_halts_the_run_before_any_trial_counts(provider, tokens, rate, kept):
    flags = long_skill(tokens)
    with StandIn(lambda c: Say("No idea.", input_tokens=min(kept, whole(c, rate)))) as server:
        said = cli("run", *flags, *server.flags(provider), code=2).err
    assert f"read {kept:,} tokens" in said
    assert "context is too short" in said
    assert (len(server.calls), counted()) == (2, [])


def test_a_cut_is_seen_where_the_cached_tokens_are_counted_apart():
    def script(call):
        reply = chat_completion(call, Say("No idea.", input_tokens=96))
        reply["usage"]["prompt_tokens_details"]["cached_tokens"] = 4000
        return reply

    long_skill(6300)
    with StandIn(script) as server, pytest.raises(InputError, match="read 4,096 tokens"):
        run(server)


@pytest.mark.parametrize("rate", [0.3, 0.65, 1, 1.4])
def test_another_tokenizer_is_no_cut_and_costs_at_most_one_short_call(rate):
    long_skill(6300)
    with StandIn(lambda call: Say(reader(call), input_tokens=whole(call, rate))) as server:
        assert run(server).uplift_pp == 100
    assert [call.cap for call in server.calls if is_recount(call)] == ([16] if rate < 1 else [])


@pytest.mark.parametrize("refuses_more", [False, True])
def test_a_whole_prompt_may_be_just_as_long_as_a_usual_context(refuses_more):
    def script(call):
        if refuses_more and is_recount(call):
            return Error(400, "maximum context length is 4096 tokens")
        over = whole(call) - whole(server.calls[0])
        return Say(reader(call), input_tokens=max(20, 4096 + over))

    long_skill(6300)
    with StandIn(script) as server:
        assert run(server, **ONE_CALL).arms["treatment"].mean_pct == 100
    assert sum(map(is_recount, server.calls)) == 1


@pytest.mark.parametrize("tells_cached", [False, True])
def test_a_count_that_leaves_out_the_cached_tokens_is_no_cut(tells_cached):
    seen = [""]

    def script(call):
        text = call.system + "".join(text for _, text in call.messages)
        cached = count_tokens(max(filter(text.startswith, seen), key=len))
        seen.extend((text, call.system))
        say = Say("heliotrope") if call.tool_results[2:] else tool("read_file", path="log")
        say.input_tokens = whole(call) - cached
        say.cached = cached if tells_cached else 0
        return chat_completion(call, say)

    write(Path("start"), {"log": lines(900)})
    long_skill(6300, fixture="start", tools=["read_file"])
    with StandIn(script) as server:
        assert run(server, **ONE_CALL, concurrency=1).arms["treatment"].mean_pct == 100
    assert sum(is_recount(call) for call in server.calls if call.system) == (not tells_cached)


def test_a_server_that_drops_the_oldest_messages_halts_the_run():
    def script(call):
        if not call.system:
            return Say("Today.", input_tokens=call.tokens)
        sizes = [count_tokens(text) for _, text in call.messages]
        while count_tokens(call.system) + sum(sizes) > 4096:
            sizes.pop(0)
        say = tool("read_file", path="log")
        say.input_tokens = count_tokens(call.system) + sum(sizes)
        return say

    write(Path("start"), {"log": lines(1500)})
    setup(1, fixture="start", tools=["read_file"])
    with StandIn(script) as server, pytest.raises(InputError, match="context is too short"):
        run(server, **ONE_CALL)
    assert (len(server.calls[-1].tool_results), counted()) == (3, [])


def test_the_second_call_is_charged_and_is_no_turn_of_the_agents():
    long_skill(6300, count=1)
    with StandIn(lambda call: Say(reader(call), input_tokens=whole(call, 0.5))) as server:
        result = run(server, **ONE_CALL, price=(1, 0))
    first, second = (whole(call, 0.5) for call in server.calls)
    assert [(one.turns, one.usage.input_tokens) for one in transcripts()] == [(1, first)]
    assert result.cost_usd == pytest.approx((first + second) / 1e6, abs=1e-4)
