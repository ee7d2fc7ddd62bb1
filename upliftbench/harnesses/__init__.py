"""A harness in another package needs only these names. docs/architecture.md has an example."""

from upliftbench.harnesses.base import Assignment, Capabilities, Recording, harness_for
from upliftbench.models.base import Request
from upliftbench.spec.transcript import Message

__all__ = ["Assignment", "Capabilities", "Message", "Recording", "Request", "harness_for"]
