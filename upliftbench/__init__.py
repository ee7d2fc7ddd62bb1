"""Placebo-controlled benchmarks for Agent Skills. docs/python-api.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from upliftbench.api import load_card, probe, run
    from upliftbench.spec.card import Card
    from upliftbench.spec.errors import IncompleteRunError, InputError
    from upliftbench.spec.tasks import Task, TaskSet
    from upliftbench.spec.tier0 import Finding, Tier0
    from upliftbench.spec.tier1 import ArmSummary, Tier1

__all__ = [
    "ArmSummary",
    "Card",
    "Finding",
    "IncompleteRunError",
    "InputError",
    "Task",
    "TaskSet",
    "Tier0",
    "Tier1",
    "load_card",
    "probe",
    "run",
]

_HOMES = ("spec.errors", "spec.tier0", "spec.tier1", "spec.card", "spec.tasks", "api")


def __getattr__(name: str) -> object:
    """Load on first use, so that importing the package costs nothing."""
    if name in __all__:
        for home in _HOMES:
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
