"""Anthropic's Messages API, streamed."""

from collections.abc import Iterator, Sequence

from upliftbench.harnesses.agent_cli.wire import Json, Part, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.faults import CarriedError, EmptyReply
from upliftbench.spec.transcript import Message, ToolCall

PATH = "/v1/messages"
KEY_HEADER = "x-api-key"


def reaches_out(request: Json) -> bool:
    kinds = {tool.get("type") or "custom" for tool in request.get("tools") or ()}
    return bool(kinds - {"custom"} or request.get("mcp_servers") or request.get("container"))


def capped(request: Json, output_tokens: int) -> Json:
    most = min(request["max_tokens"], output_tokens)
    if (request.get("thinking") or {}).get("budget_tokens", 0) >= most:
        # Claude Code keeps the API's least budget, even under a cap that has no room for it.
        request = {k: v for k, v in request.items() if k not in ("thinking", "context_management")}
    return request | {"max_tokens": most}


def parts(request: Json) -> Iterator[Part]:
    yield from (Part(text_of([block])) for block in blocks_of(request.get("system")))
    for message in request["messages"]:
        for block in blocks_of(message["content"]) if message["role"] != "assistant" else ():
            if block["type"] == "tool_result":
                yield Part(text_of(block.get("content")), block["tool_use_id"])
            else:
                yield Part(text_of([block]))


def reply(events: Sequence[Json]) -> Reply | None:
    # Its module imports the provider's SDK, which `doctor` has no need of.
    from upliftbench.models.anthropic_messages import reply_of

    counts: Json = {}
    blocks: dict[int, tuple[Json, list[str]]] = {}
    model = reason = None
    for event in events:
        match event["type"]:
            case "error":
                raise CarriedError(event["error"])
            case "message_start":
                model, counts = event["message"].get("model"), event["message"].get("usage") or {}
            case "content_block_start":
                block = event["content_block"]
                blocks[event["index"]] = (block, [block.get("text", "")])
            case "content_block_delta":
                delta = event["delta"]
                blocks[event["index"]][1].append(delta.get("text") or delta.get("partial_json", ""))
            case "message_delta":
                reason = event["delta"].get("stop_reason")
                counts |= {name: n for name, n in (event.get("usage") or {}).items() if n}
    if not reason:
        return None
    whole = [(block, "".join(pieces)) for block, pieces in blocks.values()]
    message = Message(
        role="assistant",
        text="".join(text for block, text in whole if block["type"] == "text"),
        tool_calls=tuple(
            ToolCall(id=block["id"], name=block["name"], arguments=text or "{}")
            for block, text in whole
            if block["type"] == "tool_use"
        ),
    )
    result = reply_of(message, {"stop_reason": reason, "usage": counts, "model": model})
    if result.is_empty:
        raise EmptyReply(result.usage)
    return result
