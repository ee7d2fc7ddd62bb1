"""These types say what the gateway must know of a provider's streaming API."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from upliftbench.models.base import Json, Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.exchange import read_json

__all__ = ["Api", "Json", "Part", "appended", "blocks_of", "json_lines", "text_of"]


class Part(NamedTuple):
    """A part is a text that the model is given. With a `call_id`, it is a tool's result."""

    text: str
    call_id: str | None = None
    tool: str | None = None
    """This names the tool that gave the result, once it has been matched with its call."""


class Api(Protocol):
    """Each API is a module of this package. The path of a call to it ends in `PATH`."""

    PATH: str
    KEY_HEADER: str

    def with_instructions(self, request: Json, text: str) -> Json:
        """Return the request with `text` at the end of its system prompt."""

    def with_opening(self, request: Json, text: str) -> Json:
        """Return the request with `text` at the start of its system prompt."""

    def has_hosted_tools(self, request: Json) -> bool:
        """Return whether it asks the provider to run a tool, which is a way out of the sandbox."""

    def prepared(self, request: Json, connection: Connection, folder: str) -> Json:
        """Return the request with the run's model, effort and tier, and a cacheable prefix.

        `folder` is the trial's own, whose name must not come before the end of that prefix.
        """

    def thinks(self, request: Json) -> bool:
        """Return whether it asks the model to reason."""

    def capped(self, request: Json, caps: Caps) -> Json: ...

    def parts(self, request: Json) -> Iterator[Part]: ...

    def reply(self, events: Sequence[Json]) -> Reply | None:
        """Return the reply, or None if the stream broke off. Raises a CarriedError or a Fault."""

    def may_be_empty(self, events: Sequence[Json]) -> bool:
        """Return whether this reply is not meant as an answer."""


def json_lines(lines: Iterable[str]) -> list[Json]:
    """Parse the lines that are JSON objects, and skip the rest."""
    objects = []
    for line in lines:
        try:
            value = read_json(line)
        except ValueError:
            continue
        if isinstance(value, dict):
            objects.append(value)
    return objects


def blocks_of(content: str | list[Json] | None) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content or []


def appended(content: str | list[Json] | None, text: str) -> str | list[Json]:
    """Add the text inside the last block, since that block may end the cached prefix."""
    if not content:
        return text
    if not isinstance(content, list):
        return f"{content}\n\n{text}"
    *earlier, last = content
    return [*earlier, last | {"text": f"{last['text']}\n\n{text}"}]


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in blocks_of(content))
