"""The protocol's verdict rules, and the warnings that follow from the trials alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from upliftbench.analysis.pairing import (
    Difference,
    Scores,
    difference,
    points,
    scores_of,
    shared_tasks,
)
from upliftbench.spec.protocol import (
    BASELINE,
    MAX_LOST_SHARE,
    MIN_TASKS,
    NO_EFFECT_BAND,
    PLACEBO,
    PROTOCOL_VERSION,
    TREATMENT,
    TWIN_TOLERANCE,
    Verdict,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import ArmSummary, Flag, Harm
from upliftbench.stats import Interval, paired_interval
from upliftbench.stats.classical import family_level, sign_test

ByArm = Mapping[str, Sequence[TrialResult]]


class Verdicts(NamedTuple):
    like_these: Verdict
    these_tasks: Verdict

    def leading(self, these_tasks_lead: bool) -> Verdict:
        return self.these_tasks if these_tasks_lead else self.like_these

    def at_the_floor(self) -> "Verdicts":
        """Take back "no-effect". Where every arm fails, nothing was measured or ruled out."""
        return Verdicts(*("inconclusive" if one == "no-effect" else one for one in self))


def interval_verdict(interval: Interval, raw_gain: float | None = None) -> Verdict:
    """Say what an interval for the uplift shows. Figures are shares of 1, unrounded."""
    if interval.low > 0:
        return "placebo-harm" if raw_gain is not None and raw_gain <= 0 else "helps"
    if interval.high < 0:
        return "hurts"
    if interval.low >= -NO_EFFECT_BAND and interval.high <= NO_EFFECT_BAND:
        return "no-effect"
    return "inconclusive"


@dataclass(frozen=True)
class Contrast:
    """Treatment against one other arm, with its own interval, verdict and validity.

    `by_arm` holds only the arms that it rests on. The placebo's rests on the baseline too.
    """

    by_arm: ByArm
    control: str
    level: float = 0.95
    protocol: str = PROTOCOL_VERSION

    @property
    def is_valid(self) -> bool:
        arms = ([trial.status == "lost" for trial in trials] for trials in self.by_arm.values())
        return all(sum(lost) <= MAX_LOST_SHARE * len(lost) + 1e-9 for lost in arms)

    @property
    def has_capped_trials(self) -> bool:
        return any(trial.status == "capped" for trials in self.by_arm.values() for trial in trials)

    def verdicts(self, gap: Difference | None, raw_gain: Difference | None = None) -> Verdicts:
        if gap is None:
            return Verdicts("inconclusive", "inconclusive")
        gain = raw_gain.estimate if raw_gain else None
        return Verdicts(*(interval_verdict(bounds, gain) for bounds in gap.intervals(self.level)))

    def _supposing(self, scores: Mapping[str, Scores], tasks: Sequence[str]) -> Verdicts:
        gap = difference(scores, TREATMENT, self.control, tasks, self.protocol)
        raw_gain = difference(scores, TREATMENT, BASELINE, tasks, self.protocol)
        return self.verdicts(gap, raw_gain)

    def despite_lost_trials(self, verdicts: Verdicts) -> Verdicts:
        """Keep a verdict only if it stands with every lost trial against the skill, and for it."""
        if not any(trial.status == "lost" for trials in self.by_arm.values() for trial in trials):
            return verdicts
        for treated in (0.0, 1.0):
            if set(verdicts) == {"inconclusive"}:
                break
            scores = {
                arm: scores_of(trials, lost_as=treated if arm == TREATMENT else 1 - treated)
                for arm, trials in self.by_arm.items()
            }
            supposed = self._supposing(scores, shared_tasks(scores.values()))
            verdicts = Verdicts(
                *(a if a == b else "inconclusive" for a, b in zip(verdicts, supposed, strict=True))
            )
        return verdicts

    def without_capped_trials(self) -> Verdicts:
        scores = {
            arm: scores_of(trial for trial in trials if trial.status != "capped")
            for arm, trials in self.by_arm.items()
        }
        tasks = shared_tasks(scores.get(arm, {}) for arm in (self.control, TREATMENT))
        return self._supposing(scores, tasks)


class Sequential(NamedTuple):
    """What the confidence sequence of a run with --stop-early found."""

    verdict: Verdict
    is_decided: bool
    stopped_early: bool


class Confirmation(NamedTuple):
    """What the test for harm found of one skill, and among how many it was made."""

    harm: Harm | None
    skills: int


@dataclass(frozen=True)
class Evidence:
    """All that the uplift's verdict rests on, for a whole run or for one skill of a package."""

    contrast: Contrast
    uplift: Difference | None
    raw_gain: Difference | None
    twin_matched: bool
    never_loaded: bool
    every_arm_fails: bool
    these_tasks_lead: bool
    sequential: Sequential | None = None
    confirmation: Confirmation | None = None
    weighs_caps: bool = False
    """Whether to work the verdict out again without the capped trials."""


