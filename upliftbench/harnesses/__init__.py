"""Harnesses. The one named `a-b` is the module `a_b`, imported when first needed."""

from importlib import import_module
from typing import cast

from upliftbench.harnesses.base import Harness


def harness_for(name: str) -> Harness:
    return cast(Harness, import_module(f"{__name__}.{name.replace('-', '_')}"))
