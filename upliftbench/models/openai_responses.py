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
    """Replace broken arguments with an empty object, since servers refuse a history with them.

    The tool's error still tells the agent of its mistake.
    """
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
        items = message.native or [{"role": message.role, "content": message.text}]
        yield from map(sendable, items)


def _has_breakpoint(dialect: Dialect, request: Request) -> bool:
    return dialect.cache_mark == BREAKPOINT and bool(request.system)


def body_of(endpoint: Endpoint, dialect: Dialect, request: Request, own: Json) -> Json:
    """Return a body for either of OpenAI's APIs, from its `own` fields and those that both have."""
    spec = endpoint.spec
    has_breakpoint = _has_breakpoint(dialect, request)
    shared: Json = {"model": spec.id, "temperature": spec.temperature}
    if endpoint.flex:
        shared["service_tier"] = "flex"
    if has_breakpoint or spec.is_at_openai:
        shared["prompt_cache_key"] = cache_key(request.system)
    # Writing the conversation to the cache too pays only when another turn can follow.
    if has_breakpoint and not request.tools:
        shared["prompt_cache_options"] = {"mode": "explicit"}
    return {name: value for name, value in (shared | own).items() if value is not None}


def responses_body(endpoint: Endpoint, dialect: Dialect, request: Request) -> Json:
    body: Json = {}
    items = [item for message in request.messages for item in _wire(message)]
    if _has_breakpoint(dialect, request):
        # `instructions` cannot carry a breakpoint.
        part = {"type": "input_text", "text": request.system, **BREAKPOINT}
        items.insert(0, {"role": "developer", "content": [part]})
    elif request.system:
        body["instructions"] = request.system
    body["input"] = items
    body["max_output_tokens"] = max(LEAST_OUTPUT, request.cap)
    if endpoint.spec.effort:
        body["reasoning"] = {"effort": endpoint.spec.effort}
    if request.tools:
        body["tools"] = [
            {"type": "function", "strict": False, **vars(tool)} for tool in request.tools
        ]
    if request.json_schema:
        schema = request.json_schema
        body["text"] = {
            "format": {"type": "json_schema", "name": "reply", "strict": True, "schema": schema}
        }
    # The provider keeps nothing, so each turn brings its reasoning back to it.
    body["store"] = False
    body["include"] = ["reasoning.encrypted_content"]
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
    said: list[Json] = []
    shown: list[Json] = []
    thought = False
    for item in items:
        if item["type"] == "message":
            said.extend(item["content"])
        elif item["type"] == "reasoning":
            thought = True
            shown.extend(item.get("content") or item.get("summary") or ())
    message = Message(
        role="assistant",
        text="\n\n".join(block.get("text") or block.get("refusal", "") for block in said),
        thinking="\n\n".join(part.get("text", "") for part in shown),
        tool_calls=tuple(_call(item) for item in items if item.get("call_id")),
        native=items,
    )
    refused = any(block["type"] == "refusal" for block in said)
    stop = "refusal" if refused else _STOPS.get(cut, "done")
    model = answering_model(response.get("model"))
    flex = response.get("service_tier") == "flex"
    return Reply(message, stop, usage, model, thought, flex)
