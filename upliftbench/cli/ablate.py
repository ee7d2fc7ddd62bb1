"""`upliftbench ablate`: which sections of a skill earn their tokens?"""

from pathlib import Path

import click

from upliftbench.ablation.ablator import Ablator
from upliftbench.ablation.shorter import check_folder
from upliftbench.ablation.stages import Stages, WouldSpend
from upliftbench.ablation.trim import Trimmer, trim_budget
from upliftbench.cli.options import Output, card_output, dry_run_option, say, screen, yes_option
from upliftbench.cli.run_options import Grouped, run_options
from upliftbench.cli.running import configured_tasks, open_runner
from upliftbench.files.writing import require_writable
from upliftbench.render.ablation import render_ablation
from upliftbench.render.estimate import cost_in_words, time_in_words
from upliftbench.render.save import slug, write_file
from upliftbench.scope import Request
from upliftbench.spec.ablation import Ablation
from upliftbench.spec.base import valid_unicode
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.options import ABLATION_OPTIONS, RunOptions
from upliftbench.store.ablations import Report, put_report

# Ablations get a folder of their own, since `site` reads the files beside it as cards.
SAVED_IN = "ablations"


@click.command("ablate", cls=Grouped)
@run_options(*ABLATION_OPTIONS)
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="The most to use, apart from the trim's; by default 600, or 20 a task.",
)
@click.option(
    "--trim",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Search for a shorter skill, and write it here unless it tests worse than the original.",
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
        ablator = Ablator(runner, request, trials)
        most = ablator.budget
        if trim and options.skill:
            check_folder(trim, options.skill, ablator.skill)
            most += trim_budget(len(ablator.all_tasks), options.repeats)
        try:
            stages = Stages(runner, ablator.base, most, dry_run=dry_run)
            evidence = ablator.run(stages)
            found = evidence.report
            try:
                if trim and found.unfit:
                    found = found.model_copy(update={"no_trim": "unmeasured"})
                elif trim:
                    found = Trimmer(runner, ablator, stages, evidence).run(trim, writes=not dry_run)
            except (IncompleteRunError, InputError):
                _show(ablator, found, output)
                raise
        except WouldSpend as rest:
            click.echo(_dry_run(rest.estimate, ablator, output))
            return
        if found.no_trim:
            say(f"Nothing was written to {trim}.")
        _show(ablator, found, output)
        if not dry_run:
            texts = tuple(valid_unicode(ablator.text_of(unit)) for unit in ablator.units)
            put_report(runner.db, stages.base.experiment.id, Report(ablation=found, texts=texts))


def _dry_run(rest: Estimate, ablator: Ablator, output: Output) -> str:
    if output.format == "json":
        return rest.model_dump_json(indent=2)
    lines = [
        f"Sections  {len(ablator.sections)}, and any files that the agent reads",
        f"Trials    at most {rest.trials_to_run:,} still to run, on {rest.model}",
        f"Cost      {cost_in_words([rest])}",
    ]
    if rest.writing_minutes:
        lines.append(f"Time      {time_in_words(rest)}")
    return "\n".join(lines)


def _show(ablator: Ablator, found: Ablation, output: Output) -> None:
    texts = list(map(ablator.text_of, ablator.units))
    click.echo(render_ablation(found, texts, output.format, output.lang, **screen()).rstrip("\n"))
    if output.save:
        folder = output.save / SAVED_IN
        folder.mkdir(parents=True, exist_ok=True)
        name = "--".join(map(slug, (found.skill, found.taskset, found.model or "", found.harness)))
        saved = write_file(folder / f"{name}.json", render_ablation(found, (), "json", "en"))
        say(f"Saved {saved}")
