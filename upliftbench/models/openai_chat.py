"""OpenAI's chat completions, which Gemini, llama.cpp and most other servers also speak."""

import json
import re
from typing import Any

import openai

from upliftbench.models.base import Endpoint, Reply, Request
from upliftbench.models.faults import Fault, from_status, from_transport
from upliftbench.spec.transcript import Message, ToolCall, Usage

# OpenAI's reasoning models refuse max_tokens, and some other servers know nothing else.
_REASONING_MODEL = re.compile(r"gpt-([5-9]|\d\d\b(?<!35))|o\d")


def client_for(endpoint: Endpoint) -> openai.OpenAI:
    return openai.OpenAI(
        base_url=endpoint.base_url,
        api_key=endpoint.key or "none",
        timeout=openai.Timeout(endpoint.timeout, connect=min(10, endpoint.timeout)),
        max_retries=0,
    )


def _wire(message: Message) -> dict[str, Any]:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
    return message.native or {"role": message.role, "content": message.text}


def _usage(counts: dict[str, Any] | None) -> Usage | None:
    if not counts or not counts.get("prompt_tokens"):
        return None
    prompt, details = counts["prompt_tokens"], counts.get("prompt_tokens_details") or {}
    # Gemini counts thinking in the total alone, and bills it as output.
    beyond_prompt = (counts.get("total_tokens") or 0) - prompt
    return Usage(
        input_tokens=prompt,
        output_tokens=max(counts.get("completion_tokens") or 0, beyond_prompt),
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )


def _message(raw: dict[str, Any]) -> Message:
    text = raw.get("content") or raw.get("refusal") or ""
    if isinstance(text, list):
        text = "".join(part.get("text", "") for part in text)
    wire_calls, calls = [], []
    for index, call in enumerate(raw.get("tool_calls") or ()):
        wire_calls.append({**call, "id": call.get("id") or f"call_{index}"})
        arguments = call["function"].get("arguments") or "{}"
        written = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append(
            ToolCall(id=wire_calls[-1]["id"], name=call["function"]["name"], arguments=written)
        )
    # The calls go back as they came, since Gemini signs its thinking inside them.
    native = {"role": "assistant", "content": text or None, "tool_calls": wire_calls}
    if raw.get("reasoning_content"):
        native["reasoning_content"] = raw["reasoning_content"]
    return Message(
        role="assistant", text=text, tool_calls=tuple(calls), native=native if calls else None
    )


def _reply(data: dict[str, Any]) -> Reply:
    choice = (data["choices"] or [{}])[0]
    raw, reason = choice.get("message") or {}, choice.get("finish_reason") or ""
    if reason == "error":
        raise Fault("server-error", "the reply broke off with an error", billed=True)
    refused = raw.get("refusal") or reason.startswith("content_filter")
    return Reply(
        _message(raw),
        "refusal" if refused else "length" if reason == "length" else "done",
        _usage(data.get("usage")),
        data.get("model"),
    )


class OpenAIChat:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._completions = client_for(endpoint).chat.completions.with_raw_response

    def _settings(self, request: Request) -> dict[str, Any]:
        spec = self._endpoint.spec
        official = spec.provider == "openai" and not spec.base_url
        newer = official or _REASONING_MODEL.match(spec.id)
        settings = {
            "max_completion_tokens" if newer else "max_tokens": request.output_tokens,
            "temperature": spec.temperature,
            "reasoning_effort": spec.effort,
            "tools": [{"type": "function", "function": vars(t)} for t in request.tools] or None,
            "response_format": request.json_schema
            and {
                "type": "json_schema",
                "json_schema": {"name": "reply", "strict": True, "schema": request.json_schema},
            },
        }
        return {name: value for name, value in settings.items() if value is not None}

    def complete(self, request: Request) -> Reply:
        system = [{"role": "system", "content": request.system}] if request.system else []
        messages: list[Any] = [*system, *map(_wire, request.messages)]
        try:
            body = self._completions.create(
                model=self._endpoint.spec.id, messages=messages, **self._settings(request)
            ).http_response.text
        except openai.APIStatusError as error:
            answer = error.response
            raise from_status(
                self._endpoint, error.status_code, answer.text, answer.headers
            ) from None
        except openai.APIConnectionError as error:
            raise from_transport(error) from None
        body = self._endpoint.redact(body)
        try:
            return _reply(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Fault("malformed-reply", " ".join(body[:200].split()), billed=True) from None
