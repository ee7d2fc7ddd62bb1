"""Merge the databases of shards and of independent runs of one experiment."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations, count, product

from upliftbench.spec.errors import InputError
from upliftbench.spec.search import CHOSEN_AFTER
from upliftbench.store.database import Database
from upliftbench.store.plans import TAKES_TOOLS, FrozenPlan, begin_execution, freeze, get_fact, thaw
from upliftbench.store.servers import copy_servers, roles_of, servers_of
from upliftbench.store.trials import (
    AttemptRow,
    add_attempt,
    add_bets,
    add_grade,
    attempt_rows,
    bets_of,
    get_attempt,
    grades_of,
    replace_attempts,
)

_NAMES = {"at": "address", "served_by": "the model that answered"}
# By table: the columns to copy, and the join that gives its rows an experiment.
_COPIED_WHOLE = {
    "facts": ("experiment, name, value", ""),
    "second_tries": ("experiment, task", ""),
    "charges": ("id, experiment, shard, shards, usd", ""),
    "settlements": ("charge, settlements.usd", "JOIN charges ON id = charge"),
    "notes": ("id, experiment, attempt, kind, parent, time, text", ""),
}


def _settings(plan: FrozenPlan) -> dict[str, object]:
    """Return a plan's settings in one flat mapping, under the names that a message shows."""
    settings = plan.setup.model_dump(exclude={"model"}) | plan.setup.model.identity
    return settings | {"id": None, "model": plan.setup.model.id, "arms": sorted(plan.arms)}


def _difference(first: FrozenPlan, other: FrozenPlan) -> str | None:
    if first.experiment == other.experiment:
        tasks = [task for task, grader in first.graders.items() if other.graders[task] != grader]
        if tasks:
            return f'the graders or judges of {len(tasks)} of the tasks, first "{tasks[0]}"'
        return "--stop-early" if first.config.stop_early != other.config.stop_early else None
    ours, theirs = _settings(first), _settings(other)
    differences = [
        f"{_NAMES.get(name, name)} ({ours.get(name)} and {theirs.get(name)})"
        for name in ours | theirs
        if ours.get(name) != theirs.get(name)
    ]
    labels = {"skills": "the skill's files", "tasks": "the tasks or their caps"}
    differences += [
        label for part, label in labels.items() if first.parts[part] != other.parts[part]
    ]
    return ", ".join(differences)


def _require_one_model(databases: Sequence[Database], plan: FrozenPlan) -> None:
    """Refuse runs that different models answered.

    An id has no loopback port, so runs on two servers can share one.
    """
    for role, spec in roles_of(plan.setup, plan.config):
        known = []
        for db in databases:
            own = [server for server in servers_of(db, plan.experiment, role, spec) if server.own]
            if own:
                known.append((db, own))
        for (db, ours), (other, theirs) in combinations(known, 2):
            # A model that changes at one address is flagged, as it is within one run.
            if not any(
                a.has_model_of(b) or (a.address, a.listed) == (b.address, b.listed)
                for a, b in product(ours, theirs)
            ):
                raise InputError(
                    f"cannot pool {db.path} with {other.path}: their {role} {spec.id} was "
                    f"{ours[0].name} on one server, and {theirs[0].name} on the other"
                )


def _copy_replaced(
    source: Database, target: Database, experiment: str, executions: Mapping[str, str]
) -> set[str]:
    """Copy the attempts that a redo replaced, and return the ids of those that the target had.

    What either side has run again counts in neither.
    """
    replaced = attempt_rows(source, experiment, replaced=True)
    replace_attempts(target, (row.id for row in replaced))
    held = {row.id for row in attempt_rows(target, experiment, replaced=True)}
    for row in replaced:
        if row.id not in held:
            attempt = get_attempt(source, row.id)
            add_attempt(target, experiment, executions[row.id], attempt, replaced=True)
        for grade in grades_of(source, row.id):
            add_grade(target, grade)
    return held


