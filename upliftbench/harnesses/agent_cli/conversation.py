"""Record a CLI's conversation from its model calls, and hold it to the trial's caps."""

import re
import threading
from collections.abc import Callable, Iterable, Sequence

from upliftbench.endings import Capped, Ended
from upliftbench.harnesses.agent_cli.upstream import Call, Relay, Upstream
from upliftbench.harnesses.agent_cli.wire import Part
from upliftbench.harnesses.base import Assignment, Recording
from upliftbench.harnesses.prompts import skills_in, skills_read
from upliftbench.models.caps import Caps
from upliftbench.models.exchange import read_json
from upliftbench.spec.skill import SKILL_FILE
from upliftbench.spec.transcript import Message, ToolCall
from upliftbench.spec.tree import Tree
from upliftbench.workspace.process import Bounds
from upliftbench.workspace.trial import skill_folder

_POLL_SECONDS = 0.1
_SKILL_HOME = re.compile(r"(^|/)\.(claude|agents|codex)/skills/")


def skills_among(files: Tree) -> list[str]:
    return sorted(path for path in files if path.rpartition("/")[2] == SKILL_FILE)


class SkillWatch:
    """This notes which skills are loaded, by folder. One that is not the arm's ends the trial."""

    def __init__(self, assignment: Assignment, files: Tree, loaded: list[str]) -> None:
        self._own = {skill_folder(skill): skill for skill in assignment.skills}
        self._plugin_prefixes = tuple(f"{plugin.name}:" for plugin in assignment.payload.plugins)
        self._in_fixture = list(filter(_SKILL_HOME.search, skills_among(files)))
        self._loaded = loaded

    def offered(self, folders: Iterable[str]) -> None:
        names = {*self._own, *(skill.name for skill in self._own.values())}
        unknown = set(folders) - names
        others = sorted(name for name in unknown if not name.startswith(self._plugin_prefixes))
        if others:
            raise Ended("fault", f"another skill was loaded: {', '.join(others)}")

    def injected(self, folders: Sequence[str]) -> None:
        self.offered(folders)
        # A plugin's skill is named PLUGIN:SKILL.
        names = [folder.rpartition(":")[2] for folder in folders]
        for folder, skill in self._own.items():
            if folder in names or skill.name in names:
                self._loaded.append(skill.name)

    def shown(self, text: str) -> None:
        self._loaded += skills_in(self._own.values(), text)

    def read(self, arguments: str, result: str) -> None:
        if SKILL_FILE not in arguments:
            return
        own = skills_read(self._own.values(), arguments, result)
        self._loaded += own
        for path in self._in_fixture:
            if path in arguments and not own and "description:" in result:
                raise Ended("fault", f"another skill was loaded: {path}; exclude it from the task")


class Forbidden(Exception):
    """The request is not one that the harness needs. The trial goes on without it."""


class Conversation:
    """A conversation answers a CLI's model calls, and records them.

    `ending` is what ended the trial, kept for the thread that runs the CLI to raise.
    """

    def __init__(
        self,
        recording: Recording,
        upstream: Upstream,
        watch: SkillWatch,
        notice_skills: Callable[[Part, SkillWatch], None],
    ) -> None:
        self._recording = recording
        self._upstream = upstream
        self._watch = watch
        self._notice_skills = notice_skills
        self._seen: set[str] = set()
        self._unanswered: dict[str, ToolCall] = {}
        """This holds each tool call that has no result yet, by its id."""
        self._calling = threading.Lock()
        self._calls_stopped = False
        self.ending: Exception | None = None

    def say(self, text: str, typed: str) -> None:
        self._calls_stopped = False
        self._seen.add(typed.strip())
        self._recording.messages.append(Message(role="user", text=text))

    def stop_calls(self, bounds: Bounds) -> None:
        """Take no more calls. One under way is paid for, so wait until it is in the record."""
        self._calls_stopped = True
        while not self._calling.acquire(timeout=_POLL_SECONDS):
            bounds.raise_if_stopped()
        self._calling.release()

    def is_late(self) -> bool:
        """Return whether the trial's time has run out, with no error that ended it before."""
        if isinstance(self.ending, Capped):
            return self._recording.seconds_left <= 0
        # Back-off is taken off the clock only when its call ends.
        return not (self.ending or self._calling.locked()) and self._recording.seconds_left <= 0

    def is_over(self) -> bool:
        return self.ending is not None or self.is_late()

    def answer(self, call: Call) -> str:
        """Forward a call, and return the provider's stream. Raises Forbidden."""
        api = call.api
        request = read_json(call.body.decode())
        try:
            if not call.is_streamed(request) or api.has_hosted_tools(request):
                raise Forbidden("only streamed calls with the agent's own tools are forwarded")
            if self._upstream.instructions:
                request = api.with_instructions(request, self._upstream.instructions)
            parts = list(api.parts(request))
            api.capped(request, Caps(1, 0))  # only to check that it has the fields we need
        except (LookupError, TypeError, AttributeError):
            raise Forbidden("this is not a model call") from None
        with self._calling:
            if not (self.ending or self._calls_stopped):
                try:
                    for part in parts:
                        self._note(part)
                    return self._turn(Relay(self._upstream, call, request))
                except Exception as error:
                    self.ending = error
        raise Forbidden("the trial is over")

    def _note(self, part: Part) -> None:
        """Record a part if it is new. Every request repeats the conversation, so most are not."""
        key = part.call_id or part.text.strip()
        messages = self._recording.messages
        if not key or key in self._seen:
            return
        self._seen.add(key)
        # What the CLI adds is kept apart from the user's words, which graders and people read.
        if part.call_id:
            # Gemini's calls may have no id, and are then answered in order.
            call_id = part.call_id
            if self._unanswered and call_id not in self._unanswered:
                call_id = next(iter(self._unanswered))
            messages.append(Message(role="tool", text=part.text, tool_call_id=call_id))
            if call := self._unanswered.pop(call_id, None):
                self._watch.read(call.arguments, part.text)
                part = part._replace(tool=call.name)
        elif messages[-1].role == "tool":
            last = messages[-1]
            messages[-1] = last.model_copy(update={"text": f"{last.text}\n\n{part.text}"})
        else:
            self._recording.system = f"{self._recording.system}\n\n{part.text}".lstrip()
        self._notice_skills(part, self._watch)

    def _turn(self, relay: Relay) -> str:
        for call in self._recording.take_turn(relay.call).tool_calls:
            self._unanswered[call.id] = call
        return relay.stream
