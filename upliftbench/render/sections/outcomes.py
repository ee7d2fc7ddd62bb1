"""What the graders reported besides the score, and how often the agent needed help."""

from collections.abc import Iterator

from upliftbench.render.figures import number, percent
from upliftbench.render.labels import Labels
from upliftbench.render.sections.arms import in_order
from upliftbench.render.view import Section, Table
from upliftbench.spec.card import Card


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    arms, rows = in_order(run), []
    helped = [arm.needed_human_help for arm in arms.values()]
    if any(share is not None for share in helped):
        rows.append([t("outcomes.needed_human_help"), *(percent(x and 100 * x, 0) for x in helped)])
    for name in sorted({name for arm in arms.values() for name in arm.outcomes}):
        means = [arm.outcomes.get(name) for arm in arms.values()]
        digits = 0 if max(abs(mean or 0) for mean in means) >= 100 else 2
        rows.append([name, *(number(mean, digits) for mean in means)])
    if rows:
        table = Table([t("outcomes.outcome"), *map(t.arm, arms)], rows)
        yield Section("outcomes", t("outcomes.title"), [table], "detail")
