"""Gemini's own API, streamed."""

import json
from collections.abc import Iterator, Sequence

from upliftbench.harnesses.agent_cli.wire import Json, Part
from upliftbench.models.base import Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.faults import CarriedError, Fault
from upliftbench.spec.records import new_id
from upliftbench.spec.transcript import Message, ToolCall, Usage

PATH = ":streamGenerateContent"
KEY_HEADER = "x-goog-api-key"
_REFUSED = ("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII")


def address(base_url: str, model: str) -> str:
    """Return the model's address in Gemini's own API.

    `base_url` is that of Google's OpenAI-like API, which lies within Gemini's own.
    """
    root = base_url.removesuffix("/openai").removesuffix("/v1beta")
    return f"{root}/v1beta/models/{model}{PATH}"


def _system(request: Json) -> list[Json]:
    return list((request.get("systemInstruction") or {}).get("parts") or ())


def with_instructions(request: Json, text: str) -> Json:
    return request | {"systemInstruction": {"parts": [*_system(request), {"text": text}]}}


def with_opening(request: Json, text: str) -> Json:
    return request | {"systemInstruction": {"parts": [{"text": text}, *_system(request)]}}


def has_hosted_tools(request: Json) -> bool:
    tools = {kind for tool in request.get("tools") or () for kind in tool}
    return bool(tools - {"functionDeclarations"}) or "cachedContent" in request


def prepared(request: Json, connection: Connection, folder: str) -> Json:
    return request


def thinks(request: Json) -> bool:
    thinking = (request.get("generationConfig") or {}).get("thinkingConfig") or {}
    return bool(thinking) and thinking.get("thinkingBudget") != 0


def capped(request: Json, caps: Caps) -> Json:
    config = request.get("generationConfig") or {}
    kept = {name: value for name, value in config.items() if name != "candidateCount"}
    return request | {"generationConfig": kept | {"maxOutputTokens": caps.total}}


def may_be_empty(events: Sequence[Json]) -> bool:
    return False


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def parts(request: Json) -> Iterator[Part]:
    yield from (Part(part.get("text", "")) for part in _system(request))
    for turn, content in enumerate(request["contents"]):
        if content.get("role") == "model":
            continue
        for place, part in enumerate(content["parts"]):
            if result := part.get("functionResponse"):
                values = (result.get("response") or {}).values()
                text = "\n".join(map(_as_text, values))
                yield Part(text, result.get("id") or f"{turn}.{place}")
            else:
                yield Part(part.get("text", ""))


def _usage(counts: Json) -> Usage:
    thoughts = counts.get("thoughtsTokenCount", 0)
    return Usage(
        input_tokens=counts.get("promptTokenCount", 0),
        output_tokens=counts.get("candidatesTokenCount", 0) + thoughts,
        cache_read_tokens=counts.get("cachedContentTokenCount", 0),
        reasoning_tokens=thoughts,
    )


def reply(events: Sequence[Json]) -> Reply | None:
    pieces: list[Json] = []
    reason = usage = model = None
    for event in events:
        if event.get("error"):
            raise CarriedError(event["error"])
        if event.get("usageMetadata"):
            usage = _usage(event["usageMetadata"])
        model = event.get("modelVersion", model)
        if event.get("promptFeedback", {}).get("blockReason"):
            reason = "SAFETY"
        for candidate in event.get("candidates") or ():
            content = candidate.get("content") or {}
            pieces.extend(content.get("parts") or ())
            reason = candidate.get("finishReason", reason)
    if not reason:
        return None
    if reason not in ("STOP", "MAX_TOKENS", *_REFUSED):
        raise Fault("server-error", f"the reply broke off ({reason})", billed=True, usage=usage)
    calls = (piece["functionCall"] for piece in pieces if "functionCall" in piece)
    message = Message(
        role="assistant",
        text="".join(piece.get("text", "") for piece in pieces if not piece.get("thought")),
        thinking="".join(piece.get("text", "") for piece in pieces if piece.get("thought")),
        tool_calls=tuple(
            ToolCall(
                id=call.get("id") or new_id(),
                name=call["name"],
                arguments=json.dumps(call.get("args", {}), ensure_ascii=False),
            )
            for call in calls
        ),
    )
    if reason in _REFUSED:
        return Reply(message, "refusal", usage, model)
    return Reply(message, "length" if reason == "MAX_TOKENS" else "done", usage, model)
