"""`upliftbench taskset calibrate`: run the baseline, and show which tasks can tell anything."""

import click

from upliftbench.authoring.calibrate import baseline_plan, calibration_of
from upliftbench.cli.options import dry_run_option, format_option, yes_option
from upliftbench.cli.run_options import run_options
from upliftbench.cli.running import open_runner
from upliftbench.render.estimate import estimate_lines
from upliftbench.render.tasksets import calibration_lines
from upliftbench.runner.batch import Batch
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.options import AGENT, CAPS, JUDGES, MODEL, PACE, RunOptions


@click.command("calibrate")
@click.argument("path")
@run_options(MODEL, AGENT, CAPS, JUDGES, PACE, "repeats", "split", "task")
@dry_run_option
@yes_option
@format_option("json")
def command(path: str, options: RunOptions, dry_run: bool, yes: bool, format: str) -> None:
    """Run the tasks with no skill, and list the saturated, floor and flaky ones.

    The trials stay in --db, so the same command resumes, and `run --dry-run` can use them.

    \b
    Example:
      upliftbench taskset calibrate tasksets/release-notes --model local
    """
    with open_runner(options, yes) as runner:
        plan = baseline_plan(runner, path)
        batch = Batch(runner, {"baseline": plan})
        if dry_run:
            estimate = batch.estimates["baseline"]
            if format == "json":
                click.echo(estimate.model_dump_json(indent=2))
            else:
                click.echo("\n".join(estimate_lines(estimate)))
            return
        outcome = batch.run()["baseline"]
        result = calibration_of(runner, plan, outcome)
    if format == "json":
        click.echo(result.model_dump_json(indent=2))
    else:
        click.echo("\n".join(calibration_lines(result)))
    if outcome.incomplete:
        raise IncompleteRunError(outcome.incomplete)
