"""`upliftbench taskset import`: turn another tool's tasks into a task set."""

from pathlib import Path

import click

from upliftbench.cli.taskset import out_option


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@out_option("imported-tasks")
@click.option(
    "--exclude",
    multiple=True,
    metavar="!GLOB",
    help="Bring back a key file or one that git ignores.",
)
def command(file: Path, out: Path, exclude: tuple[str, ...]) -> None:
    """Turn evals that you already have into a task set. Nothing in them is run.

    Reads evals.json, case.json, a CSV of prompts and answers, and the files of promptfoo, waza,
    Harbor, dotnet scenarios, SkillBench and Claude Code plugin evals. FILE may be a folder of them.

    \b
    Example:
      upliftbench taskset import skills/release-notes/evals/evals.json --out tasksets/release-notes
    """
    from upliftbench.authoring.importers import import_tasks
    from upliftbench.authoring.new_taskset import write_taskset
    from upliftbench.render.tasksets import import_report

    new = import_tasks(file, exclude)
    written = write_taskset(new, out)
    click.echo("\n".join(import_report(new.taskset.tasks, new.notes, written)))
