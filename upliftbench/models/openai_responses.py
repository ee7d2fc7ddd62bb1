"""OpenAI's Responses API, for Codex and for the calls that chat completions refuses."""

import json
from collections.abc import Iterator
from typing import Any

from upliftbench.models.base import Reply, Request, Stop
from upliftbench.models.faults import Fault
from upliftbench.models.names import answering_model
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.transcript import Message, ToolCall, Usage

_STOPS: dict[str, Stop] = {"max_output_tokens": "length", "content_filter": "refusal"}


def _wire(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        kind = "function_call_output"
        yield {"type": kind, "call_id": message.tool_call_id, "output": message.text}
    else:
        yield from message.native or [{"role": message.role, "content": message.text}]


def arguments_for(spec: ModelSpec, request: Request) -> dict[str, Any]:
    schema = {"type": "json_schema", "name": "reply", "strict": True, "schema": request.json_schema}
    arguments = {
        "model": spec.id,
        "instructions": request.system or None,
        "input": [item for message in request.messages for item in _wire(message)],
        "max_output_tokens": request.output_tokens,
        "temperature": spec.temperature,
        "reasoning": spec.effort and {"effort": spec.effort},
        "tools": [{"type": "function", "strict": False, **vars(t)} for t in request.tools] or None,
        "text": request.json_schema and {"format": schema},
        # The provider keeps nothing, so each turn brings its reasoning back to it.
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    return {name: value for name, value in arguments.items() if value is not None}


def _usage(counts: dict[str, Any]) -> Usage:
    details = counts.get("input_tokens_details") or {}
    return Usage(
        input_tokens=counts["input_tokens"],
        output_tokens=counts["output_tokens"],
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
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
    said = [block for item in items if item["type"] == "message" for block in item["content"]]
    message = Message(
        role="assistant",
        text="\n\n".join(block.get("text") or block.get("refusal", "") for block in said),
        tool_calls=tuple(_call(item) for item in items if item.get("call_id")),
        native=items,
    )
    refused = any(block["type"] == "refusal" for block in said)
    stop = "refusal" if refused else _STOPS.get(cut, "done")
    return Reply(message, stop, usage, answering_model(response.get("model")))
