"""What the skills cost in tokens, the dearest to load first."""

from collections.abc import Iterator

from upliftbench.render.figures import number, percent
from upliftbench.render.labels import Labels
from upliftbench.render.view import Block, Facts, Headline, Section, Sentence, Table
from upliftbench.spec.card import Card
from upliftbench.spec.tier0 import SkillTokens, Tier0

KINDS = ("catalog", "activation", "resources")


def stands_alone(card: Card) -> bool:
    """Whether the static findings are the card's news, and not the detail behind other news."""
    return bool(card.tier0 and not card.tier0.change and not card.tier1)


def ran(static: Tier0, probe: str) -> bool:
    return not static.probes or probe in static.probes


def always_on(static: Tier0) -> int:
    return sum(skill.tokens.catalog for skill in static.skills) + static.hook_tokens


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (static := card.tier0) or not static.skills or not ran(static, "static-cost"):
        return
    skills = sorted(static.skills, key=lambda skill: -skill.tokens.activation)
    if stands_alone(card):
        count, always = t("card.skills", n=len(skills)), t("card.tokens", n=always_on(static))
        largest = t("card.tokens", n=skills[0].tokens.activation)
        word = t("cost.always", skills=count, tokens=always)
        sentence = t("cost.largest", n=len(skills), tokens=largest)
        yield Section("summary", "", [Headline(word, sentence)])
    rows = [_row(skill.name, skill.tokens) for skill in skills]
    if len(rows) > 1:
        rows.insert(0, _row(t("cost.total", n=len(rows)), static.totals))
    facts = [(t("cost.budget"), t("card.tokens", n=static.budget))]
    if unlisted := sum(skill.tokens.catalog for skill in static.skills if not skill.listed):
        facts.append((t("cost.unlisted"), t("card.tokens", n=unlisted)))
    if static.hook_tokens:
        facts.append((t("cost.hooks"), t("card.tokens", n=static.hook_tokens)))
    if static.duplicate_pct:
        facts.append((t("cost.duplicate"), percent(static.duplicate_pct)))
    table = Table([t(f"cost.{key}") for key in ("skill", *KINDS)], rows)
    blocks: list[Block] = [table, Sentence(t("cost.explained"), quiet=True), Facts(facts)]
    title = t("cost.title", tokenizer=static.tokenizer)
    yield Section("cost", title, blocks, "main" if stands_alone(card) else "detail")
    files = [(n, f"{skill.name}: {path}") for skill in skills for path, n in skill.files.items()]
    if files:
        rows = [[path, number(n)] for n, path in sorted(files, key=lambda file: -file[0])]
        table = Table([t("cost.file"), t("cost.tokens")], rows)
        yield Section("files", t("cost.files"), [table], "page")


def _row(name: str, tokens: SkillTokens) -> list[str]:
    return [name, *(number(getattr(tokens, kind)) for kind in KINDS)]
