"""`upliftbench runs show`: one trial."""

from pathlib import Path

import click

from upliftbench.cli.runs import db_option, format_option
from upliftbench.render.json_text import inert_json
from upliftbench.render.plain import without_log_commands
from upliftbench.store.database import Database
from upliftbench.store.plans import latest_plan
from upliftbench.store.trials import find_attempt
from upliftbench.studies.trail import trail_of, trail_text


@click.command("show")
@click.argument("trial")
@db_option
@format_option
def command(trial: str, db: Path, format: str) -> None:
    """Print a trial's transcript, patch, artifacts, grades and notes. The start of an id will do.

    \b
    Example:
      upliftbench runs show 9f3c
    """
    with Database(db) as store:
        attempt, experiment = find_attempt(store, trial)
        trail = trail_of(store, latest_plan(store, experiment), attempt)
    if format == "json":
        click.echo(inert_json(trail.model_dump_json(indent=2)), nl=False)
    else:
        click.echo(without_log_commands(trail_text(trail)))
