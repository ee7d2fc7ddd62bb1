"""A study's data.csv. Each cohort, model and activation in it gets a card of its own."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from upliftbench.analysis.foreign.cohort import Cohort
from upliftbench.files.tables import TRUTH, Row, column_names, header_of, read_rows, shown
from upliftbench.spec.base import phrase
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT, Activation
from upliftbench.spec.records import Status, TrialResult

REQUIRED = ("scenario", "arm", "rep")
FIRST_COLUMNS = ("skill_rev", "model", "model_id", *REQUIRED)
LAST_COLUMNS = (
    *("used_skill", "needed_human_help", "capped", "method"),
    *("turns", "input_tokens", "output_tokens", "tag"),
)
NOT_OUTCOMES = (*FIRST_COLUMNS, *LAST_COLUMNS)
STUDY_ARMS: dict[str, tuple[str, Activation | None]] = {
    "noskill": (BASELINE, None),
    "undirected": (TREATMENT, "auto"),
    "directed": (TREATMENT, "told"),
    "placebo-undirected": (PLACEBO, "auto"),
    "placebo-directed": (PLACEBO, "told"),
    "forced": (TREATMENT, "forced"),
    "placebo-forced": (PLACEBO, "forced"),
    **{arm: (arm, None) for arm in (BASELINE, PLACEBO, TREATMENT)},
}
_ARMS_BY_LETTERS = {name.replace("-", ""): meaning for name, meaning in STUDY_ARMS.items()}


class _Setting(NamedTuple):
    revision: str
    tier: str
    model: str


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _figure(row: Row, column: str) -> float | None:
    truth = TRUTH.get(row.text(column).casefold())
    number = row.number(column) if truth is None else float(truth)
    if number is not None and not math.isfinite(number):
        raise row.bad(column, "write a smaller number")
    return number


def _figures(rows: Sequence[Row], columns: Sequence[str]) -> dict[str, list[float | None]]:
    """The columns that hold only numbers. Notes and labels are no outcomes."""
    figures = {}
    for column in columns:
        try:
            values = [_figure(row, column) for row in rows]
        except InputError:
            continue
        if any(value is not None for value in values):
            figures[column] = values
    return figures


def _score_column(path: Path, outcomes: Sequence[str], chosen: str | None) -> str:
    if not outcomes:
        raise InputError.at(path, None, "no outcome column; add one named score, from 0 to 1")
    default = "score" if len(outcomes) > 1 else outcomes[0]
    (name,) = column_names([chosen or default])
    if name not in outcomes:
        problem = f"no outcome is named {shown(name)}" if chosen else "several outcome columns"
        listed = ", ".join(map(shown, outcomes[:10]))
        raise InputError.at(path, None, f"{problem}; name the score with --outcome: {listed}")
    return name


def _trial(row: Row, arm: str, column: str) -> TrialResult:
    if not (task := row.name("scenario")):
        raise row.bad("scenario", "name the scenario on every row")
    if (repeat := row.count("rep")) is None:
        raise row.bad("rep", "number each scenario's trials in an arm 1, 2, 3")
    score = _figure(row, column)
    if score is not None and not 0 <= score <= 1:
        raise row.bad(column, "a score is from 0 to 1, true/false or pass/fail")
    status: Status = "lost" if score is None else "graded"
    if row.truth("capped"):
        status, score = "capped", 0.0
    return TrialResult(
        task,
        arm,
        repeat,
        score,
        status,
        activated=row.truth("used_skill"),
        turns=row.count("turns"),
        input_tokens=row.count("input_tokens"),
        output_tokens=row.count("output_tokens"),
        id=row.text("tag") or None,
        needed_human_help=row.truth("needed_human_help"),
    )


def _settings(rows: Sequence[Row]) -> Iterator[_Setting]:
    """A lost trial may lack the model's id. It joins its tier's model, if there is just one."""
    given = []
    spellings: dict[str, str] = {}
    ids: dict[tuple[str, str], set[str]] = {}
    for row in rows:
        revision, tier, model = row.name("skill_rev"), row.name("model"), row.name("model_id")
        tier = spellings.setdefault(_folded(tier), tier)
        given.append(_Setting(revision, tier, model))
        if model:
            ids.setdefault((revision, tier), set()).add(model)
    for setting in given:
        known = ids.get((setting.revision, setting.tier), set())
        yield setting._replace(model=min(known)) if len(known) == 1 else setting


_Groups = dict[tuple[_Setting, Activation | None], list[TrialResult]]


def _grouped(rows: Sequence[Row], column: str, others: dict[str, list[float | None]]) -> _Groups:
    groups: _Groups = {}
    spellings: dict[str, str] = {}
    lines: dict[tuple[object, ...], int] = {}
    for index, (row, setting) in enumerate(zip(rows, _settings(rows), strict=True)):
        letters = re.sub(r"[\s_-]", "", _folded(row.text("arm")))
        if letters not in _ARMS_BY_LETTERS:
            raise row.bad("arm", f"write one of {', '.join(STUDY_ARMS)}")
        arm, activation = _ARMS_BY_LETTERS[letters]
        trial = _trial(row, arm, column)
        first = spellings.setdefault(_folded(trial.task), trial.task)
        if first != trial.task:
            raise row.bad("scenario", f"it is also written {shown(first)}; spell it one way")
        key = (setting, activation, arm, trial.task, trial.repeat)
        earlier = lines.setdefault(key, row.line)
        if earlier != row.line:
            raise row.error(f"duplicate of line {earlier}; remove one, or give it its own rep")
        figures = {name: values[index] for name, values in others.items()}
        further = {name: figure for name, figure in figures.items() if figure is not None}
        groups.setdefault((setting, activation), []).append(replace(trial, outcomes=further))
    return groups


def read_study(path: Path, name: str, outcome: str | None = None) -> list[Cohort]:
    """Read a study's cohorts. The noskill arm serves both activations.

    `outcome` names the column that holds the score.
    """
    header = header_of(path, REQUIRED) or []  # if there is none, `read_rows` says why
    rows = list(read_rows(path, REQUIRED, header))
    if not rows:
        raise InputError.at(path, None, "no trials below the header; add a row for each")
    outcomes = [column for column in header if column not in NOT_OUTCOMES]
    column = _score_column(path, outcomes, outcome)
    other_outcomes = [other for other in outcomes if other != column]
    groups = _grouped(rows, column, _figures(rows, other_outcomes))
    caveats = [] if column == "score" else [phrase("caveat.score-column", column=shown(column))]
    if any(row.truth("capped") and _figure(row, column) for row in rows):
        caveats.append(phrase("caveat.capped-scores"))
    cohorts: list[Cohort] = []
    used: set[int] = set()
    for (setting, activation), trials in groups.items():
        if not any(trial.arm == TREATMENT for trial in trials):
            continue
        # A run without the skill may be filed under no revision of it.
        no_revision = setting._replace(revision="")
        shared = groups.get((setting, None)) or groups.get((no_revision, None), [])
        baseline = [trial for trial in shared if trial.arm == BASELINE]
        results = [*baseline, *(trial for trial in trials if trial.arm != BASELINE)]
        used.update(map(id, results))
        if any(trial.repeat == 0 for trial in results):
            results = [replace(trial, repeat=trial.repeat + 1) for trial in results]
        revision, tier, model = (part or None for part in setting)
        cohorts.append(Cohort(name, results, model, tier, revision, activation))
    if not cohorts:
        raise InputError.at(path, None, "no row has the arm directed or undirected; add them")
    if unused := len(rows) - len(used):
        caveats.append(phrase("caveat.rows-left-out", n=unused))
    return [replace(cohort, caveats=caveats) for cohort in cohorts]
