"""Draw an ablation as a table. A page shows the skill's own text instead, shaded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from upliftbench.render import draw
from upliftbench.render.figures import dollars, number, percent, with_interval
from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import json_text
from upliftbench.render.sections.editing import edit_blocks
from upliftbench.render.view import (
    Block,
    Command,
    Facts,
    Headline,
    Item,
    Items,
    Section,
    Sentence,
    Shaded,
    ShadedText,
    Table,
    Tone,
    View,
)
from upliftbench.spec.ablation import Ablation, Fate, SectionEffect, Trim

TONES: dict[str, Tone] = {"needed": "good", "harmful": "bad", "mixed": "warn", "undecided": "warn"}
MOST_TASKS_NAMED, MOST_SECTIONS_NAMED = 12, 24


def _status(section: SectionEffect) -> str:
    if section.undecided and not section.tasks:
        return "undecided"
    return section.status if section.tried else "not-tried"


def _headline(found: Ablation, t: Labels) -> Iterator[Block]:
    if found.unfit:
        yield Headline(t("ablation.unfit"), t(f"says.{found.unfit}"), "warn")
        return
    needed = [one for one in found.sections if one.status == "needed"]
    counts = Counter(one.status for one in found.sections)
    if needed:
        tokens = sum(one.tokens for one in needed)
        total = sum(one.tokens for one in found.sections)
        says = t("ablation.tokens", tokens=tokens, total=total)
    elif counts["mixed"]:
        says = t("ablation.only_mixed")
    else:
        says = t("ablation.none" if found.changed_tasks else "ablation.unchanged")
    word = t("ablation.needed_of", n=len(needed), total=len(found.sections))
    tone: Tone = "good" if needed else "plain"
    for status in ("mixed", "harmful"):
        if counts[status]:
            word += t(f"ablation.and_{status}", n=counts[status])
            tone = "warn"
    yield Headline(word, says, tone, t("says.these_tasks", n=found.n_tasks))
    for status in ("needed", "mixed", "harmful"):
        if named := [_name(one, found, t) for one in found.sections if one.status == status]:
            listed = t.listed(named, MOST_SECTIONS_NAMED)
            yield Sentence(t("ablation.named", status=t(f"ablation.{status}"), names=listed))
    if tasks := found.unexplained_tasks:
        names = t.listed(tasks, MOST_TASKS_NAMED)
        yield Sentence(t("ablation.unexplained", n=len(tasks), tasks=names))


def _effect(section: SectionEffect) -> str:
    bounds = section.ci95_these_tasks
    return with_interval(section.effect_pp, bounds) if bounds else ""


def _name(section: SectionEffect, found: Ablation, t: Labels) -> str:
    is_shared = sum(one.heading == section.heading for one in found.sections) > 1
    name = section.heading or t("cost.untitled")
    return f"{name}:{section.line}" if is_shared else name


def _table(found: Ablation, t: Labels) -> Table:
    rows = [
        [_name(one, found, t), number(one.tokens), _effect(one), t(f"ablation.{_status(one)}")]
        for one in found.sections
    ]
    return Table(
        [*map(t, ("cost.section", "cost.tokens", "ablation.effect", "ablation.status"))], rows
    )


def _tasks_of(section: SectionEffect, t: Labels) -> list[str]:
    if section.status == "harmful" and section.undecided:
        tasks = t.listed(section.harms, MOST_TASKS_NAMED)
        return [t("ablation.harms", tasks=tasks), t("ablation.may_help")]
    if section.status != "mixed":
        return [t.listed(section.tasks, MOST_TASKS_NAMED)] if section.tasks else []
    lists = {"helps": section.helps, "harms": section.harms}
    return [t(f"ablation.{x}", tasks=t.listed(own, MOST_TASKS_NAMED)) for x, own in lists.items()]


def _tasks_item(section: SectionEffect, t: Labels) -> Item:
    where = f"{section.file}:{section.line}"
    if section.heading != section.file:
        where += f" {section.heading}"
    tasks = " ".join(_tasks_of(section, t))
    return Item(tasks, t(f"ablation.{section.status}"), where.strip(), TONES[section.status])


def _shaded(found: Ablation, texts: Sequence[str], t: Labels) -> Shaded:
    rows = []
    for section, text in zip(found.sections, texts, strict=True):
        notes = [f"{section.file}:{section.line} · {t('card.tokens', n=section.tokens)}"]
        notes += filter(None, (_effect(section), *_tasks_of(section, t)))
        status = _status(section)
        rows.append(ShadedText(t(f"ablation.{status}"), TONES.get(status, "plain"), notes, text))
    return Shaded(rows)


def _last_test(trim: Trim, t: Labels) -> Iterator[Block]:
    headline, *rest = edit_blocks(trim.test, t)
    assert isinstance(headline, Headline)
    yield headline._replace(scope=t("ablation.same_tasks", n=trim.test.n_tasks))
    yield from rest
    if trim.written and trim.test.search:
        yield Sentence(t("edit.none_broke"))
    if apart := trim.held_out_test:
        figures = with_interval(apart.difference_pp, apart.ci95_these_tasks)
        yield Sentence(t("ablation.held_out", n=apart.n_tasks, figures=figures))
        if apart.broken:
            yield Sentence(t("ablation.held_out_broke"))
    key = "ablation.trimmed" if trim.written else "ablation.tried"
    yield Sentence(t(key, before=trim.tokens_before, after=trim.tokens_after, trials=trim.trials))
    if trim.moved_to and trim.written:
        key = "ablation.could_read" if trim.could_read else "ablation.could_not_read"
        yield Sentence(t(key, file=trim.moved_to))


def _in_trim(section: SectionEffect, found: Ablation, t: Labels) -> str:
    name = _name(section, found, t)
    task = section.restored_for
    return t("ablation.restored_for", name=name, task=task) if task else name


def _trim(found: Ablation, t: Labels) -> Iterator[Block]:
    if found.no_trim:
        yield Headline(t("ablation.not_written"), t(f"ablation.{found.no_trim}"), "warn")
    if found.trim:
        yield from _last_test(found.trim, t)
    rows = []
    for fate in get_args(Fate):
        names = [_in_trim(one, found, t) for one in found.sections if one.in_trim == fate]
        if names and fate != "kept":
            rows.append((t(f"fate.{fate}"), t.listed(names, MOST_SECTIONS_NAMED)))
    yield Facts(rows)
    main_file = found.sections[0].file
    for one in found.sections:
        if one.in_trim == "removed" and one.file != main_file:
            yield Sentence(t("ablation.dead_link", file=one.file))


def _sections(found: Ablation, texts: Sequence[str], t: Labels) -> Iterator[Section]:
    """With `texts`, the shaded skill comes after the summary, in place of the table."""
    yield Section("lead", "", list(_headline(found, t)))
    notes = [Sentence(t("ablation.explained"), quiet=True)]
    if any(_status(one) == "undecided" for one in found.sections):
        notes.append(Sentence(t("ablation.undecided_note"), quiet=True))
    if any(_status(one) == "not-tried" for one in found.sections):
        notes.append(Sentence(t("ablation.not_tried_note"), quiet=True))
    trim = []
    if found.trim or found.no_trim:
        trim = [Section("trim", t("ablation.trim"), list(_trim(found, t)))]
    summary = []
    if items := [_tasks_item(one, t) for one in found.sections if one.tasks]:
        summary = [Section("tasks", t("ablation.tasks"), [Items(items)])]
    if texts:
        yield from summary
        yield from trim
        yield Section("effects", t("ablation.title"), [*notes, _shaded(found, texts, t)])
    else:
        yield Section("effects", t("ablation.title"), [_table(found, t), *notes])
        yield from summary
        yield from trim
    cautions = [t(f"flag.{flag}") for flag in found.flags]
    for key, tasks in (("lost", found.lost_tasks), ("unsearched", found.unsearched_tasks)):
        if tasks:
            cautions.append(t(f"ablation.{key}", tasks=t.listed(tasks, MOST_TASKS_NAMED)))
    if cautions:
        yield Section("flags", t("flag.title"), [Items([*map(Item, cautions)])])
    size = t("ablation.size", n=found.trials, prompts=found.prompts)
    uplift = with_interval(found.uplift_pp, found.uplift_ci95_these_tasks)
    whole = t("ablation.changed", uplift=uplift, n=found.changed_tasks)
    facts = [(t("ablation.trials"), size)]
    if found.trim_trials:
        facts.append((t("ablation.trim_trials"), number(found.trim_trials)))
    if found.held_out_tasks:
        facts.append((t("ablation.held_out_tasks"), t("ablation.apart", n=found.held_out_tasks)))
    facts += [(t("ablation.whole"), whole), (t("ablation.gap"), percent(found.worst_gap_pct))]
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
    sections = _sections(found, texts if format == "html" else (), t)
    view = View(found.skill, " · ".join(subtitle), list(sections), footer)
    return draw(view, format, lang, color=color, width=width)
