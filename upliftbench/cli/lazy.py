"""A lazy group's commands are modules, each imported only when it is called."""

import keyword
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from upliftbench.cli.repeated_flags import with_repeats_joined


class LazyGroup(click.Group):
    """The command `a-b` is the `command` of the module `a_b` in `package`."""

    def __init__(self, *args: Any, package: str, names: Sequence[str], **settings: Any) -> None:
        super().__init__(*args, **settings)
        self._package = package
        self._names = names

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._names:
            return None
        module = cmd_name.replace("-", "_")
        if keyword.iskeyword(cmd_name) or cmd_name == "list":
            module += "_"
        command: click.Command = import_module(f"{self._package}.{module}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not isinstance(command, click.Group):
            rest = with_repeats_joined(ctx, command, rest)
        return name, command, rest
