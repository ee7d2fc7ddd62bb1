"""--fail-on for commands that print a verdict."""

from typing import get_args

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import CommaList, say
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import Verdict

fail_on_option = click.option(
    "--fail-on",
    type=CommaList(get_args(Verdict)),
    default=(),
    metavar="VERDICT,...",
    help="Exit 1 if the leading verdict is one of these, such as hurts,invalid.",
)


def gate(card: Card, fail_on: tuple[str, ...]) -> int:
    if not fail_on:
        return 0
    if card.tier1 is None:
        raise InputError("this card has no verdict to gate on; --fail-on needs a measured run")
    if card.tier1.leading_verdict not in fail_on:
        return 0
    say(f"Failed: the verdict is {card.tier1.leading_verdict}.")
    return EXIT_GATE_FAILED
