"""evals.json: skill-creator and agentskills.io (`evals`), BenchFlow (`cases`), NVIDIA (a list)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, Self

from pydantic import AliasChoices, Field, RootModel, model_validator

from upliftbench.authoring.importers.base import (
    Foreign,
    Found,
    Listed,
    Malformed,
    NewTask,
    Prompt,
    Source,
    Strings,
    folded_keys,
    note_on,
    or_malformed,
    under,
)
from upliftbench.authoring.importers.named_files import place_files
from upliftbench.authoring.patterns import whole_text
from upliftbench.files.documents import Document
from upliftbench.render.plain import one_line

# This maps an assertion's type to the key of our exact check.
_MECHANICAL = {
    "contains_pattern": "regex",
    "not_contains_pattern": "not_regex",
    "contains_phrase": "contains",
    "not_contains_phrase": "not_contains",
    "regex": "regex",
    "contains": "contains",
    "not_contains": "not_contains",
}
_JUDGED = (None, "llm", "semantic", "qualitative")


class Assertion(Foreign):
    text: str = Field("", validation_alias=AliasChoices("text", "description", "name"))
    type: str | None = None
    operand: str | None = Field(None, validation_alias=AliasChoices("pattern", "phrase", "value"))


class InputFile(Foreign):
    path: str
    content: str | None = None


Assertions = Annotated[list[Annotated[Assertion, under("text")]], Listed]


class Case(Foreign):
    # These say which part of the skill is meant to be used, and no control arm has any.
    harmless: ClassVar = {"acceptable_skills", "expected_references", "expected_workflow"}

    id: str | None = None
    name: str | None = None
    prompt: Prompt = Field(validation_alias=AliasChoices("prompt", "question"))
    follow_ups: Strings = Field(
        [], validation_alias=AliasChoices("follow_ups", "follow_up_prompts")
    )
    fixture: str | None = None
    reference: str | None = Field(
        None, validation_alias=AliasChoices("expected_output", "ground_truth")
    )
    files: Annotated[list[Annotated[InputFile, under("path")]], Listed] = []
    expectations: Assertions = []
    assertions: Assertions = []
    expected_behavior: Assertions = []
    must_not: Strings = []
    expected_skill: str | None = None
    should_trigger: bool | None = None
    expected_script: Strings = []

    @model_validator(mode="wrap")
    @classmethod
    def _null_skill_is_off_topic(cls, data: object, handler: Callable[[object], Self]) -> Self:
        keys = folded_keys(data)
        if "expected_skill" in keys and not keys["expected_skill"]:
            return handler({"should_trigger": False} | keys)
        return handler(data)


class Defaults(Foreign):
    timeout_sec: float | None = None


Cases = list[Annotated[Case | Malformed, or_malformed(Case)]]


class Evals(Foreign):
    harmless: ClassVar = {"runs_root"}

    skill_name: str | None = Field(None, validation_alias=AliasChoices("skill_name", "skill"))
    defaults: Defaults = Defaults()
    fixture_root: str | None = None
    evals: Cases = []
    cases: Cases = []
    trigger: object = None


def _is_case(data: object) -> bool:
    return bool(folded_keys(data).keys() & {"prompt", "question"})


def recognizes(document: Document) -> bool:
    data = document.data
    if isinstance(data, list):
        return not data or any(map(_is_case, data))
    return _is_case(data) or bool(folded_keys(data).keys() & {"evals", "cases"})


def _add(task: NewTask, assertion: Assertion) -> None:
    kind = assertion.type.lower() if assertion.type else None
    if kind in (*_MECHANICAL, *_JUDGED):
        task.lack_unread_keys(assertion)
    if kind in _MECHANICAL and assertion.operand:
        key = _MECHANICAL[kind]
        operand = whole_text(assertion.operand) if "regex" in key else assertion.operand
        task.check("exact", **{key: operand})
    elif kind in _JUDGED and not assertion.operand and assertion.text.strip():
        task.statements.append(assertion.text)
    elif kind or assertion.operand or assertion.model_extra:
        task.cannot_carry(kind or "untyped", assertion.text or assertion.operand)


def _copy_fixture(task: NewTask, name: str, bases: list[Path], root: Path, source: Source) -> None:
    path = source.finder.find(name, bases, root)
    if path:
        task.copy(source.finder, name, bases, root, to="." if path.is_dir() else path.name)
    else:
        task.lacks.append(f'the fixture "{one_line(name)}"')


def _task(case: Case, number: int, evals: Evals, source: Source) -> NewTask:
    name = case.id or case.name or str(number)
    task = NewTask(name, case.prompt, case.expected_skill or evals.skill_name)
    task.reference = case.reference
    task.fields["follow_ups"] = case.follow_ups
    task.skill_files = set(case.expected_script)
    task.limit(seconds=evals.defaults.timeout_sec)
    for assertion in (*case.expectations, *case.assertions, *case.expected_behavior):
        _add(task, assertion)
    task.statements += [f"The answer does not do this: {text}" for text in case.must_not]
    for_another = evals.skill_name not in (None, task.skill)
    task.off_topic = case.should_trigger is False or for_another
    folder = source.path.resolve().parent
    evals_folder = next((f for f in (folder, folder.parent) if f.name == "evals"), None)
    root = evals_folder.parent if evals_folder else folder
    inner = evals_folder or folder
    if case.fixture:
        bases = [inner / "fixtures", root / "fixtures", inner / "files", root, folder]
        if evals.fixture_root:  # It may start at any folder up to the repository's top.
            bases = [above / evals.fixture_root for above in (folder, *folder.parents)]
        _copy_fixture(task, case.fixture, bases, root, source)
    for file in case.files:
        if file.content is None:
            bases = [root, folder, inner / "files", inner / "fixtures"]
            task.copy(source.finder, file.path, bases, root)
        else:
            task.put(file.path, file.content)
    inputs = [inner / "files", inner / "fixtures", root / "fixtures"]
    place_files(task, [one for one in inputs if one.is_dir()], root, source.finder)
    task.lack_unread_keys(case, *case.files, evals, evals.defaults)
    if (folder / "Dockerfile").exists() or (folder / "environment/Dockerfile").exists():
        task.lacks.append("the environment that its Dockerfile builds")
    return task


def read(document: Source) -> Found:
    if isinstance(document.data, list):
        present = replace(document, data=[case for case in document.data if case is not None])
        evals = Evals.model_construct(cases=present.validate(RootModel[Cases]).root)
    elif folded_keys(document.data).keys() & {"evals", "cases"}:
        evals = document.validate(Evals)
    else:
        evals = Evals.model_construct(cases=[document.validate(Case)])
    build = partial(_task, evals=evals, source=document)
    tasks = document.tasks("evals", evals.evals, build)
    key_of_cases = None if isinstance(document.data, list) else "cases"
    tasks += document.tasks(key_of_cases, evals.cases, build)
    name = evals.skill_name or next((task.skill for task in tasks if task.skill), None)
    notes = []
    if evals.trigger:
        notes.append("its trigger queries are for `upliftbench probe --triggers`")
    if unused := [t.id for t in tasks if t.reference and t.checks and not t.statements]:
        notes.append(note_on(unused, "only the assertions are graded, not the expected output"))
    return Found(tasks, name, evals, notes)
