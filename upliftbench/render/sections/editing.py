"""What an author does with a result: is the edit safe, which tasks fail, and what comes next."""

from collections.abc import Iterator, Mapping, Sequence

from upliftbench.render.figures import (
    STANDING_TONES,
    dollars,
    interval,
    interval_row,
    number,
    percent,
    signed,
)
from upliftbench.render.labels import Labels
from upliftbench.render.sections.checking import edit_scope, held_out_blocks, search_blocks
from upliftbench.render.sections.coverage import advice_from_causes, cause_in_words
from upliftbench.render.sections.package import MOST_NAMED
from upliftbench.render.view import (
    Block,
    Command,
    Headline,
    Intervals,
    Item,
    Items,
    Section,
    Sentence,
    Table,
)
from upliftbench.spec.card import Card
from upliftbench.spec.comparison import SkillComparison, VersionComparison
from upliftbench.spec.estimate import ToDecide
from upliftbench.spec.protocol import MIN_TASKS, TREATMENT
from upliftbench.spec.tier1 import MOST_REASONS, EditResult, Tier1

SkillEdits = Sequence[tuple[str, EditResult | SkillComparison]]


def edit_sentence(edit: EditResult | VersionComparison, skills: SkillEdits, t: Labels) -> str:
    """A verdict may rest on one skill or one task, whatever the mean did."""
    verdict = edit.verdict
    values = {"change": signed(edit.difference_pp), "margin": f"{edit.margin_pp:g}"}
    names = [name for name, own in skills if (own.verdict or "not-shown-safe") == verdict]
    if names and verdict in ("worse", "not-shown-safe"):
        key = "edit.skills_worse" if verdict == "worse" else "edit.skills_open"
        return t(key, n=len(names), names=t.listed(names, MOST_NAMED), **values)
    if edit.broken:
        return t("edit.broke", names=t.listed(edit.broken, MOST_NAMED), **values)
    if verdict == "not-shown-safe" and _suspects(edit):
        return t("edit.in_doubt", names=t.listed(_suspects(edit), MOST_NAMED), **values)
    return t(f"compare.{verdict or 'ungated'}", **values)


def _suspects(edit: EditResult | VersionComparison) -> list[str]:
    search = edit.search if isinstance(edit, EditResult) else None
    return [task.id for task in search.suspects] if search else []


def skill_edit_blocks(skills: SkillEdits, t: Labels) -> Iterator[Block]:
    keys = ("cost.skill", "domains.tasks", "edit.gap", "domains.interval", "board.verdict")
    cells = [
        [
            name,
            number(own.n_tasks),
            signed(own.difference_pp),
            interval(own.ci95_these_tasks),
            t(f"standing.{own.verdict or 'ungated'}"),
        ]
        for name, own in skills
    ]
    yield Table([*map(t, keys)], cells)
    yield Sentence(t("edit.explained"), quiet=True)


def edit_blocks(edit: EditResult, t: Labels, skills: SkillEdits = ()) -> Iterator[Block]:
    tone = STANDING_TONES.get(edit.verdict, "warn")
    key = edit.verdict or "ungated"
    says = edit_sentence(edit, skills, t)
    yield Headline(t(f"standing.{key}"), says, tone, edit_scope(edit, t))
    if edit.unfit:
        yield Sentence(t(f"edit.{edit.unfit}"))
    if skills:
        yield from skill_edit_blocks(skills, t)
    else:
        gap = interval_row(t("edit.gap"), edit.difference_pp, edit.ci95_these_tasks, tone)
        yield Intervals([gap])
    if edit.verdict == "not-shown-safe" and not _suspects(edit):
        if not skills:
            # It can differ from the interval as printed, so the sentence says how it is made.
            ruled_out = "edit.ruled_out_with_lost" if edit.lost_pp else "edit.ruled_out"
            yield Sentence(t(ruled_out, loss=number(edit.loss_ruled_out_pp, 1)))
        repeats, more = edit.repeats_to_decide, edit.more_trials
        yield Sentence(t("edit.to_decide" if more else "edit.never", repeats=repeats, n=more))
    if edit.lost_pp:
        yield Sentence(t("compare.lost", size=number(edit.lost_pp, 1)), quiet=True)


