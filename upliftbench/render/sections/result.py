"""The result: the verdict, the arms, the intervals, and what to read with care."""

import math
from collections.abc import Iterator, Mapping

from upliftbench.render.figures import (
    VERDICT_TONES,
    dollars,
    interval,
    interval_row,
    number,
    percent,
    ratio_text,
    signed,
)
from upliftbench.render.labels import Labels
from upliftbench.render.view import (
    Bar,
    Bars,
    Block,
    Facts,
    Headline,
    Intervals,
    Item,
    Items,
    Section,
    Sentence,
    Table,
)
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.tier1 import (
    ArmSummary,
    Comparison,
    DomainSummary,
    Interval,
    JudgeSummary,
    Tier1,
)

_WITHOUT_A_RESULT = ("invalid", "no-placebo", "not-activated")
_BESIDE_THE_VERDICT = ("demo", "own-words")


def verdict_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    verdict = run.leading_verdict
    has_result = TREATMENT in run.arms and run.n_tasks > 0 and verdict not in _WITHOUT_A_RESULT
    scoped = has_result and run.leads_with_these_tasks
    # The sequence speaks of every planned task, those that it never reached included.
    n_tasks = len(run.sequence.tasks) if run.sequence else run.n_tasks
    scope = t("says.these_tasks", n=n_tasks) if scoped else ""
    blocks: list[Block] = [
        Headline(t(f"verdict.{verdict}"), _sentence(run, t), VERDICT_TONES[verdict], scope)
    ]
    bounds = run.leading_interval
    if len(run.skills) > 1:
        blocks.append(Sentence(t("skills.pooled", n=len(run.skills))))
    blocks += [Sentence(t(f"flag.{flag}")) for flag in _BESIDE_THE_VERDICT if flag in run.flags]
    if "shared-cap" in run.flags:
        blocks.append(Sentence(t("says.shared_cap")))
    in_doubt = {"lost-could-overturn", "caps-decide", "shared-cap"}.intersection(run.flags)
    if verdict == "inconclusive" and bounds and not (in_doubt or run.is_at_floor):
        blocks += _ruled_out(run, bounds, t)
    if scoped:
        if "stopped-early" in run.flags:
            why = "says.stopped_early"
        elif run.sequence:
            why = "says.sequence"
        else:
            why = "says.few_tasks"
        blocks.append(Sentence(t(why, verdict=t(f"verdict.{run.verdict}").lower()), quiet=True))
    yield Section("verdict", "", blocks)


def _rounded_up(points: float) -> float:
    """Round up to a tenth of a point. A negative figure becomes 0."""
    return math.ceil(round(max(0, points) * 10, 6)) / 10


def _ruled_out(run: Tier1, bounds: Interval, t: Labels) -> Iterator[Sentence]:
    """A limit on a gain or a loss is named only if the placebo's score left room to pass it."""
    # Rounded outwards, so that no more is ruled out than the interval allows.
    loss, gain = _rounded_up(-bounds[0]), _rounded_up(bounds[1])
    placebo = (run.arms[PLACEBO].mean_pct or 0) if PLACEBO in run.arms else 50
    sides = {"gain": gain < min(99, 100 - placebo), "loss": loss < min(99, placebo)}
    if key := "_".join(side for side, has_room in sides.items() if has_room):
        yield Sentence(t(f"says.ruled_out_{key}", gain=number(gain, 1), loss=number(loss, 1)))


def _cost_clause(run: Tier1, t: Labels) -> str | None:
    if not run.cost:
        return None
    for arm, one in run.cost.ratios.items():
        if one.verdict != "inconclusive":
            verdict, ratio = t(f"ratio.{one.verdict}"), ratio_text(one.ratio, one.ci95)
            return t(f"says.cost_{arm}", verdict=verdict, ratio=ratio)
    return None


def _sentence(run: Tier1, t: Labels) -> str:
    if TREATMENT not in run.arms:
        return t("says.no-treatment")
    key: str = run.leading_verdict
    if key == "invalid" and "twin-unmatched" in run.flags:
        key = "unmatched"
    elif key == "no-placebo" and run.raw_gain_pp is None:
        key = "no-raw-gain"
    elif key == "inconclusive" and not run.n_tasks:
        key = "no-data"
    elif key == "inconclusive" and "lost-could-overturn" in run.flags:
        key = "overturn"
    elif run.is_at_floor:
        key = "floor"
    size = None if run.uplift_pp is None else abs(run.uplift_pp)
    cost = _cost_clause(run, t) if key in ("inconclusive", "no-effect") else None
    if cost:
        key += "_but"
    said = t(f"says.{key}", size=number(size, 1), raw=signed(run.raw_gain_pp), cost=cost)
    if other := run.verdict_without_capped:
        return t("says.caps_decide", said=said, verdict=t(f"verdict.{other}").lower())
    return said


