"""What a model replies when it drafts a task, and how that becomes a task that has been checked."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, ConfigDict, ValidationError

from upliftbench.analysis.own_words import asks_for_own_words, text_of_skills
from upliftbench.authoring.patterns import MOST_WORDS, whole_words
from upliftbench.authoring.validate import prompt_leaks, try_out, unknown_covers
from upliftbench.files.documents import describe, first_problem
from upliftbench.files.replies import objects_in
from upliftbench.runner.sandboxes import runs_commands
from upliftbench.spec.base import Value, valid_unicode
from upliftbench.spec.checks import CONVENTIONS, GOAL
from upliftbench.spec.reports import EXAMPLE_KINDS
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTask, Task, can_be_written
from upliftbench.spec.tree import File, Tree, text_of
from upliftbench.tasks.faults import script_in, script_names

# A test is moved out of the workspace before it runs, so that it finds only the agent's files.
_TESTS = "_checks"
_RUN_TEST = f"mv {_TESTS} ~ && PYTHONPATH=. python ~/{_TESTS}/{{name}}.py"


class Unusable(Exception):
    """A reply gives no task. The message says why, in words that the model can act on."""


class _Reply(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _File(_Reply):
    path: str
    text: str


class _Patterns(_Reply):
    file: str = ""
    must: tuple[str, ...] = ()
    must_not: tuple[str, ...] = ()


class _Call(_Reply):
    tool: str = "bash"
    pattern: str
    called: bool = True


class _Checks(_Reply):
    test: str = ""
    patterns: tuple[_Patterns, ...] = ()
    calls: tuple[_Call, ...] = ()
    rubric: tuple[str, ...] = ()


class _Work(_Reply):
    reply: str = ""
    files: tuple[_File, ...] = ()
    script: str = ""


def _as_work(value: object) -> object:
    return {"reply": value} if isinstance(value, str) else value


_Example = Annotated[_Work, BeforeValidator(_as_work)]


class Proposal(_Reply):
    """A drafted task. A small model fills in only the prompt, `words` and the three replies."""

    impossible: str = ""
    prompt: str = ""
    covers: tuple[str, ...] = ()
    files: tuple[_File, ...] = ()
    setup: str = ""
    stubs: tuple[_File, ...] = ()
    goal: _Checks = _Checks()
    conventions: _Checks = _Checks()
    words: tuple[str, ...] = ()
    solution: _Example = _Work()
    alternative: _Example = _Work()
    wrong: _Example = _Work()


def _unusable(error: ValidationError, model: type[Value]) -> Unusable:
    problem = first_problem(error)
    # The description names the innermost key itself.
    outer = [f"in {key}, " for key in problem["loc"][:1] if len(problem["loc"]) > 1]
    return Unusable("".join([*outer, describe(problem, model)]))


def _without_nulls(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def proposal_in(reply: str) -> Proposal:
    for part in objects_in(reply):
        if "prompt" in part.value or "impossible" in part.value:
            text = valid_unicode(json.dumps(part.value, ensure_ascii=False))
            try:
                return Proposal.model_validate(json.loads(text, object_hook=_without_nulls))
            except ValidationError as error:
                raise _unusable(error, Proposal) from None
    raise Unusable("the reply is cut short, or is not the JSON that was asked for")


def _texts(files: tuple[_File, ...]) -> dict[str, str]:
    return {file.path.removeprefix("/workspace/"): file.text for file in files}


def _checks(checks: _Checks, name: str, id: str, has_tools: bool) -> Iterator[dict[str, object]]:
    if checks.test.strip():
        command = _RUN_TEST.format(name=name)
        yield {"kind": "tests", "command": command, "files": f"graders/{id}"}
    for one in checks.patterns:
        yield {
            "kind": "exact",
            "file": one.file or None,
            "regex": one.must,
            "not_regex": one.must_not,
        }
    for call in checks.calls:
        yield {"kind": "calls", **call.model_dump()}
    if checks.rubric:
        yield {"kind": "rubric", "checklist": checks.rubric, "calls": has_tools}


def _check_of_words(words: tuple[str, ...]) -> dict[str, object]:
    bare = [word.strip(" `\n") for word in words]
    if not all(0 < len(word.split()) <= MOST_WORDS for word in bare):
        raise Unusable(f"each of `words` must have from 1 to {MOST_WORDS} words")
    return {"kind": "exact", "regex": list(map(whole_words, bare)), "ignore_case": True}


def _example(work: _Work) -> list[dict[str, object]]:
    if work == _Work():
        return []
    return [{"answer": work.reply, "files": _texts(work.files), "script": work.script or None}]


class Draft(NamedTuple):
    task: Task
    folders: Mapping[str, Tree]
    """Its tests, by the path that the task gives."""

    @property
    def loaded(self) -> LoadedTask:
        return LoadedTask(self.task, self.task.own_files)


def as_draft(one: Proposal, id: str, *, has_shell: bool) -> Draft:
    groups = {GOAL: one.goal, CONVENTIONS: one.conventions}
    tests = {
        f"{_TESTS}/{name}.py": File(x.test.encode()) for name, x in groups.items() if x.test.strip()
    }
    has_workspace = bool(one.files or one.setup)
    has_tools = has_workspace or bool(one.stubs or one.solution.files or one.solution.script)
    tools = None
    if has_tools and not has_shell:
        tools = ["read_file", "write_file"]
    elif has_tools and not has_workspace:
        tools = ["read_file", "write_file", "bash"]
    grader = [
        check | {"name": name}
        for name, checks in groups.items()
        for check in _checks(checks, name, id, has_tools)
    ]
    if one.words:
        grader.append(_check_of_words(one.words))
    fields = {
        "id": id,
        "prompt": one.prompt.strip(),
        "covers": list(dict.fromkeys(one.covers)),
        # Files stay in the task. In a folder, the author's test runner would load a conftest.py.
        "files": _texts(one.files),
        "setup": one.setup or None,
        "stubs": {stub.path: stub.text for stub in one.stubs},
        "tools": tools,
        "grader": grader,
        "examples": {kind: _example(getattr(one, kind)) for kind in EXAMPLE_KINDS},
    }
    try:
        task = Task.model_validate(fields)
    except ValidationError as error:
        raise _unusable(error, Task) from None
    return Draft(task, {f"graders/{id}": tests} if tests else {})


def _unfairness(draft: Draft, skill: Skill) -> Iterator[str]:
    """Yield what would let the skill's arm win without doing better work."""
    task = draft.task
    yield from prompt_leaks(draft.loaded, [skill.name])
    texts = [task.prompt, str([check.model_dump() for check in task.grader])]
    texts += [text_of(x) or "" for x in draft.folders.get(f"graders/{task.id}", {}).values()]
    given = "\n".join([*task.files, *task.stubs, task.setup or ""])
    if script := script_in("\n".join(texts), script_names(skill.files), given):
        yield f"it names {script}, which only the skill's arm has; check what results instead"


