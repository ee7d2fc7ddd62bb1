"""`upliftbench taskset draft`: have a model propose tasks for a skill."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path

import click

from upliftbench.authoring.coverage import lacking
from upliftbench.authoring.drafting.drafter import (
    FULL,
    SMALL,
    SMALLEST_FULL_CONTEXT,
    Destination,
    Drafter,
    Form,
    expected_calls,
    shares,
)
from upliftbench.authoring.drafting.prompts import Schema
from upliftbench.authoring.drafting.proposals import Draft
from upliftbench.authoring.drafting.sandbox import image_of
from upliftbench.authoring.new_taskset import (
    DRAFTS,
    FIRST_VERSION,
    PROBE_DRAFTS,
    NewTaskSet,
    add_tasks,
    is_starter,
    slug,
    tasks_to_join,
    write_taskset,
)
from upliftbench.cli import EXIT_INCOMPLETE
from upliftbench.cli.options import say, yes_option
from upliftbench.cli.run_options import run_options, typed
from upliftbench.cli.running import open_runner
from upliftbench.cli.taskset import count_option
from upliftbench.files.writing import require_editable, require_writable
from upliftbench.models.connection import require_key
from upliftbench.models.prices import price_of
from upliftbench.render.plain import counted, listed
from upliftbench.runner.arms import chosen_skills
from upliftbench.runner.ask import Asker
from upliftbench.runner.base import Runner
from upliftbench.runner.plan import model_of
from upliftbench.runner.refusals import require_price
from upliftbench.skills.read import package_folder
from upliftbench.spec.base import exact_dollars
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.model import ModelSpec, public_model
from upliftbench.spec.options import MODEL, PACE, RunOptions
from upliftbench.spec.records import new_id
from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tasks import Task, TaskSet
from upliftbench.spec.transcript import Usage
from upliftbench.tasks.lock import lock_path
from upliftbench.tasks.read import FILE_NAMES, parse_taskset

BIAS = (
    "A model drafted these tasks from the skill, so they may favour it. Read each one, and keep "
    "only those that a user would really ask."
)
# The usual advice, a local model, would give drafts that are of no use.
WITH_NO_KEY = (
    "have your coding agent write the tasks, after "
    "`npx skills add upliftbench/upliftbench --skill upliftbench`"
)
# Without --max-cost, drafting may cost this many times its estimate.
DEFAULT_CAP = 3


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
        if all(one.name == PROBE_DRAFTS for one in folder.glob("*")):
            return folder
    file = folder / FILE_NAMES[0]
    is_open = file.is_file() and (is_starter(file) or parse_taskset(file)[0].generated)
    return folder if is_open else DRAFTS


def _require_room(out: Path) -> None:
    fix = "give --out another folder"
    require_writable(out, fix)
    require_writable(out / "graders", fix)
    require_editable(out / FILE_NAMES[0], fix)


def _keep(draft: Draft, name: str, model: ModelSpec, out: Path, options: RunOptions) -> None:
    """Add a draft to `out`. If that was locked or broken meanwhile, it goes beside --db."""
    taskset = TaskSet(
        name=f"{slug(name)}-draft",
        version=FIRST_VERSION,
        description=f"Tasks drafted by {public_model(model.label)}.",
        generated=True,
        tasks=(draft.task,),
    )
    new = NewTaskSet(taskset, draft.folders, (BIAS,))
    try:
        add_tasks(new, out)
    except (InputError, OSError) as error:
        file = write_taskset(new, options.db.parent / f"drafts-{new_id()}")
        raise InputError(f"{error}. The last draft is kept in {file}") from None


def _form_for(model: ModelSpec, runner: Runner) -> Form:
    form = SMALL
    if model.provider != "local":
        context = runner.hosts.facts(model).context
        if context is None:
            form = FULL
        elif context >= SMALLEST_FULL_CONTEXT:
            # At a character for each token of context, most of it is left for the replies.
            form = replace(FULL, characters=min(FULL.characters, context))
    return replace(form, output_tokens=runner.options.max_output_tokens or form.output_tokens)


def _announced_cap(
    wanted: Sequence[tuple[Skill, int]], form: Form, model: ModelSpec, options: RunOptions
) -> tuple[float | None, bool]:
    """Say what drafting should cost. Return its cap, and whether it is free."""
    require_price(model, options)
    calls = list(expected_calls(wanted, form))
    count = sum(share for _, share in wanted)
    work = f"{counted(count, 'task')} to draft, in about {sum(n for _, n in calls)} calls"
    price = price_of(model)
    if price is None:
        say(f"{work}. Cost: unknown, since no price is listed; give --price IN,OUT.")
        return None, False
    cost = sum(price.cost(usage) * times for usage, times in calls)
    if not cost:
        say(f"{work}. Cost: free.")
        return options.max_cost, True
    cap = options.max_cost
    if cap is None:
        # A call starts only if the most that it could cost is still under the cap.
        longest = Usage(output_tokens=form.output_tokens + (options.reasoning_tokens or 0))
        one_call = max(price.worst_cost(usage + longest) for usage, _ in calls)
        cap = ceil(100 * (DEFAULT_CAP * cost + one_call)) / 100
    say(f"{work}, capped at {exact_dollars(cap)}. Cost: about ${max(cost, 0.01):,.2f}.")
    return cap, False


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


def _summary(kept: Sequence[Task], count: int, before: int, dropped: int, out: Path) -> str:
    wrote = f"{len(kept)} of {counted(count, 'task')}"
    lines = [f"Wrote {wrote} to {out / FILE_NAMES[0]}; dropped {dropped}."]
    if before:
        lines.append(f"It now holds {before + len(kept)} tasks.")
    if len(kept) < count:
        lines.append("Drafting stopped early. The same command again adds more.")
    if held_out := [task.id for task in kept if task.split == "held-out"]:
        lines.append(f"Held out, so do not tune the skill on them: {listed(held_out)}.")
    if judged := sum(task.needs_judge for task in kept):
        lines.append(f"A judge grades part of {counted(judged, 'task')}; `taskset judge` tests it.")
    return "\n".join([*lines, BIAS])


@click.command("draft")
@click.argument("path", metavar="[SKILL]", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help=f"The task set to write or add to. By default the one from `init`, or else {DRAFTS}.",
)
@count_option
@click.option("--dry-run", is_flag=True, help="Print the cost. No model is called.")
@yes_option
@run_options(MODEL, PACE, "skill", "taskset", "select", "exclude", "max_output_tokens", "use_login")
def command(
    path: Path | None, out: Path | None, count: int, dry_run: bool, yes: bool, options: RunOptions
) -> int:
    """Have a model write real tasks for the sections of a skill that no task covers yet.

    Each is validated, and sent back for repair if need be. Use the strongest model that you have.

    \b
    Example:
      upliftbench taskset draft skills/release-notes --out tasks --model anthropic:claude-sonnet-5-5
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
    folders = [one.name for one in out.glob("graders/*")]
    _require_room(out)
    if lacking(existing):
        say("note: some tasks do not say what they cover; `taskset coverage --model` adds that")
    is_shared = len(skills) > 1 or bool(options.select) or any(task.skill for task in existing)
    kept: list[Task] = []
    with open_runner(options) as runner:
        form = _form_for(model, runner)
        cap, is_free = _announced_cap(shares(skills, existing, count), form, model, options)
        if form.is_small:
            say("note: a small model drafts only short questions, and few are usable; read each")
        if dry_run:
            return 0
        if model.provider != "local" and not model.login:
            require_key(runner.hosts.endpoint(model), otherwise=WITH_NO_KEY)
        asks = options.max_cost is None and not (yes or is_free) and sys.stdin.isatty()
        if asks and not click.confirm("Go on?", err=True):
            raise IncompleteRunError("nothing was spent")
        asker = Asker(runner, cap=cap)

        def ask(system: str, turns: Sequence[str], schema: Schema) -> str:
            most = form.output_tokens
            return asker.ask(model, system, *turns, json_schema=schema, output_tokens=most)

        image = image_of(out / FILE_NAMES[0], say)
        drafter = Drafter(form, ask, say, Destination(existing, folders, image, is_shared))
        try:
            # Each is written at once, so that nothing that was paid for can be lost.
            for draft in drafter.drafts(skills, count):
                _keep(draft, name, model, out, options)
                kept.append(draft.task)
                say(f"kept {draft.task.id}")
        except IncompleteRunError as stop:
            if not kept:
                raise
            say(f"incomplete: {stop}. Give the same command again for more tasks.")
            return EXIT_INCOMPLETE
        finally:
            if kept:
                click.echo(_summary(kept, count, len(existing), drafter.dropped, out))
                click.echo(f"Next: {_next_command(path, out, options)}")
            if asker.ledger.spent:
                say(f"Spent ${asker.ledger.spent:.4f}.")
    if not kept:
        raise InputError(f"{model.label} proposed no task that validates; try a stronger --model")
    return 0
