"""Find what a prompt gives away: its solution, or the name of the skill."""

import re
from collections.abc import Iterator, Sequence

from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.spec.tasks import LoadedTask, Task

# Shorter answers ("B", "no", "12") turn up in a prompt by chance, or as one of its choices.
_TELLING_ANSWER = 4
_TELLING_LINE = 20


def _names(prompt: str, text: str) -> bool:
    pattern = rf"(?<![A-Za-z0-9_-]){re.escape(' '.join(text.split()))}(?![A-Za-z0-9_-])"
    return re.search(pattern, " ".join(prompt.split()), re.IGNORECASE) is not None


def _telling_parts(loaded: LoadedTask) -> Iterator[str]:
    task = loaded.task
    for example in task.examples.solution:
        if len(example.answer.strip()) >= _TELLING_ANSWER:
            yield example.answer.strip()
        for path, text in example.files.items():
            old = loaded.fixture[path].data if path in loaded.fixture else b""
            lines = (line.strip() for line in text.splitlines())
            yield from (x for x in lines if len(x) >= _TELLING_LINE and x.encode() not in old)
    for check in task.grader:
        if check.kind == "exact":
            yield from (text for text in check.equals if len(text) >= _TELLING_ANSWER)


def _echo_passes(task: Task) -> bool:
    if not all(check.kind == "exact" and not check.file for check in task.grader):
        return False
    return grade(Submission(LoadedTask(task), task.prompt, {}), GradingContext()).score == 1


def names_skill(task: Task, skills: Sequence[str] = ()) -> str | None:
    for name in filter(None, (task.skill, *skills, "SKILL.md")):
        # A skill called "pricing" is named by "the pricing skill", not by every talk of pricing.
        forms = (f"{name} skill", f"skill {name}", f"/{name}") if name.isalpha() else (name,)
        if any(_names(re.sub("[`'\"]", "", task.prompt), form) for form in forms):
            return name
    return None


def prompt_leaks(loaded: LoadedTask, skills: Sequence[str]) -> Iterator[str]:
    task = loaded.task
    if part := next((part for part in _telling_parts(loaded) if _names(task.prompt, part)), None):
        yield f"the prompt names its solution, {part[:60]!r}; describe the need instead"
    elif _echo_passes(task):
        yield "the prompt names its solution: an answer that only repeats it passes"
    if name := names_skill(task, skills):
        yield f'the prompt names the skill ("{name}"), which the baseline lacks; leave it out'
