"""Have a model propose tasks for the sections that have fewest, and keep those that validate."""

import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from math import ceil
from typing import NamedTuple

from upliftbench.authoring.new_taskset import FIRST_VERSION, NewTaskSet, UniqueNames, slug
from upliftbench.authoring.proposals import (
    EXAMPLE_REPLY,
    EXAMPLE_TEXT,
    EXAMPLES,
    KIND_NAMES,
    Kind,
    Proposal,
    Unusable,
    as_task,
    proposals_in,
    question_in,
    schema,
)
from upliftbench.authoring.validate import try_out
from upliftbench.render.plain import counted, one_line
from upliftbench.skills.sections import sections_of
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task, TaskSet
from upliftbench.spec.tree import Tree
from upliftbench.tasks.faults import script_in, script_names


@dataclass(frozen=True)
class Portion:
    """How much one call is asked to write.

    If `characters` is set, the model sees only a passage of that length.
    """

    tasks: int
    characters: int | None
    output_tokens: int
    most_fruitless: int
    """Drafting ends after this many calls in a row that give nothing."""


WHOLE = Portion(tasks=5, characters=None, output_tokens=4096, most_fruitless=6)
# A small model loses track of a long text or of several tasks, and can loop until it is stopped.
SMALL = Portion(tasks=1, characters=600, output_tokens=250, most_fruitless=12)

# Calls allowed, as a multiple of those needed if every proposal were valid.
PATIENCE = 3
BIAS = (
    "Drafted from the skill's own text, so they favour it. Read each one, and keep only those "
    "that a user would really ask."
)

Ask = Callable[[Sequence[str], dict[str, object]], str]
"""A function that takes a conversation's turns and the reply's JSON Schema, and gives the reply."""

_SHELL = re.compile(r"```(?:ba|z)?sh|```(?:shell|console)|(?i:\brun\b):? `")
_WORD = re.compile(r"[\u3400-\u9fff]{2}|\w{3,}")


class Part(NamedTuple):
    """A section of a skill. `skill` is that skill's index among those drafted for."""

    skill: int
    heading: str
    text: str

    @property
    def kinds(self) -> tuple[Kind, ...]:
        """The kinds of task that suit this section, with the best first."""
        if _SHELL.search(self.text):
            return ("command", "question")
        return ("file", "question") if "```" in self.text else ("question", "file")


class _Aim(NamedTuple):
    """A section to ask for a task about."""

    part: Part
    times_asked: int


def _passages(text: str, most: int | None) -> list[str]:
    found = [""]
    for line in text.splitlines():
        pieces = textwrap.wrap(line, most) if most else [line]
        for piece in pieces:
            if most and len(found[-1]) + len(piece) > most:
                found.append("")
            found[-1] += f"{piece}\n"
    return [passage.strip() for passage in found]


def _covering(parts: Sequence[Part], tasks: Sequence[Task]) -> Iterator[Part]:
    """Yield the section that each task covers, which is the one that shares most of its words.

    A word counts for more when few sections have it.
    """
    words = [set(_WORD.findall(part.text.casefold())) for part in parts]
    spread = Counter(word for some in words for word in some)
    for task in tasks:
        values = task.model_dump(include={"grader", "examples"}, exclude_defaults=True)
        own = set(_WORD.findall(f"{question_in(task.prompt)} {values}".casefold()))
        shares = [sum(spread[word] ** -2 for word in own & some) for some in words]
        if max(shares, default=0) >= 1:
            yield parts[shares.index(max(shares))]


def _request(text: str, wanted: Sequence[str], taken: Sequence[str] = ()) -> str:
    parts = [f"<text>\n{text}\n</text>"]
    if taken:
        written = "".join(f"\n- {one_line(question, 120)}" for question in taken)
        parts.append(f"Already asked:{written}")
    numbered = "".join(f"\n{number}. {one}" for number, one in enumerate(wanted, 1))
    parts.append(f"Write:{numbered}")
    return "\n\n".join(parts)


_EXAMPLE_REQUEST = _request(EXAMPLE_TEXT, [KIND_NAMES[one.kind] for one in EXAMPLES])


