"""A verdict for each skill of a package.

Of 100 harmless skills, two or three would seem to hurt by chance, and intervals that were wide
enough for all 100 would hide a broken one. So a skill that looks harmful gets fresh trials, until
a bet against it has won enough to stand among that many skills, or has lost its lead.
An edit's suspects are single tasks, and `broken.py` follows those up.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np

from upliftbench.analysis.cost import cost_of_tasks
from upliftbench.analysis.early_stopping import block_differences
from upliftbench.analysis.edit import Searched, Versions, why_unfit
from upliftbench.analysis.pairing import difference, interval_points, points, scores_of
from upliftbench.analysis.verdict import ByArm, Confirmation, Contrast, Evidence, conclude
from upliftbench.spec.experiment import Trial
from upliftbench.spec.protocol import (
    ARMS,
    BASELINE,
    BLOCKS_AT_THE_FLOOR,
    FLOOR,
    MIN_TASKS,
    PLACEBO,
    TREATMENT,
    judges_each_skill,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import SHARED_TASKS, EditResult, Harm, Screen, SkillResult, Tier1
from upliftbench.stats.betting import log_payoffs, rejects, wealth
from upliftbench.stats.classical import family_level

# A skill is a suspect if the bet against it has doubled, or if it does worse by half the scale.
SUSPECT_WEALTH = 2
SUSPECT_LOSS = 0.5
BLOCKS_A_LOOK = 6
MOST_FRESH_BLOCKS = 60


@dataclass(frozen=True)
class Skills:
    """A package's skills, with the ids of each one's tasks.

    `screen` is None where no verdict needs confirming.
    """

    tasks: Mapping[str, Sequence[str]]
    screen: Screen | None = None

    @classmethod
    def of(cls, run: Tier1) -> "Skills":
        return cls({row.name: row.tasks for row in run.skills}, run.screen)

    def screened(self, results: Sequence[TrialResult]) -> Sequence[TrialResult]:
        """Keep only the planned trials.

        Further trials went to the skills that did badly, so they would bias any mean.
        """
        if not (self.screen and self.screen.repeats):
            return results
        return [trial for trial in results if trial.repeat <= self.screen.repeats]

    def split(self, results: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
        owners = {task: name for name, tasks in self.tasks.items() for task in tasks}
        found: dict[str, list[TrialResult]] = {name: [] for name in self.tasks}
        for trial in results:
            if trial.task in owners:
                found[owners[trial.task]].append(trial)
        return found


NO_SKILLS = Skills({})


def _by_arm(trials: Iterable[TrialResult]) -> ByArm:
    by_arm = defaultdict(list)
    for trial in trials:
        by_arm[trial.arm].append(trial)
    return by_arm


def _whole_rounds(trials: Sequence[TrialResult]) -> np.ndarray:
    """Return placebo minus treatment by round and task, NaN where lost.

    Rounds that are not whole are left out, since a bet on them would not be fair.
    """
    rounds: defaultdict[int, list[float | None]] = defaultdict(list)
    for (_, repeat), gap in sorted(block_differences(trials).items()):
        rounds[repeat].append(gap)
    size = len({trial.task for trial in trials})
    whole = 0
    while size and len(rounds[whole + 1]) == size:
        whole += 1
    return -np.array([rounds[n + 1] for n in range(whole)], dtype=float).reshape(whole, size)


def harm_of(losses: np.ndarray, screen: Screen) -> Harm | None:
    """Test a skill for harm, given its losses by round and task.

    A lost block is left out of a suspicion, and counts in full against a confirmation.
    """

    def bet(blocks: np.ndarray, lost: float) -> np.ndarray:
        return np.asarray(log_payoffs(np.nan_to_num(blocks.ravel(), nan=lost), 0).sum(axis=0))

    first, fresh = losses[: screen.repeats], losses[screen.repeats :]
    if rejects(bet(losses, -1), family_level(screen.skills)):
        return "confirmed"
    if not first.size:
        return None
    if wealth(bet(first, 0)) < SUSPECT_WEALTH and np.nan_to_num(first).mean() < SUSPECT_LOSS:
        return None
    is_open = fresh.size < MOST_FRESH_BLOCKS or np.isnan(fresh).any()
    return "suspected" if is_open and wealth(bet(losses, 0)) >= 1 else "unconfirmed"


def _harm(trials: Sequence[TrialResult], screen: Screen) -> Harm | None:
    """Test a skill for harm, spending no fresh trial on what the planned ones have settled."""
    harm = harm_of(_whole_rounds(trials), screen)
    if harm is None or screen.skills > 1:
        return harm
    planned = Versions.of(_by_arm(t for t in trials if t.repeat <= screen.repeats), PLACEBO)
    return "confirmed" if planned.pairs and planned.verdict(0) == "worse" else harm


def _is_at_floor(trials: Iterable[TrialResult]) -> bool:
    return all((trial.score or 0) < FLOOR for trial in trials)


def _last_round_due(trials: Sequence[TrialResult], screen: Screen, gated: bool) -> int:
    """Return the round of a skill's next look, or 0 if it needs no fresh trials."""
    losses = _whole_rounds(trials)
    rounds = len(losses)
    fresh = losses[screen.repeats :]
    may_pass_yet = gated and 0 < losses.size < BLOCKS_AT_THE_FLOOR and _is_at_floor(trials)
    if not may_pass_yet and _harm(trials, screen) != "suspected":
        return 0
    last = max(rounds, screen.repeats)
    # In an outage, the lost blocks are asked for again before any more are.
    if fresh.size >= MOST_FRESH_BLOCKS or (fresh.size and np.isnan(fresh[-1]).all()):
        return last
    return last + ceil(BLOCKS_A_LOOK / len({trial.task for trial in trials}))


