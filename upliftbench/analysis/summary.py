"""Turn trials into the measured part of a card. The order of the trials never matters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from upliftbench.analysis.cost import cost_of
from upliftbench.analysis.design import PLAIN_RUN, Design
from upliftbench.analysis.early_stopping import Order, Replayed, replayed
from upliftbench.analysis.edit import Searched, edit_result
from upliftbench.analysis.package import Skills, confirmation, skill_rows
from upliftbench.analysis.pairing import (
    Difference,
    Scores,
    difference,
    interval_points,
    mean,
    points,
    rounded,
    scores_of,
    shared_tasks,
    whole_blocks,
    without_chosen,
)
from upliftbench.analysis.power import to_decide
from upliftbench.analysis.sections import section_results
from upliftbench.analysis.subgroups import (
    RunOutcome,
    check_summaries,
    domain_summaries,
    variant_comparisons,
)
from upliftbench.analysis.verdict import (
    MANY_CAPPED,
    ByArm,
    Confirmation,
    Contrast,
    Evidence,
    conclude,
    prompt_gap,
    trial_flags,
)
from upliftbench.spec.estimate import ToDecide
from upliftbench.spec.protocol import (
    ARMS,
    BASELINE,
    FLOOR,
    LOW_HEADROOM,
    MIN_TASKS,
    PLACEBO,
    TREATMENT,
    Activation,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import (
    ArmSummary,
    Flag,
    TaskRecord,
    TaskSummary,
    Tier1,
)
from upliftbench.stats import Interval, percentile_interval
from upliftbench.stats.bootstrap import DECIMALS

_INTERVALS = (
    "ci95",
    "ci95_these_tasks",
    "ci95_percentile",
    "raw_gain_ci95",
    "raw_gain_ci95_these_tasks",
)


def _mean_of_known(values: Iterable[float | None], decimals: int = 2) -> float | None:
    known = [value for value in values if value is not None]
    return rounded(mean(known), decimals) if known else None


def _by_arm(results: Sequence[TrialResult], arms: Sequence[str] | None, partial: bool) -> ByArm:
    if len({(result.task, result.arm, result.repeat) for result in results}) < len(results):
        raise ValueError("two results have the same task, arm and repeat; renumber the repeats")
    given = {result.arm for result in results} if arms is None else set(arms)
    names = [*(arm for arm in ARMS if arm in given), *sorted(given - set(ARMS))]
    by_arm: dict[str, list[TrialResult]] = {arm: [] for arm in names}
    counted = whole_blocks(results, names) if partial else results
    for result in counted:
        if result.arm in by_arm:
            by_arm[result.arm].append(result)
    return by_arm


def _ran_in_full(
    results: Sequence[TrialResult], arms: Sequence[str] | None, order: Order | None
) -> bool:
    if not order:
        return True
    whole = whole_blocks(results, arms or list({result.arm for result in results}))
    return {(result.task, result.repeat) for result in whole}.issuperset(order)


def _arm_mean(scores: Scores, tasks: Sequence[str]) -> float | None:
    means = [mean(scores[task].values()) for task in tasks if task in scores]
    return round(mean(means), DECIMALS) if means else None


def _activation_rate(trials: Sequence[TrialResult], activation: Activation | None) -> float | None:
    loaded = [t.activated for t in trials if t.status != "lost" and t.activated is not None]
    return mean(loaded) if loaded and activation != "forced" else None


def _arm_summary(
    trials: Sequence[TrialResult], score: float | None, rate: float | None
) -> ArmSummary:
    counted = [trial for trial in trials if trial.status != "lost"]
    statuses = Counter(trial.status for trial in trials)
    return ArmSummary(
        mean_pct=None if score is None else points(score),
        trials=len(counted),
        errors=statuses["lost"],
        capped=statuses["capped"],
        refused=statuses["refused"],
        faults=dict(sorted(Counter(kind for trial in trials for kind in trial.faults).items())),
        activation_rate=_mean_of_known([rate], decimals=4),
        input_tokens=_mean_of_known(trial.input_tokens for trial in counted),
        output_tokens=_mean_of_known(trial.output_tokens for trial in counted),
        turns=_mean_of_known(trial.turns for trial in counted),
        seconds=_mean_of_known(trial.seconds for trial in counted),
        needed_human_help=_mean_of_known((t.needed_human_help for t in counted), decimals=4),
        outcomes={
            name: rounded(mean(t.outcomes[name] for t in counted if name in t.outcomes), 4)
            for name in sorted({name for trial in counted for name in trial.outcomes})
        },
    )


def _task_summary(task: str, scores: Mapping[str, Scores], domain: str | None) -> TaskSummary:
    means = {}
    counts = {}
    given = {}
    flaky = False
    saturated = True
    for arm, tasks in scores.items():
        if repeats := tasks.get(task):
            values = [repeats[repeat] for repeat in sorted(repeats)]
            means[arm] = points(mean(values))
            counts[arm] = len(values)
            given[arm] = tuple([round(value, 6) for value in values])
            lowest = min(values)
            if lowest != max(values):
                flaky = True
            if lowest != 1:
                saturated = False
    return TaskSummary(
        id=task,
        domain=domain,
        mean_pct=means,
        trials=counts,
        scores=given,
        flaky=flaky,
        saturated=saturated,
    )


def _headroom_closed(uplift: Difference | None, placebo: float | None) -> float | None:
    if uplift is None or placebo is None or placebo == 1:
        return None
    return rounded(uplift.estimate / (1 - placebo), 3)


def _record(gap: Difference | None) -> TaskRecord | None:
    if gap is None:
        return None
    gains = [round(gain, DECIMALS) for gain in gap.by_task]
    won, lost = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    return TaskRecord(won=won, tied=len(gains) - won - lost, lost=lost)


def _has_blocks_left(by_arm: ByArm, core: Sequence[str]) -> bool:
    """Whether some task was tried in one arm and not in another."""
    tried = [{trial.task for trial in by_arm[arm]} for arm in core]
    return any(tasks != tried[0] for tasks in tried)


def _fewest_repeats(by_arm: ByArm, core: Sequence[str], tasks: Sequence[str]) -> int:
    attempts = [Counter(trial.task for trial in by_arm[arm]) for arm in core]
    return min((tried[task] for tried in attempts for task in tasks), default=0)


def _lone_confirmation(everything: Sequence[TrialResult], skills: Skills) -> Confirmation | None:
    """Test a run's only skill for harm. Its card must claim what its row does, and no more."""
    if len(skills.tasks) != 1:
        return None
    (trials,) = skills.split(everything).values()
    return confirmation(trials, skills.screen)


