"""Have a model propose tasks for a skill, and keep those that validate."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from math import ceil

from upliftbench.authoring import draft_prompt
from upliftbench.authoring.draft_prompt import EXAMPLE, Portion, Proposal
from upliftbench.authoring.new_taskset import FIRST_VERSION, NewTaskSet, UniqueNames, slug
from upliftbench.authoring.patterns import MOST_WORDS, whole_words
from upliftbench.authoring.proposals import try_out
from upliftbench.authoring.wording import counted
from upliftbench.render.plain import one_line
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task, TaskSet

# Calls allowed, as a multiple of those needed if every proposal were valid.
PATIENCE = 3
# Drafting ends sooner after this many calls in a row that give nothing.
MOST_FRUITLESS = 6
BIAS = (
    "Drafted from the skill's own text, so they favour it. Read each one, and keep only those "
    "that a user would really ask."
)

Ask = Callable[[Sequence[str], dict[str, object]], str]
"""From the turns of a conversation and the reply's JSON Schema to the reply."""


def _as_task(proposal: Proposal, skill: str | None) -> Task:
    examples = {"solution": proposal.answer, "alternative": proposal.sentence}
    pattern = whole_words(proposal.answer.replace("`", "").strip() or proposal.answer)
    return Task.model_validate(
        {
            "id": slug(proposal.question, 40) or "task",
            "prompt": proposal.question,
            "skill": skill,
            "grader": {"kind": "exact", "regex": pattern, "ignore_case": True},
            "examples": examples | {"wrong": proposal.wrong},
        }
    )


class Drafter:
    """`tasks` holds what is kept, even if a call fails."""

    def __init__(
        self, skills: Sequence[Skill], portion: Portion, ask: Ask, say: Callable[[str], None]
    ) -> None:
        self.tasks: list[Task] = []
        self.dropped = 0
        self._skills, self._portion, self._ask, self._say = skills, portion, ask, say
        self._ids, self._prompts = UniqueNames(), {slug(EXAMPLE.question, None)}

    def draft(self, count: int) -> None:
        batch = min(self._portion.tasks, ceil(count / len(self._skills)))
        fruitless = 0
        for skill, text in islice(self._texts(), PATIENCE * ceil(count / batch)):
            fruitless += 1
            for proposal in self._proposals(skill, text, min(batch, count - len(self.tasks))):
                if problem := self._keep(proposal, skill):
                    self.dropped += 1
                    self._say(f'dropped "{one_line(proposal.question, 60)}": {problem}')
                    continue
                fruitless = 0
                self._say(f"kept {self.tasks[-1].id}")
                if len(self.tasks) == count:
                    return
            if fruitless == MOST_FRUITLESS:
                return

    def _texts(self) -> Iterator[tuple[Skill, str]]:
        """The skills take turns, each with its next passage."""
        each = [(one, cycle(draft_prompt.passages(one, self._portion))) for one in self._skills]
        return ((skill, next(passages)) for skill, passages in cycle(each))

    def _proposals(self, skill: Skill, text: str, wanted: int) -> list[Proposal]:
        taken = [task.prompt for task in self.tasks if task.skill in (None, skill.name)]
        # A small model copies the questions that it is told to avoid.
        turns = draft_prompt.turns(text, wanted, () if self._portion.characters else taken)
        self._say(f"Asking for {counted(wanted, 'task')} on {one_line(skill.name)}…")
        proposals = draft_prompt.proposals_in(self._ask(turns, draft_prompt.schema(wanted)))
        if not proposals:
            self._say("dropped a reply: it is cut short, or not the JSON that was asked for")
        return proposals

    def _keep(self, proposal: Proposal, skill: Skill) -> str | None:
        """Why it is not kept, if it is not."""
        if blank := [name for name, text in proposal if not text]:
            return f"it has no {blank[0]}"
        if len(proposal.answer.split()) > MOST_WORDS:
            return "its answer is too long to ask for word for word"
        if slug(proposal.question, None) in self._prompts:
            return "it repeats a task"
        task = _as_task(proposal, skill.name if len(self._skills) > 1 else None)
        report = try_out(task, skills=[skill.name])
        if problems := report.errors + report.warnings:
            return one_line(problems[0], 200)
        self._prompts.add(slug(task.prompt, None))
        self.tasks.append(task.model_copy(update={"id": self._ids.take(task.id)}))
        return None

    def taskset(self, name: str, model: str) -> NewTaskSet:
        return NewTaskSet(
            TaskSet(
                name=f"{slug(name)}-draft",
                version=FIRST_VERSION,
                description=f"Tasks proposed by {model}.",
                generated=True,
                tasks=tuple(self.tasks),
            ),
            notes=(BIAS,),
        )
