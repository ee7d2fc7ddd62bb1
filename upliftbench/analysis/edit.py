"""Is an edit safe? The new version against the old, in one run or in two."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import ceil

from upliftbench.analysis.broken import TasksBySkill, TaskSearch
from upliftbench.analysis.early_stopping import Order, replay
from upliftbench.analysis.pairing import interval_points, mean, points, scores_of
from upliftbench.analysis.verdict import ByArm, Contrast
from upliftbench.spec.options import MAX_TRIALS
from upliftbench.spec.protocol import FLOOR, TREATMENT, judges_each_skill, looks_for_broken_tasks
from upliftbench.spec.records import TrialResult
from upliftbench.spec.search import SearchResult
from upliftbench.spec.tier1 import Edit, EditResult, Standing, Tier1, Unfit
from upliftbench.stats import Interval
from upliftbench.stats.betting import sequence_interval
from upliftbench.stats.classical import family_level
from upliftbench.stats.intervals import two_runs_interval

# A 95% interval ends on the right side in 80% of runs if one this wide does so on average.
WITH_POWER = 0.995
# A confidence sequence needs about this many times the trials.
SEQUENCE_COST = 1.9


def standing(interval: Interval, margin: float, lost: float = 0) -> Standing:
    """Judge an edit by its interval.

    A loss that is shown to be smaller than the margin is safe. Figures are shares of 1.
    """
    low, high = interval.low - lost, interval.high + lost
    if low > 0:
        return "better"
    if low > -margin:
        return "safe"
    return "worse" if high < 0 else "not-shown-safe"


def with_every_skill(of_the_mean: Standing, rows: Iterable[Standing | None]) -> Standing:
    """A package's edit is worse if any skill's is, and safe only if each skill's is."""
    verdicts = {of_the_mean, *rows}
    if "worse" in verdicts:
        return "worse"
    return of_the_mean if verdicts <= {"safe", "better"} else "not-shown-safe"


@cache
def could_be_worse(pairs_of_trials: int) -> bool:
    """Whether an edit would be called worse if it lost every one of these pairs."""
    return two_runs_interval([([0.0], [1.0])], repeats=pairs_of_trials).high < 0


# A package asks again at each look, and its small skills often have the same scores.
_interval = lru_cache(maxsize=4096)(two_runs_interval)


