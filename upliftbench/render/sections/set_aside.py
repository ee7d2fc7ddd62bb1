"""The SKILL.md files that were not counted, and why."""

from collections.abc import Iterator

from upliftbench.render.labels import Labels
from upliftbench.render.view import Item, Items, Section
from upliftbench.spec.card import Card


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not card.tier0 or not card.tier0.set_aside:
        return
    paths: dict[str, list[str]] = {}
    for skill in card.tier0.set_aside:
        paths.setdefault(skill.reason, []).append(skill.path)
    items = []
    for reason, found in paths.items():
        rest = [t("aside.more", n=len(found) - 3)] if len(found) > 3 else []
        items.append(Item(t("card.comma").join([*found[:3], *rest]), t(f"aside.{reason}")))
    title = t("aside.title", n=len(card.tier0.set_aside))
    yield Section("set-aside", title, [Items(items)], "detail")
