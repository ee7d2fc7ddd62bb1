"""Anthropic's Messages API, with prompt caching."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import anthropic

from upliftbench.models.base import Endpoint, Reply, Request
from upliftbench.models.faults import Fault, from_status, from_transport
from upliftbench.spec.transcript import Message, ToolCall, Usage

_CACHED = {"type": "ephemeral"}
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")


def _blocks(message: Message) -> list[dict[str, Any]]:
    if message.role == "tool":
        return [
            {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.text}
        ]
    return message.native or [{"type": "text", "text": message.text}]


def _wire(messages: Sequence[Message]) -> list[Any]:
    """The results of one turn's tool calls must share one user message."""
    return [
        {"role": role, "content": [block for message in run for block in _blocks(message)]}
        for role, run in groupby(messages, lambda m: "user" if m.role == "tool" else m.role)
    ]


def usage_of(counts: Mapping[str, Any]) -> Usage:
    """Anthropic's input_tokens leaves out what it read from the cache or wrote to it."""
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=(counts.get("input_tokens") or 0) + read + written,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


def _reply(data: dict[str, Any]) -> Reply:
    # An empty text block is refused when it is sent back.
    blocks = [b for b in data["content"] if b["type"] != "text" or b["text"].strip()]
    calls = tuple(
        ToolCall(id=block["id"], name=block["name"], arguments=json.dumps(block["input"]))
        for block in blocks
        if block["type"] == "tool_use"
    )
    text = "".join(block["text"] for block in data["content"] if block["type"] == "text")
    reason = data.get("stop_reason")
    return Reply(
        Message(role="assistant", text=text, tool_calls=calls, native=blocks),
        "refusal" if reason == "refusal" else "length" if reason in _OUT_OF_ROOM else "done",
        usage_of(data["usage"]) if data.get("usage") else None,
        data.get("model"),
    )


class AnthropicMessages:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._messages = anthropic.Anthropic(
            base_url=endpoint.base_url,
            api_key=endpoint.key or "none",
            timeout=anthropic.Timeout(endpoint.timeout, connect=min(10, endpoint.timeout)),
            max_retries=0,
        ).messages.with_raw_response

    def _settings(self, request: Request) -> dict[str, Any]:
        spec = self._endpoint.spec
        output: dict[str, Any] = {"effort": spec.effort} if spec.effort else {}
        if request.json_schema:
            output["format"] = {"type": "json_schema", "schema": request.json_schema}
        settings = {
            "system": request.system
            and [{"type": "text", "text": request.system, "cache_control": _CACHED}],
            "tools": [
                {
                    "name": tool.name,
                    "description": tool.description,
                    "input_schema": tool.parameters,
                }
                for tool in request.tools
            ],
            # Caching the conversation too pays only when another turn can follow.
            "cache_control": request.tools and _CACHED,
            "output_config": output,
            # The SDK has no such argument, since only older models accept it.
            "extra_body": spec.temperature is not None and {"temperature": spec.temperature},
        }
        return {name: value for name, value in settings.items() if value}

    def complete(self, request: Request) -> Reply:
        try:
            body = self._messages.create(
                model=self._endpoint.spec.id,
                max_tokens=request.output_tokens,
                messages=_wire(request.messages),
                **self._settings(request),
            ).http_response.text
        except anthropic.APIStatusError as error:
            answer = error.response
            raise from_status(
                self._endpoint, error.status_code, answer.text, answer.headers
            ) from None
        except anthropic.APIConnectionError as error:
            raise from_transport(error) from None
        body = self._endpoint.redact(body)
        try:
            return _reply(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError):
            raise Fault("malformed-reply", " ".join(body[:200].split()), billed=True) from None
