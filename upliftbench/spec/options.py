"""What a user asks of a run. Each option is declared here alone, and its flag follows from that."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from upliftbench.spec.base import Authored, as_list
from upliftbench.spec.errors import InputError
from upliftbench.spec.limits import Limits
from upliftbench.spec.protocol import (
    ARMS,
    DEFAULT_MARGIN,
    DEFAULT_REASONING_TOKENS,
    DEFAULT_REPEATS,
    DEFAULT_SANDBOX,
    NO_SANDBOX,
    Activation,
    Effort,
)

DEFAULT_DB = Path(".uplift/runs.db")
MAX_TRIALS = 1_000_000
MAX_CONCURRENCY = 512
FLEX_TIMEOUT = 1800

# The groups of `run --help`. Other commands take whole groups, and so get each new option.
WHAT = "What to measure"
MODEL = "The model"
AGENT = "The agent"
CAPS = "Caps on a trial"
JUDGES = "Judges"
PACE = "Cost and pace"
SPLIT = "Frozen plans and many machines"


@dataclass(frozen=True)
class Flag:
    """How an option appears on the command line.

    `parts` is what separates a value's parts. `variable` is the environment variable that may stand
    in for the flag.
    """

    group: str
    metavar: str | None
    help: str
    parts: str | None = None
    variable: str | None = None
    default: object = None
    """What the help shows, where the field's own default stands for "not given"."""


def _is_a_part(shard: tuple[int, int]) -> tuple[int, int]:
    if not 1 <= shard[0] <= shard[1]:
        raise ValueError("I of I/N runs from 1 to N")
    return shard


def _cap(name: str, metavar: str, help: str) -> Flag:
    return Flag(CAPS, metavar, help, default=Limits.model_fields[name].default)


Names = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Dollars = Annotated[float, Field(ge=0)]


