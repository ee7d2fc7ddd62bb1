"""What a page shows beside the card: one task as each arm met it."""

from collections.abc import Mapping
from dataclasses import dataclass

from upliftbench.spec.transcript import Message


@dataclass(frozen=True)
class ArmTranscript:
    messages: tuple[Message, ...]
    score: float | None = None


@dataclass(frozen=True)
class TaskTranscripts:
    task: str
    arms: Mapping[str, ArmTranscript]
