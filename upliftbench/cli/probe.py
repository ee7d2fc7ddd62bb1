"""`upliftbench probe`: what a package costs, and what is wrong with its shape."""

from collections.abc import Sequence
from pathlib import Path

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import Output, card_output, emit
from upliftbench.probes.tier0 import STATIC_PROBES, StaticOptions, static_card
from upliftbench.spec.protocol import DEFAULT_BUDGET, Severity


def _names(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(",".join(values).lower().replace(",", " ").split())


@click.command("probe")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@click.option("--only", multiple=True, metavar="A,B", help=f"Some of: {', '.join(STATIC_PROBES)}.")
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
@click.option("--against", metavar="REF", help="Lead with what changed since this git revision.")
@click.option("--ignore", multiple=True, metavar="RULE", help="Turn a rule off. Repeatable.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these files out. Repeatable.")
@card_output
def command(
    path: Path,
    only: tuple[str, ...],
    budget: int,
    fail_on: Severity | None,
    against: str | None,
    ignore: tuple[str, ...],
    exclude: tuple[str, ...],
    output: Output,
) -> int:
    """Count the tokens and check the shape of a skill, a plugin or a repository. Free.

    \b
    Example:
      upliftbench probe . --against main --fail-on error
    """
    card = static_card(path, StaticOptions(_names(only), budget, against, _names(ignore), exclude))
    emit(card, output)
    return EXIT_GATE_FAILED if fail_on and card.tier0 and card.tier0.fails(fail_on) else 0
