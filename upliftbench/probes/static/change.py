"""What changed between two results of the static probes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from upliftbench.spec.tier0 import Change, Finding, SkillChange, SkillCost, SkillTokens, Tier0

_FIGURE = re.compile(r"(?<![\w./-])\d[\d,.]*(?![\w./-])")


def _pairs(
    before: Sequence[SkillCost], after: Sequence[SkillCost]
) -> Iterator[tuple[SkillCost | None, SkillCost | None]]:
    """A skill is the same one if it kept its folder or, failing that, its name."""
    old = {skill.path: skill for skill in before}
    paths = {skill.path for skill in after}
    moved = {skill.name: skill.path for skill in before if skill.path not in paths}
    for skill in after:
        path = skill.path if skill.path in old else moved.pop(skill.name, "")
        yield old.pop(path, None), skill
    yield from ((skill, None) for skill in old.values())


def _only_in(
    these: Sequence[Finding], others: Sequence[Finding], folders: dict[str, str]
) -> tuple[Finding, ...]:
    """A finding stays the same when its line, its figures or its skill's folder change."""

    def identity(finding: Finding) -> tuple[str, str, str]:
        if finding.rule == "duplicate-content":  # one for the package, at its worst file
            return finding.rule, "", ""
        file = folder = "" if finding.rule == "key-nonstandard" else finding.file
        while folder and folder not in folders:
            folder = folder.rpartition("/")[0]
        if folder:
            file = folders[folder] + file.removeprefix(folder)
        return finding.rule, file, _FIGURE.sub("", finding.message)

    unmatched, extra = Counter(map(identity, others)), []
    for finding in these:
        unmatched[key := identity(finding)] -= 1
        if unmatched[key] < 0:
            extra.append(finding)
    return tuple(extra)


def change_between(before: Tier0, after: Tier0, against: str) -> Change:
    skills, moved = [], {}
    for old, new in _pairs(before.skills, after.skills):
        if old and new and old.path != new.path:
            moved[old.path] = new.path
        was, now = old.tokens if old else None, new.tokens if new else None
        if was != now and (skill := new or old):
            skills.append(SkillChange(name=skill.name, before=was, after=now))
    earlier = dict(before.totals)
    return Change(
        against=against,
        tokens=SkillTokens(**{kind: n - earlier[kind] for kind, n in after.totals}),
        hook_tokens=after.hook_tokens - before.hook_tokens,
        skills=tuple(skills),
        new_findings=_only_in(after.findings, before.findings, moved),
        fixed_findings=_only_in(before.findings, after.findings, moved),
    )
