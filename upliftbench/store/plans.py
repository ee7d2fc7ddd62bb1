"""Freeze a plan with all its files, and get it back."""

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import cache

from pydantic import Field

from upliftbench.skills.read import parse_skill
from upliftbench.spec.base import Value
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import (
    Arm,
    Experiment,
    Payload,
    Plan,
    PlanConfig,
    Setup,
)
from upliftbench.spec.protocol import TREATMENT, Kind
from upliftbench.spec.records import new_id, now
from upliftbench.spec.skill import PluginFiles, Skill
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet, Task
from upliftbench.spec.tier1 import TwinSummary
from upliftbench.spec.tree import Tree
from upliftbench.store.blobs import get_tree, put_tree
from upliftbench.store.database import Database
from upliftbench.store.old_formats import name_in_format_1, plan_of_today
from upliftbench.store.trials import count_trials

# The names of the facts that are stored about an experiment.
TAKES_TOOLS = "takes-tools"
NOT_REUSABLE = "not-reusable"
"""The experiment's scores chose tasks, or when to stop, so they would bias another run."""
SCREENED = "screened"
"""The experiment has extra trials of skills that seemed to hurt, which no mean may count."""
UNPRICED = "unpriced"
"""Some calls were made with no known price, so the ledger does not hold the whole cost."""


class FrozenSkill(Value):
    path: str
    tree: str
    name: str | None = Field(None, description="Null in format 1. It may come from a folder.")


class FrozenPlugin(Value):
    name: str
    folder: str
    tree: str


class FrozenTask(Value):
    task: Task
    fixture: str
    files: dict[str, str]
    grader: str
    solution: str | None = None
    context: str | None = None


class FrozenPlan(Value):
    """A plan with hashes in place of files. It keeps its ids, whatever a later release computes."""

    id: str
    experiment: str
    parts: dict[str, str]
    setup: Setup
    config: PlanConfig
    arms: dict[str, tuple[FrozenSkill, ...]]
    taskset: str
    taskset_version: str
    taskset_digest: str
    generated: bool
    locked: bool
    tasks: tuple[FrozenTask, ...]
    twins: dict[str, TwinSummary] = {}
    plugins: dict[str, tuple[FrozenPlugin, ...]] = {}

    @property
    def graders(self) -> dict[str, str]:
        return {frozen.task.id: frozen.grader for frozen in self.tasks}

    @property
    def kind(self) -> Kind:
        return self.config.kind


def _frozen_skills(db: Database, arm: Arm) -> tuple[FrozenSkill, ...]:
    return tuple(
        FrozenSkill(path=skill.path, tree=put_tree(db, skill.files), name=skill.name)
        for skill in arm.payload.skills
    )


def _frozen_plugins(db: Database, arm: Arm) -> tuple[FrozenPlugin, ...]:
    return tuple(
        FrozenPlugin(name=plugin.name, folder=plugin.folder, tree=put_tree(db, plugin.files))
        for plugin in arm.payload.plugins
    )


def _frozen_task(db: Database, loaded: LoadedTask, grader: str) -> FrozenTask:
    return FrozenTask(
        task=loaded.task,
        fixture=put_tree(db, loaded.fixture),
        files={path: put_tree(db, tree) for path, tree in loaded.files.items()},
        grader=grader,
        solution=put_tree(db, loaded.solution) if loaded.solution else None,
        context=put_tree(db, loaded.context) if loaded.context else None,
    )


