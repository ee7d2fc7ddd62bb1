"""OpenAI's chat completions, streamed, which most other servers speak too."""

import json
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy

from upliftbench.harnesses.agent_cli.wire import Json, Part, appended, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.dialect import THINKING_FIELDS
from upliftbench.models.faults import CarriedError

PATH = "/chat/completions"
KEY_HEADER = "authorization"
_CAPS = ("max_completion_tokens", "max_tokens")
_SIGNED = "extra_content"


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


def _is_whole(arguments: str) -> bool:
    try:
        return isinstance(json.loads(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _begins_another(call: Json, piece: Json) -> bool:
    """Gemini gives parallel calls one index, and some servers repeat the name in every piece."""
    if piece.get("id") and call["id"] and piece["id"] != call["id"]:
        return bool((piece.get("function") or {}).get("name"))
    added = piece.get("function") or {}
    return bool(added.get("name") and added.get("arguments")) and _is_whole(
        call["function"]["arguments"]
    )


def _tool_calls(events: Sequence[Json]) -> tuple[list[Json], list[tuple[Json, int]]]:
    """Join the streamed pieces into calls. Also pair each piece with the number of its call."""
    calls: list[Json] = []
    places = []
    latest: dict[int | None, int] = {}
    deltas = (
        choice.get("delta") or {} for event in events for choice in event.get("choices") or ()
    )
    for piece in (piece for delta in deltas for piece in delta.get("tool_calls") or ()):
        index = piece.get("index")
        if index not in latest or _begins_another(calls[latest[index]], piece):
            latest[index] = len(calls)
            calls.append({"id": piece.get("id"), "function": {"name": "", "arguments": ""}})
        call, added = calls[latest[index]], piece.get("function") or {}
        if added.get("name") != call["function"]["name"]:
            call["function"]["name"] += added.get("name") or ""
        call["function"]["arguments"] += added.get("arguments") or ""
        if piece.get(_SIGNED):
            call[_SIGNED] = piece[_SIGNED]
        places.append((piece, latest[index]))
    return calls, places


def with_calls_apart(events: Sequence[Json]) -> str | None:
    """Return the stream with an index for each tool call, if its calls shared one."""
    calls, places = _tool_calls(events)
    if len({piece.get("index") for piece, _ in places}) == len(calls):
        return None
    # Copied together, so that the pieces are still those within the events.
    events, places = deepcopy((events, places))
    for piece, number in places:
        piece["index"] = number
    return "".join(f"data: {line}\n\n" for line in (*map(json.dumps, events), "[DONE]"))


def signatures_in(events: Sequence[Json]) -> dict[str, Json]:
    calls, _ = _tool_calls(events)
    return {call["id"]: call[_SIGNED] for call in calls if call["id"] and _SIGNED in call}


def with_signatures(request: Json, signatures: Mapping[str, Json]) -> Json:
    """Put back Gemini's signatures of calls. CLIs drop them, and it then refuses the history."""

    def signed(call: Json) -> Json:
        signature = signatures.get(call.get("id", ""))
        return {_SIGNED: signature} | call if signature else call

    messages = [
        message | {"tool_calls": list(map(signed, message["tool_calls"]))}
        if message.get("tool_calls")
        else message
        for message in request["messages"]
    ]
    return request | {"messages": messages}


def reply(events: Sequence[Json]) -> Reply | None:
    # Its module imports the provider's SDK, which `doctor` has no need of.
    from upliftbench.models.openai_chat import reply_of

    whole: Json = {}
    texts: dict[str, str] = {}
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
    if not reason:
        return None
    calls, _ = _tool_calls(events)
    message = texts | {"tool_calls": calls}
    return reply_of(whole | {"choices": [{"message": message, "finish_reason": reason}]})
