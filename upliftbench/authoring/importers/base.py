"""What the importers share: a lenient model for other tools' files, and a task being built."""

import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, ClassVar, Protocol, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from upliftbench.authoring.importers.finder import Finder
from upliftbench.authoring.patterns import whole_text
from upliftbench.files.documents import Document, describe, first_problem
from upliftbench.graders.tool_calls import CREATORS, EDITORS, TOOLS
from upliftbench.render.plain import listed, one_line
from upliftbench.spec.base import Value, as_list
from upliftbench.spec.checks import Check
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import Task
from upliftbench.spec.tree import File, Tree
from upliftbench.tasks.fixtures import read_fixture
from upliftbench.workspace.trees import overlay

Prompt = Annotated[str, StringConstraints(pattern=r"\S")]
Listed = BeforeValidator(as_list)
Strings = Annotated[list[str], Listed]
ALL_TOOLS = ("read_file", "write_file", "bash")
TEST_FOLDERS = ("evals", "eval", "tests", "test", "skills-test", "skill-tests")

_CHECK: TypeAdapter[Check] = TypeAdapter(Check)
_SKILL_TOOLS = ("skill", "load_skill", "activate_skill")
# Keys, of any format, that only describe a task or say how often and on which model to run it.
_HARMLESS = re.compile(
    r"""_.* | \$(?:schema|id|comment) | (?:eval_|case_|test_)?(?:id|name|title) | type | kind
    | description | desc | summary | notes? | comments? | rationale | purpose | why
    | scope(?:_note)? | (?:schema_)?version
    | tags | labels? | category | domain | difficulty | priority | severity
    | metadata | authors? | owners? | license | runs | repeats? | trials | (?:judge_)?models?""",
    re.VERBOSE,
)
_ANY_FILE_MATCHES = (
    "import re, sys; sys.exit(not any(re.search(sys.argv[1], open(name, errors='replace').read())"
    " for name in sys.stdin.read().splitlines()))"
)


def under(key: str) -> BeforeValidator:
    """Let a list's item be a mapping, or the value of `key` alone."""
    return BeforeValidator(lambda item: item if isinstance(item, dict) else {key: item})


M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Malformed:
    """An entry of a list of tasks that does not fit its model."""

    location: tuple[str | int, ...]
    problem: str


def or_malformed(model: type[M]) -> PlainValidator:
    """Let an entry be malformed, so that it does not stop the others from being read."""

    def validate(data: object) -> M | Malformed:
        try:
            return model.model_validate(data)
        except ValidationError as error:
            problem = first_problem(error)
            return Malformed(problem["loc"], describe(problem, model))

    return PlainValidator(validate)


@dataclass(frozen=True)
class Source(Document):
    """A file to import, and the folder of the skill that it tests if that is known."""

    skill: Path | None
    finder: Finder

    @property
    def roots(self) -> list[Path]:
        return roots_of(self.path, self.skill)

    def tasks(
        self,
        key: str | None,
        entries: Sequence[M | Malformed],
        build: Callable[[M, int], "NewTask"],
    ) -> list["NewTask"]:
        """Build a task from each entry of the list under `key`, with its number from 1."""
        tasks = []
        for index, entry in enumerate(entries):
            try:
                if isinstance(entry, Malformed):
                    place = (key, index) if key else (index,)
                    raise self.error((*place, *entry.location), entry.problem)
                tasks.append(build(entry, index + 1))
            except InputError as error:
                tasks.append(NewTask.unreadable(f"unread-{index + 1}", error))
        return tasks


def roots_of(file: Path, skill: Path | None) -> list[Path]:
    """List the folders that the tasks of a file may take files from."""
    folder = file.resolve().parent
    if not skill:
        return [folder]
    return [folder, *(above for above in folder.parents[:2] if above.name in TEST_FOLDERS), skill]


def folded_keys(data: object) -> dict[str, Any]:
    """Return the mapping with its keys in lower case. Anything else has no keys."""
    if not isinstance(data, dict):
        return {}
    return {str(key).strip().lower(): value for key, value in data.items()}


