"""promptfooconfig.yaml: each entry of `tests` is a task, under the first prompt template."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from glob import glob
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field, RootModel, StrictStr

from upliftbench.authoring.importers.base import (
    Foreign,
    Found,
    Listed,
    Malformed,
    NewTask,
    Source,
    Strings,
    folded_keys,
    or_malformed,
)
from upliftbench.authoring.new_taskset import slug
from upliftbench.authoring.patterns import whole_text
from upliftbench.files.documents import Document, read_document, read_text
from upliftbench.render.plain import one_line

_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TEXT_FILES = (".txt", ".md", ".j2")
_PROMPT_FILE = re.compile(
    r"(?:file://|exec:|(?:portkey|langfuse|helicone)://).*"
    r"|[^\s{]+\.(?:txt|md|j2|jsonl?|ya?ml|csv|py|[cm]?[jt]s|sh|rb|prompty)(?::[\w.]+)?"
)
_CHAT = re.compile(r'\s*(?:\[\s*\{\s*"(?:role|content)"|- role:)')
# This maps an assertion's type, without its `i` for ignoring case, to the key of our exact check.
_EXACT = {
    "equals": "equals",
    "contains": "contains",
    "contains-all": "contains",
    "contains-any": "contains_any",
    "not-contains": "not_contains",
    "not-contains-any": "not_contains",
    "regex": "regex",
    "not-regex": "not_regex",
}
_JUDGED = ("llm-rubric", "model-graded-closedqa")
_TOOL_USED = ("trajectory:tool-used", "not-trajectory:tool-used")
_HARMLESS_OPTIONS = ("provider", "runSerially", "disableVarExpansion")
# A provider's other settings, such as tools or a system prompt, are part of what the model meets.
_HARMLESS_SETTINGS = re.compile(
    r"model|temperature|seed|top_?[pk]|max_\w*tokens|\w+_penalty|reasoning\w*|effort|thinking"
    r"|api\w+|region|organization|headers",
    re.IGNORECASE,
)


class Assertion(Foreign):
    harmless: ClassVar = {"metric", "provider", "threshold"}

    type: str = "$ref"
    value: Any = None
    weight: float = 1
    transform: Any = None


class Case(Foreign):
    harmless: ClassVar = {"threshold", "provider", "providers"}

    description: str = ""
    prompt: str | None = None
    prompts: Strings = []
    vars: dict[str, Any] = {}
    checks: Annotated[list[Assertion], Listed] = Field([], alias="assert")
    options: dict[str, Any] = {}


Entry = Annotated[Case | Malformed, or_malformed(Case)]
Cases = Annotated[list[Entry], Listed]


class Config(Foreign):
    harmless: ClassVar = {
        *("providers", "targets", "env", "sharing", "outputpath", "derivedmetrics"),
        *("evaluateoptions", "commandlineoptions", "writelatestresults"),
    }

    prompts: Annotated[list[str | dict[str, Any]], Listed] = []
    tests: Annotated[
        list[Annotated[StrictStr | Entry, Field(union_mode="left_to_right")]], Listed
    ] = []
    defaulttest: Case = Case()


class _NotPlainText(Exception):
    """A value needs code to be run, or a file that is not there."""


def recognizes(document: Document) -> bool:
    keys = folded_keys(document.data)
    if "tests" in keys and keys.keys() & {"prompts", "providers", "targets"}:
        return True
    tests = keys.get("tests")
    return isinstance(tests, list) and any("assert" in folded_keys(test) for test in tests)


def _file(address: str, source: Source) -> Path | None:
    root = source.path.parent
    return source.finder.find(address.removeprefix("file://"), [root], root)


def _text(value: object, source: Source) -> str:
    if not isinstance(value, str | int | float):
        raise _NotPlainText(value)
    text = value if isinstance(value, str) else json.dumps(value)
    if not text.startswith("file://"):
        return text
    path = _file(text, source)
    if path is None or not path.is_file() or path.suffix.lower() not in _TEXT_FILES:
        raise _NotPlainText(text)
    return read_text(path).strip()


def _templates(entry: str | dict[str, Any], source: Source) -> list[object]:
    """List the prompts that an entry stands for. A file that is not plain text gives its Path."""
    if isinstance(entry, dict):
        # It is one prompt with its label, or it maps paths to their labels.
        is_one_prompt = "raw" in entry or "id" in entry
        given = [entry.get("raw") or entry.get("id")] if is_one_prompt else list(entry)
        if not all(given):
            raise source.error(("prompts",), "a prompt is empty; write its text, or remove it")
        return [one for text in given for one in _templates(str(text), source)]
    name = entry.removeprefix("file://")
    names_a_file = _PROMPT_FILE.fullmatch(entry) or (
        "\n" not in entry and _matching(name, source.path.parent)
    )
    if not names_a_file:
        return [entry]
    templates: list[object] = []
    for match in _matching(name, source.path.parent) or [name]:
        try:
            text = _text(f"file://{match}", source)
        except _NotPlainText:
            templates.append(Path(match))
            continue
        parts = re.split(r"(?m)^[ \t]*---[ \t]*$", text) if match.endswith(".txt") else [text]
        templates += filter(None, map(str.strip, parts))
    return templates or [Path(name)]


def _matching(name: str, root: Path) -> list[str]:
    if not re.fullmatch(r"[^\0{]{1,200}[./][^\s\0{]{1,50}", name):
        return []
    names = glob(name, root_dir=root, recursive=True)  # noqa: PTH207 (Path's refuses a**b)
    return sorted(name for name in names if (root / name).is_file())


def _filled(template: object, variables: dict[str, Any], source: Source) -> str:
    """Fill in each {{name}}. Any other Nunjucks syntax is a program, and is refused."""
    text = _text(template, source)
    if beyond := re.search(r"\{[{%#].{0,40}", _VARIABLE.sub("", text)):
        raise _NotPlainText(beyond[0])

    def value(match: re.Match[str]) -> str:
        if match[1] not in variables:
            raise _NotPlainText(match[0])
        text = _text(variables[match[1]], source)
        if "{{" in text:
            raise _NotPlainText(text)  # a variable is a template too
        return text

    return _VARIABLE.sub(value, text)


def _add(task: NewTask, assertion: Assertion, variables: dict[str, Any], source: Source) -> None:
    kind = assertion.type.lower().replace("icontains", "contains")
    weight = assertion.weight
    if kind.endswith("skill-used"):
        task.set_aside.append(f"{kind} {assertion.value}")
        return
    if assertion.transform or kind not in (*_EXACT, *_JUDGED, *_TOOL_USED, "starts-with"):
        raise _NotPlainText(assertion.transform or assertion.value or "")
    given = assertion.value if isinstance(assertion.value, list) else [assertion.value]
    values = [_filled(value, variables, source) for value in given]
    if kind.endswith(("-any", "-all")) and isinstance(assertion.value, str):
        values = [part.strip() for part in values[0].split(",") if part.strip()]
    if kind in _JUDGED:
        task.check("rubric", checklist=values, weight=weight)
    elif kind in _TOOL_USED:
        called = not kind.startswith("not-")
        for name in values:
            task.check_call(name, called=called, weight=weight / len(values))
    elif kind == "starts-with":
        task.check("exact", regex=[rf"\A{re.escape(value)}" for value in values], weight=weight)
    else:
        if "regex" in kind:
            values = [whole_text(value) for value in values]
        ignore_case = "icontains" in assertion.type.lower()
        task.check("exact", weight=weight, ignore_case=ignore_case, **{_EXACT[kind]: values})


def _is_called(entry: str | dict[str, Any], wanted: str) -> bool:
    """Whether a test's `prompts` picks this one, by its label or id or by their group."""
    names = [entry.get("label"), entry.get("id")] if isinstance(entry, dict) else [entry]
    patterns = (wanted, f"{wanted}:*")
    return any(fnmatchcase(str(name), pattern) for name in names if name for pattern in patterns)


