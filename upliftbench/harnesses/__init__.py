"""A harness in another package needs only these names. docs/extending.md describes them."""

from upliftbench.harnesses.base import Assignment, Capabilities, Recording
from upliftbench.models.base import Request
from upliftbench.spec.transcript import Message

__all__ = ["Assignment", "Capabilities", "Message", "Recording", "Request"]
