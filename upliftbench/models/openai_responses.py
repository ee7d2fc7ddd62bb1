"""OpenAI's Responses API, for Codex and for the calls that chat completions refuses."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from upliftbench.models.base import Endpoint, Json, Reply, Request, Stop
from upliftbench.models.dialect import BREAKPOINT, Dialect, cache_key
from upliftbench.models.faults import EmptyReply, Fault
from upliftbench.models.names import answering_model
from upliftbench.spec.transcript import Message, ToolCall, Usage

_STOPS: dict[str, Stop] = {"max_output_tokens": "length", "content_filter": "refusal"}
LEAST_OUTPUT = 16


def as_json_object(arguments: str) -> str:
    """Servers refuse a history with broken arguments. The tool's error still tells the agent."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    return "{}"


def sendable(item: Json) -> Json:
    if item.get("type") == "function_call" and isinstance(item.get("arguments"), str):
        return item | {"arguments": as_json_object(item["arguments"])}
    return item


def _wire(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        kind = "function_call_output"
        yield {"type": kind, "call_id": message.tool_call_id, "output": message.text}
    else:
        yield from map(
            sendable, message.native or [{"role": message.role, "content": message.text}]
        )


def body_of(endpoint: Endpoint, dialect: Dialect, request: Request, own: Json) -> Json:
    """A request to either of OpenAI's APIs: its `own` fields, and those that both have."""
    spec, explicit = endpoint.spec, dialect.cache_mark == BREAKPOINT and bool(request.system)
    keyed = explicit or spec.is_at_openai
    shared = {
        "model": spec.id,
        "temperature": spec.temperature,
        "service_tier": "flex" if endpoint.flex else None,
        "prompt_cache_key": cache_key(request.system) if keyed else None,
        # Writing the conversation to the cache too pays only when another turn can follow.
        "prompt_cache_options": {"mode": "explicit"} if explicit and not request.tools else None,
    }
    return {name: value for name, value in (shared | own).items() if value is not None}


def responses_body(endpoint: Endpoint, dialect: Dialect, request: Request) -> Json:
    schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.json_schema}
    items = [item for message in request.messages for item in _wire(message)]
    # `instructions` cannot carry a breakpoint.
    if marked := dialect.cache_mark == BREAKPOINT and bool(request.system):
        part = {"type": "input_text", "text": request.system, **BREAKPOINT}
        items.insert(0, {"role": "developer", "content": [part]})
    body = {
        "instructions": None if marked else request.system or None,
        "input": items,
        "max_output_tokens": max(LEAST_OUTPUT, request.cap),
        "reasoning": endpoint.spec.effort and {"effort": endpoint.spec.effort},
        "tools": [{"type": "function", "strict": False, **vars(t)} for t in request.tools] or None,
        "text": request.json_schema and {"format": schema},
        # The provider keeps nothing, so each turn brings its reasoning back to it.
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    return body_of(endpoint, dialect, request, body)


def _usage(counts: Json) -> Usage:
    details = counts.get("input_tokens_details") or {}
    return Usage(
        input_tokens=counts.get("input_tokens") or 0,
        output_tokens=counts.get("output_tokens") or 0,
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
        reasoning_tokens=(counts.get("output_tokens_details") or {}).get("reasoning_tokens") or 0,
    )


def _call(item: dict[str, Any]) -> ToolCall:
    given = item.get("arguments", {"input": item.get("input")})
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return ToolCall(id=item["call_id"], name=item.get("name") or item["type"], arguments=arguments)


def reply_of(response: dict[str, Any]) -> Reply:
    items = response["output"]
    usage = _usage(response["usage"]) if response.get("usage") else None
    cut = (response.get("incomplete_details") or {}).get("reason") or ""
    if cut not in _STOPS and (cut or response.get("status") == "incomplete"):
        raise Fault("server-error", f"the reply broke off ({cut})", billed=True, usage=usage)
    if not (items or response.get("status") or usage):
        raise EmptyReply(usage)  # the server gave no sign that the model finished
    said = [block for item in items if item["type"] == "message" for block in item["content"]]
    thoughts = [item for item in items if item["type"] == "reasoning"]
    shown = (part for item in thoughts for part in item.get("content") or item.get("summary") or ())
    message = Message(
        role="assistant",
        text="\n\n".join(block.get("text") or block.get("refusal", "") for block in said),
        thinking="\n\n".join(part.get("text", "") for part in shown),
        tool_calls=tuple(_call(item) for item in items if item.get("call_id")),
        native=items,
    )
    refused = any(block["type"] == "refusal" for block in said)
    stop = "refusal" if refused else _STOPS.get(cut, "done")
    model, flex = answering_model(response.get("model")), response.get("service_tier") == "flex"
    return Reply(message, stop, usage, model, bool(thoughts), flex)
