"""A card's sections.

To add one, write a function of `card` and `t`, give it labels, and list it in `DETAILS`.
A section in `RESULT` is also on the short card.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Literal

from upliftbench.render.figures import dollars
from upliftbench.render.labels import Labels, labels
from upliftbench.render.sections.abilities import abilities_sections
from upliftbench.render.sections.change import change_sections
from upliftbench.render.sections.checking import (
    check_sections,
    headline_of_check,
    next_after_check,
    untested_sections,
)
from upliftbench.render.sections.cost import cost_ratio_sections
from upliftbench.render.sections.coverage import coverage_sections, status_sections
from upliftbench.render.sections.editing import edit_sections, failing_sections, next_step_sections
from upliftbench.render.sections.package import left_out_sections, skills_sections
from upliftbench.render.sections.probes import probes_sections, unmeasured_sections
from upliftbench.render.sections.published import published_sections
from upliftbench.render.sections.result import (
    arms_sections,
    by_check_sections,
    domains_sections,
    figures_sections,
    flags_sections,
    uplift_sections,
    variants_sections,
    verdict_sections,
)
from upliftbench.render.sections.static import (
    cost_sections,
    findings_sections,
    set_aside_sections,
    uninstall_sections,
)
from upliftbench.render.sections.trials import (
    outcomes_sections,
    overhead_sections,
    reproduce_sections,
    tasks_sections,
)
from upliftbench.render.view import Block, Dots, Headline, Items, Section, Sentence, Table, View
from upliftbench.spec.card import Card
from upliftbench.spec.skill import is_context_file

Build = Callable[[Card, Labels], Iterable[Section]]

# In the order they are shown. Each yields nothing when the card lacks its part.
ABOVE_THE_VERDICT: tuple[Build, ...] = (change_sections, edit_sections, skills_sections)
LEAD = (*ABOVE_THE_VERDICT, verdict_sections)
RESULT: tuple[Build, ...] = (
    published_sections,
    left_out_sections,
    untested_sections,
    arms_sections,
    uplift_sections,
    by_check_sections,
    variants_sections,
    flags_sections,
)
# "What next" comes between the failing tasks and these.
DETAILS: tuple[Build, ...] = (
    coverage_sections,
    figures_sections,
    cost_ratio_sections,
    domains_sections,
    outcomes_sections,
    overhead_sections,
    tasks_sections,
    probes_sections,
    cost_sections,
    abilities_sections,
    findings_sections,
    uninstall_sections,
    unmeasured_sections,
    set_aside_sections,
)
CHECK = (check_sections, left_out_sections, untested_sections, flags_sections)
FAILING_IN_SHORT = 3

Extent = Literal["short", "full", "page"]
"""`short` keeps a run's card to about one screen, and `page` adds what only a page can draw."""


def _builders(card: Card, commands: Mapping[str, str], extent: Extent) -> list[Build]:
    run = card.tier1
    if run and run.is_a_check:
        return [*CHECK, partial(next_after_check, commands=commands)]
    next_step = partial(next_step_sections, commands=commands)
    if run and extent == "short":
        failing = partial(failing_sections, most=FAILING_IN_SHORT)
        return [*LEAD, *RESULT, failing, status_sections, next_step]
    # Only a page draws the table of all tasks, which is slow to build for a large run.
    details = [build for build in DETAILS if extent == "page" or build is not tasks_sections]
    if run:
        return [*LEAD, *RESULT, failing_sections, next_step, *details]
    return [*LEAD, *details, next_step]


def _footer(card: Card, t: Labels, extent: Extent) -> str:
    footer = t("card.footer", protocol=card.protocol)
    run = card.tier1
    if extent != "short" or not run or run.is_a_check:
        return footer
    notes = []
    if run.cost_usd:
        notes.append(t("card.bill", cost=dollars(run.cost_usd)))
    if run.reused:
        notes.append(t("card.reused", n=run.reused))
    findings = card.tier0.findings if card.tier0 else ()
    if errors := sum(found.severity == "error" for found in findings):
        notes.append(t("card.errors", n=errors))
    return f"{t('card.space').join([*notes, t('card.full')])} {footer}"


def card_view(
    card: Card,
    lang: str = "en",
    max_rows: int = 20,
    commands: Mapping[str, str] = {},
    extent: Extent = "page",
) -> View:
    """Tables and lists are cut to `max_rows`, so a section puts its most important rows first."""
    t = labels(lang)
    builders = (*_builders(card, commands, extent), reproduce_sections)
    sections = [
        section._replace(blocks=list(_cut(section.blocks, max_rows, t)))
        for build in builders
        for section in build(card, t)
    ]
    subtitle = ""
    if card.tier1:
        kind = t("elsewhere.title" if card.published else "card.measured")
        if card.tier1.is_a_check:
            kind = t("check.title")
        subtitle = " · ".join([kind, *setting(card, t)])
    elif card.tier0:
        subtitle = t("probes.subtitle" if card.measured_probes else "card.static")
    empty = [Section("empty", "", [Sentence(t("card.empty"))])]
    return View(card.package.name, subtitle, sections or empty, _footer(card, t, extent))


def headlines(builders: Iterable[Build], card: Card, t: Labels) -> Iterator[Headline]:
    for build in builders:
        for section in build(card, t):
            yield from (block for block in section.blocks if isinstance(block, Headline))


def lead_of(card: Card, t: Labels) -> Headline:
    """Return the headline that a run's card opens with."""
    assert card.tier1
    if card.tier1.is_a_check:
        return headline_of_check(card.tier1, t)
    return next(headlines(LEAD, card, t))


def setting(card: Card, t: Labels) -> list[str]:
    """What a run's numbers hold for: task set, model, harness, activation and grade."""
    run = card.tier1
    assert run
    # A context file is stored as "forced", although nothing activates it.
    activation = "context" if is_context_file(card.package.name) else run.activation
    grade = "uncalibrated" if "judge-uncalibrated" in run.flags else run.grade
    parts = (
        " ".join(filter(None, (run.taskset, run.taskset_version))),
        run.model,
        run.harness,
        run.activation and t(f"activation.{activation}"),
        run.grade and t(f"grade.{grade}", grade=run.grade),
    )
    return [part for part in parts if part]


def _cut(blocks: list[Block], max_rows: int, t: Labels) -> Iterator[Block]:
    for block in blocks:
        if isinstance(block, Table | Items | Dots) and len(block.rows) > max_rows:
            yield block._replace(rows=block.rows[:max_rows])  # type: ignore[arg-type]
            yield Sentence(t("card.more", n=len(block.rows) - max_rows), quiet=True)
        else:
            yield block
