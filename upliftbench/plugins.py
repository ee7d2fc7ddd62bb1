"""Harnesses and sandboxes by name: our own, and those that other packages add by entry point."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

from upliftbench.spec.errors import InputError


@dataclass(frozen=True, eq=False)
class Registry:
    """`ours` maps a name to a module, which is imported only when it is first needed.

    A module that serves several names has a function `named`. A key that ends in a colon, such as
    `acp:`, stands for every name that begins with it.
    """

    kind: str
    group: str
    ours: Mapping[str, str]

    @cache  # noqa: B019 (registries last as long as the process)
    def load(self, name: str) -> Any:
        prefix, colon, _ = name.partition(":")
        if path := self.ours.get(prefix + colon):
            module = import_module(path)
            return module.named(name) if hasattr(module, "named") else module
        from importlib.metadata import entry_points

        others = entry_points(group=self.group)
        if name not in others.names:
            known = ", ".join([*self.ours, *sorted(others.names - self.ours.keys())])
            raise InputError(
                f'no {self.kind} is called "{name}"; use {known}, or install its package'
            )
        try:
            return others[name].load()
        except Exception as error:  # another package's code may raise anything
            raise InputError(f'the {self.kind} "{name}" cannot be loaded ({error!r})') from None


HARNESSES = Registry(
    "harness",
    "upliftbench.harnesses",
    {
        "builtin": "upliftbench.harnesses.builtin",
        "claude-code": "upliftbench.harnesses.claude_code",
        "codex": "upliftbench.harnesses.codex",
        **dict.fromkeys(
            ("gemini-cli", "opencode", "copilot", "acp:"), "upliftbench.harnesses.acp.harness"
        ),
    },
)
SANDBOXES = Registry(
    "sandbox",
    "upliftbench.sandboxes",
    {
        "bubblewrap": "upliftbench.workspace.bubblewrap",
        "container": "upliftbench.workspace.container",
        "none": "upliftbench.workspace.unconfined",
    },
)
