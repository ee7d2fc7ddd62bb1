"""Give each section of a skill a status, from the scores of the tasks that cover it."""

from collections import defaultdict
from collections.abc import Iterator

from upliftbench.analysis.design import Design
from upliftbench.analysis.pairing import (
    Difference,
    difference,
    interval_points,
    mean,
    points,
    scores_of,
)
from upliftbench.analysis.verdict import ByArm, Contrast
from upliftbench.spec.protocol import FAILING_BELOW, PLACEBO, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.sections import CoveredSection, SectionResult, SectionStatus
from upliftbench.spec.tier1 import Tier1
from upliftbench.stats.classical import family_level

KNOWN_FROM = 0.8
FEWEST_BLOCKS = 3
_ARMS = (TREATMENT, PLACEBO)


def _is_shown(gap: Difference, contrast: Contrast, verdict: str) -> bool:
    """Whether the section's own tasks give this verdict, whatever the lost trials had scored."""
    return contrast.despite_lost_trials(contrast.verdicts(gap)).these_tasks == verdict


def _status(
    section: CoveredSection, gap: Difference, own: ByArm, family: int, run: Tier1
) -> SectionStatus:
    # An early stop chose its moment by these scores, so an ordinary interval would not hold.
    if "stopped-early" not in run.flags:
        among_all = Contrast(own, PLACEBO, family_level(family), gap.protocol)
        if gap.estimate < 0 and _is_shown(gap, among_all, "hurts"):
            return "hurts"
        if _is_shown(gap, Contrast(own, PLACEBO, protocol=gap.protocol), "helps"):
            return "helps"
    # The next two statuses speak of each of its tasks.
    if len(gap.tasks) < len(section.tasks) or sum(map(len, gap.blocks)) < FEWEST_BLOCKS:
        return "unclear"
    with_it = [round(mean(gap.first[task].values()), 9) for task in gap.tasks]
    without = [round(mean(gap.second[task].values()), 9) for task in gap.tasks]
    if min(*with_it, *without) >= KNOWN_FROM:
        return "known"
    return "failing" if max(with_it) < FAILING_BELOW else "unclear"


def _allows_a_claim(own: ByArm, run: Tier1) -> bool:
    if run.verdict == "invalid" or {"model-changed", "shared-cap"}.intersection(run.flags):
        return False
    loaded = {trial.activated for trial in own[TREATMENT] if trial.status != "lost"}
    return Contrast(own, PLACEBO).is_valid and loaded != {False}


def section_results(design: Design, by_arm: ByArm, run: Tier1) -> Iterator[SectionResult]:
    sections = design.sections
    if not (sections and by_arm.keys() >= set(_ARMS)):
        return
    by_task: defaultdict[tuple[str, str], list[TrialResult]] = defaultdict(list)
    for arm in _ARMS:
        for trial in by_arm[arm]:
            by_task[arm, trial.task].append(trial)
    scores = {arm: scores_of(by_arm[arm]) for arm in _ARMS}
    family = sum(bool(section.tasks) for section in sections)
    for section in sections:
        place = {name: getattr(section, name) for name in CoveredSection.model_fields}
        place["unread"] = (section.skill, section.file) in design.unread_files
        own = {arm: [t for task in section.tasks for t in by_task[arm, task]] for arm in _ARMS}
        gap = difference(scores, TREATMENT, PLACEBO, section.tasks, design.protocol)
        if not gap:
            yield SectionResult(**place, status="unclear" if section.tasks else "untested")
            continue
        means = {
            arm: points(mean(mean(scores[arm][task].values()) for task in gap.tasks))
            for arm in _ARMS
        }
        if place["unread"] or not _allows_a_claim(own, run):
            yield SectionResult(**place, status="unclear", mean_pct=means)
            continue
        interval = None if "stopped-early" in run.flags else gap.interval_these_tasks
        yield SectionResult(
            **place,
            status=_status(section, gap, own, family, run),
            mean_pct=means,
            ci95_these_tasks=interval_points(interval) if interval else None,
        )
