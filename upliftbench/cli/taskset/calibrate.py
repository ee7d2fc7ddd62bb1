"""`upliftbench taskset calibrate`: run the baseline, and show which tasks can tell anything."""

import click

from upliftbench.authoring.calibrate import baseline_plan, calibration_of
from upliftbench.authoring.calibration_text import calibration_lines
from upliftbench.cli.options import dry_run_option, say, yes_option
from upliftbench.cli.run_options import MODEL_FLAGS, run_options
from upliftbench.cli.running import confirm_spending, estimate_lines
from upliftbench.cli.taskset.shared import format_option
from upliftbench.runner.session import Runner
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.options import RunOptions


@click.command("calibrate")
@click.argument("path")
@run_options(
    *MODEL_FLAGS,
    *("harness", "repeats", "split", "judge", "judge_base_url", "counterpart", "concurrency"),
    *("max_output_tokens", "max_turns", "max_seconds", "max_tokens", "timeout", "retries"),
    *("no_sandbox", "use_login"),
)
@dry_run_option
@yes_option
@format_option
def command(path: str, options: RunOptions, dry_run: bool, yes: bool, format: str) -> None:
    """Run the tasks with no skill, and list the saturated, floor and flaky ones.

    The trials stay in --db, so the same command resumes, and `run --dry-run` can use them.

    \b
    Example:
      upliftbench taskset calibrate tasksets/release-notes --model local
    """
    with Runner(options, say, bar=True) as runner:
        plan = baseline_plan(runner, path)
        estimate = runner.prepare(plan)
        if dry_run:
            text = "\n".join(estimate_lines(estimate))
            click.echo(estimate.model_dump_json(indent=2) if format == "json" else text)
            return
        confirm_spending([estimate], options, yes)
        outcome = runner.execute(plan)
        result = calibration_of(runner, plan, outcome)
    text = "\n".join(calibration_lines(result))
    click.echo(result.model_dump_json(indent=2) if format == "json" else text)
    if outcome.incomplete:
        raise IncompleteRunError(outcome.incomplete)