def freeze(db: Database, plan: Plan) -> FrozenPlan:
    experiment = plan.experiment
    taskset = plan.experiment.taskset
    with db.transaction():
        frozen = FrozenPlan(
            id=plan.id,
            experiment=experiment.id,
            parts=experiment.parts,
            setup=experiment.setup,
            config=plan.config,
            arms={name: _frozen_skills(db, arm) for name, arm in experiment.arms.items()},
            twins={name: arm.twin for name, arm in experiment.arms.items() if arm.twin},
            plugins={
                name: _frozen_plugins(db, arm)
                for name, arm in experiment.arms.items()
                if arm.payload.plugins
            },
            taskset=taskset.name,
            taskset_version=taskset.version,
            taskset_digest=taskset.digest,
            generated=taskset.generated,
            locked=taskset.locked,
            tasks=tuple(
                _frozen_task(db, loaded, plan.graders[loaded.task.id]) for loaded in taskset.tasks
            ),
        )
        # What the id leaves out, such as a price or a local port, follows the latest command.
        # Its protocol changes only when it is run, so that a dry run changes no stored verdict.
        db.rows(
            "INSERT INTO plans VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET body = json_set(excluded.body, '$.config.protocol', protocol)",
            plan.id,
            experiment.id,
            plan.config.protocol,
            frozen.model_dump_json(),
        )
        known = db.rows("SELECT 1 FROM cells WHERE experiment = ? LIMIT 1", experiment.id)
        if plan.shares_trials and not known:
            for cell in experiment.cells():
                db.rows("INSERT INTO cells VALUES (?, ?, ?, ?)", experiment.id, *cell)
    return frozen


def _thawed(frozen: FrozenPlan, stored: FrozenSkill, files: Tree) -> Skill:
    skill = parse_skill(files, stored.path)
    return replace(skill, name=stored.name or name_in_format_1(skill, frozen.config.package.name))


def skills_measured(db: Database, frozen: FrozenPlan, names: Collection[str] = ()) -> list[Skill]:
    """Rebuild the treatment's skills, or only those of these names."""
    return [
        _thawed(frozen, stored, get_tree(db, stored.tree))
        for stored in frozen.arms.get(TREATMENT, ())
        if not (names and stored.name) or stored.name in names
    ]


def thaw(db: Database, frozen: FrozenPlan, *, exact: bool = True) -> Plan:
    """Rebuild a plan with its files.

    With `exact`, one that would now be another experiment is refused.
    """

    @cache
    def tree(digest: str | None) -> Tree:
        return get_tree(db, digest) if digest else {}

    def payload(arm: str) -> Payload:
        plugins = (PluginFiles(p.name, p.folder, tree(p.tree)) for p in frozen.plugins.get(arm, ()))
        skills = (_thawed(frozen, stored, tree(stored.tree)) for stored in frozen.arms[arm])
        return Payload(tuple(skills), tuple(plugins))

    arms = {name: Arm(name, payload(name), frozen.twins.get(name)) for name in frozen.arms}
    tasks = tuple(
        LoadedTask(
            stored.task,
            tree(stored.fixture),
            {path: tree(digest) for path, digest in stored.files.items()},
            tree(stored.solution),
            tree(stored.context),
        )
        for stored in frozen.tasks
    )
    taskset = LoadedTaskSet(
        frozen.taskset, frozen.taskset_version, tasks, frozen.generated, frozen.locked
    )
    experiment = Experiment(frozen.setup, arms, taskset)
    if exact and experiment.id != frozen.experiment:
        raise InputError(
            f"{db.path}: the plan {frozen.id} no longer gives the experiment that it froze; "
            "give its first command again, with the skill's and the tasks' own files"
        )
    return Plan(experiment, frozen.config)


def plan_body(db: Database, plan: str) -> str | None:
    """Return the plan as it is stored, for `restore_plan`."""
    rows = db.rows("SELECT body FROM plans WHERE id = ?", plan)
    return rows[0][0] if rows else None


def restore_plan(db: Database, plan: str, body: str) -> None:
    """Undo a `freeze` that gave the plan another server's address and price."""
    db.rows("UPDATE plans SET body = ? WHERE id = ?", body, plan)


