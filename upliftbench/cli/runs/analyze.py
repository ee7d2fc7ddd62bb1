"""`upliftbench runs analyze`: the evidence behind a card, and a model's reading of it."""

import click

from upliftbench.cli.options import experiment_option, say
from upliftbench.cli.run_options import run_options, typed
from upliftbench.render.plain import for_a_log, printable
from upliftbench.runner.base import Runner
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import MODEL, PACE, RunOptions
from upliftbench.store.database import Database
from upliftbench.store.plans import latest_plan
from upliftbench.studies.evidence import analyze, bundle


@click.command("analyze")
@experiment_option
@click.option("--question", metavar="TEXT", help="What to ask the model.")
@click.option("--follow", metavar="ID", help="Go on from this analysis. An earlier one forks.")
@run_options(MODEL, PACE, "max_output_tokens")
def command(
    experiment: str | None, question: str | None, follow: str | None, options: RunOptions
) -> None:
    """Print an evidence bundle or, with --model, an analysis that cites trials. No score changes.

    \b
    Examples:
      upliftbench runs analyze > evidence.md
      upliftbench runs analyze --model local:3B --question "Why does it fail?"
    """
    with Database(options.db) as db:
        plan = latest_plan(db, experiment)
        if not (typed("model") or question or follow):
            click.echo(for_a_log(bundle(db, plan)))
            return
    if not options.model:
        raise InputError("a question needs a model to answer it; add --model")
    with Runner(options, say) as runner:
        note = analyze(runner, plan, question, follow)
    click.echo(for_a_log(printable(note.text)))
    say(f"Kept as analysis {note.id}; ask more with --follow {note.id} --question TEXT.")
