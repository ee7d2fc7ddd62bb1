"""These options mean the same in every command that prints a card."""

import functools
import gc
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from upliftbench.cli import EXIT_BAD_INPUT, EXIT_GATE_FAILED, EXIT_INCOMPLETE
from upliftbench.files.writing import require_writable
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.protocol import COST_WORDS, EDIT_WORDS, Verdict
from upliftbench.spec.tier1 import SHARED_TASKS

if TYPE_CHECKING:
    from upliftbench.analysis.gate import Ruling
    from upliftbench.spec.records import TrialResult

Command = Callable[..., Any]

lang_option = click.option(
    "--lang",
    type=click.Choice(["en", "zh-CN"], case_sensitive=False),
    default="en",
    envvar="UPLIFT_LANG",
    help="The language of the output.",
)


yes_option = click.option("--yes", "-y", is_flag=True, help="Spend without asking.")
dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Print the trials, the cost and a plan id. No model is called."
)
full_option = click.option(
    "--full", is_flag=True, help="Print the whole card as text, not only its first screen."
)
experiment_option = click.option(
    "--experiment", metavar="ID", help="Which experiment of a database; by default the latest."
)


def format_option(*more: str, what: str = "result") -> Callable[[Command], Command]:
    return click.option(
        "--format",
        type=click.Choice(["text", *more], case_sensitive=False),
        default="text",
        show_default=True,
        help=f"How to print the {what}.",
    )


def require_empty(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InputError.at(out, None, "already exists; give --out a new or empty folder")


class CommaList(click.ParamType[tuple[str, ...]]):
    """A value of this type is some of `choices`, with commas between."""

    name = "list"

    def __init__(self, choices: Sequence[str]) -> None:
        self._choice = click.Choice(choices, case_sensitive=False)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[str, ...]:
        words = value.replace(",", " ").split() if isinstance(value, str) else value
        return tuple(self._choice.convert(word, param, ctx) for word in words)


@dataclass(frozen=True)
class Output:
    format: str = "text"
    lang: str = "en"
    save: Path | None = None
    full: bool = False


def card_output(command: Command, *more_formats: str) -> Command:
    """Add --format, --lang and --save, which the command receives as `output`.

    If the command also has `full_option`, that goes into `output` too.
    """

    @format_option("markdown", "json", "html", *more_formats, what="card")
    @lang_option
    @click.option(
        "--save",
        type=click.Path(file_okay=False, path_type=Path),
        is_flag=False,
        flag_value="results",
        metavar="[DIR]",
        help="Also write the card, its trial CSV and its badge to DIR (results).",
    )
    @functools.wraps(command)
    def with_output(*args: Any, format: str, lang: str, save: Path | None, **options: Any) -> Any:
        if save:
            require_writable(save, "give --save another folder")
        output = Output(format, lang, save, options.pop("full", False))
        return command(*args, output=output, **options)

    return with_output


@contextmanager
def without_gc() -> Iterator[None]:
    """Pause garbage collection, which would scan in vain records that all live to the end."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def say(message: str) -> None:
    """Progress and warnings go to stderr, so that stdout holds the result alone."""
    click.echo(message, err=True)


def joined_lines(lines: Iterable[str], format: str) -> str:
    """Join aligned lines. Markdown gets them as a code block, which keeps their alignment."""
    indent = "    " if format == "markdown" else ""
    return "\n".join(indent + line for line in lines)


def screen() -> dict[str, Any]:
    """Return the `color` and `width` with which text is drawn on this screen."""
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return {"color": color, "width": min(shutil.get_terminal_size().columns, 100)}


def emit(
    card: Card, output: Output, trials: "Sequence[TrialResult] | None" = None, **extras: Any
) -> None:
    from upliftbench.render import render

    text = render(card, output.format, output.lang, short=not output.full, **screen(), **extras)
    click.echo(text.rstrip("\n"))
    if output.save:
        save_card(card, trials, output.save)


def save_card(card: Card, trials: "Sequence[TrialResult] | None", folder: Path) -> None:
    """Save a card. With a package's card, each skill's own is saved too."""
    from upliftbench.files.run_columns import RunFacts
    from upliftbench.files.trial_csv import trials_csv
    from upliftbench.render.save import save

    csv = trials_csv(trials, RunFacts.of(card)) if trials else None
    for path in save(card, csv, folder):
        say(f"Saved {path}")
    skills = card.tier1.skills if card.tier1 else ()
    rows = [row for row in skills if row.n_tasks and row.name != SHARED_TASKS]
    if trials and len(rows) > 1:
        from upliftbench.analysis.sources import Source, skill_source

        for row in rows:
            own = skill_source(Source(card, trials), row.name)
            save(own.card, trials_csv(own.trials or (), RunFacts.of(own.card)), folder)
        say(f"Saved a card for each of {len(rows):,} skills in {folder}")


fail_on_option = click.option(
    "--fail-on",
    type=CommaList([*get_args(Verdict), *COST_WORDS, *EDIT_WORDS]),
    default=(),
    metavar="VERDICT,...",
    help="Exit 1 on these verdicts. Of the uplift: hurts, invalid and the others. Of the cost: "
    "dearer, dearer-than-baseline. Of an edit, with --against or --changed: worse, "
    "not-shown-safe. A gate that cannot tell exits 2, or 3 if more trials would.",
)


def words_that_apply(fail_on: tuple[str, ...], has_edit: bool) -> tuple[str, ...]:
    """Return the words of --fail-on that apply to this run.

    A word about edits needs a run that has one. Without an edit, such a word is dropped if it comes
    from upliftbench.yaml, and refused if it was typed.
    """
    about_edits = [word for word in fail_on if word in EDIT_WORDS]
    if has_edit or not about_edits:
        return fail_on
    if click.get_current_context().get_parameter_source("fail_on") is ParameterSource.COMMANDLINE:
        raise InputError(
            f"--fail-on {about_edits[0]} judges an edit, so it needs a run with --against REF "
            "or --changed REF"
        )
    return tuple(word for word in fail_on if word not in EDIT_WORDS)


def exit_code(ruling: "Ruling") -> int:
    """Say why a gate does not pass. One that could not tell ends as an error does."""
    if ruling.answer == EXIT_BAD_INPUT:
        raise InputError(ruling.reason)
    if ruling.answer == EXIT_INCOMPLETE:
        raise IncompleteRunError(ruling.reason, next_step=ruling.next_step)
    if ruling.answer == EXIT_GATE_FAILED:
        say(f"Failed: {ruling.reason}.")
    return ruling.answer.value


def judges_an_edit(card: Card) -> bool:
    run = card.tier1
    return bool(run and (run.edit or run.unedited_since))


def gate_card(card: Card, fail_on: tuple[str, ...]) -> int:
    from upliftbench.analysis.gate import gate

    return exit_code(gate(card, words_that_apply(fail_on, judges_an_edit(card))))
