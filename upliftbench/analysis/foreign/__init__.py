"""Results that other tools wrote. Each reader gives one `Cohort` for each model and setting."""

import json
from collections.abc import Callable
from pathlib import Path

from upliftbench.analysis.foreign import harbor, skill_creator, skillbench, study_csv
from upliftbench.analysis.foreign.cohort import Cohort
from upliftbench.files.cards import MAX_CARD_BYTES
from upliftbench.files.documents import Document, read_text
from upliftbench.files.tables import header_of

# A format is recognized by a key of the first item under `runs`.
RUN_READERS: dict[str, Callable[[Document, str], list[Cohort]]] = {
    "configuration": skill_creator.read_benchmark,
    "tasks": skillbench.read_skillbench,
}
_GRADINGS = ("*/*/grading.json", "*/*/*/grading.json")
_STRAYS = ("grading.json", "*/grading.json", "*/*/*/*/grading.json")


def _from_json(path: Path, name: str, outcome: str | None) -> list[Cohort]:
    text = read_text(path, MAX_CARD_BYTES)
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return []  # the card's reader says what is wrong
    # Finding an error's line parses the file as YAML, which is slow on a large one.
    document = Document(path, text if len(text) < 200_000 else "", data)
    match data:
        case {"package": _}:
            return []
        case {"n_total_trials": _}:
            return harbor.read_jobs(path.parent, outcome)
        case {"expectations": _} | {"assertion_results": _}:
            return skill_creator.read_gradings([path], name)
        case {"runs": [dict() as first, *_]}:
            for key, read in RUN_READERS.items():
                if key in first:
                    return read(document, name)
        case {"configurations": [{"name": str(arm)}, *_]} if skill_creator.is_an_arm(arm):
            return skill_creator.read_configurations(document, name)
        case {"configurations": [{"evals": _}, *_]} | {"run_summary": _}:
            return skill_creator.read_configurations(document, name)
    return []


def _is_a_study(path: Path) -> bool:
    """Either of a study's own columns is enough, so that a missing one is reported by name."""
    if header_of(path, ["task", "arm"]):
        return False
    return any(header_of(path, [name]) for name in ("scenario", "rep"))


def foreign_cohorts(path: Path, outcome: str | None = None) -> list[Cohort]:
    """Read another tool's results. The list is empty if the path is in none of these formats."""
    if path.is_dir():
        if (path / "data.csv").is_file():
            return foreign_cohorts(path / "data.csv", outcome)
        gradings = [found for pattern in _GRADINGS for found in path.glob(pattern)]
        if not gradings:
            return harbor.read_jobs(path, outcome)
        strays = (found for pattern in _STRAYS for found in path.glob(pattern))
        unread = sorted(found.relative_to(path).as_posix() for found in strays)
        return skill_creator.read_gradings(gradings, path.resolve().name, unread)
    name = path.resolve().parent.name or path.stem
    if path.suffix.lower() == ".json":
        return _from_json(path, name, outcome)
    return study_csv.read_study(path, name, outcome) if _is_a_study(path) else []
