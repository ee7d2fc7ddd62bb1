"""OpenAI's chat completions, which Gemini, llama.cpp and most other servers also speak."""

import json
import re
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import openai

from upliftbench.models import openai_responses
from upliftbench.models.base import Endpoint, Json, Reply, Request, Stop
from upliftbench.models.dialect import THINKING_FIELDS, Dialect
from upliftbench.models.exchange import azure_key, exchange, headers_for_sdk, timeout_of
from upliftbench.models.faults import CarriedError, EmptyReply, Fault, NeedsResponsesApi
from upliftbench.models.names import answering_model
from upliftbench.models.openai_responses import as_json_object, body_of, responses_body
from upliftbench.spec.transcript import Message, ToolCall, Usage

# These cover OpenAI's own finish reasons, and those of Gemini, DeepSeek, Mistral and vLLM.
_REFUSED = re.compile(r"content_filter|safety|recitation|blocklist|prohibited_content|spii")
_OUT_OF_ROOM = ("length", "model_length", "max_tokens")
_BROKE_OFF = re.compile(r"error|abort|insufficient_system_resource|function_call_filter|malformed")


def client_for(endpoint: Endpoint, *, for_responses: bool = False) -> openai.OpenAI:
    url, query = endpoint.responses_address if for_responses else endpoint.address
    return openai.OpenAI(
        base_url=url,
        default_query=query,
        default_headers=headers_for_sdk(endpoint, openai) | azure_key(endpoint),
        api_key=endpoint.key or "none",
        timeout=timeout_of(endpoint),
        max_retries=0,
    )


def _wire(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
    return message.native or {"role": message.role, "content": message.text}


def _usage(counts: Json | None) -> Usage | None:
    if not counts or not counts.get("prompt_tokens"):
        return None
    prompt = counts["prompt_tokens"]
    details = counts.get("prompt_tokens_details") or {}
    cached = details.get("cached_tokens") or 0
    if cached > prompt:  # Some servers count the cached tokens apart.
        prompt += cached
    completion = counts.get("completion_tokens") or 0
    # Gemini counts thinking in the total alone, and bills it as output.
    output = max(completion, (counts.get("total_tokens") or 0) - prompt)
    reasoning = (counts.get("completion_tokens_details") or {}).get("reasoning_tokens")
    if not reasoning:
        reasoning = output - completion if completion else 0
    return Usage(
        input_tokens=prompt,
        output_tokens=output,
        cache_read_tokens=cached,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        reasoning_tokens=reasoning,
    )


def _text(content: str | list[Json] | None, *kinds: str) -> str:
    """Join the content's parts of these kinds. A plain string is of the kind "text"."""
    if not isinstance(content, list):
        if content and "text" in kinds:
            return content
        return ""
    parts = (part for part in content if part.get("type", "text") in kinds)
    return "".join(_text(part.get("text") or part.get("thinking"), "text") for part in parts)


def _message(raw: Json) -> Message:
    content = raw.get("content") or raw.get("refusal")
    shown = (raw.get(name) for name in THINKING_FIELDS)
    thinking = next((text for text in shown if text and isinstance(text, str)), "")
    wire_calls, calls = [], []
    for index, call in enumerate(raw.get("tool_calls") or ()):
        name = call["function"]["name"]
        given = call["function"].get("arguments") or "{}"
        written = given if isinstance(given, str) else json.dumps(given)
        calls.append(ToolCall(id=call.get("id") or f"call_{index}", name=name, arguments=written))
        function = {**call["function"], "arguments": as_json_object(written)}
        wire_calls.append({**call, "id": calls[-1].id, "function": function})
    # Calls and thinking go back as they came, since providers sign them.
    native = {"role": "assistant", "content": content or None, "tool_calls": wire_calls}
    native |= {name: raw[name] for name in THINKING_FIELDS if raw.get(name)}
    return Message(
        role="assistant",
        text=_text(content, "text", "output_text"),
        thinking=thinking or _text(content, "thinking", "reasoning"),
        tool_calls=tuple(calls),
        native=native if calls else None,
    )


def reply_of(data: dict[str, Any]) -> Reply:
    choice = data["choices"][0] if data["choices"] else {}
    usage = _usage(data.get("usage"))
    if choice.get("error"):
        raise CarriedError(choice["error"])
    raw = choice.get("message") or {}
    reason = (choice.get("finish_reason") or "").lower()
    stop: Stop = "length" if reason in _OUT_OF_ROOM else "done"
    if raw.get("refusal") or _REFUSED.match(reason):
        stop = "refusal"
    elif _BROKE_OFF.search(reason):
        detail = f"the reply broke off ({reason})"
        raise Fault("server-error", detail, billed=True, usage=usage, server_words=reason)
    message = _message(raw)
    if not (reason or message.text.strip() or message.tool_calls):
        raise EmptyReply(usage)  # the server gave no sign that the model finished
    thought = any(raw.get(name) for name in THINKING_FIELDS)
    model = answering_model(data.get("model"))
    flex = data.get("service_tier") == "flex"
    return Reply(message, stop, usage, model, thought, flex)


class OpenAIChat:
    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._client = client_for(endpoint)
        # Calls with and without tools learn this apart, so that no call's API depends on what
        # ran before it.
        self._needs_responses: set[str] = set()

    def close(self) -> None:
        self._client.close()
        if self._needs_responses:
            self._responses_client.close()

    def _body(self, request: Request) -> Json:
        spec = self._endpoint.spec
        mark = self._dialect.cache_mark
        messages: list[Json] = []
        if request.system:
            content = [{"type": "text", "text": request.system, **mark}] if mark else request.system
            messages.append({"role": "system", "content": content})
        messages.extend(map(_wire, request.messages))
        # OpenAI's reasoning models refuse max_tokens, and Ollama ignores the other name.
        cap_name = "max_completion_tokens" if spec.is_at_openai else "max_tokens"
        body: Json = {"messages": messages, cap_name: request.cap, "reasoning_effort": spec.effort}
        if spec.effort and spec.may_be_self_hosted:
            # Open models think or not by a variable of their chat template.
            body["chat_template_kwargs"] = {"enable_thinking": spec.asks_to_think}
        if urlsplit(self._endpoint.base_url).hostname == "openrouter.ai":
            # By default it drops the middle of a prompt that a small context cannot hold.
            body["plugins"] = [{"id": "context-compression", "enabled": False}]
        if request.tools:
            body["tools"] = [{"type": "function", "function": vars(tool)} for tool in request.tools]
        if request.json_schema:
            body["response_format"] = {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.json_schema},
            }
        return body_of(self._endpoint, self._dialect, request, body)

    def _chat(self, body: Json) -> Reply:
        # As `extra_body`, the SDK does not walk every message to check its type.
        completions = self._client.chat.completions.with_streaming_response
        call = completions.create(model=body["model"], messages=[], extra_body=body)
        return exchange(self._endpoint, openai, call, reply_of)

    @cached_property
    def _responses_client(self) -> openai.OpenAI:
        return client_for(self._endpoint, for_responses=True)

    def _respond(self, body: Json) -> Reply:
        call = self._responses_client.responses.with_streaming_response.create(extra_body=body)
        return exchange(self._endpoint, openai, call, openai_responses.reply_of)

    def complete(self, request: Request) -> Reply:
        kind = "tools" if request.tools else "plain"
        if kind not in self._needs_responses:
            try:
                return self._dialect.send(self._body(request), 0, self._chat)
            except NeedsResponsesApi:
                self._needs_responses.add(kind)
        body = responses_body(self._endpoint, self._dialect, request)
        return self._dialect.send(body, 0, self._respond)
