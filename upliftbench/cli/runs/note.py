"""`upliftbench runs note`: add a note, or read those so far."""

from pathlib import Path

import click

from upliftbench.cli.options import experiment_option, say
from upliftbench.cli.runs import db_option
from upliftbench.render.plain import one_line
from upliftbench.store.database import Database
from upliftbench.store.plans import latest_plan
from upliftbench.store.trials import add_note, find_attempt, notes_of


@click.command("note")
@click.argument("text", required=False)
@click.option("--trial", metavar="ID", help="The note is on this trial, not the experiment.")
@db_option
@experiment_option
def command(text: str | None, trial: str | None, db: Path, experiment: str | None) -> None:
    """Add a note, which can never be edited. With no TEXT, list the notes and analyses.

    \b
    Example:
      upliftbench runs note "The grader missed a right answer" --trial 9f3c
    """
    with Database(db) as store:
        if trial:
            attempt, owner = find_attempt(store, trial)
        else:
            attempt = None
            owner = latest_plan(store, experiment).experiment
        if text:
            say(f"Added note {add_note(store, owner, text, attempt=attempt).id}.")
            return
        for note in notes_of(store, owner):
            if attempt is not None and note.attempt != attempt:
                continue
            about = ""
            if note.attempt:
                about += f" on trial {note.attempt}"
            if note.parent:
                about += f" after {note.parent}"
            click.echo(f"{note.id}  {note.time}  {note.kind}{about}: {one_line(note.text, None)}")
