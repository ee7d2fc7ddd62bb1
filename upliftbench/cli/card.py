"""`upliftbench card`: print the card of a run, or several in one table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from upliftbench.analysis.gate import gate
from upliftbench.analysis.sources import MAX_CARDS, Selection, Source, load_sources, skill_source
from upliftbench.cli.options import (
    Output,
    card_output,
    emit,
    exit_code,
    experiment_option,
    fail_on_option,
    full_option,
    gate_card,
    judges_an_edit,
    without_gc,
    words_that_apply,
)
from upliftbench.cli.selection import (
    card_extras,
    note_failed_runs,
    print_table,
    require_words_for_a_table,
    selection_options,
)
from upliftbench.render.save import identity_of
from upliftbench.spec.errors import InputError
from upliftbench.store.database import Database


def _gate_table(found: Sequence[Source], fail_on: tuple[str, ...], output: Output) -> int:
    if len(found) > MAX_CARDS:
        raise InputError(f"a table holds at most {MAX_CARDS} cards; give fewer")
    has_edit = any(judges_an_edit(source.card) for source in found)
    fail_on = words_that_apply(fail_on, has_edit)
    require_words_for_a_table(fail_on)
    saved_as = [tuple(identity_of(source.card)) for source in found if source.card.tier1]
    if output.save and len(set(saved_as)) < len(saved_as):
        raise InputError("these cards would be saved over each other; pick one --cohort or SOURCE")
    return exit_code(gate(print_table(found, output), fail_on))


@click.command("card")
@click.argument(
    "sources", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@experiment_option
@selection_options
@click.option("--cohort", metavar="REV", help="In a study: this skill_rev.")
@click.option("--select", metavar="NAME", help="In the run of a package: this skill.")
@click.option("--task", metavar="ID", help="Add this task's trials to an HTML card.")
@fail_on_option
@full_option
@card_output
def command(
    sources: tuple[Path, ...],
    experiment: str | None,
    selection: Selection,
    cohort: str | None,
    select: str | None,
    task: str | None,
    fail_on: tuple[str, ...],
    output: Output,
) -> int:
    """Print the card of a run database, a saved card, a trial CSV or another tool's results.

    Several sources, or several models in one file, give a table with a row for each, corrected
    for the number of rows. Other tools' results: skill-creator's benchmark.json, grading.json or
    iteration folder, SkillBench's results.json, and a study's data.csv.

    \b
    Examples:
      upliftbench card .uplift/runs.db --format html > card.html
      upliftbench card results/my-skill--*.json
      upliftbench card data.csv --model small --activation told
    """
    selection = replace(selection, cohort=cohort)
    with without_gc():
        found = [one for path in sources for one in load_sources(path, experiment, selection)]
    failed = [source.failed for source in found if source.failed]
    if fail_on and failed:
        raise InputError(
            f"cannot gate: the latest run, {failed[0]}, failed; run it again, or name an earlier "
            "experiment with --experiment ID"
        )
    note_failed_runs(*found)
    if select:
        found = [skill_source(source, select) for source in found]
    if len(found) > 1:
        return _gate_table(found, fail_on, output)
    card, trials, _, plan = found[0]
    extras: dict[str, object] = {}
    if plan and trials:
        with Database(sources[0]) as db:
            extras = card_extras(db, plan, card, output.format)
            if task and output.format == "html":
                from upliftbench.studies.browsing import task_trials

                extras["task"] = next(task_trials(db, plan, card, trials, task))
    emit(card, output, trials, **extras)
    return gate_card(card, fail_on)
