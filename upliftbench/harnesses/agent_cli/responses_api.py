"""OpenAI's Responses API, streamed."""

from collections.abc import Iterator, Sequence

from upliftbench.harnesses.agent_cli.wire import Json, Part, blocks_of, text_of
from upliftbench.models.base import Reply
from upliftbench.models.faults import CarriedError, EmptyReply
from upliftbench.models.openai_responses import reply_of

PATH = "/responses"
KEY_HEADER = "authorization"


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


def reply(events: Sequence[Json]) -> Reply | None:
    items, response = [], None
    for event in events:
        match event["type"]:
            case "error" | "response.failed":
                raise CarriedError(event.get("response", event).get("error") or event)
            case "response.output_item.done":
                items.append(event["item"])
            case "response.completed" | "response.incomplete":
                response = event["response"]
    if response is None:
        return None
    result = reply_of(response | {"output": items})
    # A compacted history, or a pause for thought, is no answer and is not meant as one.
    goes_on = response.get("end_turn") is False or any("compaction" in i["type"] for i in items)
    if result.is_empty and not goes_on:
        raise EmptyReply(result.usage)
    return result
