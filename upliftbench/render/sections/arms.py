"""Each arm's score, and what its trials came to."""

from collections.abc import Iterator

from upliftbench.render.figures import percent
from upliftbench.render.labels import Labels
from upliftbench.render.view import Bar, Bars, Section
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.tier1 import ArmSummary, Tier1


def in_order(run: Tier1) -> dict[str, ArmSummary]:
    return {name: run.arms[name] for name in (*ARMS, *run.arms) if name in run.arms}


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1) or not run.arms:
        return
    bars = []
    for name, arm in in_order(run).items():
        odd = {"errors": arm.errors, "capped": arm.capped, "refused": arm.refused}
        counts = [t(f"arms.{kind}", n=n) for kind, n in odd.items() if n]
        note = t("card.comma").join([t("arms.trials", n=arm.trials), *counts])
        bars.append(Bar(t.arm(name), arm.mean_pct, percent(arm.mean_pct), note, name))
    header = [t("arms.arm"), t("arms.score"), t("arms.counted")]
    yield Section("arms", t("arms.title"), [Bars(header, bars)])
