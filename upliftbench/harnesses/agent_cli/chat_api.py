"""OpenAI's chat completions, streamed, which most other servers speak too."""

from collections.abc import Iterator, Sequence

from upliftbench.harnesses.agent_cli.wire import Json, Part, appended, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.dialect import THINKING_FIELDS
from upliftbench.models.faults import CarriedError

PATH = "/chat/completions"
KEY_HEADER = "authorization"
_CAPS = ("max_completion_tokens", "max_tokens")


def with_instructions(request: Json, text: str) -> Json:
    messages = request["messages"]
    if messages[0]["role"] not in ("system", "developer"):
        messages = [{"role": "system", "content": ""}, *messages]
    first = messages[0] | {"content": appended(messages[0]["content"], text)}
    return request | {"messages": [first, *messages[1:]]}


def with_opening(request: Json, text: str) -> Json:
    first, *later = request["messages"]
    content = [*blocks_of(text), *blocks_of(first["content"])]
    return request | {"messages": [first | {"content": text_of(content)}, *later]}


def has_hosted_tools(request: Json) -> bool:
    kinds = {tool["type"] for tool in request.get("tools") or ()}
    return bool(kinds - {"function", "custom"}) or "web_search_options" in request


def prepared(request: Json, connection: Connection, folder: str) -> Json:
    endpoint = connection.endpoint
    changes: Json = {"model": endpoint.spec.id, "stream_options": {"include_usage": True}}
    if endpoint.spec.temperature is not None:
        changes["temperature"] = endpoint.spec.temperature
    if endpoint.flex:
        changes["service_tier"] = "flex"
    return {name: value for name, value in request.items() if name != "n"} | changes


def thinks(request: Json) -> bool:
    return request.get("reasoning_effort") not in (None, "none")


def capped(request: Json, caps: Caps) -> Json:
    name = next((name for name in _CAPS if name in request), "max_tokens")
    return {key: value for key, value in request.items() if key not in _CAPS} | {name: caps.total}


def may_be_empty(events: Sequence[Json]) -> bool:
    return False


def parts(request: Json) -> Iterator[Part]:
    for message in request["messages"]:
        if message["role"] == "tool":
            yield Part(text_of(message["content"]), message["tool_call_id"])
        elif message["role"] != "assistant":
            yield from (Part(text_of([block])) for block in blocks_of(message["content"]))


def _add_to_call(calls: dict[int, Json], piece: Json) -> None:
    """Add a streamed piece to the tool call of its index. A piece with no index is a new call."""
    index = piece.get("index", len(calls))
    if index not in calls:
        calls[index] = {"id": piece.get("id"), "function": {"name": "", "arguments": ""}}
    added = piece.get("function") or {}
    for name in ("name", "arguments"):
        calls[index]["function"][name] += added.get(name) or ""


def reply(events: Sequence[Json]) -> Reply | None:
    # Its module imports the provider's SDK, which `doctor` has no need of.
    from upliftbench.models.openai_chat import reply_of

    whole: Json = {}
    texts: dict[str, str] = {}
    calls: dict[int, Json] = {}
    reason = None
    for event in events:
        if event.get("error"):
            raise CarriedError(event["error"])
        for name in ("model", "usage", "service_tier"):
            if event.get(name):
                whole[name] = event[name]
        for choice in event.get("choices") or ():
            delta = choice.get("delta") or {}
            reason = choice.get("finish_reason") or reason
            for name in ("content", "refusal", *THINKING_FIELDS):
                if isinstance(delta.get(name), str):
                    texts[name] = texts.get(name, "") + delta[name]
            for piece in delta.get("tool_calls") or ():
                _add_to_call(calls, piece)
    if not reason:
        return None
    message = texts | {"tool_calls": list(calls.values())}
    return reply_of(whole | {"choices": [{"message": message, "finish_reason": reason}]})
