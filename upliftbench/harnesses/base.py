"""These types say what every harness gets and gives. A harness never learns the arm."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, cast, get_args

from upliftbench import clock
from upliftbench.endings import Capped, Ended
from upliftbench.harnesses.placeholders import Surroundings, surroundings_in
from upliftbench.models.base import Reply
from upliftbench.models.caller import Caller
from upliftbench.plugins import HARNESSES
from upliftbench.spec.experiment import Payload, Setup
from upliftbench.spec.limits import Limits
from upliftbench.spec.model import Provider
from upliftbench.spec.protocol import Activation
from upliftbench.spec.skill import Skill
from upliftbench.spec.transcript import Cap, Message, Reward, Transcript, Usage
from upliftbench.spec.tree import File, Tree
from upliftbench.workspace.trial import Workspace


@dataclass(frozen=True)
class Assignment:
    """An assignment is all that a harness is told of one trial.

    `tools` is the same in every arm, and has load_skill unless activation is forced.
    """

    setup: Setup
    payload: Payload
    tools: tuple[str, ...]
    limits: Limits
    network: bool = False
    aside: str = ""
    """A neutral sentence to end the system prompt with. Only a chosen pair of trials has one."""

    @property
    def skills(self) -> tuple[Skill, ...]:
        return tuple(skill for skill in self.payload.skills if not skill.is_context)

    @property
    def context(self) -> Skill | None:
        return next((skill for skill in self.payload.skills if skill.is_context), None)

    def surroundings_in(self, workspace: Workspace | None) -> Surroundings:
        effort, plugins = self.setup.model.effort, self.payload.plugins
        return surroundings_in(workspace, effort, plugins, has_shell="bash" in self.tools)


@dataclass(frozen=True)
class Capabilities:
    """These say what a harness can do. The runner goes by them, and never by its name."""

    providers: tuple[str, ...] = get_args(Provider)
    activations: tuple[Activation, ...] = get_args(Activation)
    parts: tuple[str, ...] = ("skills",)
    """It installs these parts of a payload, out of skills, context and plugins."""
    context_file: str = "AGENTS.md"
    """A context file is put in the workspace under this name."""
    reads_project: bool = False
    """It cannot be kept from a project's own instructions and skills, so those are removed."""
    own_program: bool = False
    """It brings its own tools, and needs a workspace even for a plain chat."""
    fills_skills: bool = False
    """It fills in the placeholders of a skill that it loads, as Claude Code does."""
    logins: bool = False
    prompt_tokens: int = 0
    """It adds about this many tokens to each prompt. Estimates use the figure."""
    revision: int = 1
    """Raise it when the agent comes to meet something else, so that old trials are not pooled."""


class Recording:
    """A recording holds a transcript while it is being written, and enforces the trial's caps."""

    def __init__(self, limits: Limits, caller: Caller) -> None:
        self.limits = limits
        self.caller = caller
        self.system = ""
        self.messages: list[Message] = []
        self.skills_loaded: list[str] = []
        self.harness_version: str | None = None
        self.needed_human_help: bool | None = None
        self.model: str | None = None
        self.turns = 0
        self.usage = Usage()
        self.secrets: set[str] = set()
        """The agent can read these logins, so they are blanked out of all that is stored."""
        self._first_prompt_tokens: int | None = None
        self._began = clock.now()

    @property
    def seconds(self) -> float:
        return clock.now() - self._began - self.caller.waited

    @property
    def seconds_left(self) -> float:
        return self.limits.seconds - self.seconds

    def take_turn(self, call: Callable[[], Reply]) -> Message:
        """Make one model call and record it. Raises Ended if a cap or a refusal ends the trial."""
        self.check_caps(before_turn=True)
        reply = call()
        self.turns += 1
        self.model = reply.model or self.model
        self.messages.append(reply.message)
        if usage := reply.usage:
            counted = usage.output_tokens or reply.answer_tokens
            self.usage += usage.model_copy(update={"output_tokens": counted})
            self._first_prompt_tokens = self._first_prompt_tokens or usage.input_tokens
        if reply.stop == "refusal":
            raise Ended("refused", "the model or its provider refused")
        if reply.stop == "length":
            raise Capped(self._cap_that_cut(reply))
        self.check_caps(before_turn=False)
        return reply.message

    def _cap_that_cut(self, reply: Reply) -> Cap:
        if reply.filled_context:
            return Cap(kind="context")
        answer_cap = self.limits.output_tokens
        reasoning_cap = self.caller.reasoning_tokens
        if reasoning_cap:
            overthought = reply.usage and reply.usage.reasoning_tokens > reasoning_cap
            if reply.says_nothing or (overthought and reply.answer_tokens < answer_cap):
                return Cap(kind="reasoning_tokens", limit=reasoning_cap)
        return Cap(kind="output_tokens", limit=answer_cap)

    def check_caps(self, *, before_turn: bool) -> None:
        if before_turn and self.turns >= self.limits.turns:
            raise Capped(Cap(kind="turns", limit=self.limits.turns))
        if self.usage.input_tokens + self.usage.output_tokens > self.limits.tokens:
            raise Capped(Cap(kind="tokens", limit=self.limits.tokens))
        if self.seconds_left <= 0:
            raise Capped(Cap(kind="seconds", limit=self.limits.seconds))

    def transcript(self, end: Ended | None = None, reward: Reward | None = None) -> Transcript:
        """Return all that is recorded so far. With no `end`, the agent has finished."""
        whole = Transcript(
            reward=reward,
            system=self.system,
            messages=tuple(self.messages),
            ending=end.ending if end else "finished",
            cap=end.cap if end else None,
            detail=str(end) if end else "",
            usage=self.usage,
            first_prompt_tokens=self._first_prompt_tokens,
            turns=self.turns,
            seconds=round(self.seconds, 3),
            model=self.model,
            harness_version=self.harness_version,
            skills_loaded=tuple(dict.fromkeys(self.skills_loaded)),
            faults=tuple(self.caller.faults),
            needed_human_help=self.needed_human_help,
            cost_usd=self.caller.meter.cost_usd,
        )
        if not self.secrets:
            return whole
        return Transcript.model_validate_json(self._blanked(whole.model_dump_json().encode()))

    def _blanked(self, data: bytes) -> bytes:
        for secret in self.secrets:
            data = data.replace(secret.encode(), b"[login]")
        return data

    def blanked(self, files: Tree) -> Tree:
        if not self.secrets:
            return files
        return {name: File(self._blanked(file.data), file.kind) for name, file in files.items()}


class Agent(Protocol):
    def send(self, text: str) -> None:
        """Say `text` as the user and record all that follows, until the agent hands back.

        It may be called again, to go on with the same conversation. It raises Capped for a cap
        that it sees, and lets any other error through, for `endings.ending_of` to judge.
        """


class Harness(Protocol):
    """A harness is a module or any other object.

    Each of its model calls goes through `recording.take_turn`.
    """

    CAPABILITIES: Capabilities

    def require(self, setup: Setup) -> None:
        """Raise an InputError if this machine cannot run it, before anything is spent."""

    def start(
        self, assignment: Assignment, workspace: Workspace | None, recording: Recording
    ) -> AbstractContextManager[Agent]:
        """`workspace` is None only for a plain chat, in a harness with no program of its own."""


def harness_for(name: str) -> Harness:
    return cast(Harness, HARNESSES.load(name))
