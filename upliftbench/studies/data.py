"""data.csv: one row for each trial of each cohort."""

import re
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

from upliftbench.analysis.foreign.study_csv import (
    FIRST_COLUMNS,
    LAST_COLUMNS,
    NOT_OUTCOMES,
    REQUIRED,
)
from upliftbench.files.tables import column_names, header_of, read_rows, table_csv
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT, Activation
from upliftbench.spec.records import TrialResult

Record = dict[str, object]

ARM_NAMES: dict[tuple[Activation, str], str] = {
    ("auto", BASELINE): "noskill",
    ("auto", PLACEBO): "placebo-undirected",
    ("auto", TREATMENT): "undirected",
    ("told", PLACEBO): "placebo-directed",
    ("told", TREATMENT): "directed",
    # For a model that takes no tools, and so can load nothing.
    ("forced", BASELINE): "noskill",
    ("forced", PLACEBO): "placebo-forced",
    ("forced", TREATMENT): "forced",
}
_NEGATIVE = re.compile(r"-(0|[1-9]\d*)(\.\d+)?(e[+-]?\d{1,3})?", re.ASCII)


def _truth(value: bool | None) -> str | None:
    return None if value is None else str(value).lower()


def record(trial: TrialResult, activation: Activation, method: str | None) -> Record:
    """Return a trial's row, without the cohort and the tier."""
    outcomes = {}
    names = column_names(list(trial.outcomes))
    for name, value in zip(names, trial.outcomes.values(), strict=True):
        is_taken = name in NOT_OUTCOMES or name == "score"
        outcomes[f"outcome_{name}" if is_taken else name] = value
    if trial.status == "refused":
        outcomes["refused"] = 1
    return {
        "model_id": trial.model,
        "scenario": trial.task,
        "arm": ARM_NAMES[activation, trial.arm],
        "rep": trial.repeat,
        "score": trial.score,
        **outcomes,
        "used_skill": _truth(trial.activated),
        "needed_human_help": _truth(trial.needed_human_help),
        "capped": _truth(trial.status == "capped"),
        "method": method,
        "turns": trial.turns,
        "input_tokens": trial.input_tokens,
        "output_tokens": trial.output_tokens,
        "tag": trial.id,
    }


def read_records(path: Path) -> list[Record]:
    """Read the rows as text, so that they are written back unchanged, with any added columns."""
    if not path.is_file():
        return []
    header = header_of(path, REQUIRED) or []
    return [{name: row.text(name) for name in header} for row in read_rows(path, REQUIRED, header)]


def data_csv(records: Sequence[Record]) -> str:
    names = dict.fromkeys(name for row in records for name in row)
    header = [*FIRST_COLUMNS, *(name for name in names if name not in NOT_OUTCOMES), *LAST_COLUMNS]
    return table_csv(header, ([_cell(row.get(name)) for name in header] for row in records))


def _cell(value: object) -> object:
    """A negative figure that was read as text must not be guarded as a formula."""
    return Decimal(value) if isinstance(value, str) and _NEGATIVE.fullmatch(value) else value