def _reasoning_flag(design: Design, arms: Mapping[str, ArmSummary], caps_decide: bool) -> set[Flag]:
    counts = design.out_of_reasoning
    are_many = any(count > MANY_CAPPED * arms[arm].trials for arm, count in counts.items())
    if are_many or (counts and caps_decide):
        return {"shared-cap" if design.shared_cap else "reasoning-capped"}
    return set()


def _intervals(
    uplift: Difference | None, raw_gain: Difference | None, sequence: Replayed | None
) -> dict[str, Any]:
    """Return the card's intervals, by field. A run that stopped early has only its sequence's."""
    found: dict[str, Interval] = {}
    if not (sequence and sequence.found.stopped_early):
        if uplift:
            found["ci95"] = uplift.interval
            found["ci95_percentile"] = percentile_interval(uplift.by_task)
        if raw_gain:
            found["raw_gain_ci95"] = raw_gain.interval
        if raw_gain and not uplift:
            found["raw_gain_ci95_these_tasks"] = raw_gain.interval_these_tasks
    if uplift:
        found["ci95_these_tasks"] = sequence.interval if sequence else uplift.interval_these_tasks
    return {name: interval_points(found[name]) if name in found else None for name in _INTERVALS}


def _whole_run(everything: Sequence[TrialResult], by_arm: ByArm, design: Design) -> Tier1:
    """Work out the figures, verdicts and flags of all tasks together."""
    scores = {arm: scores_of(trials) for arm, trials in by_arm.items()}
    # A named variant never narrows the tasks that the uplift is taken on.
    core = [arm for arm in by_arm if arm in ARMS] or list(by_arm)
    tasks = shared_tasks(scores[arm] for arm in core)
    means = {arm: _arm_mean(scores[arm], tasks) for arm in by_arm}
    rates = {arm: _activation_rate(trials, design.activation) for arm, trials in by_arm.items()}
    arms = {arm: _arm_summary(by_arm[arm], means[arm], rates[arm]) for arm in by_arm}

    uplift = difference(scores, TREATMENT, PLACEBO, tasks, design.protocol)
    raw_gain = difference(scores, TREATMENT, BASELINE, tasks, design.protocol)
    placebo_effect = difference(scores, PLACEBO, BASELINE, tasks)

    is_partial = design.partial or _has_blocks_left(by_arm, core)
    sequence = None
    if design.stop_early_order and (uplift or design.edit):
        screened = design.skills.screened(everything)
        sequence = replayed(screened, design.stop_early_order, design.edit, is_partial)
    stopped_early = bool(sequence and sequence.found.stopped_early)

    twin_matched = design.twin is None or design.twin.matched
    are_low = all((arm.mean_pct or 0) < 100 * FLOOR for arm in arms.values())
    conclusion = conclude(
        Evidence(
            Contrast({arm: by_arm[arm] for arm in core}, PLACEBO, protocol=design.protocol),
            uplift=uplift,
            raw_gain=raw_gain,
            twin_matched=twin_matched,
            never_loaded=rates.get(TREATMENT) == 0,
            every_arm_fails=are_low and bool(tasks) and TREATMENT in arms,
            these_tasks_lead=len(tasks) < MIN_TASKS or sequence is not None,
            sequential=sequence.found if sequence else None,
            confirmation=_lone_confirmation(everything, design.skills),
            weighs_caps=True,
        )
    )

    twin = design.twin
    gap = prompt_gap(by_arm)
    if twin and gap is not None:
        twin = twin.model_copy(update={"prompt_gap_pct": points(gap)})
    raised: dict[Flag, bool] = {
        "partial": is_partial and not stopped_early,
        "stopped-early": stopped_early,
        "lost-could-overturn": conclusion.lost_could_overturn,
        "floor": conclusion.at_floor,
        "caps-decide": conclusion.without_capped is not None,
        "low-headroom": (means.get(BASELINE) or 0) > LOW_HEADROOM,
        "twin-unmatched": not twin_matched,
    }
    flags = {flag for flag, is_raised in raised.items() if is_raised}
    flags.update(design.flags, trial_flags(by_arm, arms, gap))
    flags.update(_reasoning_flag(design, arms, raised["caps-decide"]))

    outcome = RunOutcome(conclusion.at_floor, sequence.blocks_until_the_stop if sequence else None)
    return Tier1(
        activation=design.activation,
        n_tasks=len(tasks),
        repeats=_fewest_repeats(by_arm, core, tasks),
        arms=arms,
        uplift_pp=points(uplift.estimate) if uplift else None,
        placebo_effect_pp=points(placebo_effect.estimate) if placebo_effect else None,
        raw_gain_pp=points(raw_gain.estimate) if raw_gain else None,
        **_intervals(uplift, raw_gain, sequence),
        cost_usd=design.cost_usd,
        reused=design.reused,
        headroom_closed=_headroom_closed(uplift, means.get(PLACEBO)),
        task_record=_record(uplift or raw_gain),
        verdict=conclusion.verdicts.like_these,
        verdict_these_tasks=conclusion.verdicts.these_tasks,
        verdict_without_capped=conclusion.without_capped,
        activation_rate=arms[TREATMENT].activation_rate if TREATMENT in arms else None,
        flags=tuple(flag for flag in get_args(Flag) if flag in flags),
        twin=twin,
        screen=design.skills.screen,
        sequence=sequence.summary if sequence else None,
        variants=variant_comparisons(by_arm, scores, tasks, design, outcome),
        domains=domain_summaries(scores, tasks, design, stopped_early),
        by_check=check_summaries(by_arm, tasks, design, stopped_early),
        tasks=tuple(_task_summary(task, scores, design.domains.get(task)) for task in tasks),
    )


