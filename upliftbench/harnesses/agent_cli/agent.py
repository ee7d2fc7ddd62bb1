"""Drive an agent's program, with the gateway between it and its model."""

import json
import math
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from upliftbench.endings import Ended
from upliftbench.harnesses.agent_cli.conversation import Conversation, SkillWatch
from upliftbench.harnesses.agent_cli.gateway import Gateway, open_gateway
from upliftbench.harnesses.agent_cli.logins import Login
from upliftbench.harnesses.agent_cli.program import Program
from upliftbench.harnesses.agent_cli.upstream import Upstream
from upliftbench.harnesses.agent_cli.wire import Api, Json, Part, json_lines
from upliftbench.harnesses.base import Assignment, Capabilities, Recording
from upliftbench.harnesses.prompts import forced_text, told_text
from upliftbench.models.faults import Halt
from upliftbench.spec.base import as_utf8
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Setup
from upliftbench.spec.protocol import CONTAINER, NO_SANDBOX
from upliftbench.spec.skill import Skill
from upliftbench.spec.transcript import Message, split_thinking
from upliftbench.spec.tree import File
from upliftbench.workspace.process import Bounds, Completed, Input, output_tail
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.trial import Launch, Workspace, skill_folder

# Only the first and last events are read. The transcript comes from the gateway.
_EVENT_BYTES = 4_000_000
DUMMY_KEY = "dummy-key"
# A CLI's own timeouts are set to this, since the gateway sends nothing until it has a whole reply.
A_DAY_MS = 86_400_000


def cli_capabilities(*providers: str, context_file: str, **others: Any) -> Capabilities:
    usual: dict[str, Any] = {"parts": ("skills", "context"), "prompt_tokens": 15_000}
    settings = usual | others
    return Capabilities(providers, context_file=context_file, own_program=True, **settings)


class Command(NamedTuple):
    arguments: Sequence[str]
    env: Mapping[str, str]


def require_program(program: Program, setup: Setup) -> None:
    harness = f"--harness {setup.harness}"
    if setup.model.temperature is not None and setup.model.provider != "local":
        raise InputError(f"{harness} has no temperature setting; leave --temperature out")
    if setup.sandbox_name != NO_SANDBOX:  # The program itself needs no bash.
        require_sandbox(setup.sandbox_name, f"{harness} runs commands")
    if setup.sandbox_name != CONTAINER:
        program.version(setup.sandbox_name)


