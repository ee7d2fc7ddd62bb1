"""`upliftbench taskset`. Each subcommand is one module, imported only when it is called."""

from importlib import import_module

import click

# A subcommand is the `command` of its module.
MODULES = {
    "validate": "validate",
    "lock": "lock",
    "calibrate": "calibrate",
    "import": "import_",
    "draft": "draft",
    "mine": "mine",
    "judge": "judge",
}


class _Subcommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        found: click.Command = import_module(f"{__name__}.{MODULES[cmd_name]}").command
        return found


@click.group("taskset", cls=_Subcommands)
def command() -> None:
    """Write, import and check task sets.

    \b
    Example:
      upliftbench taskset validate tasksets/release-notes
    """