def to_confirm(
    results: Sequence[TrialResult], skills: Skills, arms: Collection[str], gated: bool = False
) -> list[Trial]:
    """List each suspect's fresh trials so far, and those up to its next look."""
    due: list[Trial] = []
    screen = skills.screen
    if not screen or PLACEBO not in arms:
        return due
    for trials in skills.split(results).values():
        tasks = sorted({trial.task for trial in trials})
        for repeat in range(screen.repeats + 1, _last_round_due(trials, screen, gated) + 1):
            pair = (PLACEBO, TREATMENT) if repeat % 2 else (TREATMENT, PLACEBO)
            due += [Trial(task, arm, repeat) for task in tasks for arm in pair]
    return due


def planned_repeats(results: Sequence[TrialResult], skills: Skills, arms: Collection[str]) -> int:
    """Return how many rounds count as planned.

    A longer or a pooled run has more rounds than the plan's screen, and they count too.
    """
    screen = skills.screen
    assert screen
    by_skill = skills.split(results)
    # Fresh trials have no baseline. Without that arm, only a skill that got none can tell.
    if BASELINE not in arms and PLACEBO in arms:
        screened = skills.split(skills.screened(results))
        by_skill = {
            name: trials
            for name, trials in by_skill.items()
            if not _last_round_due(screened[name], screen, gated=True)
        }
    counted_arm = BASELINE if BASELINE in arms else TREATMENT
    rounds: defaultdict[str, int] = defaultdict(int)
    for trials in by_skill.values():
        for trial in trials:
            if trial.arm == counted_arm:
                rounds[trial.task] += 1
    return max(screen.repeats, min(rounds.values(), default=0))


def confirmation(trials: Sequence[TrialResult], screen: Screen | None) -> Confirmation | None:
    """Test one skill for harm, on all of its trials."""
    return Confirmation(_harm(trials, screen), screen.skills) if screen else None


