"""Take trials from a database's earlier runs, as a build cache takes results.

A trial can stand in another run if its cell is the same: all that the agent saw and ran under.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from upliftbench.spec.base import content_hash
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.protocol import BASELINE
from upliftbench.spec.search import CHOSEN_AFTER
from upliftbench.store.database import Database
from upliftbench.store.plans import NOT_REUSABLE, TAKES_TOOLS, get_fact, plan_by_id, put_fact
from upliftbench.store.second_tries import MADE, first_reusable, note_second_tries

Maker = tuple[str | None, str | None]
"""The model id that the provider reported, and the harness's version."""


class Earlier(NamedTuple):
    id: str
    origin: str
    """The id of the attempt that was really made, of which this may be a copy."""
    experiment: str
    maker: Maker
    needs_grade: bool
    made: int
    """The row number of the attempt that was really made."""


class _Candidate(NamedTuple):
    """A row of `_CANDIDATES`."""

    task: str
    arm: str
    repeat: int
    id: str
    origin: str
    experiment: str
    model: str | None
    harness_version: str | None
    finished: int
    graders: str | None
    """The graders that have scored it, joined by commas."""
    made: int


_CANDIDATES = f"""
    SELECT a.task, a.arm, a.repeat, a.id, coalesce(a.origin, a.id), a.experiment, a.model,
           a.harness_version, a.ending = 'finished',
           (SELECT group_concat(grader) FROM grades WHERE attempt = a.id AND score IS NOT NULL),
           {MADE}
    FROM cells AS own
    JOIN cells AS other ON other.cell = own.cell AND other.arm = own.arm
    JOIN attempts AS a ON (a.experiment, a.task, a.arm) = (other.experiment, other.task, other.arm)
    WHERE own.experiment = ? AND other.experiment != own.experiment
      AND a.ending != 'fault' AND NOT a.replaced AND a.repeat <= {CHOSEN_AFTER}
      AND other.experiment NOT IN (SELECT experiment FROM facts WHERE name = ?)
    ORDER BY a.seq DESC"""
_BESIDE_A_REDO = """
    SELECT coalesce(origin, id) FROM attempts
    WHERE experiment IN (SELECT experiment FROM attempts WHERE replaced)"""


def _candidates(db: Database, plan: Plan) -> list[tuple[Trial, Earlier]]:
    """Return the earlier trials that could stand in this plan, the latest first.

    A task that was run again gives none, since its scores chose it.
    """
    experiment = plan.experiment.id
    rows = [_Candidate(*row) for row in db.rows(_CANDIDATES, experiment, NOT_REUSABLE)]
    if not rows:
        return []
    since = first_reusable(db, plan_by_id(db, plan.id))
    redone = db.rows("SELECT experiment, task, coalesce(origin, id) FROM attempts WHERE replaced")
    held = db.rows("SELECT coalesce(origin, id) FROM attempts WHERE experiment = ?", experiment)
    barred = {origin for _, _, origin in redone} | {origin for (origin,) in held}
    redone_tasks = {(source, task) for source, task, _ in redone}
    experiments = {experiment, *(row.experiment for row in rows)}
    takes_tools = {name: get_fact(db, name, TAKES_TOOLS) for name in experiments}
    found = []
    for row in rows:
        if row.made < since or row.origin in barred or (row.experiment, row.task) in redone_tasks:
            continue
        if {takes_tools[row.experiment], takes_tools[experiment]} == {"yes", "no"}:
            continue
        is_graded = plan.graders[row.task] in (row.graders or "").split(",")
        needs_grade = bool(row.finished) and not is_graded
        maker = (row.model, row.harness_version)
        earlier = Earlier(row.id, row.origin, row.experiment, maker, needs_grade, row.made)
        found.append((Trial(row.task, row.arm, row.repeat), earlier))
    return found


def own_maker(db: Database, experiment: str) -> Maker | None:
    """Return what made the experiment's latest trial.

    Return None until a trial that counts has named its model.
    """
    query = "SELECT model, harness_version FROM attempts WHERE experiment = ? AND ending != 'fault'"
    rows = db.rows(f"{query} AND model IS NOT NULL ORDER BY seq DESC LIMIT 1", experiment)
    return (rows[0][0], rows[0][1]) if rows else None


