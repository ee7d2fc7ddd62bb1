"""`upliftbench ablate`: which sections of a skill earn their tokens?"""

from pathlib import Path

import click

from upliftbench.ablation.stages import Ablator, WouldSpend
from upliftbench.ablation.trim import check_folder
from upliftbench.cli.options import Output, card_output, dry_run_option, say, screen, yes_option
from upliftbench.cli.run_options import Grouped, run_options
from upliftbench.cli.running import configured_tasks, open_runner
from upliftbench.files.writing import require_writable
from upliftbench.render.ablation import render_ablation
from upliftbench.render.estimate import cost_in_words
from upliftbench.render.save import slug, write_file
from upliftbench.scope import Request
from upliftbench.spec.ablation import Ablation
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.options import ABLATION_OPTIONS, RunOptions
from upliftbench.spec.tree import text_of

# Ablations get a folder of their own, since `site` reads the files beside it as cards.
SAVED_IN = "ablations"


@click.command("ablate", cls=Grouped)
@run_options(*ABLATION_OPTIONS)
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most to use, apart from the trim's test; by default 600, or 20 a task.",
)
@click.option(
    "--trim",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write a shorter skill here, and test it against the original with --repeats.",
)
@dry_run_option
@yes_option
@card_output
def command(
    options: RunOptions,
    trials: int | None,
    trim: Path | None,
    dry_run: bool,
    yes: bool,
    output: Output,
) -> None:
    """Find which sections the tasks need, by swapping them for placebo prose. It resumes.

    \b
    Example:
      upliftbench ablate --skill notes --model local:3B --trim .uplift/short/notes
    """
    request = Request(configured=configured_tasks(options), with_plugins=False)
    if trim:
        require_writable(trim, "give --trim another folder")
    if output.save:
        require_writable(output.save / SAVED_IN, "give --save another folder")
    with open_runner(options, yes, at_most=True) as runner:
        ablator = Ablator(runner, request, trials, trims=trim is not None, dry_run=dry_run)
        if trim and options.skill:
            check_folder(trim, options.skill, ablator.skill)
        try:
            found = ablator.run()
            try:
                if trim:
                    found = _with_trim(ablator, found, trim)
            except (IncompleteRunError, InputError):
                _show(ablator, found, output)
                raise
        except WouldSpend as rest:
            click.echo(_dry_run(rest.estimate, ablator, output))
        else:
            _show(ablator, found, output)


def _with_trim(ablator: Ablator, found: Ablation, folder: Path) -> Ablation:
    if found.unfit:
        say(f"The tasks measured nothing about the skill, so {folder} was not written.")
        return found
    trimmed = ablator.trim(found, folder)
    if not trimmed:
        say(f"Nothing can be taken out, so {folder} was not written.")
    cost = None if found.cost_usd is None else ablator.spent
    return found.model_copy(update={"trim": trimmed, "cost_usd": cost})


def _dry_run(rest: Estimate, ablator: Ablator, output: Output) -> str:
    if output.format == "json":
        return rest.model_dump_json(indent=2)
    return (
        f"Sections  {len(ablator.sections)}, and any files that the agent reads\n"
        f"Trials    at most {rest.trials_to_run:,} still to run, on {rest.model}\n"
        f"Cost      {cost_in_words([rest])}"
    )


def _show(ablator: Ablator, found: Ablation, output: Output) -> None:
    texts = [section.text for section in ablator.sections]
    # The rows after the skill's sections are its files.
    for row in found.sections[len(ablator.sections) :]:
        texts.append(text_of(ablator.skill.files[row.file]) or "")
    click.echo(render_ablation(found, texts, output.format, output.lang, **screen()).rstrip("\n"))
    if output.save:
        folder = output.save / SAVED_IN
        folder.mkdir(parents=True, exist_ok=True)
        name = "--".join(map(slug, (found.skill, found.taskset, found.model or "", found.harness)))
        saved = write_file(folder / f"{name}.json", render_ablation(found, (), "json", "en"))
        say(f"Saved {saved}")
