"""`upliftbench runs list`: a database's experiments, and one experiment's trials."""

from dataclasses import asdict
from pathlib import Path

import click

from upliftbench.analysis.stored import stored_results
from upliftbench.cli.options import experiment_option, format_option
from upliftbench.cli.runs import db_option
from upliftbench.render.plain import json_text, one_line
from upliftbench.spec.search import CHOSEN_AFTER
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, latest_plan, plans_run
from upliftbench.store.trials import attempt_rows


def _summary(plan: FrozenPlan) -> dict[str, str]:
    model = plan.setup.model
    return {
        "id": plan.experiment,
        "skill": plan.config.package.name,
        "taskset": plan.taskset,
        "model": f"{model.label} ({model.served_by})" if model.served_by else model.label,
        "harness": plan.setup.harness,
        "activation": plan.setup.activation,
    }


def _repeat(repeat: int) -> str:
    """A chosen pair is shown by its place in the search, as +1, +2 and so on."""
    return f"+{repeat - CHOSEN_AFTER}" if repeat > CHOSEN_AFTER else str(repeat)


@click.command("list")
@db_option
@experiment_option
@click.option("--task", metavar="ID", help="Only this task's trials.")
@click.option("--arm", metavar="NAME", help="Only this arm's trials.")
@click.option("--failed", is_flag=True, help="Only trials short of full marks.")
@format_option("json")
def command(
    db: Path, experiment: str | None, task: str | None, arm: str | None, failed: bool, format: str
) -> None:
    """List the experiments, the latest first, and the trials of one.

    \b
    Example:
      upliftbench runs list --arm treatment --failed
    """

    def is_wanted(its_task: str, its_arm: str) -> bool:
        return (task is None or its_task == task) and (arm is None or its_arm == arm)

    with Database(db) as store:
        plan = latest_plan(store, experiment)
        plans = plans_run(store)
        rows = attempt_rows(store, plan.experiment, replaced=True)
        replaced = [row for row in rows if is_wanted(row.task, row.arm)]
        stored = stored_results(store, plan, with_chosen=True)
        trials = [one for one in stored if is_wanted(one.task, one.arm)]
    if failed:
        trials = [trial for trial in trials if trial.score != 1]
    if format == "json":
        listing = {
            "experiments": list(map(_summary, plans)),
            "experiment": plan.experiment,
            "trials": list(map(asdict, trials)),
            "replaced": [row.id for row in replaced],
        }
        click.echo(json_text(listing), nl=False)
        return
    click.echo("Experiments")
    for other in plans:
        mark = "*" if other.experiment == plan.experiment else " "
        click.echo(f"{mark} {'  '.join(map(one_line, _summary(other).values()))}")
    click.echo(f"\n{'Trial':<16}  {'Arm':<10} Repeat  Score  {'Status':<8} Task")
    for trial in trials:
        score = "–" if trial.score is None else f"{trial.score:.2f}"
        figures = f"{_repeat(trial.repeat):>6}  {score:>5}  {trial.status:<8}"
        click.echo(f"{trial.id}  {one_line(trial.arm):<10} {figures} {one_line(trial.task)}")
    for row in replaced:
        figures = f"{_repeat(row.repeat):>6}  {'–':>5}  replaced"
        click.echo(f"{row.id}  {one_line(row.arm):<10} {figures} {one_line(row.task)}")
