"""`upliftbench runs`: what the agents really did."""

from pathlib import Path

import click

from upliftbench.cli.lazy import LazyGroup
from upliftbench.spec.options import DEFAULT_DB

COMMANDS = ("list", "show", "export", "materialize", "regrade", "redo", "note", "analyze")

db_option = click.option(
    "--db",
    type=click.Path(path_type=Path),
    default=DEFAULT_DB,
    show_default=True,
    metavar="FILE",
    help="The run database.",
)


@click.group("runs", cls=LazyGroup, package=__name__, names=COMMANDS)
def command() -> None:
    """Inspect, export, annotate, regrade and redo stored trials.

    \b
    Example:
      upliftbench runs list --arm treatment --failed
    """