def in_order(run: Tier1) -> dict[str, ArmSummary]:
    return {name: run.arms[name] for name in (*ARMS, *run.arms) if name in run.arms}


def arm_labels(run: Tier1, t: Labels) -> dict[str, str]:
    """Name the arms in the order to read them. After an edit, the old and the new one lead."""
    arms = {name: t.arm(name) for name in in_order(run)}
    if not run.edit:
        return arms
    old = run.edit.against
    edit = {old: t("view.old", ref=old), TREATMENT: t("compare.new")}
    return edit | {name: label for name, label in arms.items() if name not in edit}


def arms_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1) or not run.arms:
        return
    bars = []
    for name, arm in in_order(run).items():
        ungraded = {"errors": arm.errors, "capped": arm.capped, "refused": arm.refused}
        counts = [t(f"arms.{kind}", n=n) for kind, n in ungraded.items() if n]
        note = t("card.comma").join([t("arms.trials", n=arm.trials), *counts])
        bars.append(Bar(t.arm(name), arm.mean_pct, percent(arm.mean_pct), note, name))
    header = [t("arms.arm"), t("arms.score"), t("arms.counted")]
    yield Section("arms", t("arms.title"), [Bars(header, bars)])


def uplift_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    scopes = [
        (t("uplift.like_these"), run.ci95, run.verdict),
        (t("uplift.these"), run.ci95_these_tasks, run.verdict_these_tasks),
    ]
    if run.leads_with_these_tasks:
        scopes.reverse()
    rows = [
        interval_row(label, run.uplift_pp, bounds, VERDICT_TONES[verdict])
        for label, bounds, verdict in scopes
        if bounds and run.uplift_pp is not None
    ]
    if rows:
        yield Section("uplift", t("uplift.title"), [Intervals(rows)])
    elif run.raw_gain_pp is not None and run.raw_gain_ci95:
        raw = {"like_these": run.raw_gain_ci95, "these": run.raw_gain_ci95_these_tasks}
        rows = [
            interval_row(t(f"uplift.{key}"), run.raw_gain_pp, bounds)
            for key, bounds in raw.items()
            if bounds
        ]
        yield Section("uplift", t("uplift.raw_title"), [Intervals(rows)])


def figures_sections(card: Card, t: Labels) -> Iterator[Section]:
    if run := card.tier1:
        yield Section("figures", t("uplift.figures"), [Facts(list(_facts(run, t)))])


def _judge_facts(judge: JudgeSummary, t: Labels) -> Iterator[tuple[str, str]]:
    yield t("judge.models"), t("card.comma").join(judge.models)
    kappa = t("judge.kappa", kappa=number(judge.kappa, 2), n=judge.samples)
    yield t("judge.agreement"), t("judge.unmeasured") if judge.kappa is None else kappa
    if judge.disagreement is not None:
        yield t("judge.disagreement"), t("card.points", value=number(100 * judge.disagreement, 1))


def _facts(run: Tier1, t: Labels) -> Iterator[tuple[str, str]]:
    yield t("uplift.n"), f"{t('card.tasks', n=run.n_tasks)} × {t('card.repeats', n=run.repeats)}"
    if record := run.task_record:
        control = PLACEBO if PLACEBO in run.arms else BASELINE
        yield t(f"uplift.record_{control}"), t("uplift.record", **dict(record))
    if (sequence := run.sequence) and "stopped-early" in run.flags:
        blocks = run.edit.blocks if run.edit and run.edit.blocks else sequence.blocks
        planned = len(sequence.tasks) * sequence.repeats
        yield t("uplift.stopped"), t("uplift.blocks", n=blocks, planned=planned)
    if run.reused:
        yield t("uplift.reused"), t("uplift.reused_trials", n=run.reused)
    if run.headroom_closed is not None:
        yield t("uplift.headroom"), percent(100 * run.headroom_closed)
    for key, points in (("placebo_effect", run.placebo_effect_pp), ("raw_gain", run.raw_gain_pp)):
        if points is not None:
            yield t(f"uplift.{key}"), t("card.points", value=signed(points))
    if run.activation_rate is not None and run.activation != "forced":
        yield t("uplift.activation_rate"), percent(100 * run.activation_rate, 0)
    if twin := run.twin:
        sizes = {"twin": twin.twin_tokens, "skill": twin.skill_tokens, "tokenizer": twin.tokenizer}
        yield t("uplift.twin"), t("uplift.twin_gap", gap=percent(twin.worst_gap_pct), **sizes)
        if twin.prompt_gap_pct is not None:
            yield t("uplift.prompt_gap"), percent(twin.prompt_gap_pct)
        if twin.left_out:
            yield t("uplift.left_out"), t.listed(twin.left_out, 3)
    if judge := run.judge:
        yield from _judge_facts(judge, t)
    if run.cost_usd is not None:
        yield t("uplift.cost"), dollars(run.cost_usd)