def edit_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    if run.unedited_since:
        yield Section("edit", "", [Sentence(t("edit.unedited", ref=run.unedited_since))])
    if not run.edit:
        return
    skills = [(row.name, row.edit) for row in run.skills if row.edit]
    blocks = list(edit_blocks(run.edit, t, skills if len(run.skills) > 1 else ()))
    if search := run.edit.search:
        if run.edit.verdict not in (None, "worse") and not search.is_open:
            blocks.append(Sentence(t("edit.none_broke")))
        blocks += search_blocks(search, run, t)
        if search.trials:
            blocks.append(Sentence(t("edit.chosen"), quiet=True))
    variant = run.variants.get(run.edit.against)
    if variant and variant.same_skill:
        blocks.append(Sentence(t("edit.same")))
    yield Section("edit", "", blocks)


def failing_sections(card: Card, t: Labels, most: int = MOST_REASONS) -> Iterator[Section]:
    run = card.tier1
    if card.published or not run:
        return
    tasks = run.failing_tasks
    if not tasks:
        return
    rows = []
    for task in tasks[:most]:
        arms = [arm for arm in (TREATMENT, run.control) if arm and arm in task.mean_pct]
        scores = t("card.comma").join(f"{t.arm(a)} {percent(task.mean_pct[a], 0)}" for a in arms)
        is_worse = task.gain_over(run.control) < 0
        said = scores
        if cause := run.causes.get(task.id):
            said = t("failing.cause", scores=scores, cause=cause_in_words(cause, run, t))
        rows.append(
            Item(
                said,
                t("failing.worse" if is_worse else "failing.fails"),
                task.id,
                "bad" if is_worse else "warn",
                tuple(run.reasons.get(task.id, "").splitlines()),
            )
        )
    blocks: list[Block] = [Items(rows)]
    if more := len(tasks) - len(rows):
        blocks.append(Sentence(t("failing.more", n=more), quiet=True))
    broken = run.broken_tasks  # the edit's own lines have warned of these
    blocks += held_out_blocks((task.id for task in tasks[:most] if task.id not in broken), run, t)
    yield Section("failing", t("failing.title"), blocks)


# More trials would not help until these are put right.
_FIX_FIRST = ("floor", "failed_command", "caps", "shared_cap")
# Other advice is about an edit, names the cause itself, or is for a run that is not fit to read.
_FOLLOWED_BY_CAUSES = (
    *("helps", "helps_these_tasks", "helps_sequence", "hurts", "no-effect", "placebo-harm"),
    *("inconclusive", "inconclusive_these_tasks", "read_failures", "floor", "no-placebo"),
)


# The command that is shown with a piece of advice. Other advice comes without one.
_COMMANDS = {
    **dict.fromkeys(("hurts", "floor", "read_failures", "no-effect", "edit_worse"), "view"),
    **dict.fromkeys(("helps", "helps_these_tasks", "placebo-harm"), "ablate"),
    **dict.fromkeys(("invalid", "partial"), "run"),
    "edit_not-shown-safe": "more",
    "failed_command": "view",
    "edit_doubt": "view",
    "shard": "shard",
}


def next_step_sections(card: Card, t: Labels, commands: Mapping[str, str]) -> Iterator[Section]:
    """`commands` are those that work where the run is stored, by the names in `_COMMANDS`."""
    if card.published:
        return
    if run := card.tier1:
        advice = _advice(run)
        if advice == "partial" and "shard" in commands:
            advice = "shard"
        blocks: list[Block] = [Sentence(t(f"next.{advice}", flag=next(iter(run.caps), "")))]
        if advice in _FOLLOWED_BY_CAUSES:
            blocks += advice_from_causes(run, t)
        kind = _COMMANDS.get(advice, "")
        if command := commands.get(kind):
            if kind == "ablate":
                blocks.append(Sentence(t("next.ablate")))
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
    if TREATMENT not in run.arms and "partial" not in run.flags:
        return "no-treatment"
    if run.edit and run.edit.verdict == "worse":
        return "edit_worse"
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
        has_cause = any(said.id == "caveat.failed-command" for said in run.caveat_phrases)
        return "failed_command" if has_cause else "floor"
    if run.is_searching:
        return "partial"
    if run.edit and run.edit.verdict and _suspects(run.edit):
        return "edit_doubt"
    if run.edit and run.edit.verdict:
        return f"edit_{run.edit.verdict}"
    if verdict == "inconclusive" and any(task.still_fails for task in run.tasks):
        return "read_failures"
    if verdict == "helps" and run.sequence and len(run.sequence.tasks) >= MIN_TASKS:
        return "helps_sequence"
    if verdict in ("helps", "inconclusive") and run.leads_with_these_tasks:
        return f"{verdict}_these_tasks"
    return verdict
