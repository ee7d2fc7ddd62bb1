"""What the commands that spend money share: confirming the cost, and printing the outcome."""

import sys
from collections.abc import Sequence
from pathlib import Path

import click

from upliftbench.cli.config import KEYLESS
from upliftbench.cli.options import Output, emit, say
from upliftbench.cli.run_options import typed
from upliftbench.cli.selection import card_extras
from upliftbench.render.estimate import cost_in_words
from upliftbench.render.plain import counted
from upliftbench.runner.base import Outcome, Runner, Terminal
from upliftbench.scope.tasks import Configured
from upliftbench.spec.base import exact_dollars
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.options import RunOptions


def configured_tasks(options: RunOptions) -> Configured | None:
    """Return the task set of upliftbench.yaml, unless the command line names one."""
    if typed("taskset") or not options.taskset:
        return None
    skill = click.get_current_context().lookup_default("skill")
    return Configured(options.taskset, Path(skill) if isinstance(skill, str) else None)


def open_runner(options: RunOptions, yes: bool = False, *, at_most: bool = False) -> Runner:
    """Return a runner for the terminal. `at_most` says that the estimates are upper bounds."""

    def confirm(estimates: Sequence[Estimate]) -> None:
        """With no cap, a paid run in a terminal asks first."""
        paid = [
            estimate
            for estimate in estimates
            if estimate.cost_usd != 0 and (estimate.trials_to_run or estimate.trials_to_grade)
        ]
        if not paid:
            return
        cap = "no --max-cost"
        if options.max_cost is not None:
            cap = f"capped at {exact_dollars(options.max_cost)}"
        trials = sum(estimate.trials_to_run + estimate.trials_to_grade for estimate in paid)
        work = counted(trials, "trial")
        if at_most:
            work = f"Up to {work}"
        say(f"{work} to do, {cap}. Cost: {cost_in_words(paid)}.")
        if more := sum(estimate.trials_to_follow_up for estimate in paid):
            say(f"Tasks that seem broken get up to {more:,} more.")
        asks = options.max_cost is None and not yes and sys.stdin.isatty()
        if asks and not click.confirm("Go on?", err=True):
            raise IncompleteRunError("nothing more was spent")

    keyless = bool(click.get_current_context().meta.get(KEYLESS))
    return Runner(options, say, Terminal(bar=True, confirm=confirm, keyless=keyless))


def show_outcome(runner: Runner, outcome: Outcome, output: Output) -> Card:
    """Print a run's card, and then end with exit code 3 if trials are missing."""
    card, trials = runner.report(outcome)
    extras = card_extras(runner.db, outcome.plan, card, output.format, runner.options.shard)
    emit(card, output, trials, **extras)
    if outcome.incomplete:
        raise IncompleteRunError(outcome.incomplete, card)
    return card