def _is_same(maker: Maker, other: Maker) -> bool:
    """Whether two makers agree wherever both are known.

    A refusal by the provider's filter names no model.
    """
    return all(a == b or None in (a, b) for a, b in zip(maker, other, strict=True))


def reusable(db: Database, plan: Plan, wanted: Collection[Trial]) -> dict[Trial, Earlier]:
    """Find earlier trials that can stand for the wanted ones.

    A baseline trial is reused by itself. A block's other arms are reused together or not at all.
    """
    if not (wanted and plan.shares_trials) or plan.experiment.setup.fresh:
        return {}
    missing = set(wanted)
    candidates = [(trial, one) for trial, one in _candidates(db, plan) if trial in missing]
    latest = next((one.maker for _, one in candidates if one.maker[0]), (None, None))
    maker = own_maker(db, plan.experiment.id) or latest
    candidates = [(trial, one) for trial, one in candidates if _is_same(maker, one.maker)]
    # Of two tries at a trial the first stands, and its latest copy has the most grades.
    candidates.sort(key=lambda candidate: (candidate[0].arm == BASELINE, candidate[1].made))
    blocks: defaultdict[tuple[str, int, str], dict[Trial, Earlier]] = defaultdict(dict)
    for trial, one in candidates:
        blocks[trial.task, trial.repeat, one.experiment][trial] = one
    compared = plan.experiment.arms.keys() - {BASELINE}
    found: dict[Trial, Earlier] = {}
    for block in blocks.values():
        if compared <= {trial.arm for trial in block} and found.keys().isdisjoint(block):
            found |= block
    # A run with a redo kept its other baselines for their scores, so new ones are run instead.
    left_standing = {origin for (origin,) in db.rows(_BESIDE_A_REDO)} if blocks else set()
    for trial, one in candidates:
        if trial.arm == BASELINE and one.origin not in left_standing:
            found.setdefault(trial, one)
    # After `pool` has renumbered repeats, one attempt can stand under two of them.
    return found if len({one.origin for one in found.values()}) == len(found) else {}


def _columns_except(db: Database, table: str, *left_out: str) -> str:
    names = [name for _, name, *_ in db.rows(f"PRAGMA table_info({table})")]
    return ", ".join(name for name in names if name not in left_out)


def reuse(db: Database, plan: Plan, found: Mapping[Trial, Earlier]) -> None:
    """Copy the attempts and their grades. A copy's id is the same in any database, for `pool`."""
    experiment = plan.experiment.id
    attempt_columns = _columns_except(db, "attempts", "seq", "id", "experiment", "origin")
    grade_columns = _columns_except(db, "grades", "seq", "id", "attempt")
    with db.transaction():
        for one in reversed(list(found.values())):
            copy = content_hash([one.origin, experiment])[:16]
            db.rows(
                f"INSERT INTO attempts (id, experiment, origin, {attempt_columns})"
                f" SELECT ?, ?, ?, {attempt_columns} FROM attempts WHERE id = ?",
                copy,
                experiment,
                one.origin,
                one.id,
            )
            db.rows(
                f"INSERT INTO grades (id, attempt, {grade_columns})"
                f" SELECT substr(id, 1, 16) || ?1, ?1, {grade_columns} FROM grades"
                " WHERE attempt = ?2 ORDER BY seq",
                copy,
                one.id,
            )
        for source in {one.experiment for one in found.values()}:
            if takes_tools := get_fact(db, source, TAKES_TOOLS):
                put_fact(db, experiment, TAKES_TOOLS, takes_tools)
        if sources := {one.experiment for trial, one in found.items() if trial.arm != BASELINE}:
            note_second_tries(db, plan_by_id(db, plan.id), sources)


def reused_trials(db: Database, experiment: str) -> dict[Trial, str]:
    """Return the experiment's reused trials, each with the execution that made it."""
    query = "SELECT task, arm, repeat, execution FROM attempts WHERE experiment = ?"
    rows = db.rows(f"{query} AND origin IS NOT NULL AND NOT replaced", experiment)
    return {Trial(*trial): execution for *trial, execution in rows}
