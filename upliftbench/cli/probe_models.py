"""The part of `upliftbench probe` that calls a model."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from upliftbench.cli.options import Output, emit, say
from upliftbench.cli.running import confirm_spending, plan_lines
from upliftbench.probes.behaviour.suite import Suite
from upliftbench.runner.session import Runner
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.options import RunOptions


@contextmanager
def model_suite(
    options: RunOptions, path: Path, card: Card, names: Sequence[str], triggers: Path | None
) -> Iterator[Suite]:
    with Runner(options, say, bar=True) as runner:
        yield Suite(runner, path, card, names, triggers)


def print_plans(suite: Suite, output: Output) -> None:
    estimates = suite.estimates()
    if output.format == "json":
        plans = {name: estimate.model_dump() for name, estimate in estimates.items()}
        click.echo(json.dumps({"probes": plans, "undrafted": suite.undrafted}, indent=2))
        return
    click.echo("\n".join(plan_lines(estimates)))
    if suite.undrafted:
        click.echo(f"A model first drafts {suite.undrafted} requests, in a few short calls.")


def run_suite(suite: Suite, options: RunOptions, yes: bool, output: Output) -> Card:
    confirm_spending(list(suite.estimates().values()), options, yes)
    try:
        return suite.run()
    except IncompleteRunError as error:
        if error.card:
            emit(error.card, output)
        raise