def _template_of(case: Case, config: Config, first: object, source: Source) -> object | None:
    """Return the prompt of one test, or None if that is not clear."""
    if wanted := case.prompts or config.defaulttest.prompts:
        picked = (one for one in config.prompts if any(_is_called(one, name) for name in wanted))
        entry = next(picked, None)
        return _templates(entry, source)[0] if entry else None
    if case.prompt and "prompt" not in _VARIABLE.findall(str(first)):
        return None
    return first


def _providers_lack(providers: object) -> Iterator[str]:
    """Name what a task lacks for each setting of a provider that changes what the model meets."""
    if not isinstance(providers, list):
        providers = [providers]
    for provider in providers:
        for key in folded_keys(folded_keys(provider).get("config")):
            if key == "working_dir":
                yield "a fixture in place of its provider's `working_dir`"
            elif not _HARMLESS_SETTINGS.fullmatch(key):
                yield f"a counterpart of its provider's `{one_line(key)}`"


def _task(case: Case, number: int, config: Config, first: object, source: Source) -> NewTask:
    default = config.defaulttest
    variables = default.vars | case.vars
    template = _template_of(case, config, first, source)
    task = NewTask(slug(case.description) or str(number), str(template or case.prompt or first))
    try:
        if case.prompt:
            variables |= {"prompt": _filled(case.prompt, variables, source)}
        if template:
            task.prompt = _filled(template, variables, source)
        else:
            task.lacks.append("one prompt, since its own and the file's `prompts` do not agree")
    except _NotPlainText as error:
        task.lacks.append(f"a prompt in plain text, for {one_line(str(error), 80)}")
    if _CHAT.match(task.prompt):
        task.lacks.append("a prompt in plain text, for its list of chat messages")
    options = default.options | case.options
    task.lacks += [f"its options.{one_line(k)}" for k in options if k not in _HARMLESS_OPTIONS]
    task.lack_unread_keys(config, default, case, *default.checks, *case.checks)
    for part in (config, default, case):
        for key in ("provider", "providers", "targets"):
            task.lacks += _providers_lack((part.model_extra or {}).get(key))
    for assertion in default.checks + case.checks:
        try:
            _add(task, assertion, variables, source)
        except _NotPlainText as error:
            task.cannot_carry(assertion.type, str(error))
    return task