class GatewayAgent(ABC):
    """This agent is a program that calls its model through our gateway."""

    program: Program
    apis: Sequence[Api]
    login: Callable[[], Login] | None = None
    takes_instructions = True
    """The program can add to its own system prompt. If not, the gateway adds our text."""

    def __init__(
        self, assignment: Assignment, workspace: Workspace | None, recording: Recording
    ) -> None:
        assert workspace
        self.assignment = assignment
        self.workspace = workspace
        self.recording = recording
        setup = assignment.setup
        version = self.program.version(setup.sandbox_name, workspace.conditions.image)
        recording.harness_version = version
        self.watch = SkillWatch(assignment, workspace.start, recording.skills_loaded)
        try:
            login = self.login() if self.login and setup.use_login else None
        except InputError as error:  # The login was valid when the run began.
            raise Halt(str(error)) from None
        self.upstream = Upstream(
            recording.caller,
            recording.limits.output_tokens,
            login,
            folder="" if workspace.sandboxed else workspace.root.rpartition("/")[0],
            instructions="" if self.takes_instructions else self.instructions,
        )
        self.conversation = Conversation(recording, self.upstream, self.watch, self.notice_skills)
        self._login_launcher: tuple[str, ...] = ()
        if login:
            self._sign_in(login)

    def _sign_in(self, login: Login) -> None:
        self.recording.secrets.update(login.secrets)
        for name, data in login.files.items():
            self.write_state(name, json.dumps(data))
        if login.env:
            # They go in a file, since every user of a machine can read a sandbox's arguments.
            lines = (f"export {name}={shlex.quote(value)}\n" for name, value in login.env.items())
            script = self.write_state("login", "".join(lines))
            self._login_launcher = ("sh", "-c", '. "$0"; exec "$@"', script)

    @abstractmethod
    def notice_skills(self, part: Part, watch: SkillWatch) -> None:
        """Tell `watch` of the skills that the program lists or injects in this text."""

    @abstractmethod
    def exchange(self, text: str) -> str:
        """Give the program this text, and return its answer. Raises ProgramFailed."""

    def as_typed(self, text: str) -> str:
        """Hide a leading slash, which would run a command in an arm that has one of that name."""
        return f"\u200b{text}" if text.lstrip().startswith("/") else text

    @cached_property
    def instructions(self) -> str:
        """Return what we add to the program's own system prompt."""
        assignment = self.assignment
        text = ""
        if assignment.setup.activation == "forced":
            root = self.workspace.skills_in_prompt if assignment.tools else None
            text = forced_text(assignment.skills, root, assignment.surroundings_in(self.workspace))
        elif assignment.setup.activation == "told":
            text = told_text(assignment.skills)
        return "\n\n".join(filter(None, (text, assignment.aside)))

    def list_skills(self, folder: str, within: str, skills: Iterable[Skill]) -> None:
        """Link the skills where the program looks, unless their bodies are in the prompt."""
        entries: dict[str, File] = {}
        if self.assignment.setup.activation != "forced":
            for name in map(skill_folder, skills):
                target = f"{self.workspace.skills_root}/{name}"
                entries[f"{within}/{name}"] = File(target.encode(), "symlink")
        if not entries:
            entries[within] = File(b"", "folder")
        self.workspace.put(folder, entries)

    def write_state(self, name: str, text: str) -> str:
        """Write a file of the program's state, and return the path that the program knows it by."""
        self.workspace.put(self.workspace.state, {name: File(as_utf8(text))})
        return f"{self.workspace.state}/{name}"

    def send(self, text: str) -> None:
        recording = self.recording
        turns_before = recording.turns
        self.conversation.say(text, self.as_typed(text))
        messages_before = len(recording.messages)
        recording.check_caps(before_turn=True)
        try:
            answer = self.exchange(self.as_typed(text)).strip()
        except ProgramFailed:
            if not self.conversation.ending:
                raise
        if self.conversation.ending:
            raise self.conversation.ending
        if recording.turns == turns_before:
            raise ProgramFailed(f"{self.program.name} called no model: {output_tail(answer)}")
        # After a tool's result, an empty answer means that the work is done.
        used_a_tool = any(one.role == "tool" for one in recording.messages[messages_before:])
        if not (answer or used_a_tool):
            raise ProgramFailed(f"{self.program.name} gave no answer")
        _, answer = split_thinking(answer)
        # The last call at the gateway may have been a subagent's.
        last = recording.messages[-1]
        if last.role != "assistant" or answer not in last.text:
            recording.messages.append(Message(role="assistant", text=answer))

    def run(
        self, prepare: Callable[[Gateway], Command], stdin: Input, expired: Callable[[], bool]
    ) -> Completed:
        conversation = self.conversation
        workspace = self.workspace
        bounds = Bounds(
            math.inf, _EVENT_BYTES, workspace.stop, expired, is_late=conversation.is_late
        )
        writes = "write_file" in self.assignment.tools or "bash" in self.assignment.tools
        with open_gateway(conversation, self.apis, workspace) as gateway:
            arguments, env = prepare(gateway)
            launch = Launch(env, stdin, gateway.descriptors, may_write=writes)
            try:
                launcher = (*gateway.launcher, *self._login_launcher)
                return self.program.run(workspace, arguments, bounds, launch, launcher)
            finally:
                conversation.stop_calls(bounds)

    def failure(self, done: Completed) -> Ended:
        """Return the error for a program that ended before it had answered."""
        if done.timed_out and not self.conversation.ending:
            self.recording.check_caps(before_turn=False)
        return ProgramFailed(f"{self.program.name} exited {done.code}: {output_tail(done.output)}")


class CliAgent(GatewayAgent):
    """This program is run once for each message, and prints its events as lines of JSON."""

    session: str | None = None

    @classmethod
    def require(cls, setup: Setup) -> None:
        require_program(cls.program, setup)
        if setup.use_login and cls.login:
            cls.login()

    @abstractmethod
    def prepare(self, gateway: Gateway) -> Command:
        """Write the program's settings, and say how to run it or to resume `session`."""

    @abstractmethod
    def conclude(self, events: Sequence[Json]) -> str:
        """Set `session` and return the answer. Raises ProgramFailed."""

    def exchange(self, text: str) -> str:
        done = self.run(self.prepare, as_utf8(text), self.conversation.is_over)
        if done.timed_out or self.conversation.ending:
            raise self.failure(done)
        answer = self.conclude(json_lines(done.output.split("\n")))
        if done.code:
            raise self.failure(done)
        return answer


class ProgramFailed(Ended):
    def __init__(self, detail: str) -> None:
        super().__init__("fault", " ".join(detail.split())[:500], again=True)
