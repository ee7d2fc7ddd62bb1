"""Does a card follow from its trials? Its figures are worked out again, and compared.

They must be equal, since the intervals' draws are seeded and a card's figures are rounded.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.files.run_columns import RunFacts
from upliftbench.files.trial_csv import read_run
from upliftbench.spec.card import Card
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import PROTOCOL_VERSION
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Tier1
from upliftbench.store.old_formats import as_its_release_gave_it

# Flags are compared as a set. The others do not follow from the trials alone.
_NOT_COMPARED = {"flags", "caveats", "caveat_phrases", "cost_usd", "reused", "to_decide"}


def audit_file(card: Card, trials_path: Path) -> str | None:
    """Return one line on why the card does not follow from that trial CSV, or None if it does."""
    if not card.tier1:
        return None
    if not trials_path.is_file():
        return f"its trials are missing; add {trials_path.name}, which --save writes with the card"
    try:
        trials, facts = read_run(trials_path)
    except InputError as error:
        return f"its trials cannot be read: {error}"
    faults = [*audit(card.tier1, trials, card.protocol), *_left_unsaid(card, facts)]
    if not faults:
        return None
    first, *rest = faults
    more = f" ({len(rest):,} more differ)" if rest else ""
    return f"{first}{more}; write the card and {trials_path.name} again with --save"


def _left_unsaid(card: Card, facts: RunFacts) -> Iterator[str]:
    """Yield what the CSV says of its run, and the card does not."""
    claimed = RunFacts.of(card)
    if facts.ending and facts.ending != claimed.ending:
        yield f"the run is {claimed.ending or 'not ours'}, but the trials say {facts.ending}"
    for flag in facts.design.flags:
        if flag not in claimed.design.flags:
            yield f'tier1.flags lacks "{flag}", which the trials have'


def audit(run: Tier1, trials: Sequence[TrialResult], protocol: str = PROTOCOL_VERSION) -> list[str]:
    """List each way in which the card differs from what the trials give, by its own protocol."""
    found = list(_faults(run, trials, protocol, partial=False))
    # The flag stands both for an unfinished run, which drops broken blocks, and for a CSV with
    # gaps, which keeps them.
    if found and "partial" in run.flags:
        return min(list(_faults(run, trials, protocol, partial=True)), found, key=len)
    return found


def _faults(
    run: Tier1, trials: Sequence[TrialResult], protocol: str, partial: bool
) -> Iterator[str]:
    expected = summarize(trials, replace(Design.of(run, protocol), partial=partial))
    expected = as_its_release_gave_it(expected, run)
    derived = (expected.model_fields_set & run.model_fields_set) - _NOT_COMPARED
    headline = ("uplift_pp", "ci95", "verdict")
    compared = [name for name in Tier1.model_fields if name in derived]
    for name in dict.fromkeys((*headline, *compared)):
        yield from _differences(f"tier1.{name}", getattr(run, name), getattr(expected, name))
    for flag in expected.flags:
        if flag not in run.flags:
            yield f'tier1.flags lacks "{flag}", which the trials raise'
    models = {trial.model for trial in trials if trial.model}
    if run.model and models and run.model not in models:
        yield f"tier1.model is {run.model}, but the trials name {', '.join(sorted(models))}"


def _differences(where: str, claimed: object, expected: object) -> Iterator[str]:
    match claimed, expected:
        case BaseModel() as stated, BaseModel():
            # A card from an earlier release says nothing of the fields added since.
            for name in sorted(stated.model_fields_set):
                yield from _differences(
                    f"{where}.{name}", getattr(stated, name), getattr(expected, name)
                )
        case dict() as stated, dict() as given:
            if stated.keys() != given.keys():
                yield f"{where} has {sorted(stated)}, but the trials give {sorted(given)}"
            for key in sorted(stated.keys() & given.keys()):
                yield from _differences(f"{where}.{key}", stated[key], given[key])
        case tuple() as listed, tuple() as wanted:
            if len(listed) != len(wanted):
                yield f"{where} has {len(listed)} items, but the trials give {len(wanted)}"
                return
            for index, pair in enumerate(zip(listed, wanted, strict=True)):
                yield from _differences(f"{where}[{index}]", *pair)
        case _ if claimed != expected:
            yield f"{where} is {_shown(claimed)}, but the trials give {_shown(expected)}"


def _shown(value: object) -> str:
    return "null" if value is None else str(value)