class Conclusion(NamedTuple):
    verdicts: Verdicts
    lost_could_overturn: bool = False
    at_floor: bool = False
    without_capped: Verdict | None = None
    """The leading verdict with the capped trials left out, where that differs."""


def conclude(evidence: Evidence) -> Conclusion:
    """Apply the protocol's rules in their order. Nothing changes a verdict after this."""
    if overriding := _overriding_verdict(evidence):
        return Conclusion(Verdicts(overriding, overriding))
    contrast = evidence.contrast
    lead = evidence.these_tasks_lead
    measured = contrast.verdicts(evidence.uplift, evidence.raw_gain)
    verdicts = contrast.despite_lost_trials(measured)
    lost_could_overturn = verdicts != measured

    if sequential := evidence.sequential:
        verdicts = _by_the_sequence(verdicts, sequential, evidence.raw_gain)
        if sequential.is_decided:
            lost_could_overturn = False  # the bets took every lost block at its worst

    at_floor = evidence.every_arm_fails and verdicts.leading(lead) in ("inconclusive", "no-effect")
    if at_floor:
        verdicts = verdicts.at_the_floor()

    without_capped = None
    if evidence.weighs_caps and contrast.has_capped_trials:
        other = contrast.without_capped_trials().leading(lead)
        # Lost trials and an early stop move the verdict too, and that is not the caps' doing.
        if other not in (measured.leading(lead), verdicts.leading(lead)):
            without_capped = other

    if evidence.confirmation:
        verdicts = _as_confirmed(verdicts, evidence.confirmation, lead)
    return Conclusion(verdicts, lost_could_overturn, at_floor, without_capped)


def _overriding_verdict(evidence: Evidence) -> Verdict | None:
    """Return the verdict that applies whatever the scores are, if there is one."""
    if not (evidence.twin_matched and evidence.contrast.is_valid):
        return "invalid"
    if PLACEBO not in evidence.contrast.by_arm:
        return "no-placebo"
    return "not-activated" if evidence.never_loaded else None


def _by_the_sequence(
    verdicts: Verdicts, sequential: Sequential, raw_gain: Difference | None
) -> Verdicts:
    """Let the confidence sequence judge these tasks.

    It does so even if it never stopped the run, since two tests would err more often than one.
    """
    these_tasks = sequential.verdict
    if these_tasks == "helps" and raw_gain and points(raw_gain.estimate) <= 0:
        these_tasks = "placebo-harm"
    like_these = "inconclusive" if sequential.stopped_early else verdicts.like_these
    return Verdicts(like_these, these_tasks)


def _as_confirmed(verdicts: Verdicts, found: Confirmation, these_tasks_lead: bool) -> Verdicts:
    """Apply the test for harm.

    A confirmed harm decides the verdict that leads. Among several skills, no other harm does.
    """
    if found.harm == "confirmed":
        return Verdicts(verdicts.like_these if these_tasks_lead else "hurts", "hurts")
    if found.skills > 1:
        return Verdicts(*("inconclusive" if one == "hurts" else one for one in verdicts))
    return verdicts


def can_reach_verdict(n_tasks: int, repeats: int) -> bool:
    """Whether the verdict that leads would be "helps" if the skill won every block."""
    if n_tasks < 1 or repeats < 1:
        return False
    return paired_interval([1.0] * min(n_tasks * repeats, MIN_TASKS)).low > 0


MANY_CAPPED = 0.10


def _first_prompts(trials: Sequence[TrialResult]) -> dict[tuple[str, int], int]:
    return {(t.task, t.repeat): t.first_prompt_tokens for t in trials if t.first_prompt_tokens}


def prompt_gap(by_arm: ByArm) -> float | None:
    """Return how much longer placebo's first prompts are, as a share of treatment's."""
    placebo = _first_prompts(by_arm.get(PLACEBO, ()))
    treatment = _first_prompts(by_arm.get(TREATMENT, ()))
    blocks = placebo.keys() & treatment.keys()
    if not blocks:
        return None
    return sum(placebo[b] - treatment[b] for b in blocks) / sum(treatment[b] for b in blocks)


def _faults_are_uneven(by_arm: ByArm) -> bool:
    """Whether one arm met more faults than another.

    This is a sign test within blocks, so an outage that hits every arm counts for nothing.
    """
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
