"""Variants and domains. Each is a family of comparisons, with intervals widened to match."""

from collections.abc import Collection, Mapping, Sequence

from upliftbench.analysis.pairing import Difference, Scores, difference, mean
from upliftbench.analysis.points import interval_points, points
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.tier1 import Comparison, DomainSummary
from upliftbench.stats import paired_interval, these_tasks_interval
from upliftbench.stats.significance import family_level

MAX_DOMAINS = 30


def comparison(gap: Difference, comparisons: int = 1, same_skill: bool = False) -> Comparison:
    level = family_level(comparisons)
    return Comparison(
        difference_pp=points(gap.estimate),
        ci95=interval_points(paired_interval(gap.by_task, level)),
        ci95_these_tasks=interval_points(these_tasks_interval(gap.blocks, level)),
        comparisons=comparisons,
        same_skill=same_skill,
    )


def variant_comparisons(
    scores: Mapping[str, Scores], tasks: Sequence[str], same_skill: Collection[str]
) -> dict[str, Comparison]:
    """An A/A check is no rival of the others, so it stays out of their family."""
    names = [arm for arm in scores if arm not in ARMS]
    rivals = sum(name not in same_skill for name in names)
    return {
        name: comparison(gap, 1, True) if name in same_skill else comparison(gap, rivals)
        for name in names
        if (gap := difference(scores, TREATMENT, name, tasks))
    }


def domain_summaries(
    scores: Mapping[str, Scores], tasks: Sequence[str], domains: Mapping[str, str]
) -> dict[str, DomainSummary]:
    """Nothing for a lone domain that is the whole set, or for too many to compare."""
    members: dict[str, list[str]] = {}
    for task in tasks:
        if task in domains:
            members.setdefault(domains[task], []).append(task)
    if len(members) > MAX_DOMAINS or list(members.values()) == [list(tasks)]:
        return {}
    control = PLACEBO if PLACEBO in scores else BASELINE
    return {
        domain: DomainSummary(
            n_tasks=len(ids),
            mean_pct={
                arm: points(mean(mean(scores[arm][task].values()) for task in ids))
                for arm in ARMS
                if arm in scores
            },
            difference_pp=points(gap.estimate),
            ci95=interval_points(paired_interval(gap.by_task, family_level(len(members)))),
        )
        for domain, ids in sorted(members.items())
        if (gap := difference(scores, TREATMENT, control, ids))
    }
