"""What a task set may say under `grader`: one model for each kind of check."""

import posixpath
import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from upliftbench.spec.base import Authored, as_list


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"invalid regular expression {pattern!r}: {error}") from None
    return pattern


def _stays_inside(path: str) -> str:
    if path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f'"{path}" leaves the workspace; give a path inside it')
    return path.removeprefix("./")


def _is_absolute(path: str) -> str:
    if not path.startswith("/") or ".." in path.split("/"):
        raise ValueError(f'"{path}" is no plain path in a container; give one such as /app')
    return posixpath.normpath(f"/{path.lstrip('/')}")


Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(as_list)]
Pattern = Annotated[Text, AfterValidator(_compiles)]
Patterns = Annotated[tuple[Pattern, ...], BeforeValidator(as_list)]
WorkspacePath = Annotated[Text, AfterValidator(_stays_inside)]
AbsolutePath = Annotated[Text, AfterValidator(_is_absolute)]
# An image that names no folder starts in /, as in Harbor, only if the task asks for the image's.
IMAGES_FOLDER = "image"
Workdir = Annotated[
    Text, AfterValidator(lambda path: path if path == IMAGES_FOLDER else _is_absolute(path))
]
Variables = dict[
    Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")],
    Annotated[str, Field(pattern=r"^[^\x00]*$")],
]
ToolName = Literal["read_file", "write_file", "bash"]


# A card shows the checks of these names apart: what the user wanted, and the skill's own way.
GOAL, CONVENTIONS = "goal", "conventions"


class BaseCheck(Authored):
    # A new version means that the check has a new meaning, and it unlocks task sets.
    # A new revision only mends a slip.
    version: ClassVar[int] = 1
    revision: ClassVar[int] = 0
    judged: ClassVar[bool] = False

    name: str | None = None
    weight: float = Field(1, ge=0, description="0 reports the check without scoring it.")
    method: str | None = Field(None, description="Labels the approach of an answer that passes.")

    @property
    def paths(self) -> tuple[str, ...]:
        """Files and folders of the task set that this check reads. The agent never sees them."""
        return ()


class ExactCheck(BaseCheck):
    """Passes when every condition holds. With `seeded`, scores the share of issues found."""

    revision: ClassVar[int] = 1

    kind: Literal["exact"]
    file: WorkspacePath | None = Field(None, description="Check this file, not the answer.")
    equals: Texts = Field((), description="Any one of these, outer white space aside.")
    contains: Texts = Field((), description="All of these.")
    contains_any: Texts = ()
    not_contains: Texts = ()
    regex: Patterns = Field((), description="All of these, anywhere; ^ and $ match at each line.")
    not_regex: Patterns = ()
    ignore_case: bool = False
    seeded: Patterns = Field((), description="One pattern for each issue planted in the task.")
    decoys: Patterns = Field((), description="One pattern for each false positive.")

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        wanted = self.equals + self.contains + self.contains_any + self.regex + self.seeded
        if not (wanted or self.not_contains or self.not_regex):
            raise ValueError("this check tests nothing; add contains, equals or regex")
        return self


class TestsCheck(BaseCheck):
    """Passes when the command exits 0 in the final workspace."""

    revision: ClassVar[int] = 1

    kind: Literal["tests"]
    command: Text
    files: Text | None = Field(None, description="Copied into the workspace after the agent ends.")
    seconds: float = Field(120, gt=0)

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.files,) if self.files else ()


class Copied(Authored):
    """A file or folder that a separate verifier gets from the agent's container."""

    path: AbsolutePath
    exclude: Texts = Field((), description="Patterns, as tar's --exclude takes them.")


def _as_copied(value: object) -> object:
    items = value if isinstance(value, list | tuple) else [value]
    return [{"path": item} if isinstance(item, str) else item for item in items]


class Separate(Authored):
    """A verifier's own container. By default it is a fresh one of the task's image.

    If the tests have a Dockerfile, or `image` is given, that image must hold them at /tests.
    """

    copies: Annotated[tuple[Copied, ...], BeforeValidator(_as_copied)] = Field(
        (), description="It gets these, and /logs/artifacts, at the same paths."
    )
    image: Text | None = None
    workdir: Workdir | None = None
    env: Variables = {}
    network: bool = False


class Verification(Authored):
    """One run of a verifier's tests."""

    command: Text = "bash /tests/test.sh"
    seconds: float = Field(600, gt=0)
    user: Text | None = Field(None, description="By default the image's, whoever the agent is.")
    collect: Texts = Field((), description="Commands run first, in the agent's container.")
    separate: Separate | None = None


class VerifierStep(Verification):
    """What happens before and after one turn of a task that has follow-ups."""

    name: Annotated[str, Field(pattern=r"^[^/.][^/]*$")] = Field(
        description="Its folder in the check's `files`, which holds tests/ and any workdir/."
    )
    setup: str | None = Field(None, description="Shell lines run before the turn.")
    min_reward: dict[Text, float] = Field(
        {}, description="With less of a named reward, the task ends. A lone one is named `reward`."
    )


class VerifierCheck(Verification, BaseCheck):
    """A check as Harbor runs it: in a container, writing its reward under /logs/verifier."""

    kind: Literal["verifier"]
    files: Text = Field(description="A folder that is copied to /tests after the agent ends.")
    steps: tuple[VerifierStep, ...] = Field((), description="One for each turn, or none.")
    score: Literal["mean", "final"] = Field("mean", description="Of the steps that were run.")

    @model_validator(mode="after")
    def _leaves_the_rest_to_its_steps(self) -> Self:
        own = self.model_dump(include=set(Verification.model_fields), exclude_defaults=True)
        if self.steps and own:
            raise ValueError(f"with `steps`, give `{next(iter(own))}` in each step")
        return self

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.files,)

    @property
    def all_seconds(self) -> float:
        return sum(one.seconds for one in self.verifications)

    @property
    def verifications(self) -> tuple[Verification, ...]:
        return self.steps or (self,)


