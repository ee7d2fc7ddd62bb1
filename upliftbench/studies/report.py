"""README.md: a study's findings. Every figure in it follows from data.csv."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Literal

from jinja2 import Environment, PackageLoader, StrictUndefined

from upliftbench.analysis.compare import compare, side_by_side
from upliftbench.analysis.foreign.cohort import Cohort
from upliftbench.analysis.foreign.study_csv import read_study
from upliftbench.analysis.pairing import Scores, mean, scores_of
from upliftbench.analysis.stored import task_caveats
from upliftbench.render.comparison import obstacles
from upliftbench.render.figures import interval, number, percent, signed
from upliftbench.render.labels import labels
from upliftbench.render.markdown import escape, fenced
from upliftbench.spec.checks import ExactCheck, RecallCheck, TestsCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import BASELINE, NO_SANDBOX, PLACEBO, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tasks import LoadedTaskSet, Task
from upliftbench.studies.data import ARM_NAMES
from upliftbench.studies.frozen import FrozenStudy


class Verbatim(str):
    """Markdown that is safe as it stands."""


def code_block(parts: Iterable[str]) -> Verbatim:
    return Verbatim(fenced("\n".join(parts).splitlines()))


def fill(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("upliftbench.studies"),
        finalize=lambda value: value if isinstance(value, Verbatim) else escape(str(value)),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"number": number, "percent": percent}
    return environment.get_template(template).render(values)


LeadMetric = Literal["correctness", "recall", "autonomy", "efficiency"]

MEANINGS: dict[LeadMetric, str] = {
    "correctness": "the graders' score",
    "recall": "the share of seeded issues or hidden facts found",
    "autonomy": "the share of trials that ended without the lifeline or a cap",
    "efficiency": "tokens and turns",
}


def _facts(task: Task) -> int:
    default = task.counterpart.facts if task.counterpart else ()
    checks = (check for check in task.grader if isinstance(check, RecallCheck))
    return sum(len(check.facts or default) for check in checks)


def _may_report_recall(task: Task) -> bool:
    return bool(_facts(task)) or any(
        isinstance(check, TestsCheck) or (isinstance(check, ExactCheck) and check.seeded)
        for check in task.grader
    )


def require_measurable(lead: LeadMetric, taskset: LoadedTaskSet) -> None:
    tasks = [loaded.task for loaded in taskset.tasks]
    if lead == "autonomy" and not any(task.lifeline for task in tasks):
        raise InputError("--lead autonomy needs tasks with a `lifeline`")
    if lead == "recall" and not any(map(_may_report_recall, tasks)):
        raise InputError("--lead recall needs checks with `seeded` issues, or the recall grader")


def false_positives(trial: TrialResult) -> float | None:
    names = ("false_positives", "facts_invented")
    counts = [trial.outcomes[name] for name in names if name in trial.outcomes]
    return sum(counts) if counts else None


def scored_by(
    lead: LeadMetric, trials: Sequence[TrialResult], taskset: LoadedTaskSet
) -> list[TrialResult]:
    """Return the trials of the tasks that measure the lead metric, with it as their score."""
    if lead == "autonomy":
        return [
            replace(t, score=float(not t.needed_human_help)) if t.status == "graded" else t
            for t in trials
            if t.needed_human_help is not None
        ]
    if lead != "recall":
        return list(trials)
    facts = {loaded.task.id: _facts(loaded.task) for loaded in taskset.tasks}
    seeded = {t.task: t.outcomes["issues_seeded"] for t in trials if "issues_seeded" in t.outcomes}
    totals = {task: count + seeded.get(task, 0) for task, count in facts.items()}

    def recall(trial: TrialResult) -> float:
        found = trial.outcomes.get("issues_found", 0) + trial.outcomes.get("facts_surfaced", 0)
        return min(1, found / totals[trial.task])

    return [
        replace(t, score=recall(t)) if t.status == "graded" else t
        for t in trials
        if totals.get(t.task)
    ]


_HOW = {"auto": "discovered", "told": "told", "forced": "forced"}


def _mean_of_known(values: Iterable[float | None], scale: int = 1) -> float | None:
    known = [value for value in values if value is not None]
    return scale * mean(known) if known else None


def _failure(trial: TrialResult) -> str | None:
    if trial.status != "graded":
        return trial.status
    if trial.outcomes.get("refused"):
        return "refused"
    if trial.score == 1:
        return None
    loaded = trial.arm != BASELINE and trial.activated is not False
    return "loaded" if loaded else "unloaded"


@dataclass(frozen=True)
class Arm:
    tier: str
    name: str
    trials: Sequence[TrialResult]

    @cached_property
    def _scores(self) -> Scores:
        return scores_of(self.trials)

    def score(self, task: str | None = None) -> float | None:
        """Return one scenario's mean score in percent, or the mean of all scenarios' means."""
        tasks = [task] if task else list(self._scores)
        means = [mean(self._scores[name].values()) for name in tasks if name in self._scores]
        return 100 * mean(means) if means else None

    def mean(self, field: str, scale: int = 1) -> float | None:
        counted = (trial for trial in self.trials if trial.status != "lost")
        return _mean_of_known((getattr(trial, field) for trial in counted), scale)

    @property
    def tokens(self) -> float | None:
        read, written = self.mean("input_tokens"), self.mean("output_tokens")
        return None if read is None or written is None else read + written

    @property
    def false_positives(self) -> float | None:
        return _mean_of_known(map(false_positives, self.trials))

    @property
    def failures(self) -> Counter[str | None]:
        return Counter(map(_failure, self.trials))


def _arm(cohort: Cohort, arm: str) -> Arm:
    # One baseline serves every activation.
    activation = "auto" if arm == BASELINE else (cohort.activation or "auto")
    name = ARM_NAMES[activation, arm]
    return Arm(cohort.tier or "", name, [trial for trial in cohort.results if trial.arm == arm])


def _label(cohort: Cohort) -> str:
    return f"{cohort.tier} ({cohort.model}), {_HOW.get(cohort.activation or '')}"


class Report:
    """The findings on one revision, which is not the file's last if an edit was undone."""

    def __init__(
        self, name: str, revision: str, data: Path, study: FrozenStudy, lead: LeadMetric
    ) -> None:
        self._name, self._revision, self._study, self._lead = name, revision, study, lead
        self._cohorts = read_study(data, name)
        self._latest = [cohort for cohort in self._cohorts if cohort.revision == revision]

    def _by_lead(self, cohort: Cohort) -> Cohort:
        results = scored_by(self._lead, cohort.results, self._study.taskset)
        if not results:
            raise InputError(f"no trial reported {MEANINGS[self._lead]}; choose another --lead")
        return replace(cohort, results=results)

    def bottom_line(self) -> Iterator[str]:
        t = labels("en")
        table = side_by_side([self._by_lead(cohort).card() for cohort in self._latest])
        for cohort, row in zip(self._latest, table.rows, strict=True):
            bare, placebo, skill = (_arm(cohort, arm) for arm in (BASELINE, PLACEBO, TREATMENT))
            score = (
                f"{percent(row.treatment_pct)} with the skill and {percent(row.control_pct)} with "
                f"its placebo: {signed(row.difference_pp)} points {interval(row.interval)}"
            )
            said = f"{t(f'verdict.{row.verdict}')}. {score}."
            if self._lead == "efficiency":
                skill_cost, placebo_cost, bare_cost = (
                    f"{number(arm.tokens)} tokens and {number(arm.mean('turns'), 1)} turns"
                    for arm in (skill, placebo, bare)
                )
                said = (
                    f"A trial takes {skill_cost} with the skill, {placebo_cost} with its placebo, "
                    f"and {bare_cost} with none. Correctness: {said}"
                )
            elif self._lead == "recall":
                said += (
                    f" A trial has {number(skill.false_positives, 2)} false positives with the "
                    f"skill, and {number(placebo.false_positives, 2)} with its placebo."
                )
            if (loaded := skill.mean("activated", 100)) is not None:
                said += f" The skill was loaded in {percent(loaded, 0)} of trials."
            yield f"{_label(cohort)}: {said}"

    def _changes(self) -> Iterator[list[str]]:
        for latest in self._latest:
            series = [
                cohort
                for cohort in self._cohorts
                if cohort.tier == latest.tier and cohort.activation == latest.activation
            ]
            for old, new in pairwise(series):
                change = compare(self._by_lead(old).card(), self._by_lead(new).card())
                standing = (change.verdict or "").replace("-", " ")
                why_not = " ".join(obstacles(change, labels("en")))
                yield [
                    _label(new),
                    f"{old.revision} → {new.revision}",
                    f"{percent(change.old_pct)} → {percent(change.new_pct)}",
                    f"{signed(change.difference_pp)} {interval(change.ci95_these_tasks)}",
                    standing or f"not comparable. {why_not}",
                ]

    def _caveats(self) -> Iterator[str]:
        t = labels("en")
        tasks = [loaded.task for loaded in self._study.taskset.tasks]
        for cohort in self._latest:
            if run := cohort.card().tier1:
                for flag in run.flags:
                    yield f"{_label(cohort)}: {t(f'flag.{flag}')}"
        yield from map(t.say, task_caveats(tasks))
        if any(check.judged for task in tasks for check in task.grader):
            yield "Some scores are judged, not mechanical."
        if self._study.taskset.generated:
            yield t("flag.generated-tasks")
        if any(tier.sandbox_name == NO_SANDBOX for tier in self._study.tiers.values()):
            yield t("flag.no-sandbox")

    def markdown(self) -> str:
        arms = {}
        for cohort in self._latest:
            for name in (BASELINE, PLACEBO, TREATMENT):
                arm = _arm(cohort, name)
                arms[arm.tier, arm.name] = arm
        ran = {trial.task for cohort in self._latest for trial in cohort.results}
        return fill(
            "README.md.jinja",
            name=self._name,
            revision=self._revision,
            lead=MEANINGS[self._lead],
            bottom_line=list(self.bottom_line()),
            changes=list(self._changes()),
            tasks=[one.task for one in self._study.taskset.tasks if one.task.id in ran],
            arms=list(arms.values()),
            settings=self._study.settings,
            caveats=list(self._caveats()),
        )
