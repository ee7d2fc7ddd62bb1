"""What the gateway lets through, asked as an agent's own command could ask it."""

import base64
import json
import re
import zlib
from contextlib import contextmanager
from dataclasses import replace

import httpx2
import pytest

from tests.support.agent_clis import KEY
from tests.support.streaming import Cut, steps, streaming_stand_in
from upliftbench.harnesses.agent_cli import chat_api, gemini_api, messages_api, responses_api
from upliftbench.harnesses.agent_cli.conversation import Conversation
from upliftbench.harnesses.agent_cli.gateway import open_gateway
from upliftbench.harnesses.agent_cli.media import media_correction
from upliftbench.harnesses.agent_cli.upstream import Upstream
from upliftbench.harnesses.base import Recording
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.connection import connect, remote_endpoint
from upliftbench.models.names import parse_model
from upliftbench.spec.limits import Limits
from upliftbench.spec.transcript import Message

CALLS = {
    messages_api: {"stream": True, "model": "dear", "max_tokens": 64_000, "messages": []},
    responses_api: {"stream": True, "model": "dear", "input": []},
    chat_api: {"stream": True, "model": "dear", "max_tokens": 64_000, "messages": []},
    gemini_api: {"contents": []},
}


@contextmanager
def gateway_for(api, reply="hello", reasoning_tokens=25_000, **limits):
    with streaming_stand_in(steps(reply)) as server:
        spec = parse_model("anthropic:m" if api is messages_api else "openai:m", server.url)
        endpoint = remote_endpoint(spec, 600)
        connection = connect(replace(endpoint, key=endpoint.key or KEY), None, 1)
        caller = Caller(connection, CallRules(None, reasoning_tokens=reasoning_tokens))
        recording = Recording(Limits(turns=1, **limits), caller)
        upstream = Upstream(recording.caller, 500)
        conversation = Conversation(recording, upstream, None, lambda *_: None)
        client = httpx2.Client(trust_env=False, timeout=120)
        with client, open_gateway(conversation, [api]) as gateway:

            def post(changes, path=api.PATH, url=gateway.url):
                return client.post(f"{url}/dear{path}", content=json.dumps(CALLS[api] | changes))

            post.guessed = gateway.url[:-1] + "x"

            post.recording, post.conversation = recording, conversation
            yield post, server.seen


@pytest.mark.parametrize("api", CALLS)
def test_a_call_is_held_to_the_runs_model_and_caps_and_never_shows_the_key(api):
    with gateway_for(api, f"your key is {KEY}") as (post, seen):
        first, second = post({}), post({})
    assert "your key is [key]" in first.text
    assert "the trial is over" in second.text
    (request,) = seen
    assert "dear" not in request.path + request.text
    assert re.findall(r'"max\w*okens": (\d+)', request.text) == ["500"]


