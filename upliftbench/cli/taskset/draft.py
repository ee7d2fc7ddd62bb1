"""`upliftbench taskset draft`: have a model propose tasks for a skill."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from upliftbench.authoring.draft import BIAS, SMALL, WHOLE, Drafter
from upliftbench.authoring.new_taskset import (
    DRAFTS,
    NewTaskSet,
    add_tasks,
    is_starter,
    tasks_to_join,
    write_taskset,
)
from upliftbench.authoring.proposals import SYSTEM
from upliftbench.cli import EXIT_INCOMPLETE
from upliftbench.cli.options import say
from upliftbench.cli.run_options import run_options, typed
from upliftbench.cli.taskset import count_option
from upliftbench.files.writing import require_editable, require_writable
from upliftbench.render.plain import counted
from upliftbench.runner.arms import chosen_skills
from upliftbench.runner.ask import Asker
from upliftbench.runner.batch import Runner
from upliftbench.runner.plan import model_of
from upliftbench.skills.read import package_folder
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.options import MODEL, PACE, RunOptions
from upliftbench.spec.records import new_id
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.tasks.lock import lock_path
from upliftbench.tasks.read import FILE_NAMES, parse_taskset


def _configured_elsewhere(path: Path) -> Path | None:
    """Return the `skill` of upliftbench.yaml, if `path` is one skill and the file names another."""
    named = click.get_current_context().lookup_default("skill")
    if named and Path(named).resolve() != path.resolve() and (path / SKILL_FILE).is_file():
        return Path(str(named))
    return None


def _within_package(path: Path, options: RunOptions) -> tuple[Path, RunOptions]:
    """Return the package with this skill selected, if the package has one set of drafts.

    `run` then reads no other set, so the new drafts must join it.
    """
    package = _configured_elsewhere(path)
    file = Path(options.taskset or DRAFTS, FILE_NAMES[0])
    if package and package.is_dir() and file.is_file() and not lock_path(file).exists():
        taskset = parse_taskset(file)[0]
        if taskset.generated and any(task.skill for task in taskset.tasks):
            for skill in chosen_skills(package, options):
                if (package / skill.path).samefile(path):
                    return package, options.model_copy(update={"select": (skill.name,)})
    return path, options


def _usual_folder(path: Path, options: RunOptions) -> Path:
    """Return the folder that drafts go to by default.

    Only --out adds drafts to tasks that a person wrote, or to those of another skill.
    """
    folder = Path(options.taskset or DRAFTS)
    if _configured_elsewhere(path):
        folder = path / "evals"
        if not folder.exists():
            return folder
    file = folder / FILE_NAMES[0]
    is_open = file.is_file() and (is_starter(file) or parse_taskset(file)[0].generated)
    return folder if is_open else DRAFTS


def _require_room(out: Path) -> None:
    fix = "give --out another folder"
    require_writable(out, fix)
    require_writable(out / "fixtures", fix)
    require_editable(out / FILE_NAMES[0], fix)


def _keep(drafts: NewTaskSet, out: Path, options: RunOptions) -> Path:
    """Add the drafts to `out`. If it was locked or broken meanwhile, they go beside --db."""
    try:
        return add_tasks(drafts, out)
    except (InputError, OSError) as error:
        file = write_taskset(drafts, options.db.parent / f"drafts-{new_id()}")
        raise InputError(f"{error}. The drafts are kept in {file}") from None


def _next_command(path: Path, out: Path, options: RunOptions) -> str:
    words = ["upliftbench", "run"]
    if path != options.skill or typed("skill"):
        words += ["--skill", str(path)]
    for name in options.select:
        words += ["--select", name]
    if out != Path(options.taskset or "") or typed("taskset"):
        words += ["--taskset", str(out)]
    if typed("model"):
        words += ["--model", str(options.model)]
    if typed("base_url"):
        words += ["--base-url", str(options.base_url)]
    return shlex.join(words)


@click.command("draft")
@click.argument("path", metavar="[SKILL]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help=f"The task set to write or add to. By default the one from `init`, or else {DRAFTS}.",
)
@count_option
@run_options(MODEL, PACE, "skill", "taskset", "select", "exclude", "max_output_tokens", "use_login")
def command(path: Path | None, out: Path | None, count: int, options: RunOptions) -> int:
    """Have a model propose tasks for the sections of a skill that no task covers yet.

    Those that validate are kept, and marked as generated.

    \b
    Example:
      upliftbench taskset draft skills/release-notes --out tasks --model openai:gpt-6-luna
    """
    if path and typed("skill") and path != options.skill:
        raise InputError("SKILL and --skill name two skills; keep the one that you mean")
    if out and typed("taskset") and out != Path(str(options.taskset)):
        raise InputError("--out and --taskset name two task sets; keep the one that you mean")
    path = path or options.skill or Path()
    if not out:
        if typed("taskset"):
            out = Path(str(options.taskset))
        else:
            path, options = _within_package(path, options)
            out = _usual_folder(path, options)
    skills = chosen_skills(path, options)
    model = model_of(options)
    name = skills[0].name if len(skills) == 1 else package_folder(path).resolve().name
    existing = tasks_to_join(out)
    folders = [one.name for one in out.glob("fixtures/*")]
    _require_room(out)
    with Runner(options, say) as runner:
        asker = Asker(runner)
        portion = SMALL if model.provider == "local" else WHOLE
        cap = options.max_output_tokens or portion.output_tokens

        def ask(turns: Sequence[str], schema: dict[str, object]) -> str:
            return asker.ask(model, SYSTEM, *turns, json_schema=schema, output_tokens=cap)

        is_shared = bool(options.select) or any(task.skill for task in existing)
        drafter = Drafter(skills, portion, ask, say, existing, folders, is_shared=is_shared)
        try:
            drafter.draft(count)
        except IncompleteRunError as stop:
            if not drafter.tasks:
                raise
            say(f"incomplete: {stop}. Give the same command again for more tasks.")
            return EXIT_INCOMPLETE
        finally:  # what was paid for is kept, whatever stopped the drafting
            if drafter.tasks:
                file = _keep(drafter.taskset(name, model.label), out, options)
                wrote = f"{len(drafter.tasks)} of {counted(count, 'task')}"
                click.echo(f"Wrote {wrote} to {file}; dropped {drafter.dropped}.")
                if existing:
                    click.echo(f"It now holds {len(existing) + len(drafter.tasks)} tasks.")
                if len(drafter.tasks) < count:
                    click.echo("Drafting stopped early. The same command again adds more.")
                click.echo(BIAS)
                click.echo(f"Next: {_next_command(path, out, options)}")
            if asker.ledger.spent:
                say(f"Spent ${asker.ledger.spent:.4f}.")
    if not drafter.tasks:
        raise InputError(f"{model.label} proposed no task that validates; try a stronger --model")
    return 0