@dataclass(frozen=True)
class Versions:
    """The scores of two versions of a skill. Figures are shares of 1."""

    pairs: Sequence[tuple[Sequence[float], Sequence[float]]]
    """For each task that both have, the new version's scores and then the old one's."""
    lost: float = 0
    """How far the lost trials could move the difference."""
    was_loaded: bool = True

    @classmethod
    def of(cls, by_arm: ByArm, old_arm: str) -> "Versions":
        both = [by_arm.get(arm, ()) for arm in (TREATMENT, old_arm)]
        new, old = map(scores_of, both)
        shared = sorted(new.keys() & old.keys())
        loaded = {t.activated for trials in both for t in trials if t.status != "lost"}
        return cls(
            [(list(new[task].values()), list(old[task].values())) for task in shared],
            sum(mean(trial.status == "lost" for trial in trials) for trials in both if trials),
            was_loaded=loaded != {False},
        )

    @property
    def difference(self) -> float:
        return mean(mean(new) - mean(old) for new, old in self.pairs)

    @cached_property
    def interval(self) -> Interval:
        return _interval(tuple((tuple(sorted(new)), tuple(sorted(old))) for new, old in self.pairs))

    def verdict(self, margin: float, level: float = 0.95) -> Standing:
        interval = self.interval if level == 0.95 else two_runs_interval(self.pairs, level)
        return standing(interval, margin, self.lost)

    def verdict_among(self, skills: int, margin: float) -> Standing:
        """Judge one of so many skills. Only "worse" allows for their number."""
        alone = self.verdict(margin)
        return self.verdict(margin, family_level(skills)) if alone == "worse" else alone

    @property
    def are_too_few(self) -> bool:
        return not could_be_worse(sum(min(len(new), len(old)) for new, old in self.pairs))

    @property
    def why_no_loss_could_show(self) -> Unfit | None:
        if not self.was_loaded:
            return "not-activated"
        means = (mean(map(mean, side)) for side in zip(*self.pairs, strict=True))
        return "floor" if max(means) < FLOOR else None

    def repeats_to_decide(self, margin: float, run: Tier1) -> int | None:
        """Return the repeats that would give a verdict if the estimate is true.

        Return None when no run that we allow would do.
        """

        def decides(repeats: int) -> bool:
            interval = two_runs_interval(self.pairs, WITH_POWER, repeats=repeats)
            return standing(interval, margin) != "not-shown-safe"

        trials_a_repeat = max(run.n_tasks * len(run.arms), 1)
        counts = range(run.repeats + 1, MAX_TRIALS // trials_a_repeat + 1)
        first = bisect_left(counts, True, key=decides)
        return counts[first] if first < len(counts) else None

    def result(
        self, edit: Edit, verdict: Standing, unfit: Unfit | None, broken: tuple[str, ...]
    ) -> EditResult:
        # The bet took every lost trial at its worst, and needs no planned one.
        if broken and unfit not in ("model-changed", "shared-cap"):
            unfit = None
        return EditResult(
            against=edit.against,
            margin_pp=edit.margin_pp,
            n_tasks=len(self.pairs),
            difference_pp=points(self.difference),
            ci95_these_tasks=interval_points(self.interval),
            lost_pp=points(self.lost),
            verdict=None if unfit else verdict,
            unfit=unfit,
            broken=() if unfit else broken,
        )


@dataclass(frozen=True)
class Searched:
    """An edit, with what the search for a broken task found."""

    edit: Edit
    found: SearchResult
    passed: Collection[str]
    """The tasks that either version passed in a chosen trial."""
    protocol: str

    @classmethod
    def of(
        cls, results: Sequence[TrialResult], edit: Edit, skills: TasksBySkill, protocol: str
    ) -> "Searched":
        passed = {t.task for t in results if t.stake is not None and (t.score or 0) >= FLOOR}
        return cls(edit, TaskSearch(results, edit, skills).result(), passed, protocol)

    def broken(self, tasks: Collection[str]) -> tuple[str, ...]:
        return tuple(task.id for task in self.found.broken if task.id in tasks)

    def verdict(self, of_the_mean: Standing, tasks: Collection[str]) -> Standing:
        """No mean makes an edit safe while one of these tasks is broken, or may be."""
        if self.broken(tasks):
            return "worse"
        is_in_doubt = any(task.id in tasks for task in self.found.suspects)
        if is_in_doubt and of_the_mean != "worse" and looks_for_broken_tasks(self.protocol):
            return "not-shown-safe"
        return of_the_mean

    def why_no_loss_could_show(self, versions: Versions, tasks: Collection[str]) -> Unfit | None:
        why = versions.why_no_loss_could_show
        return None if why == "floor" and any(task in self.passed for task in tasks) else why


def why_unfit(edit: Edit, by_arm: ByArm, run: Tier1) -> Unfit | None:
    """Say why no verdict can rest on these trials of a run, whatever their scores."""
    if "shared-cap" in run.flags:
        return "shared-cap"
    both = {arm: by_arm.get(arm, ()) for arm in (TREATMENT, edit.against)}
    if not Contrast(both, edit.against).is_valid:
        return "invalid"
    if "partial" in run.flags:
        return "partial"
    return "model-changed" if "model-changed" in run.flags else None


def edit_result(
    searched: Searched, by_arm: ByArm, run: Tier1, order: Order | None
) -> EditResult | None:
    """Judge the whole run's edit, given its skills' rows.

    An `order` asks for a confidence sequence.
    """
    edit = searched.edit
    versions = Versions.of(by_arm, edit.against)
    if not versions.pairs:
        return None
    every_task = {trial.task for trials in by_arm.values() for trial in trials}
    margin = edit.margin_pp / 100
    more: dict[str, object] = {
        "unedited": edit.unedited,
        "budget": edit.budget,
        "search": searched.found,
    }
    verdict = versions.verdict(margin)
    if order:
        read = replay([trial for trials in by_arm.values() for trial in trials], order, edit).read
        interval = sequence_interval(read)
        # The bets have taken each lost block at its worst.
        verdict = standing(interval, margin)
        more |= {"ci95_these_tasks": interval_points(interval), "lost_pp": 0.0, "blocks": len(read)}
    no_loss_could_show = searched.why_no_loss_could_show(versions, every_task)
    undecided = versions
    rows = [(row.edit, set(row.tasks)) for row in run.skills if row.edit]
    if not judges_each_skill(searched.protocol):
        if verdict == "not-shown-safe":
            no_loss_could_show = None
    elif rows:
        edits = [own for own, _ in rows]
        # Each row has its own answer to whether a loss could show, from chosen trials too.
        no_loss_could_show = edits[0].unfit if all(own.unfit for own in edits) else None
        # A lone row has the same trials as the mean, but may be one skill out of a package.
        if len(run.skills) == 1 and edits[0].verdict:
            verdict = edits[0].verdict
        verdict = with_every_skill(verdict, (own.verdict for own in edits))
        _, tasks = min(rows, key=lambda row: row[0].ci95_these_tasks[0])
        least_safe = {arm: [t for t in own if t.task in tasks] for arm, own in by_arm.items()}
        undecided = Versions.of(least_safe, edit.against)
    unfit = why_unfit(edit, by_arm, run) or no_loss_could_show
    # More repeats help only where the mean is in doubt. A check has one, whatever its budget.
    mean_is_in_doubt = verdict == "not-shown-safe" and not searched.found.suspects
    verdict = searched.verdict(verdict, every_task)
    if mean_is_in_doubt and verdict == "not-shown-safe" and not (unfit or edit.budget):
        repeats = undecided.repeats_to_decide(margin, run)
        if repeats:
            if order:
                repeats = ceil(repeats * SEQUENCE_COST)
            trials = (repeats - run.repeats) * len(versions.pairs) * len(run.arms)
            more |= {"repeats_to_decide": repeats, "more_trials": trials}
    return versions.result(edit, verdict, unfit, searched.broken(every_task)).model_copy(
        update=more
    )
