"""`upliftbench taskset`. Each subcommand is one module, imported only when it is called."""

from collections.abc import Callable
from pathlib import Path

import click

from upliftbench.cli.lazy import LazyGroup
from upliftbench.cli.options import Command
from upliftbench.spec.skill import SKILL_FILE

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


def skill_holding(tasks: Path) -> Path | None:
    """Return the skill whose folder holds these tasks. It counts before the config's skill."""
    return next((x for x in tasks.resolve().parents[:2] if (x / SKILL_FILE).is_file()), None)


COMMANDS = ("validate", "coverage", "lock", "calibrate", "import", "draft", "mine", "judge")


@click.group("taskset", cls=LazyGroup, package=__name__, names=COMMANDS)
def command() -> None:
    """Write, import and check task sets.

    \b
    Example:
      upliftbench taskset validate tasksets/release-notes
    """
