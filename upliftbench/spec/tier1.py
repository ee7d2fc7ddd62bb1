"""The card's measured part. Fields that end in _pp, and all intervals, are percentage points."""

import math
from typing import Literal

from pydantic import Field

from upliftbench.spec.base import Phrase, Value
from upliftbench.spec.estimate import ToDecide
from upliftbench.spec.protocol import (
    BASELINE,
    FLOOR,
    MIN_TASKS,
    PLACEBO,
    TREATMENT,
    Activation,
    CostVerdict,
    GradeLetter,
    Kind,
    Verdict,
)
from upliftbench.spec.search import Answers, Catch, ChangedSection, SearchResult
from upliftbench.spec.sections import Cause, SectionResult

Interval = tuple[float, float]
Harm = Literal["suspected", "confirmed", "unconfirmed"]
CostUnit = Literal["usd", "tokens"]
Standing = Literal["better", "safe", "not-shown-safe", "worse"]
Unfit = Literal[
    "invalid", "partial", "stopped-early", "model-changed", "shared-cap", "not-activated", "floor"
]
Omission = Literal[
    "no-tasks",
    "starter-tasks",  # it has only the two examples that `init` wrote
    "shared-tasks",  # it was edited, and its only tasks are those of the whole package
    "filtered",  # it changed, and --split or --task leaves out all of its tasks
    "description",  # what makes an agent load it has changed, and the run forces it
    "symlink",  # it lies behind a link that leads out of the package
    "ignored-copy",  # agents load this copy, but git ignores it and another is measured
    "unreadable",  # its file of evals cannot be read
    "lacks",  # a task that cannot run
    "unknown-skill",  # tasks name it, but the package has no such skill
    "removed",  # the skill is gone, and its tasks are not
    "unmatched",  # a new skill that may be a removed one under another name
    "ignored",  # git keeps no history of it
    "copy",  # a mirror or translation changed, and the skill that is measured did not
    "not-installed",  # hooks, commands or servers changed, and this run does not install them
    "stop-early",  # an early stop reads all skills' tasks as one
]
MOST_REASONS = 5
SHARED_TASKS = "(all skills)"
"""The name of a package's row for the tasks that name no skill."""

Flag = Literal[
    "partial",  # planned trials have not run; only whole blocks are counted
    "lost-trials",  # some trials are still lost
    "lost-could-overturn",  # so the verdict became inconclusive
    "uneven-faults",  # the arms met faults at different rates
    "many-capped",  # over 10% of an arm's trials hit a cap and scored 0
    "caps-decide",  # leaving the capped trials out would change the verdict
    "reasoning-capped",  # many trials used up their reasoning allowance
    "shared-cap",  # in a run of format 1, reasoning used up the answer's cap
    "floor",  # every arm fails nearly every task
    "low-headroom",
    "twin-unmatched",
    "prompt-token-gap",  # by the provider's count, placebo and treatment are over 2% apart
    "model-changed",
    "body-only",  # the model takes no tools, so the skill's other files were out of reach
    "no-sandbox",
    "stopped-early",
    "redone",  # some tasks were run again after their results could be seen
    "generated-tasks",
    "own-words",  # most tasks only ask for words that stand in the skill
    "demo",  # the task set was made up to show what a result looks like
    "judge-uncalibrated",
    "judge-same-family",
    "judge-ceiling",  # the judge gave nearly every answer full marks
]
FLAGS_OF_THE_TRIALS: tuple[Flag, ...] = (
    "partial",
    "stopped-early",
    "lost-trials",
    "lost-could-overturn",
    "uneven-faults",
    "many-capped",
    "caps-decide",
    "floor",
    "low-headroom",
    "twin-unmatched",
    "prompt-token-gap",
    "model-changed",
)
"""Reading the trials raises these again. Every other flag has to be saved with them."""


class ArmSummary(Value):
    mean_pct: float | None = Field(description="Mean over tasks of each task's mean score.")
    trials: int = Field(description="Trials that count: graded, capped or refused.")
    errors: int = Field(0, description="Trials that are still lost.")
    capped: int = 0
    refused: int = 0
    faults: dict[str, int] = Field({}, description="Faults by kind, the retried ones included.")
    activation_rate: float | None = None
    input_tokens: float | None = Field(None, description="Mean of a trial, cached ones included.")
    output_tokens: float | None = None
    turns: float | None = None
    seconds: float | None = None
    needed_human_help: float | None = Field(None, description="Share of trials given the lifeline.")
    outcomes: dict[str, float] = Field(
        {}, description="Mean of each further figure of the graders."
    )