def _file_of_tests(address: str, source: Source) -> Source:
    path = _file(address, source)
    if path is None or path.suffix.lower() not in (".yaml", ".yml", ".json"):
        fix = "list the tests here, or in one YAML or JSON file in this folder"
        raise source.error(("tests",), f"cannot read the tests in {address}; {fix}")
    opened = read_document(path)
    return replace(source, path=path, text=opened.text, data=opened.data)


def read(document: Source) -> Found:
    config = document.validate(Config)
    templates = [one for entry in config.prompts for one in _templates(entry, document)]
    first, *others = templates or ["{{prompt}}"]
    # Each list of tests is paired with the file and the key that hold it.
    inline = [entry for entry in config.tests if not isinstance(entry, str)]
    lists: list[tuple[Source, str | None, list[Case | Malformed]]] = [(document, "tests", inline)]
    for address in config.tests:
        if isinstance(address, str):
            file = _file_of_tests(address, document)
            lists.append((file, None, file.validate(RootModel[Cases]).root))
    tasks: list[NewTask] = []

    def build(case: Case, number: int) -> NewTask:
        return _task(case, len(tasks) + number, config, first, document)

    for file, key, cases in lists:
        tasks += file.tasks(key, cases, build)
    notes = [f"only the first prompt is used, not: {one_line(str(x), 80)}" for x in others]
    every_case = [case for _, _, cases in lists for case in cases]
    return Found(tasks, parsed=config.model_copy(update={"tests": every_case}), notes=notes)