def plan_by_id(db: Database, plan: str) -> FrozenPlan:
    body = plan_body(db, plan)
    if body is None:
        raise InputError(f'{db.path}: no plan "{plan}"; `run --dry-run` with this --db makes one')
    try:
        return FrozenPlan.model_validate_json(plan_of_today(db, body))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise db.damaged(f"the plan {plan} cannot be read") from None


def begin_execution(db: Database, plan: Plan) -> str:
    execution = new_id()
    row = {"id": execution, "experiment": plan.experiment.id, "plan": plan.id, "time": now()}
    db.insert("executions", row)
    db.rows(
        "UPDATE plans SET protocol = ?1, body = json_set(body, '$.config.protocol', ?1)"
        " WHERE id = ?2 AND protocol != ?1",
        plan.config.protocol,
        plan.id,
    )
    if plan.config.kind == "calibration":
        put_fact(db, plan.experiment.id, NOT_REUSABLE, "yes")
    return execution


def experiments(db: Database) -> list[str]:
    """Return the ids of the experiments that were run, the latest first."""
    query = "SELECT experiment FROM executions GROUP BY experiment ORDER BY max(seq) DESC"
    return [experiment for (experiment,) in db.rows(query)]


def last_run_at(db: Database, experiment: str) -> str:
    query = "SELECT max(time) FROM executions WHERE experiment = ?"
    return str(db.rows(query, experiment)[0][0])


def fail_execution(db: Database, execution: str) -> None:
    """Mark an execution whose settings were wrong, so its plan does not stand for the database."""
    db.rows("UPDATE executions SET failed = 1 WHERE id = ?", execution)


def plans_by_recency(db: Database, experiment: str | None = None) -> list[tuple[FrozenPlan, bool]]:
    """Return the plans that were run, each with whether it only ever failed.

    Ordinary runs come before other kinds, and then the latest comes first.
    """
    known = experiments(db)
    if not known:
        raise InputError(f"{db.path}: nothing has been run in this database yet")
    matches = [name for name in known if str(name).startswith(experiment or "")]
    if experiment and len(matches) != 1:
        raise InputError(f'{db.path}: no one experiment is "{experiment}"; use: {", ".join(known)}')
    rows = db.rows(
        "SELECT plan, experiment, min(failed) FROM executions GROUP BY plan ORDER BY max(seq) DESC"
    )
    plans = [(plan_by_id(db, id), bool(failed)) for id, owner, failed in rows if owner in matches]
    return sorted(plans, key=lambda one: one[0].kind != "run")


def latest_plan(
    db: Database,
    experiment: str | None = None,
    has_result: Callable[[FrozenPlan], bool] | None = None,
) -> FrozenPlan:
    """Return the plan that stands for a database, or for one experiment of it.

    That is the latest ordinary run with a result. Only without one is it a probe, a calibration,
    a study or a run that failed. The start of an experiment's id is enough.
    """
    plans = plans_by_recency(db, experiment)
    has_result = has_result or (lambda plan: count_trials(db, plan.experiment) > 0)
    if len(plans) > 1:
        for plan, failed in plans:
            if not failed and has_result(plan):
                return plan
    latest, _ = plans[0]
    return latest


def _last_plan(db: Database, experiment: str) -> FrozenPlan:
    query = "SELECT plan FROM executions WHERE experiment = ? ORDER BY seq DESC LIMIT 1"
    return plan_by_id(db, db.rows(query, experiment)[0][0])


def get_fact(db: Database, experiment: str, name: str) -> str | None:
    """Return something that was learnt while running, such as whether the model takes tools."""
    rows = db.rows("SELECT value FROM facts WHERE experiment = ? AND name = ?", experiment, name)
    return rows[0][0] if rows else None


def put_fact(db: Database, experiment: str, name: str, value: str) -> None:
    db.insert("facts", {"experiment": experiment, "name": name, "value": value}, once=True)


def plans_run(db: Database) -> list[FrozenPlan]:
    """Return the last plan of each experiment, the latest first."""
    return [_last_plan(db, experiment) for experiment in experiments(db)]
