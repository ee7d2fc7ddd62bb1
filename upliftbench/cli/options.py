"""Options that mean the same in every command that prints a card."""

import functools
import gc
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from click.core import ParameterSource

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.render.plain import one_line
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.protocol import BASELINE, PLACEBO, Verdict
from upliftbench.spec.tier1 import CostRatio

if TYPE_CHECKING:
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
    """Some of `choices`, with commas between."""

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


def card_output(command: Command, *more_formats: str) -> Command:
    """Add --format, --lang and --save, which the command receives as `output`."""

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
        return command(*args, output=Output(format, lang, save), **options)

    return with_output


@contextmanager
def without_gc() -> Iterator[None]:
    """For reading records that all live to the end, which the collector would scan in vain."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def say(message: str) -> None:
    """Progress and warnings go to stderr, so that stdout holds the result alone."""
    click.echo(message, err=True)


def screen() -> dict[str, Any]:
    """How to draw text here: `color` and `width`."""
    color = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return {"color": color, "width": min(shutil.get_terminal_size().columns, 100)}


def emit(
    card: Card, output: Output, trials: "Sequence[TrialResult] | None" = None, **extras: Any
) -> None:
    from upliftbench.render import render

    text = render(card, output.format, output.lang, **screen(), **extras)
    click.echo(text.rstrip("\n"))
    if output.save:
        save_card(card, trials, output.save)


def save_card(card: Card, trials: "Sequence[TrialResult] | None", folder: Path) -> None:
    """With a package's card, each skill's own is saved too."""
    from upliftbench.files.trial_csv import trials_csv
    from upliftbench.render.save import save

    for path in save(card, trials_csv(trials) if trials else None, folder):
        say(f"Saved {path}")
    if trials and card.tier1 and len(rows := [x for x in card.tier1.skills if x.n_tasks]) > 1:
        from upliftbench.analysis.sources import Source, skill_source

        for row in rows:
            own = skill_source(Source(card, trials), row.name)
            save(own.card, trials_csv(own.trials or ()), folder)
        say(f"Saved a card for each of {len(rows):,} skills in {folder}")


FAILING = {"worse": {"worse"}, "not-shown-safe": {"worse", "not-shown-safe"}}
# The first two read the placebo's ratio or, in a run with no placebo, the baseline's.
COST_WORDS = ("dearer", "cheaper", "dearer-than-baseline")

fail_on_option = click.option(
    "--fail-on",
    type=CommaList([*get_args(Verdict), *COST_WORDS, *FAILING]),
    default=(),
    metavar="VERDICT,...",
    help="Exit 1 on these verdicts. Of the uplift: hurts, invalid and the others. Of the cost: "
    "dearer, dearer-than-baseline. Of an edit, with --against: worse, not-shown-safe.",
)


def require_an_edit(fail_on: tuple[str, ...], has_edit: bool) -> None:
    """In upliftbench.yaml such a word may be meant for `compare`, so only a typed one is wrong."""
    source = click.get_current_context().get_parameter_source("fail_on")
    if not has_edit and FAILING.keys() & fail_on and source is ParameterSource.COMMANDLINE:
        word = min(FAILING.keys() & fail_on)
        raise InputError(f"--fail-on {word} judges an edit, so it needs a run with --against REF")


def fails_on_cost(ratio: CostRatio | None, verdict: str) -> bool:
    """A gate that could never close must not look as if it had passed."""
    if ratio is None or ratio.ci95 is None:
        fix = "it needs both arms' costs or tokens on two tasks, in a valid run with no early stop"
        raise InputError(f"cannot gate: there is no cost ratio with an interval; {fix}")
    if ratio.verdict == verdict:
        say(f"Failed: the cost is {verdict}, at a ratio of {ratio.ratio:.2f}.")
    return ratio.verdict == verdict


def gate(card: Card, fail_on: tuple[str, ...]) -> int:
    run = card.tier1
    edit = run.edit if run else None
    require_an_edit(fail_on, edit is not None)
    if run is None and set(fail_on) - FAILING.keys():
        raise InputError("this card has no verdict to gate on; --fail-on needs a measured run")
    if run and run.leading_verdict in fail_on:
        say(f"Failed: the verdict is {run.leading_verdict}.")
        return EXIT_GATE_FAILED
    if run and run.screen and (rows := [row for row in run.skills if row.verdict in fail_on]):
        failed = (f"{row.name} ({row.verdict})" for row in rows[:10])
        say(f"Failed: {len(rows):,} of the skills: {one_line(', '.join(failed), None)}.")
        return EXIT_GATE_FAILED
    for word in COST_WORDS:
        if run and word in fail_on:
            is_leading = PLACEBO in run.arms and not word.endswith(BASELINE)
            ratio = run.cost.ratios.get(PLACEBO if is_leading else BASELINE) if run.cost else None
            if fails_on_cost(ratio, word.partition("-")[0]):
                return EXIT_GATE_FAILED
    if edit and (words := FAILING.keys() & fail_on):
        if edit.verdict is None:
            raise InputError(f"cannot gate: the edit has no verdict ({edit.unfit}); see the card")
        if any(edit.verdict in FAILING[word] for word in words):
            say(f"Failed: the edit is {edit.verdict}.")
            return EXIT_GATE_FAILED
    if run and run.suspects and "hurts" in fail_on:
        reason = f"it is not yet known whether {one_line(run.suspects[0])} hurts"
        raise IncompleteRunError(reason, card, "resume the run.")
    return 0