class CallsCheck(BaseCheck):
    """Passes when the agent made a call that matches, or with `called: false` made none."""

    kind: Literal["calls"]
    tool: ToolName = "bash"
    pattern: Pattern | None = Field(None, description="Sought in the command, or the file's path.")
    called: bool = True
    ignore_case: bool = False


# The outcomes that every check with a judge reports: its score, and a panel's range.
JUDGE_SCORE, JUDGE_DISAGREEMENT = "judge_score", "judge_disagreement"


class JudgeCheck(BaseCheck):
    """A model reads the task, the final answer and files of the workspace."""

    judged: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    files: Annotated[tuple[WorkspacePath, ...], BeforeValidator(as_list)] | None = Field(
        None,
        description="Workspace files (globs) that the judge reads; by default, the changed ones.",
    )
    calls: bool = Field(False, description="The judge also reads the agent's tool calls.")


class RubricCheck(JudgeCheck):
    """A judge's score. With neither checklist nor dimensions, it uses the default dimensions."""

    kind: Literal["rubric"]
    checklist: Texts = Field((), description="Statements that a good answer makes true.")
    dimensions: dict[Text, dict[str, Text]] = Field(
        {}, description="Name to anchors, each anchor a score from 1 to 5 and what earns it."
    )
    reference: str | None = Field(None, description="What a good answer says, for the judge.")

    @model_validator(mode="after")
    def _is_one_scale(self) -> Self:
        if self.checklist and self.dimensions:
            raise ValueError("give checklist or dimensions; for both, use two checks")
        for name, anchors in self.dimensions.items():
            if not {"1", "5"} <= set(anchors) <= set("12345"):
                raise ValueError(
                    f'dimension "{name}" needs anchors from 1 to 5, both ends included'
                )
        return self


class RecallCheck(JudgeCheck):
    """A judge counts the facts that the answer surfaces, and those that it invents."""

    kind: Literal["recall"]
    facts: Texts = Field((), description="By default, the facts of the task's counterpart.")


Point = tuple[float, float]
Pixels = Annotated[int, Field(ge=1, le=4096)]
MediaFeature = Literal["light", "dark", "reduced-motion", "more-contrast", "forced-colors", "print"]


class Step(Authored):
    """One thing that a visitor does, or one thing that must then be true."""

    click: Text | Point | None = Field(None, description="A CSS selector, or [x, y].")
    hover: Text | Point | None = Field(None, description="A CSS selector, or [x, y].")
    press: Text | None = Field(None, description="A key, such as Escape or Shift+Tab.")
    type: Text | None = Field(None, description="Typed into whatever has the focus.")
    scroll: Point | None = Field(None, description="Turn the wheel by [x, y] under the pointer.")
    viewport: tuple[Pixels, Pixels] | None = None
    media: Annotated[tuple[MediaFeature, ...], BeforeValidator(as_list)] | None = None
    animations: Literal["hold", "release"] | None = None
    run: Text | None = Field(None, description="JavaScript statements, run once.")
    expect: Text | None = Field(None, description="A JavaScript expression that must turn true.")

    @model_validator(mode="after")
    def _does_one_thing(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("a step does one thing, such as `- click: '#open'`; give each a dash")
        return self


class PageCheck(BaseCheck):
    """Opens a page of the workspace in Chromium, offline, and takes the steps."""

    page: WorkspacePath = "index.html"
    steps: tuple[Step, ...] = ()
    steps_file: Text | None = Field(None, description="A YAML or JSON list of steps.")
    viewport: tuple[Pixels, Pixels] = (800, 600)
    scripts: bool = Field(True, description="Whether the page's own scripts run.")
    frames: int = Field(60, ge=1, description="How long a step waits; 60 frames are a second.")
    seconds: float = Field(60, gt=0, description="A page that uses more processor time scores 0.")
    min_chromium: int = Field(0, ge=0, description="An older browser is a fault, not a 0.")

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if self.steps and self.steps_file:
            raise ValueError("give steps or steps_file, not both")
        return self

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.steps_file,) if self.steps_file else ()


class BrowserCheck(PageCheck):
    """Passes when every step succeeds."""

    kind: Literal["browser"]

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.steps_file and not any(step.expect for step in self.steps):
            raise ValueError("this check tests nothing; add a step with expect")
        return self


class VisualDiffCheck(PageCheck):
    """Passes when, after the steps, the page looks like the reference."""

    judged: ClassVar[bool] = True

    kind: Literal["visual-diff"]
    reference: Text = Field(description="A PNG, an HTML file, or a folder that holds `page`.")
    tolerance: float = Field(
        0.02, ge=0, lt=1, description="The share of the drawn pixels that may differ."
    )
    color_tolerance: int = Field(
        16, ge=0, lt=255, description="Pixels differ when a channel is off by more, out of 255."
    )

    @property
    def paths(self) -> tuple[str, ...]:
        return (*super().paths, self.reference)


Check = Annotated[
    ExactCheck
    | TestsCheck
    | VerifierCheck
    | CallsCheck
    | RubricCheck
    | RecallCheck
    | BrowserCheck
    | VisualDiffCheck,
    Field(discriminator="kind"),
]
