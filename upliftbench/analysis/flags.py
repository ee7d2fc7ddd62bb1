"""The card's warnings that follow from the trials alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from upliftbench.analysis.verdict import ByArm
from upliftbench.spec.protocol import PLACEBO, TREATMENT, TWIN_TOLERANCE
from upliftbench.spec.tier1 import ArmSummary, Flag
from upliftbench.stats.significance import family_level, sign_test

MANY_CAPPED = 0.10


def prompt_gap(by_arm: ByArm) -> float | None:
    """How much longer placebo's first prompts are than treatment's, as a share of treatment's."""
    placebo, treatment = (
        {
            (t.task, t.repeat): t.first_prompt_tokens
            for t in by_arm.get(arm, ())
            if t.first_prompt_tokens
        }
        for arm in (PLACEBO, TREATMENT)
    )
    blocks = placebo.keys() & treatment.keys()
    if not blocks:
        return None
    return sum(placebo[b] - treatment[b] for b in blocks) / sum(treatment[b] for b in blocks)


def _faults_are_uneven(by_arm: ByArm) -> bool:
    """A sign test within blocks, so an outage that hits every arm counts for nothing."""
    faults = [
        {(t.task, t.repeat): len(t.faults) or int(t.status == "lost") for t in trials}
        for trials in by_arm.values()
    ]
    pairs = list(combinations(faults, 2))
    for one, other in pairs:
        gaps = [count - other[block] for block, count in one.items() if block in other]
        p_value = sign_test(sum(gap > 0 for gap in gaps), sum(gap < 0 for gap in gaps))
        if p_value < 1 - family_level(len(pairs)):
            return True
    return False


def trial_flags(by_arm: ByArm, arms: Mapping[str, ArmSummary], gap: float | None) -> Iterator[Flag]:
    if any(arm.errors for arm in arms.values()):
        yield "lost-trials"
    if any(arm.errors or arm.faults for arm in arms.values()) and _faults_are_uneven(by_arm):
        yield "uneven-faults"
    if any(arm.trials and arm.capped / arm.trials > MANY_CAPPED for arm in arms.values()):
        yield "many-capped"
    if gap is not None and abs(gap) > TWIN_TOLERANCE:
        yield "prompt-token-gap"
    if len({trial.model for trials in by_arm.values() for trial in trials if trial.model}) > 1:
        yield "model-changed"