class Drafter:
    """Asks a model for tasks, and keeps the valid ones in `tasks`, even if a later call fails.

    `existing` are the set's earlier tasks, and `folders` the names of its fixtures. `is_shared`
    says that the set is for other skills too, so each task must name its own.
    """

    def __init__(
        self,
        skills: Sequence[Skill],
        portion: Portion,
        ask: Ask,
        say: Callable[[str], None],
        existing: Sequence[Task] = (),
        folders: Sequence[str] = (),
        *,
        is_shared: bool = False,
    ) -> None:
        self.tasks: list[Task] = []
        self.dropped = 0
        self._is_shared = is_shared or len(skills) > 1
        self._skills = skills
        self._portion = portion
        self._ask = ask
        self._say = say
        self._existing = existing
        self._ids = UniqueNames([*folders, *(task.id for task in existing)])
        self._fixtures: dict[str, Tree] = {}
        prompts = (*(one.question for one in EXAMPLES), *(question_in(t.prompt) for t in existing))
        self._prompts = {slug(prompt, None) for prompt in prompts}
        parts_by_skill = [
            [Part(number, one.heading, one.text) for one in sections_of(skill)]
            for number, skill in enumerate(skills)
        ]
        # The skills take turns.
        self._parts = [part for row in zip_longest(*parts_by_skill) for part in row if part]
        self._covered = Counter(_covering(self._parts, existing))
        self._asked: Counter[Part] = Counter()

    def draft(self, count: int) -> None:
        batch = min(self._portion.tasks, ceil(count / len(self._skills)))
        most_calls = PATIENCE * ceil(count / batch)
        if not self._parts:
            return
        fruitless = 0
        for _ in range(most_calls):
            fruitless += 1
            aims = self._aims(min(batch, count - len(self.tasks)))
            for number, proposal in enumerate(self._proposals(aims)):
                part = aims[min(number, len(aims) - 1)].part
                try:
                    self._keep(proposal, self._skills[part.skill])
                except Unusable as problem:
                    self.dropped += 1
                    self._say(f'dropped "{one_line(proposal.question, 60)}": {problem}')
                    continue
                fruitless = 0
                self._covered[part] += 1
                self._say(f"kept {self.tasks[-1].id}")
                if len(self.tasks) == count:
                    return
            if fruitless == self._portion.most_fruitless:
                return

    def _aims(self, wanted: int) -> list[_Aim]:
        """Choose the sections to ask about next, which all belong to one skill."""
        aims: list[_Aim] = []
        for _ in range(wanted):
            parts = self._parts
            if aims:
                parts = [part for part in parts if part.skill == aims[0].part.skill]
            # A section that gave nothing waits, so that it cannot use up the calls.
            part = min(
                parts, key=lambda one: (self._covered[one] + self._asked[one], self._covered[one])
            )
            aims.append(_Aim(part, self._asked[part]))
            self._asked[part] += 1
        return aims

    def _proposals(self, aims: Sequence[_Aim]) -> list[Proposal]:
        first = aims[0]
        skill = self._skills[first.part.skill]
        kinds = [part.kinds[asked % len(part.kinds)] for part, asked in aims]
        if self._portion.characters:
            # A small model copies the questions that it is told to avoid, so it is told none.
            passages = _passages(first.part.text, self._portion.characters)
            passage = passages[first.times_asked % len(passages)]
            request = _request(passage, [KIND_NAMES[kinds[0]]])
        else:
            wanted = [
                f'{KIND_NAMES[kind]} on the part that begins "{one_line(part.text, 60)}"'
                for (part, _), kind in zip(aims, kinds, strict=True)
            ]
            known = (*self._existing, *self.tasks)
            taken = [question_in(t.prompt) for t in known if t.skill in (None, skill.name)]
            request = _request(f"{skill.description}\n\n{skill.body}", wanted, taken)
        topics = "; ".join(dict.fromkeys(part.heading or skill.name for part, _ in aims))
        self._say(f"Asking for {counted(len(aims), 'task')} on {one_line(topics, 80)}…")
        reply = self._ask((_EXAMPLE_REQUEST, EXAMPLE_REPLY, request), schema(kinds))
        proposals = proposals_in(reply)
        if not proposals:
            self._say("dropped a reply: it is cut short, or not the JSON that was asked for")
        return proposals

    def _keep(self, proposal: Proposal, skill: Skill) -> None:
        task, fixture = as_task(proposal, skill.body)
        if slug(proposal.question, None) in self._prompts:
            raise Unusable("it repeats a task")
        # A small model is not told the earlier tasks. Its rewordings would narrow the interval.
        known = (*self._existing, *self.tasks)
        if self._portion.characters and any(task.grader == other.grader for other in known):
            raise Unusable("another task checks for the same words")
        if script := script_in(proposal.command, script_names(skill.files), ""):
            raise Unusable(f"it needs {script}, which only the skill's arm has")
        report = try_out(task, {"fixture": fixture}, skills=[skill.name])
        if problems := report.errors + report.warnings:
            raise Unusable(one_line(problems[0], 200))
        self._prompts.add(slug(proposal.question, None))
        name = self._ids.take(task.id)
        named = {"id": name, "skill": skill.name if self._is_shared else None}
        if fixture:
            named["fixture"] = f"fixtures/{name}"
            self._fixtures[f"fixtures/{name}"] = fixture
        self.tasks.append(task.model_copy(update=named))

    def taskset(self, name: str, model: str) -> NewTaskSet:
        drafted = TaskSet(
            name=f"{slug(name)}-draft",
            version=FIRST_VERSION,
            description=f"Tasks proposed by {model}.",
            generated=True,
            tasks=tuple(self.tasks),
        )
        return NewTaskSet(drafted, self._fixtures, (BIAS,))
