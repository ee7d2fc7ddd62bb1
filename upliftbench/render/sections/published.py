"""Whose trials these are, when they are not ours, and what their authors reported."""

from collections.abc import Iterator

from upliftbench.render.figures import ratio_text, signed
from upliftbench.render.labels import Labels
from upliftbench.render.view import Block, Facts, Section, Sentence
from upliftbench.spec.card import Card, Published


def reported(source: Published, t: Labels) -> list[str]:
    """Write the authors' own gain, interval and cost ratio, with no more digits than they gave."""
    points = [source.difference_pp, *(source.ci95 or ())]
    has_decimals = any(point % 1 for point in points if point)
    digits = 1 if has_decimals else 0
    gain, *bounds = (signed(point, digits) for point in points)
    texts = [gain]
    if bounds:
        texts.append(f"[{', '.join(bounds)}]")
    if source.cost_ratio:
        texts.append(t("elsewhere.cost", ratio=ratio_text(source.cost_ratio, source.cost_ci95)))
    return texts


def published_sections(card: Card, t: Labels) -> Iterator[Section]:
    if source := card.published:
        gain, *rest = reported(source, t)
        facts = {
            "source": source.url,
            "commit": source.commit,
            "licence": source.licence,
            "reported": " · ".join([t("card.points", value=gain), *rest]),
        }
        blocks: list[Block] = [
            Sentence(t("elsewhere.not_ours", credit=source.credit)),
            Facts([(t(f"elsewhere.{key}"), text) for key, text in facts.items() if text]),
        ]
        yield Section("published", t("elsewhere.title"), blocks)
