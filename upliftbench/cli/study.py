"""`upliftbench study`: a lasting study of one skill."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import get_args

import click

from upliftbench.cli.options import dry_run_option, say, yes_option
from upliftbench.cli.run_options import named_values, run_options
from upliftbench.cli.running import open_runner
from upliftbench.render.estimate import plan_lines
from upliftbench.render.plain import one_line
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.options import PACE, RunOptions
from upliftbench.studies.frozen import FROZEN_OPTIONS
from upliftbench.studies.report import LeadMetric
from upliftbench.studies.study import Study, StudyRequest


def _by_tier(ctx: click.Context, flag: click.Parameter, given: tuple[str, ...]) -> dict[str, int]:
    positive: Callable[..., int] = click.IntRange(min=1).convert
    counts: dict[str, int] = {}
    for item in given:
        tier, _, text = item.rpartition("=")
        count = positive(text, flag, ctx)
        if counts.setdefault(tier, count) != count:
            raise click.BadParameter(f'"{item}"; give each size one number')
    return counts


@click.command("study")
@click.argument("skill", type=click.Path(path_type=Path))
@click.option(
    "--model",
    "models",
    multiple=True,
    callback=named_values,
    metavar="SIZE=MODEL",
    help="A pinned model, such as small=local:3B. Repeatable.",
)
@click.option(
    "--repeats",
    multiple=True,
    callback=_by_tier,
    metavar="[SIZE=]N",
    help="By default 10 for the size named small, and 3 for others. Repeatable.",
)
@click.option(
    "--lead",
    type=click.Choice(get_args(LeadMetric), case_sensitive=False),
    default="correctness",
    show_default=True,
    help="The metric that the report leads with; efficiency is tokens and turns.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The study's folder.  [default: skill-analysis/SKILL]",
)
@run_options("taskset", "base_url", *FROZEN_OPTIONS, "judge_base_url", "use_login", PACE)
@dry_run_option
@yes_option
def command(
    skill: Path,
    models: dict[str, str],
    repeats: dict[str, int],
    lead: LeadMetric,
    out: Path | None,
    options: RunOptions,
    dry_run: bool,
    yes: bool,
) -> None:
    """Study a skill on models of several sizes. After an edit, the same command adds a cohort.

    \b
    Example:
      upliftbench study skills/release-notes --taskset tasks --model small=local:3B
    """
    request = StudyRequest(skill, models, repeats, out, lead)
    with Study(request, options, partial(open_runner, yes=yes)) as study:
        if dry_run:
            click.echo("\n".join(plan_lines(study.batch.estimates)))
            return
        report, lost = study.run()
    for line in report.bottom_line():
        click.echo(f"- {one_line(line)}")
    say(f"Wrote {study.folder / 'README.md'}")
    if lost:
        raise IncompleteRunError(lost)
