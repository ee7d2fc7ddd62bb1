"""Anthropic's Messages API, streamed."""

from collections.abc import Iterator, Sequence

from upliftbench.harnesses.agent_cli.wire import Json, Part, appended, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.dialect import LEAST_BUDGET
from upliftbench.models.faults import CarriedError
from upliftbench.spec.transcript import Message, ToolCall

PATH = "/v1/messages"
KEY_HEADER = "x-api-key"


def with_instructions(request: Json, text: str) -> Json:
    return request | {"system": appended(request.get("system"), text)}


def with_opening(request: Json, text: str) -> Json:
    return request | {"system": [*blocks_of(text), *blocks_of(request.get("system"))]}


def has_hosted_tools(request: Json) -> bool:
    kinds = {tool.get("type") or "custom" for tool in request.get("tools") or ()}
    return bool(kinds - {"custom"} or request.get("mcp_servers") or request.get("container"))


def prepared(request: Json, connection: Connection, folder: str) -> Json:
    """Set the model and the effort.

    Claude Code marks its own prefix for the cache, and mentions the working folder only after it.
    """
    request = request | {"model": connection.endpoint.spec.id}
    if connection.endpoint.spec.effort != "none":
        return request
    return _without_thinking(request) | {"thinking": {"type": "disabled"}}


def _without_thinking(request: Json) -> Json:
    dropped = ("thinking", "context_management")
    return {name: value for name, value in request.items() if name not in dropped}


def thinks(request: Json) -> bool:
    return (request.get("thinking") or {}).get("type") in ("enabled", "adaptive")


def capped(request: Json, caps: Caps) -> Json:
    most = min(request["max_tokens"], caps.total)
    thinking = request.get("thinking") or {}
    if budget := thinking.get("budget_tokens"):
        # Claude Code would let thinking take all but one token, and leave none for the answer.
        budget = min(budget, max(LEAST_BUDGET, most - caps.output_tokens))
        if budget < most:
            request = request | {"thinking": thinking | {"budget_tokens": budget}}
        else:
            request = _without_thinking(request)
    return request | {"max_tokens": most}


def may_be_empty(events: Sequence[Json]) -> bool:
    return False


def parts(request: Json) -> Iterator[Part]:
    yield from (Part(text_of([block])) for block in blocks_of(request.get("system")))
    for message in request["messages"]:
        if message["role"] == "assistant":
            continue
        for block in blocks_of(message["content"]):
            if block["type"] == "tool_result":
                yield Part(text_of(block.get("content")), block["tool_use_id"])
            else:
                yield Part(text_of([block]))


def reply(events: Sequence[Json]) -> Reply | None:
    # Its module imports the provider's SDK, which `doctor` has no need of.
    from upliftbench.models.anthropic_messages import THINKING_BLOCKS, reply_of

    counts: Json = {}
    blocks: dict[int, tuple[Json, list[str]]] = {}
    model = reason = None
    for event in events:
        match event["type"]:
            case "error":
                raise CarriedError(event["error"])
            case "message_start":
                model = event["message"].get("model")
                counts = event["message"].get("usage") or {}
            case "content_block_start":
                block = event["content_block"]
                blocks[event["index"]] = (block, [block.get("text", "")])
            case "content_block_delta":
                delta = event["delta"]
                piece = delta.get("text") or delta.get("thinking") or delta.get("partial_json", "")
                _, pieces = blocks[event["index"]]
                pieces.append(piece)
            case "message_delta":
                reason = event["delta"].get("stop_reason")
                later_counts = event.get("usage") or {}
                counts |= {name: count for name, count in later_counts.items() if count}
    if not reason:
        return None
    whole = [(block, "".join(pieces)) for block, pieces in blocks.values()]
    message = Message(
        role="assistant",
        text="".join(text for block, text in whole if block["type"] == "text"),
        thinking="".join(text for block, text in whole if block["type"] == "thinking"),
        tool_calls=tuple(
            ToolCall(id=block["id"], name=block["name"], arguments=text or "{}")
            for block, text in whole
            if block["type"] == "tool_use"
        ),
    )
    thought = any(block["type"] in THINKING_BLOCKS for block, _ in whole)
    return reply_of(
        message, {"stop_reason": reason, "usage": counts, "model": model}, thought=thought
    )
