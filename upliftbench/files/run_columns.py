"""The trial CSV's columns about the run itself: how it ended, and how its trials must be read.

Scores alone show neither an early stop nor which trials were chosen, so without these columns the
intervals would be too narrow. Each row has its own copy, so that rows can be sorted.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from pydantic import Field, TypeAdapter, ValidationError

from upliftbench.files.tables import Row, shown
from upliftbench.spec.base import Value
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.options import MAX_TRIALS
from upliftbench.spec.tier1 import Edit, Flag, LeftOut, Screen, Tier1, TwinSummary

RunEnding = Literal["finished", "unfinished", "stopped-early"]
RUN_COLUMNS = ("run_ending", "run_design", "run_skill", "run_tasks_left")
# A spreadsheet's cell holds 32,767 characters, so a long list goes on in the next rows.
TASKS_IN_A_CELL = 200
MOST_LEFT_OUT = 3
_SAVE_AGAIN = "restore the run_ columns, or write the file again with --save"


class DesignCell(Value):
    """The cell `run_design`, which is JSON."""

    experiment: str | None = None
    stop_early_repeats: int | None = Field(None, ge=1, description="As planned.")
    edit: Edit | None = None
    unedited_since: str | None = None
    left_out: tuple[LeftOut, ...] = Field((), description="The first few, which stop any gate.")
    screen: Screen | None = None
    unmatched_twin: TwinSummary | None = None
    flags: tuple[Flag, ...] = ()


@dataclass(frozen=True)
class RunFacts:
    """What a trial CSV says of its run, beyond the trials.

    `ending` is None for trials that are not ours, or that an earlier release saved.
    """

    ending: RunEnding | None = None
    design: DesignCell = field(default_factory=DesignCell)
    skills: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The ids of each skill's tasks."""
    planned_tasks: Sequence[str] = ()
    """With --stop-early, the order of the blocks follows from these and the experiment's id."""

    @classmethod
    def of(cls, card: Card) -> "RunFacts":
        run = card.tier1
        if not run:
            return cls()
        is_unmatched = run.twin and "twin-unmatched" in run.flags
        design = DesignCell(
            experiment=run.experiment,
            stop_early_repeats=run.sequence.repeats if run.sequence else None,
            edit=_as_asked(run.edit) if run.edit else None,
            unedited_since=run.unedited_since,
            left_out=tuple(one.without_detail for one in run.left_out[:MOST_LEFT_OUT]),
            screen=run.screen,
            unmatched_twin=run.twin if is_unmatched else None,
            flags=run.flags_beyond_the_trials,
        )
        skills = {row.name: row.tasks for row in run.skills}
        return cls(_ending(run), design, skills, run.sequence.tasks if run.sequence else ())


UNKNOWN_RUN = RunFacts()


def _as_asked(edit: Edit) -> Edit:
    """Return the edit's question without its result, cut to fit a cell.

    An unedited skill that the cell has no room for is judged as an edited one, which is stricter.
    """
    unedited = edit.unedited[:TASKS_IN_A_CELL]
    return Edit(
        against=edit.against, margin_pp=edit.margin_pp, unedited=unedited, budget=edit.budget
    )


def _ending(run: Tier1) -> RunEnding | None:
    if "stopped-early" in run.flags:
        return "stopped-early"
    if not run.experiment:
        return None
    return "unfinished" if "partial" in run.flags else "finished"


class RunCells(NamedTuple):
    ending: str = ""
    design: str = ""
    skill: str = ""
    tasks_left: str = ""

    @classmethod
    def of(cls, row: Row, known: dict[object, "RunCells"]) -> "RunCells":
        """Read a row's cells.

        `known` keeps what earlier rows' cells meant, since a large file repeats them.
        """
        raw = tuple(map(row.cells.get, RUN_COLUMNS))
        if raw not in known:
            ending, design, skill, tasks_left = map(row.text, RUN_COLUMNS)
            known[raw] = cls(ending.casefold(), design, skill, tasks_left)
        return known[raw]


