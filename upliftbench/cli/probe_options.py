"""The flags of the static probes, for `probe` and `pr-comment`."""

import functools
from collections.abc import Sequence
from typing import Any

import click

from upliftbench.cli.options import Command
from upliftbench.probes.tier0 import STATIC_PROBES, StaticOptions
from upliftbench.spec.protocol import DEFAULT_BUDGET


def _names(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(",".join(values).lower().replace(",", " ").split())


def static_options(command: Command) -> Command:
    """The command receives `static`, a StaticOptions, and `fail_on`."""

    @click.option(
        "--only", multiple=True, metavar="A,B", help=f"Only these, such as {STATIC_PROBES[0]}."
    )
    @click.option(
        "--budget",
        type=click.IntRange(min=1),
        default=DEFAULT_BUDGET,
        show_default=True,
        metavar="TOKENS",
        help="The most that one skill should hold, body plus resources.",
    )
    @click.option(
        "--fail-on",
        type=click.Choice(["error", "warning"], case_sensitive=False),
        help="Exit 1 if there is a finding this grave.",
    )
    @click.option("--ignore", multiple=True, metavar="RULE", help="Turn a rule off. Repeatable.")
    @click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these out. Repeatable.")
    @functools.wraps(command)
    def with_static(*args: Any, **values: Any) -> Any:
        static = StaticOptions(
            only=_names(values.pop("only")),
            budget=values.pop("budget"),
            ignore_rules=_names(values.pop("ignore")),
            exclude=values.pop("exclude"),
        )
        return command(*args, static=static, **values)

    return with_static