class TaskSummary(Value):
    id: str
    domain: str | None = None
    mean_pct: dict[str, float] = Field(description="By arm.")
    trials: dict[str, int] = Field(description="By arm.")
    scores: dict[str, tuple[float, ...]] = Field({}, description="By arm, from 0 to 1.")
    flaky: bool = Field(False, description="Its score varies between repeats of one arm.")
    saturated: bool = Field(False, description="Every trial of every arm has full marks.")

    def gain_over(self, arm: str | None) -> float:
        treated = self.mean_pct.get(TREATMENT, 0)
        if not arm or arm not in self.mean_pct:
            return 0.0
        return treated - self.mean_pct[arm]

    @property
    def still_fails(self) -> bool:
        return self.mean_pct.get(TREATMENT, 100) <= 50


class TwinSummary(Value):
    tokenizer: str
    skill_tokens: int
    twin_tokens: int
    worst_gap_pct: float = Field(description="The largest gap of any file or body.")
    matched: bool
    left_out: tuple[str, ...] = Field((), description="Binary files, which have no twin.")
    unmatched: tuple[str, ...] = Field(
        (), description="In a package, the skills at fault. Empty if that is not known."
    )
    prompt_gap_pct: float | None = Field(
        None, description="Placebo's first prompt against treatment's, as the provider counted."
    )


class Comparison(Value):
    """A paired difference between two arms."""

    difference_pp: float
    ci95: Interval | None = Field(description="Null after an early stop.")
    ci95_these_tasks: Interval
    comparisons: int = Field(1, description="The intervals are widened for this many together.")
    verdict: Verdict | None = Field(None, description="A variant's own, read from `ci95`.")
    verdict_these_tasks: Verdict | None = None
    same_skill: bool = Field(False, description="An A/A check: any difference is noise.")


class CostRatio(Value):
    """The geometric mean of the tasks' cost ratios, on tasks like these."""

    ratio: float
    ci95: Interval | None = Field(description="Null for one task, and after an early stop.")
    verdict: CostVerdict


class ArmCost(Value):
    total: float
    per_trial: float
    per_solved: float | None = Field(description="`per_trial` over the mean score.")
    unknown: int = Field(0, description="Trials that count, and have no cost.")


class Cost(Value):
    """Treatment's cost as a ratio to each control's."""

    unit: CostUnit
    vs_placebo: CostRatio | None
    vs_baseline: CostRatio | None
    slack: float = Field(0, description="Against the placebo, a share this small is no verdict.")
    arms: dict[str, ArmCost] = {}
    by_task: dict[str, dict[str, float]] = Field({}, description="Of a trial, by arm and task.")

    @property
    def ratios(self) -> dict[str, CostRatio]:
        """The ratios by control arm. The placebo's comes first, since it leads."""
        both = {PLACEBO: self.vs_placebo, BASELINE: self.vs_baseline}
        return {arm: ratio for arm, ratio in both.items() if ratio}


class TaskRecord(Value):
    """Tasks on which treatment's mean is above, at and below the placebo's, or the baseline's."""

    won: int
    tied: int
    lost: int


class Edit(Value):
    """The question of `run --against`: does treatment lose `margin_pp` or more to that arm?"""

    against: str
    margin_pp: float
    unedited: tuple[str, ...] = Field((), description="Skills that are the same in both arms.")
    budget: int | None = Field(None, description="For `check`, the most trials that it may use.")


class EditResult(Edit):
    """Treatment minus the earlier version, with the verdicts of `compare`."""

    n_tasks: int
    difference_pp: float
    ci95_these_tasks: Interval
    lost_pp: float = Field(description="How far lost trials could move the difference.")
    verdict: Standing | None = Field(description="Null when the run is unfit for one.")
    unfit: Unfit | None = None
    blocks: int | None = Field(
        None, description="With --stop-early, the blocks behind the interval."
    )
    repeats_to_decide: int | None = Field(None, description="For an 80% chance of a verdict.")
    more_trials: int | None = None
    broken: tuple[str, ...] = Field((), description="The likeliest tasks, once one is shown worse.")
    search: SearchResult | None = Field(None, description="Null in a skill's row.")

    @property
    def loss_ruled_out_pp(self) -> float:
        """The smallest loss that is ruled out, rounded up to claim no more than is shown."""
        worst_loss = max(0, self.lost_pp - self.ci95_these_tasks[0])
        tenths = round(10 * worst_loss, 6)  # or an error of floating point could round it up
        return math.ceil(tenths) / 10


class DomainSummary(Value):
    """The uplift, or the raw gain where there is no placebo, on one domain's tasks."""

    n_tasks: int
    mean_pct: dict[str, float] = Field(description="By arm.")
    difference_pp: float
    ci95: Interval | None = Field(description="Widened for the number of domains.")