def run_cells(facts: RunFacts, tasks: Sequence[str]) -> Iterator[RunCells]:
    """Yield the cells of each row, given each row's task."""
    design = facts.design.model_dump_json(
        exclude_defaults=True, exclude={"unmatched_twin": {"left_out"}}
    )
    owners = {task: skill for skill, own in facts.skills.items() for task in own}
    tasks_left = sorted(set(facts.planned_tasks).difference(tasks))
    size = max(TASKS_IN_A_CELL, len(tasks_left) // max(len(tasks), 1) + 1)
    for row, task in enumerate(tasks):
        part = tasks_left[row * size : (row + 1) * size]
        listed = json.dumps(part, ensure_ascii=False) if part else ""
        yield RunCells(facts.ending or "", design, owners.get(task, ""), listed)


def _ending_and_design(
    path: Path, line: int, ending: str, text: str
) -> tuple[RunEnding | None, DesignCell]:
    endings: dict[str, RunEnding | None] = {name: name for name in get_args(RunEnding)}
    endings[""] = None
    if ending not in endings:
        fix = f"write one of {', '.join(get_args(RunEnding))}, or rename this column"
        raise InputError.at(path, line, f"run_ending is {shown(ending)}; {fix}")
    try:
        design = DesignCell.model_validate_json(text or "{}")
    except ValidationError:
        problem = "run_design is not one that this release wrote"
        raise InputError.at(path, line, f"{problem}; {_SAVE_AGAIN}") from None
    if ending == "stopped-early" and not (design.experiment and design.stop_early_repeats):
        problem = "the run stopped early, and run_design lacks its plan"
        raise InputError.at(path, line, f"{problem}; {_SAVE_AGAIN}")
    return endings[ending], design


def _of_all_rows(
    path: Path, first_lines: Mapping[tuple[str, str], int]
) -> tuple[RunEnding | None, DesignCell]:
    """Return the ending and the design that hold for the whole file.

    Rows of several runs may share a file only if each is an ordinary, finished run.
    """
    found = {_ending_and_design(path, line, *cells): line for cells, line in first_lines.items()}
    if len(found) == 1:
        return next(iter(found))
    for (ending, design), line in found.items():
        plain = DesignCell(experiment=design.experiment, flags=design.flags)
        if ending not in (None, "finished") or design != plain:
            problem = "this row's run_ending or run_design differs from other rows'"
            raise InputError.at(path, line, f"{problem}; save each run in a file of its own")
    flags = dict.fromkeys(flag for _, design in found for flag in design.flags)
    return None, DesignCell(flags=tuple(flags))


def read_facts(path: Path, rows: Iterable[tuple[int, str, RunCells]]) -> RunFacts:
    """Read what the rows say of their run. `rows` has each row's line, task and cells."""
    first_lines: dict[tuple[str, str], int] = {}
    skills: dict[str, set[str]] = {}
    tasks: set[str] = set()
    for line, task, cells in rows:
        first_lines.setdefault((cells.ending, cells.design), line)
        tasks.add(task)
        if cells.skill:
            skills.setdefault(cells.skill, set()).add(task)
        if cells.tasks_left:
            try:
                tasks.update(TypeAdapter(list[str]).validate_json(cells.tasks_left))
            except ValidationError:
                problem = "run_tasks_left is not a JSON list of tasks"
                raise InputError.at(path, line, f"{problem}; {_SAVE_AGAIN}") from None
    ending, design = _of_all_rows(path, first_lines)
    if len(tasks) * (design.stop_early_repeats or 0) > MAX_TRIALS:
        raise InputError.at(path, None, f"run_design plans too many trials; {_SAVE_AGAIN}")
    planned = tuple(sorted(tasks)) if design.stop_early_repeats else ()
    return RunFacts(ending, design, {name: sorted(own) for name, own in skills.items()}, planned)
