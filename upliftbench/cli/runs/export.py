"""`upliftbench runs export`: an experiment's trials as CSV."""

from pathlib import Path

import click

from upliftbench.analysis.sources import stored_csv
from upliftbench.cli.options import experiment_option
from upliftbench.cli.runs import db_option
from upliftbench.spec.errors import InputError
from upliftbench.store.database import Database, is_database
from upliftbench.store.plans import latest_plan


@click.command("export")
@db_option
@experiment_option
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Write here, not to stdout."
)
def command(db: Path, experiment: str | None, out: Path | None) -> None:
    """Write the trials as a CSV, which `card` reads.

    \b
    Example:
      upliftbench runs export --out trials.csv
    """
    if out and out.is_file() and is_database(out):
        raise InputError.at(out, None, "is a database; give --out the name of a CSV file")
    with Database(db) as store:
        text = stored_csv(store, latest_plan(store, experiment))
    if out:
        out.write_bytes(text.encode())
    else:
        click.echo(text, nl=False)