def problems_of(draft: Draft, skill: Skill, image: str | None, *, has_shell: bool) -> list[str]:
    """Say what is wrong with a draft. No arm is run, so no score can decide what is kept."""
    task = draft.task
    if runs_commands(task) and not has_shell:
        return ["no command can be run here, so leave out `setup`, `test` and `script`"]
    problems = [f"it has no {kind}" for kind in EXAMPLE_KINDS if not getattr(task.examples, kind)]
    if not task.covers:
        problems.append("it covers no part of the skill")
    problems += unknown_covers(task, [skill])
    problems += _unfairness(draft, skill)
    for _, examples in task.examples:
        for example in examples:
            try:
                can_be_written(example.files)
            except ValueError as error:
                return [*problems, str(error)]
    report = try_out(task.model_copy(update={"image": image, "image_id": image}), draft.folders)
    if not report.errors and report.scores.get("empty"):
        problems.append("a check passes when the agent does nothing; make it need some of the work")
    return problems + report.errors


def why_no_real_work(draft: Draft, skill: Skill) -> Iterator[str]:
    if not any(check.name == GOAL for check in draft.task.grader):
        yield "it has no check of the user's goal"
    elif asks_for_own_words(draft.loaded, text_of_skills([skill])):
        yield "its checks only look for the skill's own words; check the outcome of real work"
