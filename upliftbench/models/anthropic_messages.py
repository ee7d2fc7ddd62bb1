"""Anthropic's Messages API, with prompt caching."""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import anthropic

from upliftbench.models.base import Endpoint, Reply, Request
from upliftbench.models.exchange import exchange, timeout_of
from upliftbench.models.faults import Fault
from upliftbench.models.names import answering_model
from upliftbench.spec.errors import InputError
from upliftbench.spec.transcript import Message, ToolCall, Usage

_CACHED = {"type": "ephemeral"}
_OUT_OF_ROOM = ("max_tokens", "model_context_window_exceeded")
_UNFINISHED = ("pause_turn", "schema_enforcement_failed")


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


def _usage(counts: Mapping[str, Any]) -> Usage:
    """Anthropic's input_tokens leaves out what it read from the cache or wrote to it."""
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    return Usage(
        input_tokens=(counts.get("input_tokens") or 0) + read + written,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )


def reply_of(message: Message, data: Mapping[str, Any]) -> Reply:
    """`data` holds the stop reason, the usage and the model."""
    reason, usage = data.get("stop_reason"), _usage(data["usage"]) if data.get("usage") else None
    if reason in _UNFINISHED:
        raise Fault("server-error", f"the reply broke off ({reason})", billed=True, usage=usage)
    return Reply(
        message,
        "refusal" if reason == "refusal" else "length" if reason in _OUT_OF_ROOM else "done",
        usage,
        answering_model(data.get("model")),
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
    return reply_of(Message(role="assistant", text=text, tool_calls=calls, native=blocks), data)


class AnthropicMessages:
    def __init__(self, endpoint: Endpoint) -> None:
        if (effort := endpoint.spec.effort) in ("none", "minimal"):
            raise InputError(f"Anthropic has no --effort {effort}; its least is low")
        self._endpoint = endpoint
        self._messages = anthropic.Anthropic(
            base_url=endpoint.base_url,
            api_key=endpoint.key or "none",
            timeout=timeout_of(endpoint),
            max_retries=0,
        ).messages.with_streaming_response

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
        call = self._messages.create(
            model=self._endpoint.spec.id,
            max_tokens=request.output_tokens,
            messages=_wire(request.messages),
            **self._settings(request),
        )
        return exchange(self._endpoint, anthropic, call, _reply)
