"""Trials in, the measured part of a card out. The order of the trials never matters."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import get_args

from upliftbench.analysis.cost import cost_of
from upliftbench.analysis.early_stopping import Order, with_sequence
from upliftbench.analysis.edit import edit_result
from upliftbench.analysis.package import NO_SKILLS, Skills, settled, skill_rows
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
)
from upliftbench.analysis.power import to_decide
from upliftbench.analysis.subgroups import domain_summaries, variant_comparisons
from upliftbench.analysis.verdict import (
    ByArm,
    Contrast,
    Verdicts,
    overriding_verdict,
    prompt_gap,
    trial_flags,
)
from upliftbench.spec.protocol import (
    ARMS,
    BASELINE,
    LOW_HEADROOM,
    PLACEBO,
    PROTOCOL_VERSION,
    TREATMENT,
    Activation,
)
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import (
    ArmSummary,
    Comparison,
    Edit,
    Flag,
    Screen,
    SkillResult,
    TaskRecord,
    TaskSummary,
    Tier1,
    TwinSummary,
)
from upliftbench.stats import percentile_interval
from upliftbench.stats.bootstrap import DECIMALS


def _mean_of_known(values: Iterable[float | None], decimals: int = 2) -> float | None:
    known = [value for value in values if value is not None]
    return rounded(mean(known), decimals) if known else None


def _by_arm(results: Sequence[TrialResult], arms: Sequence[str] | None, partial: bool) -> ByArm:
    if len({(result.task, result.arm, result.repeat) for result in results}) < len(results):
        raise ValueError("two results have the same task, arm and repeat; renumber the repeats")
    given = {result.arm for result in results} if arms is None else set(arms)
    names = [*(arm for arm in ARMS if arm in given), *sorted(given - set(ARMS))]
    by_arm: dict[str, list[TrialResult]] = {arm: [] for arm in names}
    for result in whole_blocks(results, names) if partial else results:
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
    means, counts, given = {}, {}, {}
    flaky, saturated = False, True
    for arm, tasks in scores.items():
        if repeats := tasks.get(task):
            values = [repeats[repeat] for repeat in sorted(repeats)]
            means[arm], counts[arm] = points(mean(values)), len(values)
            given[arm] = tuple([round(value, 6) for value in values])
            flaky |= (lowest := min(values)) != max(values)
            saturated &= lowest == 1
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


def _flagged(run: Tier1, flag: Flag, **changes: object) -> Tier1:
    flags = tuple(one for one in get_args(Flag) if one == flag or one in run.flags)
    return run.model_copy(update={"flags": flags, **changes})


def _without_no_effect(run: Tier1 | Comparison) -> dict[str, object]:
    names = ("verdict", "verdict_these_tasks")
    return {name: "inconclusive" for name in names if getattr(run, name) == "no-effect"}


def _with_skills(run: Tier1, rows: tuple[SkillResult, ...], screen: Screen | None) -> Tier1:
    update: dict[str, object] = {"skills": rows, "screen": screen}
    if len(rows) == 1 and screen:
        # One skill's card must claim what its row does, and no more.
        harm = rows[0].harm
        update["verdict_these_tasks"] = settled(run.verdict_these_tasks, harm, screen)
        is_its_own = run.leads_with_these_tasks and harm == "confirmed"
        update["verdict"] = run.verdict if is_its_own else settled(run.verdict, harm, screen)
    return run.model_copy(update=update)


def summarize(
    results: Sequence[TrialResult],
    *,
    arms: Sequence[str] | None = None,
    twin: TwinSummary | None = None,
    activation: Activation | None = None,
    partial: bool = False,
    domains: Mapping[str, str] = {},
    stop_early_order: Order | None = None,
    cost_usd: float | None = None,
    reused: int = 0,
    same_as_treatment: Collection[str] = (),
    edit: Edit | None = None,
    protocol: str = PROTOCOL_VERSION,
    skills: Skills = NO_SKILLS,
) -> Tier1:
    """Every field and flag that follows from the trials.

    `arms` defaults to those in `results`. With `partial`, only the blocks that were attempted in
    every arm are counted. A named variant never narrows the tasks that the uplift is taken on.
    `stop_early_order` is the plan of a run with --stop-early, whether or not it stopped.
    `same_as_treatment` names the variants that are the same skill again.
    `skills` gives each of a package its own row.
    """
    everything, results = results, skills.screened(results)
    partial = partial or not _ran_in_full(results, arms, stop_early_order)
    by_arm = _by_arm(results, arms, partial)
    scores = {arm: scores_of(trials) for arm, trials in by_arm.items()}
    core = [arm for arm in by_arm if arm in ARMS] or list(by_arm)
    tasks = shared_tasks(scores[arm] for arm in core)
    attempts = [Counter(trial.task for trial in by_arm[arm]) for arm in core]
    means = {arm: _arm_mean(scores[arm], tasks) for arm in by_arm}
    rates = {arm: _activation_rate(trials, activation) for arm, trials in by_arm.items()}
    summaries = {arm: _arm_summary(by_arm[arm], means[arm], rates[arm]) for arm in by_arm}

    uplift = difference(scores, TREATMENT, PLACEBO, tasks, protocol)
    raw_gain = difference(scores, TREATMENT, BASELINE, tasks, protocol)
    placebo_effect = difference(scores, PLACEBO, BASELINE, tasks)

    matched = twin is None or twin.matched
    contrast = Contrast({arm: by_arm[arm] for arm in core}, PLACEBO, protocol=protocol)
    if fixed := overriding_verdict(
        contrast, twin_matched=matched, activation_rate=rates.get(TREATMENT)
    ):
        verdicts = measured = Verdicts(fixed, fixed)
    else:
        measured = contrast.verdicts(uplift, raw_gain)
        verdicts = contrast.despite_lost_trials(measured)

    gap = prompt_gap(by_arm)
    if twin and gap is not None:
        twin = twin.model_copy(update={"prompt_gap_pct": points(gap)})
    raised: dict[Flag, bool] = {
        "partial": partial or any(tried.keys() != attempts[0].keys() for tried in attempts),
        "lost-could-overturn": verdicts != measured,
        "low-headroom": (means.get(BASELINE) or 0) > LOW_HEADROOM,
        "twin-unmatched": not matched,
        **dict.fromkeys(trial_flags(by_arm, summaries, gap), True),
    }
    run = Tier1(
        activation=activation,
        n_tasks=len(tasks),
        repeats=min((tried[task] for tried in attempts for task in tasks), default=0),
        arms=summaries,
        uplift_pp=points(uplift.estimate) if uplift else None,
        ci95=interval_points(uplift.interval) if uplift else None,
        ci95_these_tasks=interval_points(uplift.interval_these_tasks) if uplift else None,
        ci95_percentile=interval_points(percentile_interval(uplift.by_task)) if uplift else None,
        placebo_effect_pp=points(placebo_effect.estimate) if placebo_effect else None,
        raw_gain_pp=points(raw_gain.estimate) if raw_gain else None,
        raw_gain_ci95=interval_points(raw_gain.interval) if raw_gain else None,
        raw_gain_ci95_these_tasks=(
            interval_points(raw_gain.interval_these_tasks) if raw_gain and not uplift else None
        ),
        cost_usd=cost_usd,
        reused=reused,
        headroom_closed=_headroom_closed(uplift, means.get(PLACEBO)),
        task_record=_record(uplift or raw_gain),
        verdict_without_capped=None,
        verdict=verdicts.like_these,
        verdict_these_tasks=verdicts.these_tasks,
        activation_rate=summaries[TREATMENT].activation_rate if TREATMENT in summaries else None,
        flags=tuple(flag for flag in get_args(Flag) if raised.get(flag)),
        twin=twin,
        variants=variant_comparisons(by_arm, scores, tasks, same_as_treatment, protocol),
        domains=domain_summaries(scores, tasks, domains, protocol),
        tasks=tuple(_task_summary(task, scores, domains.get(task)) for task in tasks),
    )
    if stop_early_order and (uplift or edit):
        run = with_sequence(run, results, stop_early_order, fixed, edit)
    run = run.model_copy(update={"cost": cost_of(run, by_arm, gap)})
    if run.is_at_floor:
        variants = {
            name: one.model_copy(update=_without_no_effect(one))
            for name, one in run.variants.items()
        }
        run = _flagged(run, "floor", variants=variants, **_without_no_effect(run))
    if not fixed and any(summaries[arm].capped for arm in core):
        lead = int(run.leads_with_these_tasks)
        other = contrast.without_capped_trials()[lead]
        # Lost trials and an early stop move the verdict too, and that is not the caps' doing.
        if other not in (measured[lead], run.leading_verdict):
            run = _flagged(run, "caps-decide", verdict_without_capped=other)
    rows = tuple(skill_rows(everything, skills, run, edit, protocol))
    run = _with_skills(run, rows, skills.screen)
    edited = edit and edit_result(edit, by_arm, run, stop_early_order, protocol)
    run = run.model_copy(update={"edit": edited})
    unfinished = {"partial", "lost-could-overturn", "floor"}.intersection(run.flags)
    if uplift and run.leading_verdict == "inconclusive" and not unfinished:
        return run.model_copy(update={"to_decide": to_decide(uplift, run)})
    return run
