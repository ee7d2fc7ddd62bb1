"""Draw an ablation as a table with bars. A page shows the skill's own text instead, shaded."""

from collections.abc import Iterator, Sequence

from upliftbench.render import draw
from upliftbench.render.figures import dollars, number, percent, signed
from upliftbench.render.html import fill
from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import json_text, without_log_commands
from upliftbench.render.sections.editing import edit_blocks
from upliftbench.render.text import bar
from upliftbench.render.view import (
    Block,
    Command,
    Facts,
    Headline,
    Item,
    Items,
    Section,
    Sentence,
    Table,
    Tone,
    View,
)
from upliftbench.spec.ablation import Ablation, SectionEffect, Trim

TONES: dict[str, Tone] = {"needed": "good", "harmful": "bad", "undecided": "warn"}
MOST_TASKS_NAMED = 12


def _status(section: SectionEffect) -> str:
    return "undecided" if section.undecided else section.status


def _headline(found: Ablation, t: Labels) -> Headline:
    needed = [one for one in found.sections if one.status == "needed"]
    harmful = sum(one.status == "harmful" for one in found.sections)
    if found.unfit:
        return Headline(t("ablation.unmeasured"), t(f"says.{found.unfit}"), "warn")
    if needed:
        tokens = sum(one.tokens for one in needed)
        total = sum(one.tokens for one in found.sections)
        says = t("ablation.tokens", tokens=tokens, total=total)
    else:
        says = t("ablation.none" if found.changed_tasks else "ablation.unchanged")
    word = t("ablation.needed_of", n=len(needed), total=len(found.sections))
    tone: Tone = "good" if needed else "plain"
    if harmful:
        word += t("ablation.and_harmful", n=harmful)
        tone = "warn"
    return Headline(word, says, tone, t("says.these_tasks", n=found.n_tasks))


def _table(found: Ablation, t: Labels) -> Table:
    largest = max(abs(one.effect_pp) for one in found.sections) or 1
    rows = [
        [
            one.heading or t("cost.untitled"),
            number(one.line),
            number(one.tokens),
            signed(one.effect_pp),
            # A bar would make noise look like a finding.
            bar(0 if one.status == "not-seen" else 100 * abs(one.effect_pp) / largest, 10),
            t(f"ablation.{_status(one)}"),
        ]
        for one in found.sections
    ]
    names = ("cost.section", "cost.line", "cost.tokens", "ablation.effect")
    return Table([*map(t, names), "", t("ablation.status")], rows)


def _trim(trim: Trim, t: Labels) -> Iterator[Block]:
    headline, *rest = edit_blocks(trim.test, t)
    assert isinstance(headline, Headline)
    scope = t("ablation.held_out" if trim.held_out else "ablation.same_tasks", n=trim.test.n_tasks)
    yield headline._replace(scope=scope)
    yield from rest
    yield Sentence(
        t(
            "ablation.trimmed",
            before=trim.tokens_before,
            after=trim.tokens_after,
            removed=trim.removed,
            moved=trim.moved,
        )
    )
    if trim.moved_to:
        key = "ablation.could_read" if trim.could_read else "ablation.could_not_read"
        yield Sentence(t(key, file=trim.moved_to))


def _tasks_item(section: SectionEffect, t: Labels) -> Item:
    where = f"{section.file}:{section.line}"
    if section.heading != section.file:
        where += f" {section.heading}"
    tasks = t.listed(section.tasks, MOST_TASKS_NAMED)
    return Item(tasks, t(f"ablation.{section.status}"), where.strip(), TONES[section.status])


def _sections(found: Ablation, t: Labels) -> Iterator[Section]:
    yield Section("lead", "", [_headline(found, t)])
    notes = [Sentence(t("ablation.explained"), quiet=True)]
    if any(one.undecided for one in found.sections):
        notes.append(Sentence(t("ablation.undecided_note"), quiet=True))
    yield Section("effects", t("ablation.title"), [_table(found, t), *notes])
    if items := [_tasks_item(one, t) for one in found.sections if one.tasks]:
        yield Section("tasks", t("ablation.tasks"), [Items(items)])
    if found.trim:
        yield Section("trim", t("ablation.trim"), list(_trim(found.trim, t)))
    cautions = [t(f"flag.{flag}") for flag in found.flags]
    for key, tasks in (("lost", found.lost_tasks), ("unsearched", found.unsearched_tasks)):
        if tasks:
            cautions.append(t(f"ablation.{key}", tasks=t.listed(tasks, MOST_TASKS_NAMED)))
    if cautions:
        yield Section("flags", t("flag.title"), [Items([*map(Item, cautions)])])
    size = t("ablation.size", n=found.trials, prompts=found.prompts)
    whole = t("ablation.changed", uplift=signed(found.uplift_pp), n=found.changed_tasks)
    facts = [(t("ablation.trials"), size), (t("ablation.whole"), whole)]
    facts.append((t("ablation.gap"), percent(found.worst_gap_pct)))
    if found.cost_usd is not None:
        facts.append((t("uplift.cost"), dollars(found.cost_usd)))
    yield Section("figures", t("uplift.figures"), [Facts(facts)])
    yield Section("reproduce", t("reproduce.title"), [Command(found.command)], "page")


def render_ablation(
    found: Ablation,
    texts: Sequence[str],
    format: str,
    lang: str,
    *,
    color: bool = False,
    width: int = 80,
) -> str:
    """`texts` holds the text of each section. Only the HTML page shows it."""
    if format == "json":
        return json_text(found.model_dump(mode="json"))
    t = labels(lang)
    subtitle = filter(None, (t("ablation.subtitle"), found.taskset, found.model, found.harness))
    footer = t("card.footer", protocol=found.protocol)
    view = View(found.skill, " · ".join(subtitle), list(_sections(found, t)), footer)
    if format != "html":
        return draw(view, format, lang, color=color, width=width)
    shaded = [
        (one, _status(one), TONES.get(_status(one), "plain"), text)
        for one, text in zip(found.sections, texts, strict=True)
    ]
    # The shaded text has all that the table and the list of tasks have.
    rest = [one for one in view.sections if one.key not in ("effects", "tasks")]
    page = fill("ablation.html", view=view._replace(sections=rest), t=t, task=None, shaded=shaded)
    return without_log_commands(page)
