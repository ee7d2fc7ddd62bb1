"""What every provider takes and gives."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from upliftbench.spec.model import ModelSpec
from upliftbench.spec.transcript import Message, Usage

# Providers add a chat template to the prompt, and with tools a preamble of their own.
TEMPLATE_TOKENS = 32
TOOL_PREAMBLE_TOKENS = 1000

Stop = Literal["done", "length", "refusal"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    output_tokens: int
    tools: tuple[Tool, ...] = ()
    json_schema: Mapping[str, Any] | None = None

    @property
    def worst_usage(self) -> Usage:
        """More than any provider can count: no tokenizer makes over one token of a byte."""
        texts = [self.system]
        for message in self.messages:
            texts += [message.text, *(str(call) for call in message.tool_calls)]
            texts += [str(message.native)] if message.native else []
        size = sum(len(text.encode()) + TEMPLATE_TOKENS for text in texts)
        if self.tools or self.json_schema:
            size += TOOL_PREAMBLE_TOKENS + len(str(self.tools)) + len(json.dumps(self.json_schema))
        return Usage(input_tokens=size, output_tokens=self.output_tokens)


@dataclass(frozen=True)
class Reply:
    message: Message
    stop: Stop
    usage: Usage | None
    model: str | None

    @property
    def is_empty(self) -> bool:
        return self.stop == "done" and not (self.message.text.strip() or self.message.tool_calls)


@dataclass(frozen=True)
class Endpoint:
    spec: ModelSpec
    base_url: str
    key: str | None = field(repr=False)
    timeout: float = 600

    def redact(self, text: str) -> str:
        """A provider may quote the key back. A short one is a dummy, and may be a common word."""
        return text.replace(self.key, "[key]") if self.key and len(self.key) >= 8 else text


class Model(Protocol):
    def complete(self, request: Request) -> Reply:
        """One call with no retry. It raises what `faults.from_status` gives, or a Fault."""