@pytest.mark.parametrize(
    ("api", "changes", "options"),
    [
        (chat_api, {"web_search_options": {}}, {}),
        (gemini_api, {"tools": [{"googleSearch": {}}]}, {}),
        (gemini_api, {}, {"path": ":generateContent"}),
        (messages_api, {}, {"path": "/v1/files"}),
        (messages_api, {}, {"path": "/v1/messages/batches"}),
        (messages_api, {"stream": False}, {}),
        (messages_api, {"messages": 3}, {}),
        (messages_api, {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}, {}),
        (messages_api, {"mcp_servers": [{"type": "url"}]}, {}),
        (responses_api, {"tools": [{"type": "web_search"}]}, {}),
        (responses_api, {"input": [{"type": "additional_tools", "tools": [{"type": "mcp"}]}]}, {}),
        (responses_api, {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, {}),
    ],
)
def test_anything_else_is_turned_away_and_the_trial_goes_on(api, changes, options):
    with gateway_for(api) as (post, seen):
        assert (post(changes, **options).status_code, seen) == (400, [])
        assert (post({}, url=post.guessed).status_code, seen) == (400, [])
        assert post({}).status_code == 200


@pytest.mark.parametrize("api", CALLS)
@pytest.mark.parametrize(
    ("reply", "limits", "ending", "detail"),
    [
        ("hello", {"tokens": 100}, "capped", "100 tokens"),
        (Cut("length"), {}, "capped", "4096 output tokens"),
        (Cut("refusal"), {}, "refused", "refused"),
    ],
)
def test_a_cap_or_a_refusal_ends_the_trial(api, reply, limits, ending, detail):
    with gateway_for(api, reply, **limits) as (post, _):
        assert "the trial is over" in post({}).text
    assert post.conversation.ending.ending == ending
    assert detail in str(post.conversation.ending)


def test_a_thinking_budget_leaves_room_for_the_answer():
    with gateway_for(messages_api) as (post, seen):
        post({"thinking": {"type": "enabled", "budget_tokens": 63_999}})
    assert (seen[0].body["thinking"]["budget_tokens"], seen[0].body["max_tokens"]) == (
        25_000,
        25_500,
    )


def test_a_thinking_budget_with_no_room_under_the_cap_is_dropped():
    with gateway_for(messages_api, reasoning_tokens=0) as (post, seen):
        post({"thinking": {"type": "enabled", "budget_tokens": 1024}})
    assert "thinking" not in seen[0].body


@pytest.mark.parametrize("api", CALLS)
def test_a_call_cannot_buy_a_rate_or_a_prompt_that_the_cap_does_not_count(api):
    dear = {"service_tier": "priority", "speed": "fast", "previous_response_id": "resp_1"}
    with gateway_for(api) as (post, seen):
        post(dear)
    assert not dear.keys() & seen[0].body.keys()


def test_a_system_prompt_given_as_a_string_becomes_a_block_that_responses_accepts():
    with gateway_for(responses_api) as (post, seen):
        post.recording.messages.append(Message(role="user", text="Go."))
        post({"input": [{"role": "system", "content": "Be brief."}]})
    assert seen[0].body["input"][0]["content"] == [{"type": "input_text", "text": "Be brief."}]


def test_text_cut_inside_a_surrogate_pair_can_still_be_stored():
    with gateway_for(messages_api, "half \ud83d") as (post, _):
        post.recording.messages.append(Message(role="user", text="Go."))
        post({"system": "cut \ud83d"})
    transcript = json.loads(post.recording.transcript().model_dump_json())
    assert (transcript["system"], transcript["messages"][-1]["text"]) == ("cut ?", "half ?")


def most_tokens(request, api):
    return len(json.dumps(request)) + media_correction(request, api)


def test_a_pdf_is_reserved_by_its_pages():
    packed = b"<</Type/ObjStm>>stream\n" + zlib.compress(b"<</Type /Page>>" * 2)
    pdf = b"<</Type/Pages>><</Type/Page>>" + packed + bytes(600_000)
    source = {"media_type": "application/pdf", "data": base64.b64encode(pdf).decode()}
    assert most_tokens({"messages": [{"source": source}]}, messages_api) // 1000 == 30


def test_an_image_is_reserved_at_what_it_can_cost_and_not_by_its_bytes():
    data = "A" * 900_000
    url = f"data:image/png;base64,{data}"
    images = {
        messages_api: {"type": "image", "source": {"media_type": "image/png", "data": data}},
        chat_api: {"type": "image_url", "image_url": {"url": url}},
        responses_api: {"type": "input_image", "image_url": url},
        gemini_api: {"inlineData": {"mimeType": "image/png", "data": data}},
    }
    for api, image in images.items():
        assert 3 * 4784 < most_tokens({"messages": [{"content": [image] * 3}]}, api) < 160_000
    as_arguments = {"type": "tool_use", "input": images[messages_api]}
    assert most_tokens({"messages": [{"content": [as_arguments]}]}, messages_api) > len(data)


def chunks(*pieces):
    deltas = [{"delta": {"tool_calls": [piece]}} for piece in pieces]
    return [{"choices": [one]} for one in (*deltas, {"delta": {}, "finish_reason": "tool_calls"})]


def piece(arguments, name=None, id=None):
    return {"index": 0, "id": id, "function": {"name": name, "arguments": arguments}}


@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
def test_parallel_calls_that_share_an_index_are_two_calls_for_us_and_for_the_cli(ids):
    first, second = ids
    events = chunks(piece('{"n":', "bash", first), piece("1}"), piece('{"n":2}', "bash", second))
    calls = chat_api.reply(events).message.tool_calls
    assert [(one.name, one.arguments) for one in calls] == [
        ("bash", '{"n":1}'),
        ("bash", '{"n":2}'),
    ]
    assert re.findall(r'"index": (\d)', chat_api.with_calls_apart(events)) == ["0", "0", "1"]


def test_a_name_that_is_repeated_in_each_piece_is_one_call():
    events = chunks(piece('{"n":', "bash", "a"), piece("1}", "bash", "a"))
    (call,) = chat_api.reply(events).message.tool_calls
    assert (call.name, call.arguments) == ("bash", '{"n":1}')
    assert chat_api.with_calls_apart(events) is None


def test_the_users_token_and_headers_are_added(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "token-0123456789")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "Anthropic-Workspace-Id: w1")
    with gateway_for(messages_api) as (post, seen):
        post({})
    sent = seen[0].headers
    assert sent["authorization"] == "Bearer token-0123456789"
    assert sent["anthropic-workspace-id"] == "w1"
    assert "x-api-key" not in sent
