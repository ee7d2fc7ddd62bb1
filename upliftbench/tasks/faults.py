"""What a well-formed task can still get wrong. Each of these would give a score that misleads."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.events import ScalarEvent

from upliftbench.files.documents import Document
from upliftbench.spec.checks import CallsCheck, Check, PageCheck
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import GitFixture, LoadedTask, Task

GRADER_EXAMPLE = "for example {kind: exact, contains: [...]}"
# Any project has files of these names, so the name alone does not point to a skill's script.
_COMMON = ("__init__.py", "main.py", "setup.py", "requirements.txt", "README.md", "package.json")
_BACKSPACE = r'has a pattern in which "\b" is read as a backspace; write "\\b"'


def script_names(files: Iterable[str]) -> set[str]:
    """Return the names by which a text may mention a skill's scripts: path, module or file name."""
    names = set()
    for path in files:
        if not path.startswith("scripts/"):
            continue
        module = path.removesuffix(".py").replace("/", ".")
        names |= {path, module}
        name = path.rpartition("/")[2]
        if "." in name and name not in _COMMON:
            names.add(name)
    return names


def script_in(text: str, names: Collection[str], given: str) -> str | None:
    """Return the first script in `names` that `text` mentions.

    A script that is named in `given`, which every arm sees, does not count.
    """
    if not names:
        return None
    plain = text.replace("\\b", " ").replace("\\s", " ").replace("\\", "")
    for word in re.findall(r"[\w./-]*\w", plain):
        file_name = word.rpartition("/")[2]
        from_scripts = word[max(word.rfind("scripts/"), 0) :]
        if (file_name in names or from_scripts in names) and file_name not in given:
            return str(word)
    return None


def _calls_fault(check: CallsCheck, task: Task) -> str | None:
    pattern = (check.pattern or "").replace("\\", "")
    if "\b" in pattern:
        return _BACKSPACE
    # A task may be about another skill, which is then among its files.
    has_its_own = task.fixture or task.files or task.setup or check.tool == "write_file"
    if re.match(r"\W*/skills\b", pattern) or ("skill.md" in pattern.lower() and not has_its_own):
        return "checks a call on the skill, which no control arm has; delete that check"
    if check.called and not {check.tool, "bash"} & set(task.offered_tools):
        return f"expects a call of {check.tool}, which the agent lacks; add `tools: [{check.tool}]`"
    return None


def _check_fault(check: Check, task: Task) -> str | None:
    if check.kind == "calls":
        return _calls_fault(check, task)
    file = check.page if isinstance(check, PageCheck) else None
    if check.kind == "exact":
        file = check.file
        if check.decoys and not check.seeded:
            return "has `decoys` but no `seeded`, so they would not count; use `not_regex`"
        if "\b" in "".join(check.regex + check.not_regex + check.seeded + check.decoys):
            return _BACKSPACE
    if file and not {"write_file", "bash"} & set(task.offered_tools):
        return f'checks "{file}", which the agent has no tool to write; add `tools: [write_file]`'
    if check.kind == "verifier" and not (task.image or task.dockerfile):
        return "has a verifier, which runs in a container; add `image` or `dockerfile`"
    if check.kind == "verifier" and check is not task.verifier:
        return "has two verifiers; keep one"
    if check.kind == "verifier" and len(check.steps) not in (0, len(task.turns)):
        return "has too many or too few `steps`; give one for the prompt and for each follow-up"
    if check.kind == "verifier" and check.steps and task.lifeline:
        return "has `steps` and a lifeline; keep one"
    if check.kind == "recall" and not (check.facts or task.counterpart):
        return "has a recall check with no facts; add `facts`, or a counterpart"
    return None


def why_unrunnable(task: Task) -> str | None:
    if task.lacks:
        return f"lacks {'; '.join(task.lacks)}; supply it and delete `lacks`, or delete the task"
    if not task.grader:
        return f"has no grader; add one, {GRADER_EXAMPLE}"
    if not any(check.weight for check in task.grader):
        return "has only checks of weight 0; give one a weight"
    if task.user and not (task.image or task.dockerfile):
        return "has a `user`, who must be in an image; add `image` or `dockerfile`"
    if task.workdir and not task.verifier:
        return "has a `workdir` and no verifier; delete it, and the task starts in /workspace"
    for check in task.grader:
        if fault := _check_fault(check, task):
            return fault
    return None


def missing_file(task: Task, root: Path) -> str | None:
    fixture = [task.fixture] if isinstance(task.fixture, str) else []
    secret = [path for check in task.grader for path in check.paths]
    for path in filter(None, [*fixture, *secret, task.dockerfile]):
        if not (root / path).exists():
            return f'names "{path}", which is not in {root}; paths start at the task set\'s folder'
    return None


def fixture_leaks(loaded: LoadedTask, path: Path) -> Iterator[str]:
    """Yield a problem for each file in the task's fixture that the agent must not see.

    `path` is the task set's file.
    """
    task, root = loaded.task, path.parent
    if not task.fixture:
        return
    is_commit = isinstance(task.fixture, GitFixture)
    source = task.fixture if isinstance(task.fixture, str) else task.fixture.git
    fixture = (root / source).resolve()
    solutions = (example.folder for example in task.examples.solution + task.examples.alternative)
    for name in filter(None, (path.name, *loaded.files, *solutions)):
        secret = (root / name).resolve()
        # A project's own tests may grade its earlier commit, which had them too.
        belongs_to_the_set = fixture != root.resolve() and secret.is_relative_to(root.resolve())
        if is_commit and name in loaded.files and not belongs_to_the_set:
            continue
        if secret.is_relative_to(fixture):
            inside = secret.relative_to(fixture)
            if any(Path(file).is_relative_to(inside) for file in loaded.fixture):
                yield f'the fixture shows the agent "{name}"; move it, or list it under `exclude`'


# "Fix issue #12" is read as "Fix issue". A comment that is meant has a space after its #.
_HASH = re.compile(r"(?<=\S) (#[^\s#]{1,30})")
# [1,200] is read as 1 and 200, which is meant only under a key that takes [x, y].
_THOUSANDS = re.compile(r"(?<=\d),\d{3}(?!\d)")
_PAIRS = ("viewport", "click", "hover", "scroll")
# A word processor's quotes are plain letters to YAML, so no answer would match.
_CURLY = re.compile("[“‘][^“”‘’\\n]{1,200}[”’]")


def _problem(text: str, value: ScalarEvent, previous: str) -> str | None:
    end = value.end_mark.index
    if _CURLY.fullmatch(value.value):
        return f"curly quotes become part of the value {value.value}; use straight ones"
    if cut := _HASH.match(text, end):
        return f'YAML drops "{cut[1]}…" as a comment; quote the value, or put a space after the #'
    if previous not in _PAIRS and (cut := _THOUSANDS.match(text, end)):
        return f'YAML starts a new item at "{cut[0]}"; quote the value, or put a space after the ,'
    return None


def refuse_misreadings(document: Document) -> None:
    """Refuse an unquoted value that YAML reads differently from how its author meant it."""
    text = document.text
    previous = ""
    if document.path.suffix.lower() == ".json":
        return
    if not any(pattern.search(text) for pattern in (_HASH, _THOUSANDS, _CURLY)):
        return
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, ScalarEvent):
            if not event.style and (problem := _problem(text, event, previous)):
                raise InputError.at(document.path, event.end_mark.line + 1, problem)
            previous = event.value
