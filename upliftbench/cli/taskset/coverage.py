"""`upliftbench taskset coverage`: which sections of a skill have tasks, and which have none."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import click

from upliftbench.authoring.coverage import SKILL_CHARACTERS, lacking, propose, with_covers
from upliftbench.authoring.validate import unknown_covers
from upliftbench.cli.options import format_option, say, screen
from upliftbench.cli.run_options import run_options, typed
from upliftbench.cli.running import configured_tasks
from upliftbench.cli.taskset import skill_holding
from upliftbench.files.writing import require_editable
from upliftbench.render.plain import counted, one_line
from upliftbench.render.tasksets import coverage_json, coverage_text
from upliftbench.runner.arms import chosen_skills
from upliftbench.runner.ask import Asker
from upliftbench.runner.base import Runner
from upliftbench.runner.plan import model_of
from upliftbench.scope.tasks import TaskFile, task_files
from upliftbench.skills.covers import coverage, tasks_of, with_clear_covers
from upliftbench.skills.read import package_folder, read_package
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import MODEL, PACE, RunOptions
from upliftbench.spec.reports import Coverage
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task
from upliftbench.tasks.read import SHIPPED, find_taskset, parse_taskset


def _tasks_in(file: TaskFile) -> list[Task]:
    tasks = parse_taskset(file.path)[0].tasks
    owner = file.owner.name if file.owner else None
    return [task.model_copy(update={"skill": task.skill or owner}) for task in tasks]


def _write(file: Path, proposals: Mapping[str, Sequence[str]], model: str) -> None:
    """Add the proposals to the file. If that fails, print them, since they were paid for."""
    try:
        file.write_bytes(with_covers(file, proposals, model))
    except (InputError, OSError):
        for task, entries in proposals.items():
            say(one_line(f"{task}: {', '.join(entries)}", None))
        raise
    tasks = counted(len(proposals), "task")
    say(f"Wrote `covers` for {tasks} into {file}. A model chose them, so read them.")


def _add_covers(
    files: Sequence[TaskFile], skills: Sequence[Skill], is_alone: bool, options: RunOptions
) -> None:
    model = model_of(options)
    due = {}
    for file in files:
        tasks = lacking(_tasks_in(file))
        ids = {task.id for skill in skills for task in tasks_of(skill, tasks, is_alone=is_alone)}
        if ids:
            due[file.path] = [task for task in tasks if task.id in ids]
            if file.path.is_relative_to(SHIPPED):
                raise InputError.at(file.path, None, "is a shipped set; give the path of a copy")
            require_editable(file.path, "give the path of a copy")
            # Try the edit first, so that a file that cannot take it costs no call.
            with_covers(file.path, dict.fromkeys(ids, ("A trial",)), model.label)
    if not due:
        say("No task lacks `covers`, so no model was asked.")
        return
    with Runner(options, say) as runner:
        asker = Asker(runner)
        # At two or three characters a token, this leaves over half of a small context free.
        room = min(runner.hosts.facts(model).context or SKILL_CHARACTERS, SKILL_CHARACTERS)

        def ask(system: str, question: str, schema: dict[str, object]) -> str:
            return asker.ask(model, system, question, json_schema=schema, output_tokens=300)

        for path, tasks in due.items():
            say(f"Asking {model.label} about {counted(len(tasks), 'task')} of {path}")
            proposals = {}
            try:
                for task in tasks:
                    if (entries := propose(task, skills, ask, room)) is not None:
                        proposals[task.id] = entries
            finally:  # what was paid for is kept, whatever stopped the asking
                if proposals:
                    _write(path, proposals, model.label)
            if missed := len(tasks) - len(proposals):
                say(f"warning: no usable answer for {counted(missed, 'task')}")
        if asker.ledger.spent:
            say(f"Spent ${asker.ledger.spent:.4f}.")


@click.command("coverage")
@click.argument("path", required=False)
@format_option("json")
@run_options(MODEL, PACE, "skill", "taskset", "select", "exclude", "use_login")
def command(path: str | None, format: str, options: RunOptions) -> None:
    """List each section and reference file with its tokens and the tasks that cover it.

    That calls no model. With --model, one proposes `covers` for the tasks that lack it, and it is
    written into the task file.

    \b
    Examples:
      upliftbench taskset coverage evals --skill skills/release-notes
      upliftbench taskset coverage evals --model anthropic:claude-sonnet-5-5
    """
    if path and typed("taskset"):
        raise InputError("PATH and --taskset both name a task set; keep one")
    configured = None if path else configured_tasks(options)
    named = path or (None if configured else options.taskset)
    file = find_taskset(named) if named else None
    holder = skill_holding(file) if file and not typed("skill") else None
    folder = holder or options.skill or Path()
    package = read_package(folder, options.exclude)
    skills = chosen_skills(folder, options, package)
    if file:
        files = [TaskFile(file)]
    else:
        files = task_files(package_folder(folder), package.skills, configured, every_one=False)
    for one in files:
        if one.is_imported:
            say(f"note: {one.path} cannot hold `covers`; `upliftbench taskset import` converts it")
    files = [one for one in files if not one.is_imported]
    is_alone = len(package.skills) == 1
    # A model that only upliftbench.yaml names must not make a free command a paid one.
    if typed("model"):
        _add_covers(files, skills, is_alone, options)
    tasks = [task for one in files for task in _tasks_in(one)]
    met = {id(task) for skill in skills for task in tasks_of(skill, tasks, is_alone=is_alone)}
    tasks = [task for task in tasks if id(task) in met]
    clear = with_clear_covers(tasks, package.skills)
    found = Coverage(
        sections=tuple(
            row
            for skill in skills
            for row in coverage(skill, tasks_of(skill, clear, is_alone=is_alone))
        ),
        tasks_without_covers=tuple(task.id for task in tasks if not task.covers),
    )
    for task in tasks:
        for problem in unknown_covers(task, package.skills):
            say(one_line(f'warning: task "{task.id}": {problem}', None))
    click.echo(
        coverage_json(found) if format == "json" else coverage_text(found, screen()["width"])
    )
