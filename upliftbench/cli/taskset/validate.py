"""`upliftbench taskset validate`: test the graders against answers of known quality."""

from pathlib import Path

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import format_option, say
from upliftbench.cli.run_options import typed
from upliftbench.cli.taskset import skill_holding
from upliftbench.spec.protocol import NO_SANDBOX


@click.command("validate")
@click.argument("path")
@click.option(
    "--only", multiple=True, metavar="ID,...", help="Check only these tasks. Takes globs."
)
@click.option(
    "--skill",
    type=click.Path(path_type=Path),
    help="The skill that `covers` is checked against, and that no prompt should name.",
)
@click.option("--strict", is_flag=True, help="Fail on warnings too, such as a missing example.")
@click.option("--no-sandbox", is_flag=True, help="Run setup and test commands unconfined.")
@format_option("json")
def command(
    path: str,
    only: tuple[str, ...],
    skill: Path | None,
    strict: bool,
    no_sandbox: bool,
    format: str,
) -> int:
    """Check that right answers pass, and that wrong and empty ones fail. Calls no model.

    Exits 1 when a task fails, and 2 when the file is malformed.

    \b
    Example:
      upliftbench taskset validate tasksets/release-notes --only tag-name,fix-*
    """
    from upliftbench.authoring.validate import validate
    from upliftbench.render.tasksets import validation_json, validation_text
    from upliftbench.skills.read import read_package

    ids = [part.strip() for part in ",".join(only).split(",") if part.strip()]
    skills = read_package(skill).skills if skill else ()
    covered = skills
    holder = skill_holding(Path(path))
    if holder and not typed("skill"):
        covered = read_package(holder).skills
    names = [one.name for one in skills]
    result = validate(path, ids, names, NO_SANDBOX if no_sandbox else None, say, covered)
    click.echo(validation_json(result) if format == "json" else validation_text(result))
    warned = any(task.warnings or task.missing_examples for task in result.tasks)
    if not result.passed or (strict and warned):
        return EXIT_GATE_FAILED
    return 0
