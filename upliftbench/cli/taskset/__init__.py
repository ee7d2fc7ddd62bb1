"""`upliftbench taskset`. Each subcommand is one module, imported only when it is called."""

import click

from upliftbench.cli.lazy import LazyGroup

COMMANDS = ("validate", "lock", "calibrate", "import", "draft", "mine", "judge")


@click.group("taskset", cls=LazyGroup, package=__name__, names=COMMANDS)
def command() -> None:
    """Write, import and check task sets.

    \b
    Example:
      upliftbench taskset validate tasksets/release-notes
    """
