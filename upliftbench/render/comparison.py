"""Views of two versions of a skill, and of several cards in one table."""

from collections.abc import Iterator, Sequence

from upliftbench.render import draw
from upliftbench.render.figures import (
    STANDING_TONES,
    VERDICT_TONES,
    amount,
    interval_row,
    number,
    percent,
    signed,
    with_interval,
)
from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import json_text
from upliftbench.render.sections.cost import with_verdict
from upliftbench.render.sections.editing import edit_sentence, skill_edit_blocks
from upliftbench.render.view import (
    Block,
    Facts,
    Headline,
    Intervals,
    Item,
    Items,
    Section,
    Sentence,
    Table,
    View,
)
from upliftbench.spec.card import PackageInfo
from upliftbench.spec.comparison import CardTable, TableRow, VersionComparison
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT

MAX_FLIPS = 20
_ENDS = (BASELINE, TREATMENT)


def obstacles(change: VersionComparison, t: Labels) -> list[str]:
    """List the reasons why these two runs cannot be gated."""
    reasons = []
    for mismatch in change.mismatches:
        setting = t(f"setting.{mismatch.setting}")
        reasons.append(t("compare.mismatch", setting=setting, old=mismatch.old, new=mismatch.new))
    for side, why in change.unfit.items():
        reasons.append(t(f"unfit.{why}", side=t(f"unfit.{side}")))
    return reasons


def _cautions(change: VersionComparison, t: Labels) -> Iterator[str]:
    yield from obstacles(change, t)
    yield from map(t.left_out, change.left_out)
    if change.unchecked:
        names = t("card.comma").join(t(f"setting.{name}") for name in change.unchecked)
        yield t("compare.unchecked", settings=names)
    if change.only_old or change.only_new:
        yield t("compare.unshared", old=change.only_old, new=change.only_new)
    if change.lost_pp:
        yield t("compare.lost", size=number(change.lost_pp, 1))
    if change.old.digest and change.old.digest == change.new.digest:
        yield t("compare.same_skill")


def _version(package: PackageInfo) -> str:
    return f"{package.name} {(package.commit or package.digest or '')[:8]}".strip()


def _shifts(change: VersionComparison, t: Labels) -> Table:
    scores = [percent(change.old_pct), percent(change.new_pct), signed(change.difference_pp)]
    rows = [[t("arms.score"), *scores]]
    for name, shift in change.overhead.items():
        digits = 0 if name.endswith("tokens") else 1
        figures = [number(shift.old, digits), number(shift.new, digits)]
        rows.append([t(f"overhead.{name}"), *figures, signed(round(shift.change, digits), digits)])
    return Table([t(f"compare.{key}") for key in ("measure", "old", "new", "change")], rows)


def _cost(change: VersionComparison, t: Labels) -> Iterator[Section]:
    if change.cost and (unit := change.cost_unit):
        facts = [(t("ratio.old"), with_verdict(change.cost, t))]
        if solved := change.cost_per_solved:
            shift = f"{amount(solved.old, unit)} → {amount(solved.new, unit)}"
            facts.append((t("ratio.solved"), shift))
        explained = Sentence(t("ratio.explained"), quiet=True)
        yield Section("ratio", t(f"ratio.{unit}"), [Facts(facts), explained])


def _flips(change: VersionComparison, t: Labels) -> Iterator[Block]:
    rows = [[x.task, percent(x.old_pct, 0), percent(x.new_pct, 0)] for x in change.flipped]
    if not rows:
        yield Sentence(t("compare.no_flips"))
        return
    yield Table([t("tasks.task"), t("compare.old"), t("compare.new")], rows[:MAX_FLIPS])
    if len(rows) > MAX_FLIPS:
        yield Sentence(t("compare.more", n=len(rows) - MAX_FLIPS), quiet=True)
    yield Sentence(t("compare.chance_flips"), quiet=True)


def comparison_view(change: VersionComparison, lang: str = "en") -> View:
    t = labels(lang)
    tone = STANDING_TONES.get(change.verdict, "warn")
    key = change.verdict or "ungated"
    skills = [(row.name, row) for row in change.skills]
    says = edit_sentence(change, skills, t)
    if change.cost and change.cost.verdict != "inconclusive":
        says += t("card.space") + t("compare.cost", ratio=with_verdict(change.cost, t))
    scope = t("says.these_tasks", n=change.n_tasks)
    gap = interval_row(t("uplift.these"), change.difference_pp, change.ci95_these_tasks, tone)
    sections = [
        Section("verdict", "", [Headline(t(f"standing.{key}"), says, tone, scope)]),
        Section("difference", t("compare.difference"), [Intervals([gap])]),
        *_cost(change, t),
        Section("shifts", t("compare.shifts"), [_shifts(change, t)]),
        Section("flips", t("compare.flips"), list(_flips(change, t))),
    ]
    if skills:
        sections.insert(1, Section("skills", t("skills.title"), [*skill_edit_blocks(skills, t)]))
    if cautions := [Item(text) for text in _cautions(change, t)]:
        sections.insert(1, Section("flags", t("flag.title"), [Items(cautions)]))
    versions = f"{_version(change.old)} → {_version(change.new)}"
    return View(t("compare.title"), versions, sections, t("card.footer", protocol=change.protocol))


