"""`upliftbench taskset`. Each subcommand is one module, imported only when it is called."""

from collections.abc import Callable
from pathlib import Path

import click

from upliftbench.cli.lazy import LazyGroup
from upliftbench.cli.options import Command

count_option = click.option(
    "--count",
    type=click.IntRange(1, 500),
    default=10,
    show_default=True,
    help="How many tasks to make, at most.",
)


def out_option(default: str) -> Callable[[Command], Command]:
    return click.option(
        "--out",
        default=default,
        show_default=True,
        type=click.Path(path_type=Path),
        metavar="DIR",
        help="Where to write taskset.yaml and its files. Nothing is overwritten.",
    )


COMMANDS = ("validate", "lock", "calibrate", "import", "draft", "mine", "judge")


@click.group("taskset", cls=LazyGroup, package=__name__, names=COMMANDS)
def command() -> None:
    """Write, import and check task sets.

    \b
    Example:
      upliftbench taskset validate tasksets/release-notes
    """
