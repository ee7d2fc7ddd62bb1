"""static-cost: what each skill costs in tokens, and what costs too much."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from upliftbench.probes.static.documents import documents, is_for_programs, read_by_agent
from upliftbench.probes.static.rules import finding
from upliftbench.skills.listing import join
from upliftbench.skills.read import Survey
from upliftbench.skills.sections import sections_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.protocol import DEFAULT_BUDGET
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier0 import Finding, SectionCost, SkillCost, SkillTokens
from upliftbench.spec.tree import File, text_of

CLAUDE, CODEX = "Claude Code", "Codex"
LISTING_CHARACTERS = 8_000
ENTRY_CHARACTERS = 1_536
_HIDDEN_FROM_CODEX = re.compile(rb"^[ \t]*allow_implicit_invocation:[ \t]*false\b", re.M | re.I)


def is_listed(skill: Skill) -> bool:
    """Whether Claude Code shows the model this skill, or leaves it for the user to call."""
    return str(skill.frontmatter.get("disable-model-invocation")).lower() != "true"


def is_listed_by(agent: str, skill: Skill) -> bool:
    if agent == CODEX:
        policy = skill.files.get("agents/openai.yaml")
        return not (policy and _HIDDEN_FROM_CODEX.search(policy.data))
    return agent != CLAUDE or is_listed(skill)


def entry_text(skill: Skill) -> str:
    """Return the text that Claude Code lists after the skill's name."""
    when = skill.frontmatter.get("when_to_use")
    return f"{skill.description} {when}" if isinstance(when, str) else skill.description


def _catalog_entry(skill: Skill) -> str:
    return f"{skill.name}: {skill.description}"


def _resources(skill: Skill) -> dict[str, File]:
    return {path: file for path, file in skill.resources.items() if not is_for_programs(path)}


def _count(source: str | File) -> int | None:
    text = text_of(source) if isinstance(source, File) else source
    return None if text is None else count_tokens(text)


class TokenCounter:
    """Counts each text once, however many skills or revisions hold it."""

    def __init__(self) -> None:
        self._counts: dict[str | File, int | None] = {}

    def costs(self, skills: Sequence[Skill]) -> tuple[SkillCost, ...]:
        return tuple(map(self._cost, skills))

    def _tokens(self, source: str | File) -> int | None:
        if source not in self._counts:
            self._counts[source] = _count(source)
        return self._counts[source]

    def _cost(self, skill: Skill) -> SkillCost:
        counts = {path: self._tokens(file) for path, file in _resources(skill).items()}
        files = {path: count for path, count in counts.items() if count is not None}
        always = self._tokens(_catalog_entry(skill)) or 0
        on_use = self._tokens(skill.body) or 0
        return SkillCost(
            name=skill.name,
            description=skill.description,
            path=skill.path,
            tokens=SkillTokens(
                catalog=on_use if skill.is_context else always,
                activation=0 if skill.is_context else on_use,
                resources=sum(files.values()),
            ),
            files=files,
            sections=tuple(
                SectionCost(heading=one.heading, line=one.line, tokens=self._tokens(one.text) or 0)
                for one in sections_of(skill)
            ),
            listed=is_listed(skill),
        )


def over_budget(found: Survey, costs: Sequence[SkillCost], chosen: int | None) -> Iterator[Finding]:
    """Find the skills that are over the budget.

    Many small files, each read only when needed, are just a note under the default budget.
    """
    budget = chosen or DEFAULT_BUDGET
    for skill, cost in zip(found.package.skills, costs, strict=True):
        body = cost.tokens.catalog if skill.is_context else cost.tokens.activation
        if body + cost.tokens.resources <= budget:
            continue
        read = {path: cost.files.get(path, 0) for path in read_by_agent(skill)}
        resources = sum(read.values())
        main = found.main_files[cost.path].path
        if body + resources <= budget:
            continue
        largest = max(read, key=read.__getitem__, default="")
        sizes = {"total": body + resources, "body": body, "resources": resources}
        in_all = finding("over-budget", main, 1, budget=budget, **sizes)
        if chosen or body > budget:
            yield in_all
        elif body + read[largest] > budget:
            sizes = {"body": body, "tokens": read[largest], "budget": budget}
            yield finding("over-budget", main, 1, "over-budget-file", file=largest, **sizes)
        else:
            yield in_all.as_note()


def _listing_size(agent: str, skills: Sequence[Skill]) -> int:
    def entry(skill: Skill) -> str:
        return entry_text(skill)[:ENTRY_CHARACTERS] if agent == CLAUDE else skill.description

    return sum(len(f"{x.name}: {entry(x)}") for x in skills if is_listed_by(agent, x))


def overflow(skills: Sequence[Skill], folder: str, agents: Sequence[str]) -> Iterator[Finding]:
    sizes = {agent: _listing_size(agent, skills) for agent in agents if agent in (CLAUDE, CODEX)}
    agent, size = max(sizes.items(), key=lambda item: item[1], default=("", 0))
    if size > LISTING_CHARACTERS:
        figures = {"skills": len(skills), "size": size, "most": LISTING_CHARACTERS}
        yield finding("catalog-overflow", folder, None, agent=agent, **figures)


def catalog_overflow(found: Survey) -> Iterator[Finding]:
    """Measure each plugin's listing alone, since a marketplace's are installed one by one."""
    plugins = defaultdict(list)
    for skill in found.package.skills:
        plugins[found.plugin_of(skill.path)].append(skill)
    for folder, skills in plugins.items():
        yield from overflow(skills, folder, (CLAUDE, CODEX))


MAX_DUPLICATE_PCT = 10
# Shorter text, such as a heading or a table's rule, repeats by nature.
MIN_REPEAT_BYTES = 60


def _texts(found: Survey) -> Iterator[tuple[str, str]]:
    for skill in found.package.skills:
        yield found.main_files[skill.path].path, skill.body
        yield from ((join(skill.path, path), text) for path, text in documents(skill))


def _repeats(text: bytes, path: str, first_in: dict[bytes, str]) -> Iterator[tuple[str, int]]:
    """Yield the first file and the size of each repeated paragraph, or else repeated line."""
    for paragraph in text.split(b"\n\n"):
        if len(paragraph) < MIN_REPEAT_BYTES:
            continue
        words = b" ".join(paragraph.split())
        if words in first_in:
            yield first_in[words], len(paragraph)
            continue
        for line in map(bytes.strip, paragraph.split(b"\n")):
            if len(line) < MIN_REPEAT_BYTES or not line.strip(b"|-=:+ "):
                continue
            if line in first_in:
                yield first_in[line], len(line)
            else:
                first_in[line] = path
        first_in.setdefault(words, path)


def duplicated(found: Survey) -> tuple[float, list[Finding]]:
    """Give the percentage of the package's text that is repeated, and a finding if it is high."""
    first_in: dict[bytes, str] = {}
    repeated: Counter[tuple[str, str]] = Counter()
    total = 0
    for path, text in _texts(found):
        data = text.encode()
        total += len(data)
        for source, size in _repeats(data, path, first_in):
            repeated[path, source] += size
    percent = round(100 * repeated.total() / max(total, 1), 1)
    if percent <= MAX_DUPLICATE_PCT:
        return percent, []
    (path, source), _ = repeated.most_common(1)[0]
    wording = "duplicate-of-itself" if source == path else None
    return percent, [
        finding("duplicate-content", path, None, wording, percent=percent, source=source)
    ]