class Foreign(Value):
    """A part of another tool's file.

    A null counts as absent. Unknown keys are kept, so that the user can be told of them.
    """

    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)
    harmless: ClassVar[Collection[str]] = ()
    """Keys that we do not read, and know to change neither what the agent meets nor its grade."""

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: object) -> object:
        if not isinstance(data, dict):
            return data
        tidied = {}
        for key, value in folded_keys(data).items():
            if isinstance(value, list):
                tidied[key] = [item for item in value if item is not None]
            elif value is not None:
                tidied[key] = value
        return tidied


def unread_keys(value: object, prefix: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from unread_keys(item, prefix)
    elif isinstance(value, BaseModel):
        for key in value.model_extra or ():
            if not key.startswith("_"):
                yield prefix + key
        for name, info in type(value).model_fields.items():
            yield from unread_keys(getattr(value, name), f"{prefix}{info.alias or name}.")


def note_on(ids: Sequence[str], note: str) -> str:
    return f"{'task' if len(ids) == 1 else 'tasks'} {listed(ids)}: {note}"


@dataclass
class NewTask:
    """A task that an importer is building.

    Its `statements` become one checklist, without those that only the treatment could pass.
    """

    id: str
    prompt: str
    skill: str | None = None
    fields: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    reference: str | None = None
    fixture: Tree | None = None
    grader_files: Tree = field(default_factory=dict)
    image_files: Tree = field(default_factory=dict)
    """A Dockerfile and its folder."""
    solution_files: Tree = field(default_factory=dict)
    """A solve.sh and its folder."""
    solution_script: str = ""
    skill_files: set[str] = field(default_factory=set)
    lacks: list[str] = field(default_factory=list)
    set_aside: list[str] = field(default_factory=list)
    off_topic: bool = False
    """Whether the task's request is one that the skill is not meant for."""
    error: InputError | None = None
    """Why it could not be read at all."""
    _banned: set[str] = field(default_factory=set)

    @classmethod
    def unreadable(cls, id: str, error: InputError) -> "NewTask":
        lacks = [f"a source that can be read ({one_line(str(error), None)})"]
        return cls(id, "(not read)", lacks=lacks, error=error)

    def __post_init__(self) -> None:
        self.skill = (self.skill or "").strip() or None

    @property
    def request(self) -> str:
        """All that the user asks."""
        return "\n".join([self.prompt, *self.fields.get("follow_ups", ())])

    def limit(self, **limits: float | None) -> None:
        self.fields["limits"] = {name: n for name, n in limits.items() if n and n > 0}

    def cannot_carry(self, kind: str, detail: object = "") -> None:
        shown = f" ({one_line(str(detail), 80)})" if detail else ""
        self.lacks.append(f"a grader for the {one_line(kind)} check{shown}")

    def check(self, kind: str, **fields: object) -> None:
        given = {key: value for key, value in fields.items() if value is not None}
        try:
            self.checks.append(_CHECK.validate_python({"kind": kind} | given))
        except ValidationError as error:
            self.lacks.append(f"a usable check ({describe(first_problem(error), Task)})")

    def compiles(self, pattern: str) -> bool:
        """Check a pattern that goes into a command, where an error would only fail the test."""
        try:
            re.compile(whole_text(pattern))
        except (re.error, OverflowError) as error:
            self.lacks.append(f"a usable pattern for {one_line(pattern, 80)} ({error})")
            return False
        return True

    def lack_unread_keys(self, *parts: Foreign) -> None:
        """Add to `lacks` each key that we do not read, unless we know it to be harmless."""
        for part in parts:
            for key, value in (part.model_extra or {}).items():
                is_harmless = key in part.harmless or _HARMLESS.fullmatch(key)
                if not is_harmless and value not in ("", [], {}):
                    self.lacks.append(f"a counterpart of its `{one_line(key)}`")

    def check_call(
        self, names: str, pattern: str | None = None, *, called: bool = True, **fields: object
    ) -> None:
        """Add a check that a tool is called, or that it is not.

        `names` is another harness's name for a tool, or a pattern such as ^(bash|shell)$.
        """
        words = re.findall(r"[a-z_][\w-]*", names.lower().removeprefix("(?i)"))
        tools = sorted({TOOLS[word] for word in words if word in TOOLS})
        if set(words) & set(_SKILL_TOOLS):
            self.set_aside.append(f"{'expects' if called else 'rejects'} the tool {names}")
        elif re.search(r"[*+[]", names) or (called and len(tools) != 1):
            self.lacks.append(f'a counterpart of the tool "{one_line(names)}"')
        else:
            is_about_arguments = pattern and tools
            if not called and not is_about_arguments:
                self._banned |= set(words)
            for tool in tools:
                rule = {"tool": tool, "pattern": pattern, "called": called} | fields
                is_repeat = any(rule.items() <= vars(check).items() for check in self.checks)
                if not is_repeat:
                    self.check("calls", **rule)

    def settle_bans(self) -> bool:
        """Add to `lacks` the bans that we cannot express.

        Return whether any ban is on a tool that we do not have.
        """
        # A ban on creating files would also forbid editing them, and one on grep all reading.
        creators = self._banned.intersection(CREATORS)
        editors = self._banned.intersection(EDITORS)
        readers = {name for name in self._banned if TOOLS.get(name) == "read_file"}
        narrow: set[str] = set()
        if not (creators and editors):
            narrow |= creators | editors
        if readers.isdisjoint({"read", "read_file", "view"}):
            narrow |= readers
        self.lacks += [f'a way to ban the tool "{name}" alone' for name in sorted(narrow)]
        return not self._banned <= TOOLS.keys()

    def check_files(
        self,
        glob: str,
        *,
        exist: bool = True,
        holding: str | None = None,
        matching: str | None = None,
        weight: float = 1,
    ) -> None:
        """Add a check that a file matches the glob, and holds the text or the pattern."""
        if "{" in glob:
            self.lacks.append(f'a glob without braces for "{one_line(glob)}"')
        command = f"compgen -G {shlex.quote(glob)}"
        if holding is not None and "\n" in holding:  # grep would take any one of its lines
            matching = re.escape(holding)
        elif holding is not None:
            command += f" | xargs -rd '\\n' grep -lF -- {shlex.quote(holding)} | grep ."
        if matching is not None and self.compiles(matching):
            search = shlex.join(["python", "-Ic", _ANY_FILE_MATCHES, whole_text(matching)])
            command += f" | xargs -rd '\\n' -I@ find ./@ -maxdepth 0 -type f | {search}"
        negation = "" if exist else "! "
        command = f"shopt -s globstar; {negation}{command}"
        self.check("tests", command=command, weight=weight)

    def put(self, name: str, files: Tree | str) -> None:
        """Add a file's text, or a folder's files, to the fixture under `name`."""
        path = PurePosixPath(name.replace("\\", "/"))
        tree = {"": File(files.encode())} if isinstance(files, str) else files
        placed = {(path / inner).as_posix(): file for inner, file in tree.items()}
        if path.is_absolute() or ".." in path.parts or "." in placed or "\0" in name:
            self.lacks.append(f'a place in the workspace for "{one_line(name)}"')
        else:
            self.fixture = overlay(self.fixture or {}, placed)

    def copy(
        self, finder: Finder, name: str, bases: Sequence[Path], *within: Path, to: str | None = None
    ) -> None:
        path = finder.find(name, bases, *within)
        if path is None or any(path == root.resolve() for root in within):
            self.lacks.append(f'the file "{one_line(name)}"')
        elif path.is_dir():
            self.put(to or name, finder.tree(path, *within))
        else:
            self.put(to or name, {"": read_fixture(path.parent, path.name)[path.name]})


@dataclass
class Found:
    """The tasks of one file. `parsed` holds its models, so that unknown keys can be named."""

    tasks: list[NewTask]
    name: str | None = None
    parsed: object = None
    notes: list[str] = field(default_factory=list)


class Importer(Protocol):
    """What each format's module in this package provides."""

    def recognizes(self, document: Document) -> bool: ...

    def read(self, source: Source, /) -> Found: ...