def _row_edit(
    searched: Searched, trials: Sequence[TrialResult], skills: Skills, run: Tier1
) -> EditResult | None:
    edit = searched.edit
    by_arm = _by_arm(skills.screened(trials))
    versions = Versions.of(by_arm, edit.against)
    if not (versions.pairs and skills.screen):
        return None
    tasks = {trial.task for trial in trials}
    of_the_mean = versions.verdict_among(skills.screen.skills, edit.margin_pp / 100)
    unfit = why_unfit(edit, by_arm, run) or searched.why_no_loss_could_show(versions, tasks)
    return versions.result(
        edit, searched.verdict(of_the_mean, tasks), unfit, searched.broken(tasks)
    )


def _row(
    name: str,
    trials: Sequence[TrialResult],
    skills: Skills,
    run: Tier1,
    searched: Searched | None,
    protocol: str,
) -> SkillResult:
    screened = skills.screened(trials)
    screen = skills.screen
    by_arm: dict[str, list[TrialResult]] = {
        arm: [t for t in screened if t.arm == arm] for arm in ARMS if arm in run.arms
    }
    scores = {arm: scores_of(own) for arm, own in by_arm.items()}
    tasks = [task for task in skills.tasks[name] if all(task in own for own in scores.values())]
    uplift = difference(scores, TREATMENT, PLACEBO, tasks, protocol)
    raw_gain = difference(scores, TREATMENT, BASELINE, tasks, protocol)
    loaded = {t.activated for t in by_arm.get(TREATMENT, ()) if t.status != "lost"}
    these_tasks_lead = len(tasks) < MIN_TASKS
    evidence = Evidence(
        Contrast(by_arm, PLACEBO, protocol=protocol),
        uplift=uplift,
        raw_gain=raw_gain,
        twin_matched=is_twin_matched(run, name),
        never_loaded=loaded == {False},
        every_arm_fails=_is_at_floor(screened),
        these_tasks_lead=these_tasks_lead,
        confirmation=confirmation(trials, screen),
    )
    level = family_level(screen.skills if screen else 1)
    interval = None
    if uplift:
        interval = uplift.interval_these_tasks if these_tasks_lead else uplift.interval
    edited = None
    if searched and name not in searched.edit.unedited:
        edited = _row_edit(searched, trials, skills, run)
    return SkillResult(
        name=name,
        n_tasks=len(tasks),
        uplift_pp=points(uplift.estimate) if uplift else None,
        interval=interval_points(interval) if interval else None,
        verdict=conclude(evidence).verdicts.leading(these_tasks_lead),
        harm=evidence.confirmation.harm if evidence.confirmation else None,
        fresh_trials=len(trials) - len(screened),
        floor=bool(trials) and _is_at_floor(trials),
        always_fails=_is_at_floor(trial for trial in trials if trial.arm == TREATMENT),
        edit=edited,
        cost=cost_of_tasks(run.cost, tasks, level) if run.cost else None,
        tasks=tuple(skills.tasks[name]),
    )


def is_twin_matched(run: Tier1, skill: str) -> bool:
    if not run.twin or run.twin.matched:
        return True
    is_known = bool(run.twin.unmatched) and skill != SHARED_TASKS
    return is_known and skill not in run.twin.unmatched


def skill_rows(
    results: Sequence[TrialResult],
    skills: Skills,
    run: Tier1,
    searched: Searched | None,
    protocol: str,
) -> Iterator[SkillResult]:
    """Yield a row for each skill, the worst first."""
    rows = (
        _row(name, trials, skills, run, searched, protocol)
        for name, trials in skills.split(results).items()
    )
    order: dict[str | None, int] = {"hurts": 0, "suspected": 1, "invalid": 2, "not-activated": 3}

    def place(row: SkillResult) -> tuple[bool, int, float, float, str]:
        edited = row.edit if judges_each_skill(protocol) else None
        is_worse = edited is not None and edited.verdict == "worse"
        change = edited.difference_pp if edited else 0
        gravest = min(order.get(finding, len(order)) for finding in (row.verdict, row.harm))
        return not is_worse, gravest, change, row.uplift_pp or 0, row.name

    yield from sorted(rows, key=place)
