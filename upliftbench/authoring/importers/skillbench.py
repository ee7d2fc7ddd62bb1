"""SkillBench's tasks.json: an input for each skill, and no checks."""

from upliftbench.authoring.importers.base import Foreign, Found, NewTask, Prompt, folded_keys
from upliftbench.files.documents import Document


class Brief(Foreign):
    id: str | None = None
    domain: str | None = None
    skill: str | None = None
    input: Prompt


class Briefs(Foreign):
    tasks: list[Brief]


def recognizes(document: Document) -> bool:
    tasks = folded_keys(document.data).get("tasks")
    return isinstance(tasks, list) and any("input" in folded_keys(task) for task in tasks)


def read(document: Document) -> Found:
    parsed = document.validate(Briefs)
    tasks = []
    for number, brief in enumerate(parsed.tasks, 1):
        task = NewTask(brief.id or str(number), brief.input, brief.skill, {"domain": brief.domain})
        task.check("rubric")
        tasks.append(task)
    note = "the file has no checks, so a judge scores each task on the default dimensions"
    return Found(tasks, parsed=parsed, notes=[note])