class RunOptions(Authored):
    skill: Annotated[
        Path | None, Flag(WHAT, "PATH", "A skill's folder, a package or plugin, or an AGENTS.md.")
    ] = None
    taskset: Annotated[
        str | Path | None,
        Flag(WHAT, "PATH|NAME", "A task set. By default, each skill's own evals."),
    ] = None
    model: Annotated[
        str | None,
        Flag(
            MODEL,
            "MODEL",
            "openai:ID, anthropic:ID, google:ID or local[:NAME].",
            variable="UPLIFT_MODEL",
        ),
    ] = None
    base_url: Annotated[
        str | None,
        Flag(
            MODEL,
            "URL",
            "Another server, such as http://localhost:8080/v1.",
            variable="UPLIFT_BASE_URL",
        ),
    ] = None
    harness: Annotated[
        str, Flag(AGENT, None, "The agent that does the tasks. Name any other as acp:COMMAND.")
    ] = "builtin"
    activation: Annotated[Activation, Flag(WHAT, None, "How the skill reaches the agent.")] = (
        "forced"
    )
    arms: Annotated[
        Names, Flag(WHAT, "ARM,...", "By default, baseline,placebo,treatment.", ",")
    ] = ARMS
    variant: Annotated[dict[str, Path], Flag(WHAT, "NAME=PATH", "Another version, as an arm.")] = {}
    against: Annotated[
        str | None, Flag(WHAT, "REF", "Test whether the edit since this git revision is safe.")
    ] = None
    margin: Annotated[
        float,
        Field(ge=0, lt=100),
        Flag(WHAT, "POINTS", "With --against, the smallest loss that matters."),
    ] = DEFAULT_MARGIN
    select: Annotated[Names, Flag(WHAT, "NAME", "Only this skill of the package.")] = ()
    changed: Annotated[
        str | None, Flag(WHAT, "REF", "Only the skills that this branch changed since it left REF.")
    ] = None
    untested: Annotated[
        Names, Flag(WHAT, "GLOB", "A skill or task that you choose not to test, so gates pass it.")
    ] = ()
    exclude: Annotated[Names, Flag(WHAT, "GLOB", "Hide these files; !GLOB brings one back.")] = ()
    split: Annotated[
        Literal["dev", "held-out"] | None, Flag(WHAT, None, "Only the tasks of this split.")
    ] = None
    task: Annotated[Names, Flag(WHAT, "GLOB", "Only the tasks with such an id.")] = ()
    repeats: Annotated[int, Field(ge=1), Flag(WHAT, "N", "Trials of each task in each arm.")] = (
        DEFAULT_REPEATS
    )
    stop_early: Annotated[
        bool, Flag(WHAT, None, "Stop once the result on these tasks is clear.")
    ] = False
    fresh: Annotated[bool, Flag(WHAT, None, "Reuse no trial of an earlier run.")] = False

    temperature: Annotated[
        float | None,
        Field(ge=0, le=2),
        Flag(MODEL, "T", "By default the provider's; 0.2 for local."),
    ] = None
    effort: Annotated[
        Effort | None, Flag(MODEL, None, "How hard it thinks; none turns that off.")
    ] = None
    max_reasoning_tokens: Annotated[
        int | None,
        Field(ge=0),
        Flag(MODEL, "N", "Room to think before each answer.", default=DEFAULT_REASONING_TOKENS),
    ] = None
    max_output_tokens: Annotated[
        int | None, Field(ge=1), _cap("output_tokens", "N", "Tokens in one answer.")
    ] = None
    max_turns: Annotated[int | None, Field(ge=1), _cap("turns", "N", "Calls to the model.")] = None
    max_seconds: Annotated[
        float | None, Field(gt=0), _cap("seconds", "S", "Seconds, not counting waits.")
    ] = None
    max_tokens: Annotated[
        int | None, Field(ge=1), _cap("tokens", "N", "Tokens of all its calls, in and out.")
    ] = None
    max_disk_mb: Annotated[int | None, Field(ge=1), _cap("disk_mb", "N", "Megabytes of files.")] = (
        None
    )
    max_memory_mb: Annotated[
        int | None, Field(ge=1), _cap("memory_mb", "N", "Megabytes of memory.")
    ] = None
    max_processes: Annotated[
        int | None, Field(ge=10), _cap("processes", "N", "Processes at one time.")
    ] = None
    sandbox: Annotated[
        str,
        Flag(
            AGENT,
            None,
            "What confines its commands. A container is used if a task names an image, or if "
            "bubblewrap is missing.",
        ),
    ] = DEFAULT_SANDBOX
    image: Annotated[
        str | None, Flag(AGENT, "NAME", "The container image for tasks that name none.")
    ] = None
    no_sandbox: Annotated[bool, Flag(AGENT, None, "Run its commands unconfined.")] = False
    use_login: Annotated[bool, Flag(AGENT, None, "Use your claude or codex login, not a key.")] = (
        False
    )
    judge: Annotated[
        Names, Flag(JUDGES, "MODEL", "The model that grades rubrics. Several make a panel.")
    ] = ()
    judge_base_url: Annotated[
        str | None, Flag(JUDGES, "URL", "Another server for the judges and the counterpart.")
    ] = None
    counterpart: Annotated[
        str | None, Flag(JUDGES, "MODEL", "The model that plays the person in an interview.")
    ] = None

    db: Annotated[Path, Flag(PACE, "FILE", "The run database.")] = DEFAULT_DB
    concurrency: Annotated[
        int | None,
        Field(ge=1, le=MAX_CONCURRENCY),
        Flag(PACE, "N", "Trials at once. By default 8, or up to 3 for a local model."),
    ] = None
    max_cost: Annotated[
        Dollars | None,
        Flag(
            PACE,
            "USD",
            "Never spend more than this, even over several resumes.",
            variable="UPLIFT_MAX_COST",
        ),
    ] = None
    price: Annotated[
        tuple[Dollars, Dollars] | None,
        Flag(PACE, "IN,OUT", "The model's price, in USD for a million tokens.", ","),
    ] = None
    judge_price: Annotated[
        tuple[Dollars, Dollars] | None,
        Flag(PACE, "IN,OUT", "The same for a judge or counterpart that has no listed price.", ","),
    ] = None
    flex: Annotated[
        bool, Flag(PACE, None, "Use the slower, half-price service where there is one.")
    ] = False
    timeout: Annotated[
        float, Field(gt=0), Flag(PACE, "S", "Give up on one model call after this.")
    ] = 600
    retries: Annotated[
        int, Field(ge=0), Flag(PACE, "N", "Further tries of a call that failed.")
    ] = 6
    plan: Annotated[str | None, Flag(SPLIT, "ID", "Run exactly the plan that --dry-run froze.")] = (
        None
    )
    shard: Annotated[
        tuple[int, int],
        AfterValidator(_is_a_part),
        Flag(SPLIT, "I/N", "Run part I of N; `pool` joins them.", "/"),
    ] = (1, 1)
    cluster: Annotated[
        str | None, Flag(SPLIT, "ADDRESS", "Run the trials on this Dask scheduler.")
    ] = None

    @property
    def sandbox_name(self) -> str:
        return NO_SANDBOX if self.no_sandbox else self.sandbox

    @property
    def chosen_sandbox(self) -> str | None:
        """The sandbox that the user asked for, or None if the choice is left to us."""
        is_given = self.no_sandbox or "sandbox" in self.model_fields_set
        return self.sandbox_name if is_given else None

    @property
    def reasoning_tokens(self) -> int:
        given = self.max_reasoning_tokens
        return DEFAULT_REASONING_TOKENS if given is None else given

    @property
    def call_timeout(self) -> float:
        """The seconds that one call may take. A flex call may wait in a queue for many minutes."""
        given = "timeout" in self.model_fields_set
        return FLEX_TIMEOUT if self.flex and not given else self.timeout

    @property
    def limits(self) -> Limits:
        """The limits that were given as options, to be laid over a task's own."""
        given = {name: getattr(self, f"max_{name}") for name in Limits.model_fields}
        return Limits(**{name: value for name, value in given.items() if value is not None})


FLAGS = {
    name: next(part for part in field.metadata if isinstance(part, Flag))
    for name, field in RunOptions.model_fields.items()
}


def options_in(*chosen: str) -> tuple[str, ...]:
    """The options that have one of these names, or belong to one of these groups."""
    return tuple(name for name, flag in FLAGS.items() if name in chosen or flag.group in chosen)


# These change where and how fast a run goes, and what it may spend, but not what it measures.
OUTSIDE_THE_PLAN = frozenset(options_in(PACE, SPLIT))
_OF_TWO_VERSIONS = (
    *(MODEL, AGENT, CAPS, JUDGES, PACE),
    *("skill", "taskset", "activation", "select", "exclude", "task", "margin"),
)
ABLATION_OPTIONS = options_in(*_OF_TWO_VERSIONS, "repeats")
CHECK_OPTIONS = options_in(*_OF_TWO_VERSIONS, "against", "untested", "split", "cluster")


def checked_options(given: Mapping[str, object]) -> RunOptions:
    try:
        return RunOptions.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        flag = str(problem["loc"][0]).replace("_", "-")
        if problem["type"] == "extra_forbidden":
            message = "no such option"
        else:
            message = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"--{flag}: {message}") from None
