"""OpenAI's Responses API, streamed."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from upliftbench.harnesses.agent_cli.wire import Json, Part, appended, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.dialect import BREAKPOINT, cache_key
from upliftbench.models.faults import CarriedError
from upliftbench.models.openai_responses import LEAST_OUTPUT, reply_of, sendable

PATH = "/responses"
KEY_HEADER = "authorization"


def with_instructions(request: Json, text: str) -> Json:
    return request | {"instructions": appended(request.get("instructions"), text)}


def with_opening(request: Json, text: str) -> Json:
    return request | {"instructions": text + text_of(request.get("instructions"))}


def _runs_here(tool: Json) -> bool:
    if tool["type"] == "namespace":
        return all(map(_runs_here, tool["tools"]))
    return tool["type"] in ("function", "custom") or tool.get("execution") == "client"


def has_hosted_tools(request: Json) -> bool:
    # An item of the input can bring tools too.
    for holder in (request, *request["input"]):
        if not all(map(_runs_here, holder.get("tools") or ())):
            return True
    return False


def _as_input(block: Json, folder: str) -> Json:
    """Copy the block without the trial's folder. This API has no block of the type "text"."""
    if "text" not in block:
        return dict(block)
    text = block["text"].replace(folder, "..") if folder else block["text"]
    return block | {"type": "input_text", "text": text}


def prepared(request: Json, connection: Connection, folder: str) -> Json:
    """Set the model and the tier, and make the prefix one that can be cached.

    Codex marks no prefix, and gives each trial a cache key of its own.
    """
    items = list(map(sendable, request["input"]))
    opening = list(takewhile(lambda item: item.get("role") in ("developer", "system"), items))
    blocks = []
    for index, item in enumerate(opening):
        if "content" in item:
            own = [_as_input(block, folder) for block in blocks_of(item["content"])]
            items[index] = item | {"content": own}
            blocks += own
    changes: Json = {"input": items, "model": connection.endpoint.spec.id}
    if "prompt_cache_key" in request:
        changes["prompt_cache_key"] = cache_key(request.get("instructions"), text_of(blocks))
    if blocks and connection.dialect.cache_mark == BREAKPOINT:
        blocks[-1] |= BREAKPOINT
    if connection.endpoint.flex:
        changes["service_tier"] = "flex"
    return request | changes


def thinks(request: Json) -> bool:
    return (request.get("reasoning") or {}).get("effort") not in (None, "none")


def capped(request: Json, caps: Caps) -> Json:
    return request | {"max_output_tokens": max(LEAST_OUTPUT, caps.total)}


def may_be_empty(events: Sequence[Json]) -> bool:
    """Return whether the reply is a compacted history, or says that the turn is not over."""
    return any(
        "compaction" in event.get("item", {}).get("type", "")
        or event.get("response", {}).get("end_turn") is False
        for event in events
    )


def parts(request: Json) -> Iterator[Part]:
    yield Part(request.get("instructions") or "")
    for item in request["input"]:
        if "output" in item:
            yield Part(text_of(item["output"]), item.get("call_id"))
        elif item.get("role") not in (None, "assistant"):
            yield from (Part(text_of([block])) for block in blocks_of(item.get("content")))


def reply(events: Sequence[Json]) -> Reply | None:
    items = []
    response = None
    for event in events:
        match event["type"]:
            case "error" | "response.failed":
                raise CarriedError(event.get("response", event).get("error") or event)
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete":
                response = event["response"]
    return None if response is None else reply_of(response | {"output": items})
