"""What an author does with a result: is the edit safe, which tasks fail, and what comes next."""

from collections.abc import Iterator, Mapping

from upliftbench.render.figures import (
    STANDING_TONES,
    dollars,
    interval_row,
    number,
    percent,
    signed,
)
from upliftbench.render.labels import Labels
from upliftbench.render.view import (
    Block,
    Command,
    Headline,
    Intervals,
    Item,
    Items,
    Section,
    Sentence,
)
from upliftbench.spec.card import Card
from upliftbench.spec.estimate import ToDecide
from upliftbench.spec.protocol import MIN_TASKS, TREATMENT
from upliftbench.spec.tier1 import MOST_REASONS, EditResult, Tier1


def edit_blocks(edit: EditResult, t: Labels) -> Iterator[Block]:
    tone, key = STANDING_TONES.get(edit.verdict, "warn"), edit.verdict or "ungated"
    says = t(f"compare.{key}", change=signed(edit.difference_pp), margin=f"{edit.margin_pp:g}")
    scope = t("edit.scope", ref=edit.against, tasks=t("says.these_tasks", n=edit.n_tasks))
    yield Headline(t(f"standing.{key}"), says, tone, scope)
    if edit.unfit:
        yield Sentence(t(f"edit.{edit.unfit}"))
    yield Intervals([interval_row(t("edit.gap"), edit.difference_pp, edit.ci95_these_tasks, tone)])
    if edit.verdict == "not-shown-safe":
        # It can differ from the interval as printed, so the sentence says how it is made.
        ruled_out = "edit.ruled_out_with_lost" if edit.lost_pp else "edit.ruled_out"
        yield Sentence(t(ruled_out, loss=number(edit.loss_ruled_out_pp, 1)))
        repeats, more = edit.repeats_to_decide, edit.more_trials
        yield Sentence(t("edit.to_decide" if more else "edit.never", repeats=repeats, n=more))
    if edit.lost_pp:
        yield Sentence(t("compare.lost", size=number(edit.lost_pp, 1)), quiet=True)


def edit_sections(card: Card, t: Labels) -> Iterator[Section]:
    if (run := card.tier1) and run.edit:
        same = (variant := run.variants.get(run.edit.against)) and variant.same_skill
        note = [Sentence(t("edit.same"))] if same else []
        yield Section("edit", "", [*edit_blocks(run.edit, t), *note])


def failing_sections(card: Card, t: Labels) -> Iterator[Section]:
    if card.published or not (run := card.tier1) or not (tasks := run.failing_tasks):
        return
    rows = []
    for task in tasks[:MOST_REASONS]:
        arms = [arm for arm in (TREATMENT, run.control) if arm and arm in task.mean_pct]
        scores = t("card.comma").join(f"{t.arm(a)} {percent(task.mean_pct[a], 0)}" for a in arms)
        is_worse, reason = task.gain_over(run.control) < 0, run.reasons.get(task.id)
        rows.append(
            Item(
                t("failing.why", scores=scores, reason=reason) if reason else scores,
                t("failing.worse" if is_worse else "failing.fails"),
                task.id,
                "bad" if is_worse else "warn",
            )
        )
    blocks: list[Block] = [Items(rows)]
    if more := len(tasks) - len(rows):
        blocks.append(Sentence(t("failing.more", n=more), quiet=True))
    yield Section("failing", t("failing.title"), blocks, "detail")


# More trials would not help until these are put right.
_FIX_FIRST = ("floor", "caps", "shared_cap")


# The command that is shown with a piece of advice. Other advice comes without one.
_COMMANDS = {
    **dict.fromkeys(("hurts", "floor", "read_failures", "no-effect", "edit_worse"), "view"),
    **dict.fromkeys(("helps", "helps_these_tasks", "placebo-harm"), "ablate"),
    **dict.fromkeys(("invalid", "partial"), "run"),
    "edit_not-shown-safe": "more",
}


def next_step_sections(card: Card, t: Labels, commands: Mapping[str, str]) -> Iterator[Section]:
    """`commands` are those that work where the run is stored, by the names in `_COMMANDS`."""
    if card.published:
        return
    if run := card.tier1:
        advice = _advice(run)
        blocks: list[Block] = [Sentence(t(f"next.{advice}", flag=next(iter(run.caps), "")))]
        if command := commands.get(kind := _COMMANDS.get(advice, "")):
            blocks += [Sentence(t("next.ablate"))] if kind == "ablate" else []
            blocks.append(Command(command))
        undecided = run.leading_verdict == "inconclusive" and not run.edit
        if run.to_decide and undecided and advice not in _FIX_FIRST:
            blocks.append(Sentence(_to_decide(run.to_decide, t)))
        yield Section("next", t("next.title"), blocks)
    elif card.tier0 and card.tier0.skills and not card.tier0.change:
        yield Section("next", t("next.title"), [Sentence(t("cost.next"))])


def _to_decide(needed: ToDecide, t: Labels) -> str:
    cost = needed.more_cost_usd
    return t(
        "next.to_decide",
        plan=f"{t('card.tasks', n=needed.n_tasks)} × {t('card.repeats', n=needed.repeats)}",
        verdict=t(f"verdict.{needed.verdict}").lower(),
        n=needed.more_trials,
        cost=t("next.no_price") if cost is None else t("next.cost", cost=dollars(cost)),
    )


def _advice(run: Tier1) -> str:
    verdict = run.leading_verdict
    if run.screen and any(row.verdict == "hurts" for row in run.skills):
        return "hurts"
    if verdict == "invalid":
        return "unmatched" if "twin-unmatched" in run.flags else verdict
    if verdict == "inconclusive" and "lost-could-overturn" in run.flags:
        return "invalid"
    if "shared-cap" in run.flags:
        return "shared_cap"
    if "partial" in run.flags and "stopped-early" not in run.flags:
        return "partial"
    ratio = run.cost and run.cost.vs_placebo
    is_cheaper = ratio and ratio.verdict == "cheaper" and not (run.edit or run.is_at_floor)
    if verdict == "no-effect" and is_cheaper:
        return "cheaper"
    if verdict in ("inconclusive", "no-effect") and "low-headroom" in run.flags:
        return "low_headroom"
    mostly_capped = 2 * sum(run.caps.values()) > sum(arm.trials for arm in run.arms.values())
    if run.caps and ("caps-decide" in run.flags or mostly_capped):
        return "caps"
    if run.is_at_floor:
        return "floor"
    if run.edit and run.edit.verdict:
        return f"edit_{run.edit.verdict}"
    if verdict == "inconclusive" and any(task.still_fails for task in run.tasks):
        return "read_failures"
    if verdict == "helps" and run.sequence and len(run.sequence.tasks) >= MIN_TASKS:
        return "helps_sequence"
    if verdict in ("helps", "inconclusive") and run.leads_with_these_tasks:
        return f"{verdict}_these_tasks"
    return verdict
