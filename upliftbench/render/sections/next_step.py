"""One sentence on what to do next."""

from collections.abc import Iterator

from upliftbench.render.labels import Labels
from upliftbench.render.view import Section, Sentence
from upliftbench.spec.card import Card
from upliftbench.spec.tier1 import Tier1


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if card.tier1:
        yield Section("next", t("next.title"), [Sentence(t(f"next.{_advice(card.tier1)}"))])
    elif card.tier0 and card.tier0.skills and not card.tier0.change:
        yield Section("next", t("next.title"), [Sentence(t("cost.next"))])


def _advice(run: Tier1) -> str:
    verdict = run.leading_verdict
    if verdict == "invalid":
        return "unmatched" if "twin-unmatched" in run.flags else verdict
    if verdict == "inconclusive" and "lost-could-overturn" in run.flags:
        return "invalid"
    if "partial" in run.flags and "stopped-early" not in run.flags:
        return "partial"
    if verdict in ("inconclusive", "no-effect") and "low-headroom" in run.flags:
        return "low_headroom"
    if verdict in ("helps", "inconclusive") and run.leads_with_these_tasks:
        return f"{verdict}_these_tasks"
    return verdict
