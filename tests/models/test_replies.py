"""Replies and errors as providers and compatible servers really word them."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.runs import run, setup
from tests.support.stand_in import KEY, Error, StandIn, tool
from upliftbench import IncompleteRunError, InputError
from upliftbench.models.base import Endpoint, Request, Tool
from upliftbench.models.connection import connect
from upliftbench.models.faults import Fault, Halt, PromptTooLong, Refused
from upliftbench.models.names import parse_model
from upliftbench.models.openai_responses import reply_of
from upliftbench.spec.transcript import Message, Usage

QUESTION = Request("Be brief.", (Message(role="user", text="Which tag?"),), 100)


def model_at(url, provider="openai", timeout=30, **settings):
    spec = parse_model(f"{provider}:m", url).model_copy(update=settings)
    return connect(Endpoint(spec, spec.base_url, KEY, timeout), None, 1).model


def ask(body, provider="openai", status=200, headers=None):
    with StandIn(lambda _: Error(status, body=body, headers=headers or {})) as server:
        return model_at(server.url(provider), provider).complete(QUESTION)


def chat(reason="stop", text="Let me look.", **fields):
    choice = {"finish_reason": reason, "message": {"role": "assistant", "content": text}}
    return {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 3}, **fields}


def messages(reason="end_turn", text="Let me look."):
    usage = {"input_tokens": 9, "output_tokens": 3}
    return {"content": [{"type": "text", "text": text}], "stop_reason": reason, "usage": usage}


@pytest.mark.parametrize(
    ("reason", "stop"),
    [
        ("stop", "done"),
        ("eos", "done"),
        (None, "done"),
        ("length", "length"),
        ("model_length", "length"),
        ("content_filter: PROHIBITED_CONTENT", "refusal"),
        ("SAFETY", "refusal"),
        ("RECITATION", "refusal"),
    ],
)
def test_each_servers_finish_reason_is_understood(reason, stop):
    assert ask(chat(reason)).stop == stop


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("google", chat("function_call_filter: MALFORMED_FUNCTION_CALL")),
        ("openai", chat("insufficient_system_resource")),
        ("openai", chat("abort")),
        ("anthropic", messages("pause_turn")),
        ("anthropic", messages("schema_enforcement_failed")),
    ],
)
def test_a_reply_that_broke_off_is_a_fault_with_its_real_cost(provider, body):
    with pytest.raises(Fault, match="broke off") as raised:
        ask(body, provider)
    assert (raised.value.retry, raised.value.usage) == (
        True,
        Usage(input_tokens=9, output_tokens=3),
    )


def test_a_response_cut_by_anything_but_our_cap_is_a_fault():
    response = {"output": [], "incomplete_details": {"reason": "reasoning_deadline_exceeded"}}
    with pytest.raises(Fault, match="reasoning_deadline_exceeded"):
        reply_of(response)


@pytest.mark.parametrize(
    ("provider", "body", "problem", "words"),
    [
        ("openai", {"error": {"code": 429, "message": "slow"}}, Fault, "throttled"),
        ("openai", {"error": {"code": 402, "message": "pay"}}, Halt, "credit is spent"),
        ("openai", {"error": {"code": "usage_not_included"}}, Halt, "credit is spent"),
        ("openai", {"error": {"code": "project_spend_limit_exceeded"}}, Halt, "credit is spent"),
        ("openai", {"error": {"code": "context_length_exceeded"}}, PromptTooLong, "too long"),
        ("openai", {"error": {"code": "bio_policy", "message": "flagged"}}, Refused, "flagged"),
        ("openai", {"error": "no such route"}, Fault, "server-error.*no such route"),
        ("openai", {"choices": [{"error": {"code": 502}}]}, Fault, "server-error"),
        ("anthropic", {"error": {"type": "overloaded_error"}}, Fault, "throttled"),
        ("anthropic", {"error": {"type": "billing_error"}}, Halt, "credit is spent"),
    ],
)
def test_an_error_in_a_200_reply_counts_as_that_error(provider, body, problem, words):
    with pytest.raises(problem, match=words):
        ask(body, provider)


@pytest.mark.parametrize(("words", "seconds"), [("1.5s", 1.5), ("250ms", 0.25)])
def test_a_wait_that_only_the_message_gives_is_obeyed(words, seconds):
    error = {"code": "rate_limit_exceeded", "message": f"Please try again in {words}."}
    with pytest.raises(Fault, match="throttled") as raised:
        ask({"error": error})
    assert raised.value.wait == seconds


def test_a_providers_word_against_a_retry_is_obeyed():
    with pytest.raises(Fault) as raised:
        ask({}, "anthropic", 500, {"x-should-retry": "false"})
    assert not raised.value.retry


@pytest.mark.parametrize(
    ("provider", "error"),
    [
        ("openai", {"code": "cyber_policy"}),
        ("anthropic", {"message": "Output blocked by content filtering policy"}),
    ],
)
def test_a_filters_400_is_a_refusal(provider, error):
    with pytest.raises(Refused):
        ask({"error": error}, provider, 400)


@pytest.mark.parametrize("words", ["content_filter", "credit balance", "context length"])
def test_an_error_that_quotes_the_request_is_not_judged_by_the_requests_words(words):
    quoted = {"loc": ["body", "messages"], "msg": "Field required", "input": {"content": words}}
    with pytest.raises(Fault, match=r"rejected.*Field required"):
        ask({"detail": [quoted]}, "openai", 400)


def test_an_accounts_token_limit_in_mid_trial_is_a_lost_trial_not_a_zero():
    setup(1, tools=["read_file"])
    limit = Error(429, "Request too large for m on tokens per min (TPM): Limit 30, Requested 37.")
    with (
        StandIn(lambda call: limit if call.tool_results else tool("read_file", path="x")) as server,
        pytest.raises(IncompleteRunError, match="tokens per min") as raised,
    ):
        run(server, "google", arms=["treatment"], repeats=1)
    assert "lost" in str(raised.value)


@pytest.mark.parametrize(("provider", "wire"), [("openai", chat), ("anthropic", messages)])
def test_half_a_surrogate_pair_does_not_spoil_a_reply(provider, wire):
    assert ask(wire(text="\ud83d, \U0001f600"), provider).message.text == "?, \U0001f600"


def test_claudes_tool_arguments_are_counted_without_escapes():
    call = {"type": "tool_use", "id": "1", "name": "write_file", "input": {"content": "河" * 800}}
    reply = ask({"content": [call], "stop_reason": "tool_use"}, "anthropic")
    assert 400 < reply.answer_tokens < 900


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("/home/ann/models/small.gguf", "small.gguf"),
        ("C:\\Users\\ann\\small.gguf", "small.gguf"),
        ("ann/private/small.gguf", "small.gguf"),
        ("/home/ann/Qwen3-8B/", "Qwen3-8B"),
        ("Qwen/Qwen3-8B", "Qwen/Qwen3-8B"),
        ("SmolLM2-1.7B-Instruct", "SmolLM2-1.7B-Instruct"),
    ],
)
def test_a_models_path_is_cut_to_its_name(said, kept):
    assert ask(chat(model=said)).model == kept


def test_an_effort_that_anthropic_lacks_is_refused_before_any_call():
    with pytest.raises(InputError, match="no --effort minimal"):
        model_at("http://127.0.0.1:1", "anthropic", effort="minimal")


@contextmanager
def serving(answer):
    """`answer` takes the path and the request, and gives a status and pieces of a body."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            status, pieces = answer(self.path, body)
            self.send_response(status)
            self.end_headers()
            with suppress(ConnectionError):
                for piece in pieces:
                    self.wfile.write(piece.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1"
        finally:
            server.shutdown()


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_reply_padded_with_blanks_still_times_out(provider):
    blanks = (time.sleep(0.05) or "\n" for _ in range(200))
    with serving(lambda *_: (200, blanks)) as url, pytest.raises(Fault, match="timeout"):
        model_at(url, provider, timeout=0.4).complete(QUESTION)


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "To use function tools, use /v1/responses or set reasoning_effort to 'none'."),
        (404, "This model is only supported in v1/responses and not in v1/chat/completions."),
    ],
)
def test_a_model_that_asks_for_the_responses_api_gets_it_with_its_reasoning(status, words):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VjcmV0"}
    call = {"type": "function_call", "call_id": "c1", "name": "today", "arguments": "{}"}
    said = {"type": "message", "content": [{"type": "output_text", "text": "rel-3"}]}
    usage = {"input_tokens": 9, "output_tokens": 3, "input_tokens_details": {"cached_tokens": 4}}
    seen = []

    def answer(path, body):
        seen.append((path, body))
        if path == "/v1/chat/completions":
            return status, [json.dumps({"error": {"message": words}})]
        output = [said] if len(body["input"]) > 1 else [thought, call]
        return 200, [json.dumps({"output": output, "usage": usage, "error": None})]

    request = replace(QUESTION, tools=(Tool("today", "The date.", {"type": "object"}),))
    with serving(answer) as url:
        model = model_at(url, effort="high")
        first = model.complete(request)
        result = Message(role="tool", text="Friday", tool_call_id=first.message.tool_calls[0].id)
        last = model.complete(replace(request, messages=(*request.messages, first.message, result)))

    assert (last.message.text, last.stop, last.usage.cache_read_tokens) == ("rel-3", "done", 4)
    assert [path for path, _ in seen] == ["/v1/chat/completions", *["/v1/responses"] * 2]
    body = seen[-1][1]
    output = {"type": "function_call_output", "call_id": "c1", "output": "Friday"}
    assert body["input"] == [{"role": "user", "content": "Which tag?"}, thought, call, output]
    assert (body["instructions"], body["max_output_tokens"]) == ("Be brief.", 100)
    assert (body["reasoning"], body["store"]) == ({"effort": "high"}, False)
    assert body["tools"][0]["name"] == "today"
