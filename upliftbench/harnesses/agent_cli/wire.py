"""What the gateway must know of a provider's streaming API."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from upliftbench.models.base import Reply
from upliftbench.models.exchange import read_json

Json = dict[str, Any]


class Part(NamedTuple):
    """Text that the model is given: a tool's result if it has a `call_id`."""

    text: str
    call_id: str | None = None


class Api(Protocol):
    """A module of this package. `PATH` follows the provider's base URL."""

    PATH: str
    KEY_HEADER: str

    def reaches_out(self, request: Json) -> bool:
        """Whether it asks the provider to run a tool, which would be a way out of the sandbox."""

    def capped(self, request: Json, output_tokens: int) -> Json: ...

    def parts(self, request: Json) -> Iterator[Part]: ...

    def reply(self, events: Sequence[Json]) -> Reply | None:
        """None if the stream broke off. Raises a CarriedError or a Fault."""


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


def text_of(content: str | list[Json] | None) -> str:
    return "\n".join(block.get("text", f"[{block.get('type')}]") for block in blocks_of(content))
