"""Find second tries in a database's history.

Whoever keeps the trials that went well, and tries the others again, turns luck into uplift. So
trials that may have been kept for their scores are not reused, or else the card is flagged.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from math import inf
from typing import NamedTuple

from upliftbench.spec.protocol import BASELINE, TREATMENT
from upliftbench.spec.tasks import LoadedTask
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, FrozenTask, plans_run

MADE = "coalesce((SELECT seq FROM attempts WHERE id = a.origin), a.seq)"
"""SQL for when the attempt `a` was made, as a row number. A copy is as old as its original."""


def _as_seen(frozen: FrozenTask) -> list[object]:
    verifier_files = frozen.files if frozen.task.verifier else {}
    settings = LoadedTask(frozen.task).as_seen(resolved=True)
    return [settings, frozen.fixture, frozen.context, verifier_files]


def _skill_names(plan: FrozenPlan) -> set[str | None]:
    return {skill.name for skill in plan.arms.get(TREATMENT, ())}


def _related(db: Database, plan: FrozenPlan) -> Iterator[FrozenPlan]:
    """Yield the other runs that bear on this plan.

    They share a cell with it, or tried its skill and model on a task set of the same name.
    """
    sharing = db.rows(
        "SELECT DISTINCT other.experiment FROM cells AS own JOIN cells AS other USING (cell)"
        " WHERE own.experiment = ?",
        plan.experiment,
    )
    for other in plans_run(db):
        is_alike = (
            other.kind == "run"
            and other.taskset == plan.taskset
            and other.setup.model.identity == plan.setup.model.identity
            and other.setup.harness == plan.setup.harness
            and not _skill_names(other).isdisjoint(_skill_names(plan))
        )
        if other.experiment != plan.experiment and (is_alike or (other.experiment,) in sharing):
            yield other


class _Run(NamedTuple):
    kept: set[str]
    """Its tasks that the new plan has unchanged."""
    began: dict[str, int]
    """For each task that had a result, its first attempt's row number."""
    ended: int
    """The row number of its last attempt."""


def first_reusable(db: Database, plan: FrozenPlan) -> float:
    """Return the row number of the first attempt that the plan may reuse, or infinity.

    A task that had a result, and is now dropped or changed, bars every trial made until then.
    Reuse begins again with a later run of all the tasks that were tried and are still here.
    """
    ours = {frozen.task.id: _as_seen(frozen) for frozen in plan.tasks}
    runs = []
    for other in _related(db, plan):
        rows = db.rows(
            "SELECT task, min(seq), max(seq) FROM attempts"
            " WHERE experiment = ? AND ending != 'fault' GROUP BY task",
            other.experiment,
        )
        if rows:
            kept = {one.task.id for one in other.tasks if ours.get(one.task.id) == _as_seen(one)}
            began = {task: first for task, first, _ in rows}
            runs.append(_Run(kept, began, max(last for *_, last in rows)))
    barred_until = max((run.ended for run in runs if run.began.keys() - run.kept), default=0)
    if not barred_until:
        return 0
    tried: set[str] = set()
    for run in runs:
        tried |= {task for task in run.kept if run.began.get(task, inf) <= barred_until}
    starts = (min(run.began.values()) for run in runs if tried <= run.kept)
    return min((start for start in starts if start > barred_until), default=inf)


def note_second_tries(db: Database, plan: FrozenPlan, sources: Collection[str]) -> None:
    """Record the tasks that get new trials while those of others were kept from `sources`."""
    experiment = plan.experiment
    first_made = dict(
        db.rows(
            f"SELECT task, min({MADE}) FROM attempts AS a"
            " WHERE experiment = ? AND arm != ? AND ending != 'fault' GROUP BY task",
            experiment,
            BASELINE,
        )
    )
    tries = f"""
        SELECT a.task, {MADE} FROM cells AS own JOIN cells AS other USING (task, arm)
        JOIN attempts AS a USING (task, arm)
        WHERE own.experiment = ? AND a.experiment = other.experiment
          AND a.arm != ? AND a.ending != 'fault'"""
    since = first_reusable(db, plan)
    redone = db.rows(f"{tries} AND a.replaced AND other.cell = own.cell", experiment, BASELINE)
    tasks = {task for task, made in redone if made >= since}
    for source in sources:
        # These met another version of their skill, as when one skill of a package is edited.
        edited = db.rows(
            f"{tries} AND other.experiment = ? AND other.cell != own.cell",
            experiment,
            BASELINE,
            source,
        )
        tasks |= {task for task, made in edited if made < first_made.get(task, inf)}
        inherited = db.rows(
            "SELECT DISTINCT task FROM second_tries JOIN attempts USING (experiment, task)"
            " WHERE experiment = ? AND arm != ?"
            " AND coalesce(origin, id) IN (SELECT origin FROM attempts WHERE experiment = ?)",
            source,
            BASELINE,
            experiment,
        )
        tasks |= {task for (task,) in inherited}
    for task in tasks:
        db.insert("second_tries", {"experiment": experiment, "task": task}, once=True)


def tasks_run_again(db: Database, experiment: str) -> set[str]:
    """Return the tasks that `runs redo` ran again, or that had new trials beside reused ones."""
    rows = db.rows(
        "SELECT task FROM attempts WHERE experiment = ?1 AND replaced"
        " UNION SELECT task FROM second_tries WHERE experiment = ?1",
        experiment,
    )
    return {task for (task,) in rows}


class _Graded(NamedTuple):
    task: str
    execution: str
    scores: dict[str, float]
    """The attempt's scores by grader, in the order in which the graders first scored it."""


def tasks_graded_again(db: Database, plan: FrozenPlan) -> set[str]:
    """Return the tasks whose scores an edited grader changed, while others kept their graders.

    A new judge changes only the judged tasks, so these are compared with each other.
    """
    graders = plan.graders
    scored = """FROM grades JOIN attempts ON attempts.id = attempt
        WHERE experiment = ? AND score IS NOT NULL AND NOT replaced"""
    used = db.rows(f"SELECT DISTINCT task, grader {scored}", plan.experiment)
    if all(graders[task] == grader for task, grader in used):
        return set()
    attempts: dict[str, _Graded] = {}
    for attempt, task, execution, grader, score in db.rows(
        f"SELECT attempt, task, execution, grader, score {scored} ORDER BY grades.seq",
        plan.experiment,
    ):
        attempts.setdefault(attempt, _Graded(task, execution, {})).scores[grader] = score
    # By execution and task: how many graders came before the present one.
    edits: defaultdict[str, dict[str, int]] = defaultdict(dict)
    moved = set()
    for task, execution, scores in attempts.values():
        if graders[task] in scores:
            edits[execution][task] = list(scores).index(graders[task])
            if len(set(scores.values())) > 1:
                moved.add(task)
    judged = {frozen.task.id for frozen in plan.tasks if frozen.task.needs_judge}
    order = [id for (id,) in db.rows("SELECT id FROM executions ORDER BY seq") if id in edits]
    again = set()
    for execution, counts in edits.items():
        # An edit of every grader also reached the answers of earlier executions, so compare those.
        older = order[: order.index(execution)] if execution in order else []
        peers = [(task, n) for name in (*older, execution) for task, n in edits[name].items()]
        fewest = min(count for _, count in peers)
        fewest_judged = min((count for task, count in peers if task in judged), default=0)
        for task, count in counts.items():
            shared_edits = fewest_judged if task in judged else fewest
            if count > shared_edits:
                again.add(task)
    return again & moved