def _to_decide(run: Tier1, by_arm: ByArm, protocol: str) -> ToDecide | None:
    unfinished = {"partial", "lost-could-overturn", "floor"}.intersection(run.flags)
    if run.leading_verdict != "inconclusive" or unfinished:
        return None
    scores = {arm: scores_of(trials) for arm, trials in by_arm.items()}
    uplift = difference(scores, TREATMENT, PLACEBO, [task.id for task in run.tasks], protocol)
    return to_decide(uplift, run) if uplift else None


def summarize(results: Sequence[TrialResult], design: Design = PLAIN_RUN) -> Tier1:
    """Work out every field and flag that follows from the trials.

    The whole run comes first. Each later step reads what is there, and only adds a field.
    """
    edit = design.edit
    order = design.stop_early_order
    protocol = design.protocol
    searched = Searched.of(results, edit, design.skills.tasks, protocol) if edit else None
    results = without_chosen(results)
    screened = design.skills.screened(results)
    if not _ran_in_full(screened, design.arms, order):
        design = replace(design, partial=True)
    by_arm = _by_arm(screened, design.arms, design.partial)

    run = _whole_run(results, by_arm, design)
    run = run.model_copy(update={"cost": cost_of(run, by_arm, prompt_gap(by_arm))})
    rows = tuple(skill_rows(results, design.skills, run, searched, protocol))
    sections = tuple(section_results(design, by_arm, run))
    run = run.model_copy(update={"skills": rows, "sections": sections})
    edited = edit_result(searched, by_arm, run, order) if searched else None
    return run.model_copy(update={"edit": edited, "to_decide": _to_decide(run, by_arm, protocol)})
