"""OpenAI's Responses API, streamed."""

import json
from collections.abc import Iterator, Sequence
from typing import Literal

from upliftbench.harnesses.agent_cli.wire import Json, Part, StreamError, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.caller import EmptyReply
from upliftbench.spec.transcript import Message, ToolCall, Usage

PATH = "/responses"
KEY_HEADER = "authorization"
_STATUSES = {
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "server_is_overloaded": 503,
    "slow_down": 503,
    "context_length_exceeded": 400,
    "invalid_prompt": 400,
}


def _runs_here(tool: Json) -> bool:
    if tool["type"] == "namespace":
        return all(map(_runs_here, tool["tools"]))
    return tool["type"] in ("function", "custom") or tool.get("execution") == "client"


def reaches_out(request: Json) -> bool:
    holders = (request, *request["input"])
    return not all(_runs_here(tool) for holder in holders for tool in holder.get("tools") or ())


def capped(request: Json, output_tokens: int) -> Json:
    return request | {"max_output_tokens": output_tokens}


def parts(request: Json) -> Iterator[Part]:
    yield Part(request.get("instructions") or "")
    for item in request["input"]:
        if "output" in item:
            yield Part(text_of(item["output"]), item.get("call_id"))
        elif item.get("role") not in (None, "assistant"):
            yield from (Part(text_of([block])) for block in blocks_of(item.get("content")))


def _usage(counts: Json) -> Usage:
    details = counts.get("input_tokens_details") or {}
    return Usage(
        input_tokens=counts["input_tokens"],
        output_tokens=counts["output_tokens"],
        cache_read_tokens=details.get("cached_tokens") or 0,
        cache_write_tokens=details.get("cache_write_tokens") or 0,
    )


def _call(item: Json) -> ToolCall:
    given = item.get("arguments", {"input": item.get("input")})
    arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    return ToolCall(id=item["call_id"], name=item.get("name") or item["type"], arguments=arguments)


def reply(events: Sequence[Json]) -> Reply | None:
    items, response = [], None
    for event in events:
        match event["type"]:
            case "error" | "response.failed":
                error = event.get("response", event).get("error") or event
                raise StreamError(_STATUSES.get(error.get("code", ""), 500), error)
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete":
                response = event["response"]
    if response is None:
        return None
    said = [block for item in items if item["type"] == "message" for block in item["content"]]
    message = Message(
        role="assistant",
        text="\n\n".join(block.get("text") or block.get("refusal", "") for block in said),
        tool_calls=tuple(_call(item) for item in items if item.get("call_id")),
    )
    cut = (response.get("incomplete_details") or {}).get("reason")
    stop: Literal["done", "length", "refusal"] = "length" if cut else "done"
    if cut == "content_filter" or any(block["type"] == "refusal" for block in said):
        stop = "refusal"
    usage = _usage(response["usage"]) if response.get("usage") else None
    result = Reply(message, stop, usage, response.get("model"))
    # A compacted history, or a pause for thought, is no answer and is not meant as one.
    goes_on = response.get("end_turn") is False or any("compaction" in i["type"] for i in items)
    if result.is_empty and not goes_on:
        raise EmptyReply(usage)
    return result
