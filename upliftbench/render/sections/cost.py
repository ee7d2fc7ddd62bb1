"""What a task costs with the skill, against each control."""

from collections.abc import Iterator

from upliftbench.render.figures import amount, ratio_text
from upliftbench.render.labels import Labels
from upliftbench.render.view import Block, Facts, Section, Sentence, Table
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.tier1 import CostRatio


def with_verdict(ratio: CostRatio, t: Labels) -> str:
    return f"{ratio_text(ratio.ratio, ratio.ci95)}{t('card.comma')}{t(f'ratio.{ratio.verdict}')}"


def cost_ratio_sections(card: Card, t: Labels) -> Iterator[Section]:
    run = card.tier1
    if not run or not run.cost or not run.cost.ratios:
        return
    cost = run.cost
    arms = {name: cost.arms[name] for name in (*ARMS, *cost.arms) if name in cost.arms}
    rows = [
        [t.arm(name), *(amount(x, cost.unit) for x in (one.per_trial, one.per_solved, one.total))]
        for name, one in arms.items()
    ]
    header = [t("arms.arm"), *(t(f"ratio.{key}") for key in ("trial", "solved", "total"))]
    notes = [t("ratio.explained")]
    if cost.unit == "usd" and run.list_price:
        notes.append(t("ratio.list_price"))
    if cost.slack:
        notes.append(t("ratio.slack", share=f"{100 * cost.slack:g}"))
    if unknown := sum(one.unknown for one in arms.values()):
        notes.append(t("ratio.unknown", n=unknown))
    blocks: list[Block] = [
        Facts([(t(f"ratio.{arm}"), with_verdict(one, t)) for arm, one in cost.ratios.items()]),
        Table(header, rows),
        Sentence(t("card.space").join(notes), quiet=True),
    ]
    yield Section("ratio", t(f"ratio.{cost.unit}"), blocks)
