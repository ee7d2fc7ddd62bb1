"""A task set as its author writes it, and as a run holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from upliftbench.spec.base import Authored, as_list, as_utf8, content_hash
from upliftbench.spec.checks import (
    Check,
    ExactCheck,
    JudgeCheck,
    TestsCheck,
    Text,
    Texts,
    ToolName,
    Variables,
    VerifierCheck,
    Workdir,
    WorkspacePath,
)
from upliftbench.spec.limits import Limits
from upliftbench.spec.tree import File, Tree, tree_digest

# No agent meets these fields of a task.
_HIDDEN = {"grader", "covers", "domain", "split", "artifacts", "examples", "lacks", "set_aside"}
# A cell leaves these out while they are unset, so trials from before they existed are still reused.
_LATER = {"follow_ups", "env", "user", "workdir"}


class GitFixture(Authored):
    git: Text = Field(description="A repository's path or URL.")
    commit: Text


class Example(Authored):
    """An answer of known quality: a reply, and files laid over the fixture."""

    answer: str = ""
    files: dict[WorkspacePath, str] = {}
    folder: Text | None = Field(None, description="A folder of the task set that holds the files.")
    commands: Texts = Field((), description="What the agent ran, for `calls`. They are not run.")
    script: Text | None = Field(
        None, description="Shell lines that are run. For a verifier, `folder` is at /solution."
    )


def _as_examples(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return [{"answer": item} if isinstance(item, str | int | float) else item for item in items]


ExampleList = Annotated[tuple[Example, ...], BeforeValidator(_as_examples)]


class Examples(Authored):
    """Answers that test the grader. The agent never sees them."""

    solution: ExampleList = ()
    alternative: ExampleList = Field((), description="Right too, but written another way.")
    wrong: ExampleList = ()


class Lifeline(Authored):
    """One canned reply, sent once if the agent ends before it is done."""

    reply: Text
    done: Annotated[
        tuple[Annotated[ExactCheck | TestsCheck, Field(discriminator="kind")], ...],
        BeforeValidator(as_list),
    ] = Field(min_length=1, description="Whether the agent finished, not whether it is right.")

    @model_validator(mode="after")
    def _hides_nothing(self) -> Self:
        reads_files = any(check.paths for check in self.done)
        if reads_files or not any(check.weight for check in self.done):
            raise ValueError("`done` takes no `files` and no weight of 0; those are for the grader")
        return self


class Counterpart(Authored):
    """A person, played by a second model, whom the agent may question."""

    role: str = Field("", description="Who the person is, such as: You own a small bakery.")
    facts: Texts = Field(min_length=1, description="The agent learns these only by asking.")
    turns: int = Field(6, ge=1, description="Answers given before a final answer is demanded.")


def can_be_written(files: dict[str, str]) -> dict[str, str]:
    folders = {str(folder) for path in files for folder in PurePosixPath(path).parents}
    for path in files:
        names = path.split("/")
        is_plain = all(name not in ("", ".") and len(as_utf8(name)) < 256 for name in names)
        if not (is_plain and path.isprintable()) or path in folders:
            raise ValueError(f'"{path}" cannot be a file; give a plain path, such as src/app.py')
    return files


class Task(Authored):
    id: Text
    prompt: Text
    follow_ups: Texts = Field((), description="What the user says next, whatever the agent did.")
    grader: Annotated[tuple[Check, ...], BeforeValidator(as_list)] = Field(
        (), description="One check, or a list whose weighted mean is the score."
    )
    skill: str | None = Field(None, description="Load only this skill of the package.")
    covers: Texts = Field((), description="What it tests: HEADING, FILE or FILE#HEADING.")
    domain: str | None = None
    split: Literal["dev", "held-out"] = "dev"
    fixture: Text | GitFixture | None = Field(None, description="Copied into a fresh workspace.")
    files: Annotated[dict[WorkspacePath, str], AfterValidator(can_be_written)] = Field(
        {}, description="Path to text. They are laid over the fixture."
    )
    exclude: Texts = Field((), description="Patterns, as in .gitignore, left out of the fixture.")
    setup: str | None = Field(None, description="A shell command run before the agent starts.")
    stubs: dict[Annotated[str, Field(pattern=r"^\w[\w.+-]*$")], Text] = Field(
        {}, description="Command name to the shell script that stands in for it."
    )
    artifacts: Texts = Field((), description="Workspace files (globs) named as evidence.")
    env: Variables = Field({}, description="Variables for setup, the agent and its graders.")
    network: bool = False
    image: Text | None = Field(None, description="The container image that the task runs in.")
    dockerfile: Text | None = Field(None, description="Builds that image, from its own folder.")
    image_id: Text | None = Field(None, description="The image's digest. A run fills it in.")
    user: Text | None = Field(None, description="The agent's name or id in that image.")
    workdir: Workdir | None = Field(None, description="Where a task with a verifier starts.")
    tools: Annotated[tuple[ToolName, ...], BeforeValidator(as_list)] | None = Field(
        None, description="By default all three with files, setup or an image, and else none."
    )
    limits: Limits = Limits()
    lifeline: Lifeline | None = None
    counterpart: Counterpart | None = None
    examples: Examples = Examples()
    lacks: Texts = Field((), description="What an import could not carry over. Blocks a run.")
    set_aside: Texts = Field((), description="Imported checks that only the treatment could pass.")

    @property
    def turns(self) -> tuple[str, ...]:
        return (self.prompt, *self.follow_ups)

    @property
    def request(self) -> str:
        """All that the user asks, as one text."""
        return "\n\nAfter a reply, the user went on:\n".join(self.turns)

    @property
    def needs_judge(self) -> bool:
        return any(isinstance(check, JudgeCheck) for check in self.grader)

    @property
    def has_only_exact_checks(self) -> bool:
        """Whether all its checks are `exact`.

        Grading is then free and quick, and gives the same score on any machine.
        """
        return all(check.kind == "exact" for check in self.grader)

    @property
    def grader_revision(self) -> int:
        return sum(check.revision for check in self.grader)

    @property
    def offered_tools(self) -> tuple[ToolName, ...]:
        if self.tools is not None:
            return self.tools
        has_files = self.fixture or self.files or self.setup or self.image or self.dockerfile
        return ("read_file", "write_file", "bash") if has_files else ()

    @property
    def own_files(self) -> Tree:
        """Its `files`, in which a script is executable."""
        return {
            path: File(as_utf8(text), "executable" if text.startswith("#!") else "file")
            for path, text in self.files.items()
        }

    @property
    def verifier(self) -> VerifierCheck | None:
        return next((check for check in self.grader if check.kind == "verifier"), None)


class TaskSet(Authored):
    name: Text
    version: Text = "0.0.0"
    description: str | None = None
    generated: bool = Field(False, description="Drafted by a model, or mined from commits.")
    demo: bool = Field(False, description="Made up to show what a result looks like.")
    limits: Limits = Field(Limits(), description="For every task that does not set its own.")
    image: Text | None = Field(None, description="For every task that names no image of its own.")
    dockerfile: Text | None = Field(None, description="The same, built from this file.")
    tasks: tuple[Task, ...] = Field(min_length=1)


def _portable(tree: Tree) -> Tree:
    portable = {}
    for path, file in tree.items():
        if file.kind != "folder":
            is_binary = b"\0" in file.data
            portable[path] = File(file.data if is_binary else file.data.replace(b"\r\n", b"\n"))
    return portable


@dataclass(frozen=True)
class LoadedTask:
    """A task with the files that it names. `files` has a tree for each of its checks' paths."""

    task: Task
    fixture: Tree = field(default_factory=dict)
    files: Mapping[str, Tree] = field(default_factory=dict)
    solution: Tree = field(default_factory=dict)
    """The folder of its first reference solution, if that names one."""
    context: Tree = field(default_factory=dict)
    """The files that its Dockerfile is built from."""

    @property
    def reference(self) -> Example | None:
        """The task's first solution, or None if it has none or that one's folder is not at hand."""
        if not self.task.examples.solution:
            return None
        first = self.task.examples.solution[0]
        if first.folder and not self.solution:
            return None
        return first

    @property
    def portable(self) -> "LoadedTask":
        """The task as it is in every checkout.

        Windows has other line ends, and no modes or symlinks.
        """
        files = {path: _portable(tree) for path, tree in self.files.items()}
        task = self.task.model_copy(update={"image_id": None}) if self.task.image_id else self.task
        return LoadedTask(task, _portable(self.fixture), files, context=_portable(self.context))

    def as_seen(self, *, resolved: bool) -> list[object]:
        """Return all that the agent can see or feel of this task.

        With `resolved`, the fields that are at their defaults are included.
        """
        by_value = {"fixture", "files", "exclude", "limits", "tools"}
        unset = {name for name in _LATER if not getattr(self.task, name)}
        seen: list[object] = [
            self.task.model_dump(exclude=_HIDDEN | by_value | unset, exclude_defaults=not resolved),
            self.task.limits.model_dump() if resolved else self.task.limits.in_ids,
            sorted(self.task.offered_tools),
            self._fixture_digest,
        ]
        if self.context:
            seen.append(tree_digest(self.context))
        if self.task.verifier:
            # It runs as part of the trial, so it cannot be changed afterwards as a grader can.
            seen.append(self.grader_digest)
        return seen

    @cached_property
    def _fixture_digest(self) -> str:
        return tree_digest(self.fixture)

    @property
    def visible_digest(self) -> str:
        """A hash of what the agent sees.

        It leaves out defaults, so that a field added in a later release changes no id.
        """
        return content_hash(self.as_seen(resolved=False))

    @property
    def grader_digest(self) -> str:
        checks = [(c.version, c.model_dump(exclude_defaults=True)) for c in self.task.grader]
        return content_hash([checks, {path: tree_digest(t) for path, t in self.files.items()}])


@dataclass(frozen=True)
class LoadedTaskSet:
    name: str
    version: str
    tasks: tuple[LoadedTask, ...]
    generated: bool = False
    locked: bool = False
    demo: bool = False
    key_files: tuple[str, ...] = field(default=(), compare=False)
    """The key files that were left out of the tasks' files."""
    locked_keys: tuple[str, ...] = field(default=(), compare=False)
    """The key files that stay in, since a lock of an earlier release holds them."""
    copies: tuple[str, ...] = field(default=(), compare=False)
    """The files that were left out since they hold what is measured."""

    @property
    def digest(self) -> str:
        """A hash that is the same in every checkout, so runs of a set share a leaderboard table."""
        tasks = (loaded.portable for loaded in self.tasks)
        return content_hash(sorted((t.visible_digest, t.grader_digest) for t in tasks))
