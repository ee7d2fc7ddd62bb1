"""A verdict for each skill of a package.

Of 100 harmless skills, two or three would seem to hurt by chance, and intervals that were wide
enough for all 100 would hide a broken one. So a skill that looks harmful gets fresh trials, until
a bet against it has won enough to stand among that many skills, or has lost its lead.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from upliftbench.analysis.early_stopping import block_differences
from upliftbench.analysis.pairing import difference, interval_points, points, scores_of
from upliftbench.analysis.verdict import Contrast, Verdicts, overriding_verdict
from upliftbench.spec.experiment import Trial
from upliftbench.spec.protocol import ARMS, BASELINE, FLOOR, MIN_TASKS, PLACEBO, TREATMENT, Verdict
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Harm, Screen, SkillResult, Tier1
from upliftbench.stats.betting import log_payoffs, rejects, wealth
from upliftbench.stats.classical import family_level

# A bet that has doubled, or half of all blocks lost, makes a suspect.
SUSPECT_WEALTH, SUSPECT_LOSS = 2, 0.5
BLOCKS_A_LOOK, MOST_FRESH_BLOCKS = 6, 60


@dataclass(frozen=True)
class Skills:
    """The ids of each skill's tasks. `screen` is None where no verdict needs confirming."""

    tasks: Mapping[str, Sequence[str]]
    screen: Screen | None = None

    @classmethod
    def of(cls, run: Tier1) -> "Skills":
        return cls({row.name: row.tasks for row in run.skills}, run.screen)

    def screened(self, results: Sequence[TrialResult]) -> Sequence[TrialResult]:
        """Further trials went to the skills that did badly, so they would bias any mean."""
        last = self.screen and self.screen.repeats
        return [trial for trial in results if trial.repeat <= last] if last else results

    def split(self, results: Iterable[TrialResult]) -> dict[str, list[TrialResult]]:
        owners = {task: name for name, tasks in self.tasks.items() for task in tasks}
        found: dict[str, list[TrialResult]] = {name: [] for name in self.tasks}
        for trial in results:
            if trial.task in owners:
                found[owners[trial.task]].append(trial)
        return found


NO_SKILLS = Skills({})


def _whole_rounds(trials: Sequence[TrialResult]) -> np.ndarray:
    """Placebo minus treatment by round and task, NaN where lost. Only whole rounds bet fairly."""
    rounds: defaultdict[int, list[float | None]] = defaultdict(list)
    for (_, repeat), gap in sorted(block_differences(trials).items()):
        rounds[repeat].append(gap)
    size, whole = len({trial.task for trial in trials}), 0
    while size and len(rounds[whole + 1]) == size:
        whole += 1
    return -np.array([rounds[n + 1] for n in range(whole)], dtype=float).reshape(whole, size)


def harm_of(losses: np.ndarray, screen: Screen) -> Harm | None:
    """A lost block is left out of a suspicion, and counts in full against a confirmation."""

    def bet(blocks: np.ndarray, lost: float) -> np.ndarray:
        return np.asarray(log_payoffs(np.nan_to_num(blocks.ravel(), nan=lost), 0).sum(axis=0))

    first, fresh = losses[: screen.repeats], losses[screen.repeats :]
    if rejects(bet(losses, -1), family_level(screen.skills)):
        return "confirmed"
    if not first.size or (
        wealth(bet(first, 0)) < SUSPECT_WEALTH and np.nan_to_num(first).mean() < SUSPECT_LOSS
    ):
        return None
    is_open = fresh.size < MOST_FRESH_BLOCKS or np.isnan(fresh).any()
    return "suspected" if is_open and wealth(bet(losses, 0)) >= 1 else "unconfirmed"


def to_confirm(results: Sequence[TrialResult], skills: Skills, arms: Iterable[str]) -> list[Trial]:
    """Each suspect's fresh trials so far, and those up to its next look."""
    compared, due = sorted(set(arms) - {BASELINE}), []
    for trials in skills.split(results).values():
        losses = _whole_rounds(trials)
        if (screen := skills.screen) and harm_of(losses, screen) == "suspected":
            (rounds, size), fresh = losses.shape, losses[screen.repeats :]
            last = max(rounds, screen.repeats)
            # In an outage, the lost blocks are asked for again before any more are.
            if fresh.size < MOST_FRESH_BLOCKS and not (fresh.size and np.isnan(fresh[-1]).all()):
                last -= -BLOCKS_A_LOOK // size
            due += [
                Trial(task, arm, repeat)
                for repeat in range(screen.repeats + 1, last + 1)
                for task in sorted({trial.task for trial in trials})
                for arm in compared[:: 1 if repeat % 2 else -1]
            ]
    return due


def settled(verdict: Verdict, harm: Harm | None) -> Verdict:
    if verdict in ("invalid", "no-placebo", "not-activated"):
        return verdict
    if harm == "confirmed":
        return "hurts"
    return "inconclusive" if verdict == "hurts" else verdict


def _row(
    name: str, trials: Sequence[TrialResult], skills: Skills, run: Tier1, protocol: str
) -> SkillResult:
    screened, screen = skills.screened(trials), skills.screen
    by_arm: dict[str, list[TrialResult]] = {
        arm: [t for t in screened if t.arm == arm] for arm in ARMS if arm in run.arms
    }
    scores = {arm: scores_of(own) for arm, own in by_arm.items()}
    tasks = [task for task in skills.tasks[name] if all(task in own for own in scores.values())]
    gap, gain = (difference(scores, TREATMENT, arm, tasks, protocol) for arm in (PLACEBO, BASELINE))
    contrast = Contrast(by_arm, PLACEBO, protocol=protocol)
    loaded = {t.activated for t in by_arm.get(TREATMENT, ()) if t.status != "lost"}
    rate = 0 if loaded == {False} else None
    fixed = overriding_verdict(
        contrast, twin_matched="twin-unmatched" not in run.flags, activation_rate=rate
    )
    verdicts = Verdicts(fixed, fixed) if fixed else contrast.verdicts(gap, gain)
    verdicts = verdicts if fixed else contrast.despite_lost_trials(verdicts)
    few, harm = len(tasks) < MIN_TASKS, harm_of(_whole_rounds(trials), screen) if screen else None
    verdict = settled(verdicts[few], harm) if screen else verdicts[few]
    if verdict == "no-effect" and all((trial.score or 0) < FLOOR for trial in screened):
        verdict = "inconclusive"
    return SkillResult(
        name=name,
        n_tasks=len(tasks),
        uplift_pp=gap and points(gap.estimate),
        interval=gap and interval_points(gap.interval_these_tasks if few else gap.interval),
        verdict=verdict,
        harm=harm,
        fresh_trials=len(trials) - len(screened),
        tasks=tuple(skills.tasks[name]),
    )


def skill_rows(
    results: Sequence[TrialResult], skills: Skills, run: Tier1, protocol: str
) -> Iterator[SkillResult]:
    """The worst first."""
    rows = (_row(*one, skills, run, protocol) for one in skills.split(results).items())
    order: dict[str | None, int] = {"hurts": 0, "suspected": 1, "invalid": 2, "not-activated": 3}

    def place(row: SkillResult) -> tuple[int, float, str]:
        return min(order.get(x, 4) for x in (row.verdict, row.harm)), row.uplift_pp or 0, row.name

    yield from sorted(rows, key=place)