def _copy_trials(source: Database, target: Database, experiment: str) -> None:
    """Copy the attempts and their grades. Blocks move whole, so that the arms stay paired."""
    executions = dict(source.rows("SELECT id, execution FROM attempts"))
    replaced = _copy_replaced(source, target, experiment, executions)
    # A reused trial is the one that it copies, whichever of the two a database holds.
    query = "SELECT id, coalesce(origin, id) FROM attempts WHERE experiment = ?"
    origins = dict(source.rows(query, experiment)) | dict(target.rows(query, experiment))
    replaced_origins = {origins[id] for id in replaced}

    repeat_in_target: dict[str, int] = {}  # by origin
    ids_in_target = set()
    arms_taken: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
    for row in attempt_rows(target, experiment):
        repeat_in_target[origins[row.id]] = row.repeat
        ids_in_target.add(row.id)
        # A block with only faults takes up its repeat, though none of its arms.
        arms = arms_taken[row.task, row.repeat]
        if row.ending != "fault":
            arms.add(row.arm)

    blocks: defaultdict[tuple[str, int], list[AttemptRow]] = defaultdict(list)
    for row in attempt_rows(source, experiment):
        if origins[row.id] not in replaced_origins:
            blocks[row.task, row.repeat].append(row)
    bets = {bet.repeat: bet for bet in bets_of(source, experiment)}
    places = count(
        max((bet.repeat for bet in bets_of(target, experiment)), default=CHOSEN_AFTER) + 1
    )
    for task, repeat in sorted(blocks, key=lambda block: block[::-1]):
        rows = blocks[task, repeat]
        new = [row for row in rows if origins[row.id] not in repeat_in_target]
        arms = {row.arm for row in new if row.ending != "fault"}
        # A block joins the part of it that the target has, or else takes the next free repeat.
        home = next((repeat_in_target[origins[row.id]] for row in rows if row not in new), None)
        if home is None or arms & arms_taken[task, home]:
            if repeat in bets:
                # Another search's pairs follow those that are here, in their own order.
                home = next(places)
                add_bets(target, experiment, [bets[repeat]._replace(repeat=home)])
            else:
                home = next(number for number in count(repeat) if (task, number) not in arms_taken)
        for row in new:
            attempt = get_attempt(source, row.id)
            moved = replace(attempt, trial=replace(attempt.trial, repeat=home))
            add_attempt(target, experiment, executions[row.id], moved)
        arms_taken[task, home].update(arms)
        for row in rows:
            if row in new or row.id in ids_in_target:
                for grade in grades_of(source, row.id):
                    add_grade(target, grade)


def pool(sources: Sequence[tuple[Database, FrozenPlan]], target: Database) -> None:
    """Merge runs into `target`.

    A record that two databases share counts once, and other trials become further repeats.
    """
    first_db, first = sources[0]
    for db, _ in sources:
        db.require_whole()
    for db, plan in sources[1:]:
        if difference := _difference(first, plan):
            raise InputError(
                f"cannot pool {first_db.path} with {db.path}: they differ in {difference}"
            )
    _require_one_model([*(db for db, _ in sources), target], first)
    answers = {get_fact(db, first.experiment, TAKES_TOOLS): db.path for db, _ in sources}
    if {"yes", "no"} <= answers.keys():
        raise InputError(
            f"cannot pool {answers['yes']} with {answers['no']}: the model took tools in the first "
            "alone, so the second gave it only the skill's body"
        )
    if first.config.stop_early and len({db.path.resolve() for db, _ in sources}) > 1:
        raise InputError("runs made with --stop-early cannot be pooled: each chose when to stop")
    longest_db, longest = max(sources, key=lambda source: source[1].config.repeats)
    with target.transaction():
        pooled = thaw(longest_db, longest)
        freeze(target, pooled)
        for db, _ in sources:
            if db.path.resolve() == target.path.resolve():
                continue
            _copy_trials(db, target, first.experiment)
            copy_servers(db, target, first.experiment)
            for table, (columns, join) in _COPIED_WHOLE.items():
                names = [column.rpartition(".")[2] for column in columns.split(", ")]
                query = f"SELECT {columns} FROM {table} {join} WHERE experiment = ?"
                for row in db.rows(query, first.experiment):
                    target.insert(table, dict(zip(names, row, strict=True)), once=True)
        begin_execution(target, pooled)
