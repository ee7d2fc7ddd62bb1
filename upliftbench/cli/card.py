"""`upliftbench card`: print the card of a run."""

from pathlib import Path

import click

from upliftbench.analysis.sources import load_source
from upliftbench.analysis.trial_csv import trials_csv
from upliftbench.cli.evidence import task_transcripts
from upliftbench.cli.gate import fail_on_option, gate
from upliftbench.cli.options import Output, card_output, emit, experiment_option
from upliftbench.store.database import Database, is_database


@click.command("card")
@click.argument("source", type=click.Path(path_type=Path))
@experiment_option
@click.option("--task", metavar="ID", help="The task whose transcripts an HTML card shows.")
@fail_on_option
@card_output
def command(
    source: Path, experiment: str | None, task: str | None, fail_on: tuple[str, ...], output: Output
) -> int:
    """Print the card of a run database, a saved card or a trial CSV.

    \b
    Example:
      upliftbench card .uplift/runs.db --format html > card.html
    """
    card, trials = load_source(source, experiment)
    transcripts = None
    if output.format == "html" and trials and is_database(source):
        with Database(source) as db:
            transcripts = task_transcripts(db, card, trials, task)
    emit(
        card,
        output,
        trials_csv(trials) if trials and output.save else None,
        transcripts=transcripts,
    )
    return gate(card, fail_on)