class CheckSummary(DomainSummary):
    """The same on the checks of one name. The interval is for exactly these tasks."""

    tasks: tuple[str, ...]


class Screen(Value):
    """The planned part of a package's run. Later repeats only confirm a suspected harm."""

    repeats: int
    skills: int = Field(description="A confirmed harm holds among this many.")


class SkillResult(Value):
    """One skill of a package. Its figures are from the planned repeats."""

    name: str
    n_tasks: int
    uplift_pp: float | None
    interval: Interval | None = Field(description="The one that would lead its own card.")
    verdict: Verdict
    harm: Harm | None = Field(None, description="`suspected` while fresh trials are still due.")
    fresh_trials: int = 0
    floor: bool = Field(False, description="No trial of any arm scored 5%.")
    always_fails: bool = Field(False, description="No trial with the skill scored 5%.")
    edit: EditResult | None = Field(None, description="Null unless this skill was edited.")
    cost: Cost | None = Field(None, description="Its intervals hold together over all the rows.")
    tasks: tuple[str, ...] = Field((), description="Every planned task, run or not.")


class LeftOut(Value):
    """Something that a run was asked about and does not measure. No gate passes over it."""

    name: str = Field(description="A skill, a task, a folder or plugin:NAME, as --untested takes.")
    why: Omission
    detail: str = ""
    skill: str | None = Field(None, description="The one skill that it bears on, if known.")

    @property
    def without_detail(self) -> "LeftOut":
        """A copy that may be published. The detail may quote a file or name a private path."""
        return self.model_copy(update={"detail": ""})


class SequenceSummary(Value):
    """A run with --stop-early. With the experiment's id, this gives the order of its blocks."""

    tasks: tuple[str, ...] = Field(description="Every planned task, run or not.")
    repeats: int = Field(description="As planned.")
    blocks: int = Field(description="Blocks behind `ci95_these_tasks`, in plan order.")


class JudgeSummary(Value):
    models: tuple[str, ...]
    kappa: float | None = Field(None, description="Agreement with reference labels.")
    samples: int = Field(0, description="Labelled answers behind kappa.")
    disagreement: float | None = Field(
        None, description="Mean range of a panel's scores of one answer, from 0 to 1."
    )


