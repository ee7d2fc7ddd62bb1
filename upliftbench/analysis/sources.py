"""Whatever a command takes as SOURCE, as a card and the trials behind it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from upliftbench.analysis.stored import stored_card
from upliftbench.analysis.summary import summarize
from upliftbench.analysis.trial_csv import read_trials
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.card_file import read_card
from upliftbench.spec.errors import InputError
from upliftbench.spec.results import TrialResult
from upliftbench.store.database import Database, is_database
from upliftbench.store.plans import latest_plan


class Source(NamedTuple):
    """`trials` is None for a card with no trial CSV beside it."""

    card: Card
    trials: Sequence[TrialResult] | None


def load_source(path: Path, experiment: str | None = None) -> Source:
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "no such file"
        raise InputError.at(path, None, f"{problem}; give a run database, a card or a trial CSV")
    if is_database(path):
        with Database(path) as db:
            return Source(*stored_card(db, latest_plan(db, experiment)))
    if experiment:
        raise InputError.at(path, None, "is not a run database, so leave --experiment out")
    if path.suffix.lower() == ".json":
        card, beside = read_card(path), path.with_suffix(".csv")
        return Source(card, read_trials(beside) if card.tier1 and beside.is_file() else None)
    trials = read_trials(path)
    return Source(Card(package=PackageInfo(name=path.stem), tier1=summarize(trials)), trials)