def variants_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    # An edit has a section of its own, whose interval is made for a gate and is a little wider.
    edited_from = run.edit.against if run.edit else None
    rivals = {
        name: gap
        for name, gap in run.variants.items()
        if name != edited_from and not gap.same_skill
    }
    if rivals:
        blocks: list[Block] = [_intervals(rivals, t)]
        invalid = (name for name, gap in rivals.items() if gap.verdict == "invalid")
        blocks += [Sentence(t("variants.invalid", name=name)) for name in invalid]
        count = max(gap.comparisons for gap in rivals.values())
        if count > 1:
            blocks.append(Sentence(t("variants.corrected", n=count), quiet=True))
        yield Section("variants", t("variants.title"), blocks)
    if copies := {name: gap for name, gap in run.variants.items() if gap.same_skill}:
        blocks = [_intervals(copies, t), *(_noise(gap, t) for gap in copies.values())]
        yield Section("noise", t("variants.noise_title"), blocks)


def _intervals(gaps: Mapping[str, Comparison], t: Labels) -> Intervals:
    rows = []
    for name, gap in gaps.items():
        for scope, bounds in (("these", gap.ci95_these_tasks), ("like_these", gap.ci95)):
            if bounds:
                label = f"{name} · {t(f'uplift.{scope}')}"
                rows.append(interval_row(label, gap.difference_pp, bounds))
    return Intervals(rows)


def _noise(gap: Comparison, t: Labels) -> Sentence:
    low, high = gap.ci95_these_tasks
    if low > 0 or high < 0:
        return Sentence(t("variants.noise_alarm"))
    size, floor = abs(gap.difference_pp), (high - low) / 2
    return Sentence(t("variants.noise", size=number(size, 1), floor=number(floor, 1)))


def _groups(
    run: Tier1, groups: Mapping[str, DomainSummary], title: str, note: str, t: Labels
) -> list[Block]:
    placebo = PLACEBO in run.arms
    arms = (PLACEBO if placebo else BASELINE, TREATMENT)
    gain = t("tasks.uplift" if placebo else "uplift.raw_gain")
    header = [title, t("domains.tasks"), *map(t.arm, arms), gain]
    rows = [
        [
            name,
            number(group.n_tasks),
            *(percent(group.mean_pct.get(arm), 0) for arm in arms),
            signed(group.difference_pp),
            interval(group.ci95),
        ]
        for name, group in groups.items()
    ]
    if any(group.ci95 for group in groups.values()):
        return [Table([*header, t("domains.interval")], rows), Sentence(note, quiet=True)]
    return [Table(header, [row[:-1] for row in rows])]


def by_check_sections(card: Card, t: Labels) -> Iterator[Section]:
    if (run := card.tier1) and run.by_check:
        groups = {t(f"by_check.{name}"): group for name, group in run.by_check.items()}
        blocks = _groups(run, groups, t("by_check.checks"), t("by_check.corrected"), t)
        yield Section("by-check", t("by_check.title"), blocks)


def domains_sections(card: Card, t: Labels) -> Iterator[Section]:
    if (run := card.tier1) and run.domains:
        blocks = _groups(run, run.domains, t("domains.domain"), t("domains.corrected"), t)
        yield Section("domains", t("domains.title"), blocks, "detail")


def flags_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    flags = [flag for flag in run.flags if run.is_a_check or flag not in _BESIDE_THE_VERDICT]
    if not flags and not run.caveats:
        return
    texts = [t(f"flag.{flag}") for flag in flags]
    texts += t.translated(run.caveats, run.caveat_phrases)
    if run.caps and "many-capped" in run.flags:
        counts = (t("flag.cap", n=n, flag=flag) for flag, n in run.caps.items())
        texts[flags.index("many-capped")] += t("flag.caps", caps=t("card.comma").join(counts))
    yield Section("flags", t("flag.title"), [Items([Item(text) for text in texts])])
