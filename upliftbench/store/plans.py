"""Freeze a plan with all its files, and get it back."""

from functools import cache

from upliftbench.skills.read import parse_skill
from upliftbench.spec.base import Value
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Experiment, Plan, Setup, Terms
from upliftbench.spec.records import new_id, now
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet, Task
from upliftbench.spec.tree import Tree
from upliftbench.store.blobs import get_tree, put_tree
from upliftbench.store.database import Database

TAKES_TOOLS = "takes-tools"
UNPRICED = "unpriced"
"""Some calls were made with no known price, so the ledger does not hold the whole cost."""
_SIDE_COMMANDS = ("upliftbench probe ", "upliftbench taskset calibrate ")


class FrozenSkill(Value):
    path: str
    tree: str


class FrozenTask(Value):
    task: Task
    fixture: str
    files: dict[str, str]
    grader: str


class FrozenPlan(Value):
    """A plan with hashes in place of files. It keeps its ids, whatever a later release computes."""

    id: str
    experiment: str
    parts: dict[str, str]
    setup: Setup
    terms: Terms
    arms: dict[str, tuple[FrozenSkill, ...]]
    taskset: str
    taskset_version: str
    taskset_digest: str
    generated: bool
    locked: bool
    tasks: tuple[FrozenTask, ...]

    @property
    def graders(self) -> dict[str, str]:
        return {frozen.task.id: frozen.grader for frozen in self.tasks}


def freeze(db: Database, plan: Plan) -> FrozenPlan:
    experiment, taskset = plan.experiment, plan.experiment.taskset
    with db.transaction():
        frozen = FrozenPlan(
            id=plan.id,
            experiment=experiment.id,
            parts=experiment.parts,
            setup=experiment.setup,
            terms=plan.terms,
            arms={
                arm: tuple(FrozenSkill(path=s.path, tree=put_tree(db, s.files)) for s in skills)
                for arm, skills in experiment.arms.items()
            },
            taskset=taskset.name,
            taskset_version=taskset.version,
            taskset_digest=taskset.digest,
            generated=taskset.generated,
            locked=taskset.locked,
            tasks=tuple(
                FrozenTask(
                    task=loaded.task,
                    fixture=put_tree(db, loaded.fixture),
                    files={path: put_tree(db, tree) for path, tree in loaded.files.items()},
                    grader=plan.graders[loaded.task.id],
                )
                for loaded in taskset.tasks
            ),
        )
        # What the id leaves out, such as a price or a local port, follows the latest command.
        db.rows(
            "INSERT INTO plans VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET body = excluded.body",
            *(plan.id, experiment.id, plan.terms.protocol, frozen.model_dump_json()),
        )
    return frozen


def thaw(db: Database, frozen: FrozenPlan) -> Plan:
    @cache
    def tree(digest: str) -> Tree:
        return get_tree(db, digest)

    arms = {
        arm: tuple(parse_skill(tree(skill.tree), skill.path) for skill in skills)
        for arm, skills in frozen.arms.items()
    }
    tasks = tuple(
        LoadedTask(t.task, tree(t.fixture), {path: tree(d) for path, d in t.files.items()})
        for t in frozen.tasks
    )
    taskset = LoadedTaskSet(
        frozen.taskset, frozen.taskset_version, tasks, frozen.generated, frozen.locked
    )
    return Plan(Experiment(frozen.setup, arms, taskset), frozen.terms)


def plan_by_id(db: Database, plan: str) -> FrozenPlan:
    rows = db.rows("SELECT body FROM plans WHERE id = ?", plan)
    if not rows:
        raise InputError(f'{db.path}: no plan "{plan}"; `run --dry-run` with this --db makes one')
    return FrozenPlan.model_validate_json(rows[0][0])


def begin_execution(db: Database, plan: Plan) -> str:
    execution = new_id()
    row = {"id": execution, "experiment": plan.experiment.id, "plan": plan.id, "time": now()}
    db.insert("executions", row)
    return execution


def experiments(db: Database) -> list[str]:
    """Those that were run, the latest first."""
    query = "SELECT experiment FROM executions GROUP BY experiment ORDER BY max(seq) DESC"
    return [experiment for (experiment,) in db.rows(query)]


def latest_plan(db: Database, experiment: str | None = None) -> FrozenPlan:
    """The plan last run, of all or of one experiment. The start of an id is enough.

    A probe or a calibration is the latest of all only in a database that holds nothing else.
    """
    known = experiments(db)
    if not known:
        raise InputError(f"{db.path}: nothing has been run in this database yet")
    if not experiment:
        latest_first = db.rows("SELECT plan FROM executions GROUP BY plan ORDER BY max(seq) DESC")
        plans = (plan_by_id(db, plan) for (plan,) in latest_first)
        runs = (plan for plan in plans if not (plan.terms.command or "").startswith(_SIDE_COMMANDS))
        return next(runs, None) or _last_plan(db, known[0])
    matches = [name for name in known if name.startswith(experiment)]
    if len(matches) != 1:
        raise InputError(f'{db.path}: no one experiment is "{experiment}"; use: {", ".join(known)}')
    return _last_plan(db, matches[0])


def _last_plan(db: Database, experiment: str) -> FrozenPlan:
    query = "SELECT plan FROM executions WHERE experiment = ? ORDER BY seq DESC LIMIT 1"
    return plan_by_id(db, db.rows(query, experiment)[0][0])


def get_fact(db: Database, experiment: str, name: str) -> str | None:
    """Something learnt while running, such as whether the model takes tools."""
    rows = db.rows("SELECT value FROM facts WHERE experiment = ? AND name = ?", experiment, name)
    return rows[0][0] if rows else None


def put_fact(db: Database, experiment: str, name: str, value: str) -> None:
    db.insert("facts", {"experiment": experiment, "name": name, "value": value}, once=True)


def plans_run(db: Database) -> list[FrozenPlan]:
    """The last plan of each experiment, the latest first."""
    return [_last_plan(db, experiment) for experiment in experiments(db)]
