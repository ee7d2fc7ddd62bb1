"""`upliftbench check`: find the task that an edit broke."""

import click

from upliftbench.analysis.gate import Answer, gate
from upliftbench.cli.options import (
    dry_run_option,
    exit_code,
    format_option,
    joined_lines,
    lang_option,
    say,
    screen,
    yes_option,
)
from upliftbench.cli.run_options import Grouped, run_options
from upliftbench.cli.running import configured_tasks, open_runner
from upliftbench.cli.selection import next_commands
from upliftbench.planning import plan_of_check
from upliftbench.render import render
from upliftbench.render.estimate import check_lines
from upliftbench.render.junit import draw_junit, junit_without_trials
from upliftbench.render.markdown import escape
from upliftbench.render.plain import card_json, one_line, without_log_commands
from upliftbench.runner.batch import Batch
from upliftbench.scope import NothingChanged
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Plan
from upliftbench.spec.options import CHECK_OPTIONS, MAX_TRIALS, RunOptions


@click.command("check", cls=Grouped)
@run_options(*CHECK_OPTIONS)
@click.option(
    "--trials",
    type=click.IntRange(min=1, max=MAX_TRIALS),
    metavar="N",
    help="The most to use; by default 6 a task, and at least 60 a skill.",
)
@dry_run_option
@yes_option
@format_option("markdown", "json", "junit")
@lang_option
def command(
    options: RunOptions, trials: int | None, dry_run: bool, yes: bool, format: str, lang: str
) -> int:
    """Find the task that an edit broke, and exit 1 if there is one. It resumes.

    It runs the old and the new version of each changed skill. On a branch, the old one is from
    where the branch left the main one. On the main branch, it is from the last commit.

    \b
    Examples:
      upliftbench check --model local:3B
      upliftbench check --model local:3B --against main --format junit > check.xml
    """
    try:
        with open_runner(options, yes, at_most=True) as runner:
            plan = plan_of_check(runner, configured_tasks(options), trials)
            batch = Batch(runner, {"check": plan})
            if dry_run:
                click.echo(_dry_run(batch.estimates["check"], plan, format))
                return 0
            outcome = batch.run()["check"]
            card, _ = runner.report(outcome)
            commands = next_commands(runner.db, outcome.plan, card)
    except NothingChanged as nothing:
        click.echo(_nothing_changed(nothing, format).rstrip("\n"))
        if not options.against:
            say("To compare with an earlier commit, give for example --against HEAD~1.")
        return 0
    except (InputError, IncompleteRunError) as error:
        if format == "junit":  # or a CI system would find an empty report
            click.echo(junit_without_trials("error", str(error)))
        raise
    ruling = gate(card, ["worse"])
    has_failed = ruling.answer == Answer.FAILS
    if format == "junit":
        why_no_answer = None if has_failed else outcome.incomplete or ruling.reason
        click.echo(draw_junit(card, lang, why_no_answer))
    else:
        click.echo(render(card, format, lang, **screen(), commands=commands).rstrip("\n"))
    if outcome.incomplete and not has_failed:
        raise IncompleteRunError(outcome.incomplete, card)
    return exit_code(ruling)


def _dry_run(estimate: Estimate, plan: Plan, format: str) -> str:
    if format == "json":
        return estimate.model_dump_json(indent=2)
    return without_log_commands(joined_lines(check_lines(estimate, plan.config), format))


def _nothing_changed(nothing: NothingChanged, format: str) -> str:
    if format == "json":
        say(str(nothing))
        return card_json(nothing.card)
    if format == "junit":
        return junit_without_trials("skipped", str(nothing))
    line = escape(str(nothing)) if format == "markdown" else one_line(str(nothing))
    return without_log_commands(line)
