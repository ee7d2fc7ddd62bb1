"""What a change does to the package's cost and findings."""

from collections.abc import Iterator

from upliftbench.render.figures import signed
from upliftbench.render.labels import Labels
from upliftbench.render.sections.cost import KINDS
from upliftbench.render.sections.findings import finding_items
from upliftbench.render.view import Block, Headline, Section, Table, Tone
from upliftbench.spec.card import Card
from upliftbench.spec.tier0 import SkillChange


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not card.tier0 or not (change := card.tier0.change):
        return
    added = {**dict(change.tokens), "hooks": change.hook_tokens}
    total = sum(added.values())
    word = t(f"change.{'adds' if total > 0 else 'removes' if total else 'same'}", n=abs(total))
    new, fixed = change.new_findings, change.fixed_findings
    parts = {kind: signed(tokens, 0) for kind, tokens in added.items()}
    severities = {finding.severity for finding in new}
    tone: Tone = "bad" if "error" in severities else "warn" if "warning" in severities else "plain"
    sentence = t("change.tokens", new=len(new), fixed=len(fixed), **parts)
    blocks: list[Block] = [Headline(word, sentence, tone, t("change.scope", ref=change.against))]
    if change.skills:
        skills = sorted(change.skills, key=lambda skill: -sum(map(abs, _added(skill))))
        rows = [[_name(skill, t), *(signed(n, 0) for n in _added(skill))] for skill in skills]
        blocks.append(Table([t(f"cost.{key}") for key in ("skill", *KINDS)], rows))
    yield Section("change", "", blocks)
    if new:
        yield Section("new-findings", t("change.new_findings"), [finding_items(new, t)])
    if fixed:
        items = finding_items(fixed, t)
        items = items._replace(rows=[item._replace(tone="plain") for item in items.rows])
        yield Section("fixed-findings", t("change.fixed_findings"), [items], "detail")


def _added(skill: SkillChange) -> list[int]:
    return [getattr(skill.after, kind, 0) - getattr(skill.before, kind, 0) for kind in KINDS]


def _name(skill: SkillChange, t: Labels) -> str:
    if skill.before and skill.after:
        return skill.name
    return t("change.new" if skill.after else "change.deleted", name=skill.name)
