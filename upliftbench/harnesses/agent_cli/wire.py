"""What the gateway must know of a provider's streaming API."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from upliftbench.models.base import Json, Reply
from upliftbench.models.caps import Caps
from upliftbench.models.connection import Connection
from upliftbench.models.exchange import read_json

__all__ = ["Api", "Json", "Part", "appended", "blocks_of", "json_lines", "text_of"]


class Part(NamedTuple):
    """Text that the model is given: a tool's result if it has a `call_id`."""

    text: str
    call_id: str | None = None
    tool: str | None = None
    """The tool that gave it, once the result has been matched with its call."""


class Api(Protocol):
    """A module of this package. A call's path ends in `PATH`."""

    PATH: str
    KEY_HEADER: str

    def with_instructions(self, request: Json, text: str) -> Json:
        """The request with `text` at the end of its system prompt."""

    def with_opening(self, request: Json, text: str) -> Json:
        """The request with `text` at the start of its system prompt."""

    def has_hosted_tools(self, request: Json) -> bool:
        """Whether it asks the provider to run a tool, which would be a way out of the sandbox."""

    def prepared(self, request: Json, connection: Connection, folder: str) -> Json:
        """The request with the run's model, effort and tier, and a prefix that can be cached.

        `folder` is the trial's own, whose name must not come before the end of that prefix.
        """

    def thinks(self, request: Json) -> bool:
        """Whether it asks the model to reason."""

    def capped(self, request: Json, caps: Caps) -> Json: ...

    def parts(self, request: Json) -> Iterator[Part]: ...

    def reply(self, events: Sequence[Json]) -> Reply | None:
        """None if the stream broke off. Raises a CarriedError or a Fault."""

    def may_be_empty(self, events: Sequence[Json]) -> bool:
        """Whether this reply is not meant as an answer."""


def json_lines(lines: Iterable[str]) -> list[Json]:
    """The lines that are JSON objects."""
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
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def appended(content: str | list[Json] | None, text: str) -> str | list[Json]:
    """The text goes inside the last block, since that block may end the cached prefix."""
    if not (isinstance(content, list) and content):
        return f"{content}\n\n{text}" if content else text
    return [*content[:-1], content[-1] | {"text": f"{content[-1]['text']}\n\n{text}"}]


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in blocks_of(content))