def _measure(rows: Sequence[TableRow], t: Labels) -> Section:
    """Uplift and raw gain each get a table, so that neither is read as the other."""
    uplift = rows[0].measure == "uplift"
    header = [t("table.run"), t("domains.tasks"), t("arm.placebo" if uplift else "arm.baseline")]
    cells = [
        [row.label, number(row.n_tasks), percent(row.control_pct), percent(row.treatment_pct)]
        for row in rows
    ]
    blocks: list[Block] = [Table([*header, t("arm.treatment")], cells)]
    drawn = [
        interval_row(row.label, row.difference_pp, row.interval, VERDICT_TONES[row.verdict])
        for row in rows
        if row.interval and row.difference_pp is not None
    ]
    if drawn:
        blocks.append(Intervals(drawn))
    if uplift:
        blocks.append(Facts([_verdict(row, t) for row in rows]))
    else:
        blocks.append(Sentence(t("table.raw")))
    if costs := [(row.label, with_verdict(row.cost, t)) for row in rows if row.cost]:
        blocks += [Sentence(t(f"ratio.{PLACEBO if uplift else BASELINE}")), Facts(costs)]
    return Section(rows[0].measure, t(f"table.{rows[0].measure}"), blocks)


def _models(rows: Sequence[TableRow], t: Labels) -> Section:
    """Say of each model whether it needs the skill, and whether more or less than the first."""
    header = [t("table.model"), t("arm.baseline"), t("tasks.uplift"), t("table.change")]
    cells = [
        [
            row.label,
            percent(row.baseline_pct),
            with_interval(row.difference_pp, row.interval),
            with_interval(row.change_pp, row.change_interval),
        ]
        for row in rows
    ]
    blocks: list[Block] = [Table(header, cells)]
    for row in rows:
        if row.change_interval:
            low, high = row.change_interval
            key = "table.same"
            if high < 0:
                key = "table.less"
            elif low > 0:
                key = "table.more"
            scope = t("power.these" if row.change_these_tasks else "power.like_these")
            blocks.append(Sentence(t(key, model=row.label, first=rows[0].label, scope=scope)))
    return Section("models", t("table.models"), blocks)


def _verdict(row: TableRow, t: Labels) -> tuple[str, str]:
    if not row.interval:
        return row.label, t("table.no_interval", size=signed(row.difference_pp))
    scope = t("power.these" if row.these_tasks else "power.like_these")
    return row.label, t("table.verdict", verdict=t(f"verdict.{row.verdict}"), scope=scope)


def _table_cautions(table: CardTable, t: Labels) -> Iterator[Item]:
    holders: dict[str, list[str]] = {}
    for row, card in zip(table.rows, table.cards, strict=True):
        if run := card.tier1:
            caveats = t.translated(run.caveats, run.caveat_phrases)
            for text in (*(t(f"flag.{flag}") for flag in run.flags), *caveats):
                holders.setdefault(text, []).append(row.label)
    for text, names in holders.items():
        yield Item(text, where="" if len(names) == len(table.rows) else "; ".join(names))


def _outcomes(table: CardTable, t: Labels) -> Iterator[list[str]]:
    for row, card in zip(table.rows, table.cards, strict=True):
        arms = card.tier1.arms if card.tier1 else {}
        for name in sorted({name for arm in arms.values() for name in arm.outcomes}):
            means = (arms[arm].outcomes.get(name) if arm in arms else None for arm in _ENDS)
            yield [f"{row.label} · {name}", *(number(mean, 2) for mean in means)]


def table_view(table: CardTable, lang: str = "en") -> View:
    t = labels(lang)
    sections = []
    if any(row.change_interval for row in table.rows):
        sections.append(_models(table.rows, t))
    for measure in ("uplift", "raw-gain"):
        if rows := [row for row in table.rows if row.measure == measure]:
            sections.append(_measure(rows, t))
    if outcomes := list(_outcomes(table, t)):
        means = Table([t("outcomes.outcome"), *map(t.arm, _ENDS)], outcomes)
        sections.append(Section("outcomes", t("outcomes.title"), [means], "detail"))
    notes = [Item(t("table.corrected", n=len(table.rows))), *_table_cautions(table, t)]
    sections.append(Section("flags", t("flag.title"), [Items(notes)]))
    title = t("card.comma").join(dict.fromkeys(card.package.name for card in table.cards))
    footer = t("card.footer", protocol=table.protocol)
    return View(title, t("table.subtitle", n=len(table.rows)), sections, footer)


def render_comparison(
    value: VersionComparison | CardTable,
    format: str = "text",
    lang: str = "en",
    *,
    color: bool = False,
    width: int = 80,
) -> str:
    if format == "json":
        return json_text(value.model_dump(mode="json"))
    view = table_view(value, lang) if isinstance(value, CardTable) else comparison_view(value, lang)
    return draw(view, format, lang, color=color, width=width)