class Tier1(Value):
    """A card from a trial CSV has no model, harness, activation, task set, grade or twin."""

    experiment: str | None = None
    date: str | None = Field(None, description="Day of the last trial, in UTC.")
    model: str | None = None
    harness: str | None = None
    harness_version: str | None = None
    activation: Activation | None = None
    taskset: str | None = None
    taskset_version: str | None = None
    taskset_digest: str | None = None
    taskset_locked: bool = False
    taskset_url: str | None = Field(None, description="Where anybody can read the tasks.")
    grade: GradeLetter | None = None
    n_tasks: int = Field(description="Tasks with a trial that counts in every arm.")
    repeats: int = Field(description="The fewest blocks that any of those tasks was given.")
    arms: dict[str, ArmSummary]
    uplift_pp: float | None = None
    ci95: Interval | None = None
    ci95_these_tasks: Interval | None = None
    ci95_percentile: Interval | None = None
    placebo_effect_pp: float | None = None
    raw_gain_pp: float | None = None
    raw_gain_ci95: Interval | None = None
    raw_gain_ci95_these_tasks: Interval | None = None
    headroom_closed: float | None = None
    task_record: TaskRecord | None = None
    verdict: Verdict
    verdict_these_tasks: Verdict
    verdict_without_capped: Verdict | None = Field(
        None, description="The leading verdict with capped trials left out, where that differs."
    )
    caps: dict[str, int] = Field({}, description="Capped trials, by the flag that sets their cap.")
    activation_rate: float | None = None
    reused: int = Field(0, description="Trials taken from earlier runs.")
    cost_usd: float | None = None
    cost: Cost | None = None
    list_price: tuple[float, float] | None = Field(
        None, description="Behind `cost`: dollars for a million tokens in, and for a million out."
    )
    flags: tuple[Flag, ...] = ()
    twin: TwinSummary | None = None
    judge: JudgeSummary | None = None
    variants: dict[str, Comparison] = Field({}, description="Treatment minus each named variant.")
    edit: EditResult | None = None
    unedited_since: str | None = Field(
        None, description="The revision of --against, if no skill differs and `edit` is null."
    )
    changes: tuple[ChangedSection, ...] = Field(
        (), description="What the edit changed. Empty on a published card."
    )
    new_skills: tuple[str, ...] = Field((), description="Those that a check had no old version of.")
    would_catch: tuple[Catch, ...] = Field((), description="For a check that found no loss.")
    answers: tuple[Answers, ...] = Field(
        (), description="Of the tasks that broke. Empty on a published card."
    )
    left_out: tuple[LeftOut, ...] = ()
    domains: dict[str, DomainSummary] = {}
    by_check: dict[str, CheckSummary] = Field(
        {}, description="The checks named goal, and conventions."
    )
    skills: tuple[SkillResult, ...] = Field((), description="A package's skills, the worst first.")
    screen: Screen | None = None
    sequence: SequenceSummary | None = None
    to_decide: ToDecide | None = None
    tasks: tuple[TaskSummary, ...] = ()
    sections: tuple[SectionResult, ...] = Field(
        (), description="Of each skill whose tasks say what they cover."
    )
    held_out: tuple[str, ...] = Field(
        (), description="The tasks that have `split: held-out`. Empty on a published card."
    )
    causes: dict[str, Cause] = Field({}, description="Of each task that fails with the skill.")
    reasons: dict[str, str] = Field(
        {},
        description="Why the worst tasks failed with the skill, with a line for each failed check. "
        "Empty on a published card.",
    )
    caveats: tuple[str, ...] = ()
    caveat_phrases: tuple[Phrase, ...] = Field(
        (), description="`caveats` as ids and values, for other languages."
    )
    command: str | None = Field(None, description="The command that runs this experiment again.")
    kind: Kind | None = Field(None, description="What made it. Null for trials from a file.")

    @property
    def has_trials_to_retry(self) -> bool:
        """An early stop took each lost block at its worst, and no resume would run those again."""
        return "lost-trials" in self.flags and "stopped-early" not in self.flags

    @property
    def flags_beyond_the_trials(self) -> tuple[Flag, ...]:
        return tuple(flag for flag in self.flags if flag not in FLAGS_OF_THE_TRIALS)

    @property
    def suspects(self) -> list[str]:
        """The skills that seem to hurt, and still need fresh trials."""
        return [row.name for row in self.skills if row.harm == "suspected"]

    @property
    def is_a_check(self) -> bool:
        """A trial CSV does not say what made it, but only a check has a budget."""
        return self.kind == "check" or bool(self.edit and self.edit.budget)

    @property
    def is_searching(self) -> bool:
        """Whether the search for a broken task still needs trials."""
        return bool(self.edit and self.edit.search and self.edit.search.is_open)

    @property
    def is_pass_or_fail(self) -> bool:
        """Whether every score is 0 or 1.

        Every version of the protocol then gives the same figures.
        """
        return all(
            task.scores and all({0, 1}.issuperset(scores) for scores in task.scores.values())
            for task in self.tasks
        )

    @property
    def leads_with_these_tasks(self) -> bool:
        return self.n_tasks < MIN_TASKS or "stopped-early" in self.flags or bool(self.sequence)

    @property
    def leading_verdict(self) -> Verdict:
        return self.verdict_these_tasks if self.leads_with_these_tasks else self.verdict

    @property
    def is_at_floor(self) -> bool:
        """Whether every arm fails nearly every task, and the verdict shows no difference.

        Then the tasks or the model decided the scores. Older cards lack the flag for it. A run with
        no treatment arm is never at the floor, since the skill might have passed.
        """
        low = all((arm.mean_pct or 0) < 100 * FLOOR for arm in self.arms.values())
        undecided = self.leading_verdict in ("inconclusive", "no-effect")
        return low and undecided and self.n_tasks > 0 and TREATMENT in self.arms

    @property
    def control(self) -> str | None:
        """The arm that an author sets a task's score against."""
        if self.edit and self.edit.against in self.arms:
            return self.edit.against
        return next((arm for arm in (PLACEBO, BASELINE) if arm in self.arms), None)

    @property
    def broken_tasks(self) -> tuple[str, ...]:
        return self.edit.broken if self.edit else ()

    @property
    def failing_tasks(self) -> list[TaskSummary]:
        """The tasks that do worse with the skill, the worst first, then those that still fail."""
        if TREATMENT not in self.arms:
            return []
        control = self.control
        failing = (t for t in self.tasks if t.gain_over(control) < 0 or t.still_fails)
        broken = self.broken_tasks

        def place(task: TaskSummary) -> tuple[bool, float, float]:
            return task.id not in broken, min(0, task.gain_over(control)), task.mean_pct[TREATMENT]

        return sorted(failing, key=place)

    @property
    def leading_interval(self) -> Interval | None:
        return self.ci95_these_tasks if self.leads_with_these_tasks else self.ci95
