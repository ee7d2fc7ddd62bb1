"""`upliftbench compare`: did an edit make the skill worse?"""

from dataclasses import replace
from pathlib import Path

import click

from upliftbench.analysis.compare import compare
from upliftbench.analysis.gate import gate
from upliftbench.analysis.sources import Selection, Source, load_source
from upliftbench.cli.options import CommaList, exit_code, format_option, lang_option
from upliftbench.cli.selection import note_failed_runs, print_comparison, selection_options
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import DEFAULT_MARGIN, EDIT_WORDS
from upliftbench.store.database import is_database


def _source(path: Path, part: str | None, selection: Selection) -> Source:
    if path.is_file() and is_database(path):
        return load_source(path, part, selection)
    return load_source(path, None, replace(selection, cohort=part))


@click.command("compare")
@click.argument("old", type=click.Path(path_type=Path))
@click.argument("new", type=click.Path(path_type=Path))
@click.option(
    "--margin",
    type=float,
    default=DEFAULT_MARGIN,
    show_default=True,
    metavar="POINTS",
    help="The smallest loss that matters.",
)
@click.option(
    "--fail-on",
    type=CommaList([*EDIT_WORDS, "dearer"]),
    default=(),
    metavar="worse|not-shown-safe|dearer",
    help="Exit 1 on a shown loss, unless a loss of the margin is ruled out, or on a higher cost.",
)
@click.option("--old", "old_part", metavar="ID", help="OLD's experiment, or its cohort in a study.")
@click.option("--new", "new_part", metavar="ID", help="NEW's experiment, or its cohort in a study.")
@selection_options
@format_option("markdown", "json", "html", what="comparison")
@lang_option
def command(
    old: Path,
    new: Path,
    margin: float,
    fail_on: tuple[str, ...],
    old_part: str | None,
    new_part: str | None,
    selection: Selection,
    format: str,
    lang: str,
) -> int:
    """Compare two runs of a skill on the tasks that both have.

    OLD and NEW are anything that `card` reads. A gate is refused, with exit 2, when the model,
    harness or task set differs.

    \b
    Example:
      upliftbench compare results/old.json .uplift/runs.db --margin 5 --fail-on not-shown-safe
    """
    if not 0 <= margin <= 100:
        raise InputError(f"--margin is {margin:g}; give points from 0 to 100, such as 5")
    before = _source(old, old_part, selection)
    after = _source(new, new_part, selection)
    if after.failed:
        fix = "run it again, or name an earlier experiment with --new ID"
        raise InputError.at(new, None, f"its latest run, {after.failed}, failed; {fix}")
    note_failed_runs(before)
    change = compare(before.card, after.card, margin)
    print_comparison(change, format, lang)
    return exit_code(gate(change, fail_on))
