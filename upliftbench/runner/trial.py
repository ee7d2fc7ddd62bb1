"""One trial: what the agent is given, its dialogue and its grading, as jobs that can travel."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from upliftbench import clock
from upliftbench.endings import Ended, ending_of
from upliftbench.graders import SLACK_SECONDS, GradingContext, Submission, grade
from upliftbench.graders.base import GraderFault
from upliftbench.harnesses.base import Agent, Assignment, Recording, harness_for
from upliftbench.harnesses.context import ContextFiles
from upliftbench.harnesses.prompts import ASIDES
from upliftbench.models.base import Request
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.connection import Connection
from upliftbench.models.faults import PromptTooLong, Stopped
from upliftbench.spec.base import content_hash
from upliftbench.spec.checks import TestsCheck
from upliftbench.spec.errors import TaskError
from upliftbench.spec.experiment import Experiment, Setup, Trial
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.protocol import DEFAULT_SANDBOX
from upliftbench.spec.records import Grade
from upliftbench.spec.tasks import Counterpart, Lifeline, LoadedTask, Task
from upliftbench.spec.transcript import Message, Transcript
from upliftbench.spec.tree import Tree
from upliftbench.workspace.trial import SETUP_SECONDS, SetupError, Workspace, task_workspace

if TYPE_CHECKING:
    from upliftbench.graders.verifier import Verifier


def assignment_for(
    experiment: Experiment, task: Task, arm: str, *, body_only: bool = False, aside: str = ""
) -> Assignment:
    tools = () if body_only else experiment.tools_for(task)
    payload = experiment.payload_for(arm, task)
    return Assignment(experiment.setup, payload, tools, task.limits, task.network, aside)


def aside_for(experiment: Experiment, trial: Trial) -> str:
    """Draw the sentence of a chosen pair. Both of its trials get the same one."""
    if not trial.is_chosen:
        return ""
    return ASIDES[int(content_hash([experiment.id, trial.repeat]), 16) % len(ASIDES)]


FINAL = "FINAL ANSWER"
INVITATION = (
    "You may ask me questions first: end your reply with them, and I will answer. "
    f'When you are ready, begin your reply with "{FINAL}:".'
)
TIME_IS_UP = f'I cannot take more questions. Give your answer now, and begin it with "{FINAL}:".'
COUNTERPART_ROLE = """\
You play a person who asked an assistant for help. {role}
Your request was: {prompt}

Only you know these facts:
{facts}

Answer only what you are asked, in a sentence or two. Never offer a fact that was not asked for, \
even when invited to tell everything. If the facts hold no answer, say that you do not know."""
COUNTERPART_TOKENS = 1024


@dataclass(frozen=True)
class Dialogue:
    task: Task
    agent: Agent
    recording: Recording
    workspace: Workspace | None
    context: GradingContext
    counterpart: Caller | None = None
    verifier: "Verifier | None" = None

    def hold(self) -> None:
        task = self.task
        if task.lifeline:
            self.recording.needed_human_help = False
        for turn, text in enumerate(task.turns):
            if not self._goes_on(turn):
                return
            if not turn and task.counterpart and self.counterpart:
                self._interview(task.counterpart, self.counterpart)
            else:
                self.agent.send(text)
        if task.lifeline and not self._is_done(task.lifeline):
            self.recording.needed_human_help = True
            self.agent.send(task.lifeline.reply)

    def _goes_on(self, turn: int) -> bool:
        began = clock.now()
        goes_on = self.verifier.prepare(turn) if self.verifier else True
        self.recording.caller.waited += clock.now() - began
        return goes_on

    def _interview(self, person: Counterpart, caller: Caller) -> None:
        """Let the agent question the counterpart.

        The counterpart hears only what the agent says to it, so it cannot tell the arm.
        """
        facts = "\n".join(f"- {fact}" for fact in person.facts)
        system = COUNTERPART_ROLE.format(role=person.role, prompt=self.task.prompt, facts=facts)
        heard: list[Message] = []
        self.agent.send(f"{self.task.prompt}\n\n{INVITATION}")
        for turn in range(1, person.turns + 1):
            said = self._answer()
            if any(line.strip("#*_ ").upper().startswith(FINAL) for line in said.splitlines()):
                return
            heard.append(Message(role="user", text=said))
            began = clock.now()
            try:
                reply = caller.call(Request(system, tuple(heard), COUNTERPART_TOKENS))
            except PromptTooLong:
                raise Ended("fault", "the talk outgrew the counterpart's context") from None
            finally:
                self.recording.caller.waited += clock.now() - began
                self.recording.caller.faults += caller.faults
                caller.faults.clear()
            if reply.stop == "refusal" or not reply.message.text.strip():
                raise Ended("fault", "the counterpart gave no answer")
            heard.append(Message(role="assistant", text=reply.message.text))
            last = f"\n\n{TIME_IS_UP}" if turn == person.turns else ""
            self.agent.send(reply.message.text + last)

    def _is_done(self, lifeline: Lifeline) -> bool:
        began = clock.now()
        files = self.workspace.snapshot() if self.workspace else {}
        declared = LoadedTask(self.task.model_copy(update={"grader": lifeline.done}))
        result = grade(Submission(declared, self._answer(), files), self.context)
        self.recording.caller.waited += clock.now() - began
        if result.fault:
            raise Ended("fault", f"the `done` condition could not be checked: {result.fault}")
        return result.score == 1

    def _answer(self) -> str:
        return self.recording.transcript().answer


@dataclass(frozen=True)
class Services:
    """What the process that runs a job supplies. Keys are here, and never in a job."""

    connection: Callable[[ModelSpec], Connection]
    rules: CallRules

    def caller(self, spec: ModelSpec, setup: Setup | None = None) -> Caller:
        return Caller(self.connection(spec), self.rules, setup)


@dataclass(frozen=True)
class AgentResult:
    transcript: Transcript
    before: Tree
    after: Tree
    again: bool = False


def lost_attempt(detail: str, kind: str = "harness-fault") -> AgentResult:
    return AgentResult(Transcript(ending="fault", detail=detail, faults=(kind,)), {}, {})


@dataclass(frozen=True)
class AgentJob:
    assignment: Assignment
    task: Task
    fixture: Tree
    tests: Tree = field(default_factory=dict)
    """The verifier's files, which the workspace gets once the agent has ended."""

    def __call__(self, services: Services) -> AgentResult:
        setup = self.assignment.setup
        task = self.task
        agent = services.caller(setup.model, setup)
        other = services.caller(setup.counterpart) if setup.counterpart else None
        done = task.lifeline.done if task.lifeline else ()
        checking = sum(check.seconds for check in done if isinstance(check, TestsCheck))
        if task.verifier:
            checking += task.verifier.all_seconds + SETUP_SECONDS * len(task.verifier.steps)

        def attempt() -> AgentResult:
            with self._workspace(services) as workspace:
                return self._attempt(workspace, agent, other)

        try:
            # Model calls have deadlines of their own.
            return clock.within(
                SLACK_SECONDS + SETUP_SECONDS + self.assignment.limits.seconds + checking,
                attempt,
                lambda: agent.seconds_calling + (other.seconds_calling if other else 0),
            )
        except SetupError as error:
            raise TaskError(f'task "{task.id}": its {error}') from None
        except Exception as error:
            return lost_attempt(str(ending_of(error)))

    def _workspace(self, services: Services) -> AbstractContextManager[Workspace | None]:
        assignment = self.assignment
        task = self.task
        own_program = harness_for(assignment.setup.harness).CAPABILITIES.own_program
        if not (own_program or assignment.tools or task.setup or task.verifier):
            return nullcontext()
        return task_workspace(
            task,
            ContextFiles(assignment).without_agents_files(self.fixture),
            assignment.setup.sandbox_name,
            services.rules.stop,
            skills=assignment.skills,
        )

    def _verifier(self, workspace: Workspace | None) -> "Verifier | None":
        check = self.task.verifier
        if not (check and workspace):
            return None
        from upliftbench.graders.verifier import Verifier

        return Verifier(LoadedTask(self.task, self.fixture, {check.files: self.tests}), workspace)

    def _attempt(
        self, workspace: Workspace | None, caller: Caller, other: Caller | None
    ) -> AgentResult:
        setup = self.assignment.setup
        stop = caller.rules.stop
        context_files = ContextFiles(self.assignment)
        before = after = context_files.install(workspace) if workspace else self.fixture
        recording = Recording(self.assignment.limits, caller)
        verifier = self._verifier(workspace)
        end = Ended("finished", "")
        try:
            with harness_for(setup.harness).start(self.assignment, workspace, recording) as agent:
                context = GradingContext((), setup.sandbox_name, stop)
                Dialogue(self.task, agent, recording, workspace, context, other, verifier).hold()
        except SetupError:
            raise
        except GraderFault as fault:
            end = Ended("fault", str(fault))
        except Exception as error:
            end = ending_of(error, recording.turns)
            if stop.is_set() and end.ending != "refused":
                raise Stopped from None  # the stop itself may have ended it
        transcript = recording.transcript(end)
        try:
            if workspace:
                after = recording.blanked(context_files.without_context(workspace.snapshot()))
            if verifier and end.ending == "finished":
                transcript = recording.transcript(end, verifier.reward())
        except Exception as error:
            if end.ending == "finished":
                is_graders = isinstance(error, GraderFault)
                end = Ended("fault", str(error)) if is_graders else ending_of(error)
                transcript = recording.transcript(end)
        if end.ending == "fault" and not transcript.faults:
            transcript = transcript.model_copy(update={"faults": ("harness-fault",)})
        return AgentResult(transcript, before, after, end.again)


@dataclass(frozen=True)
class GradeJob:
    submission: Submission
    judges: tuple[ModelSpec, ...]
    sandbox: str = DEFAULT_SANDBOX

    def __call__(self, services: Services) -> Grade:
        judges = tuple(map(services.caller, self.judges))
        context = GradingContext(judges, self.sandbox, services.rules.stop)
        result = grade(self.submission, context)
        if services.rules.stop.is_set():
            raise Stopped  # a test that the stop killed is not a test that failed
        costs = [judge.meter.cost_usd for judge in judges if judge.meter.cost_usd is not None]
        return result.model_copy(update={"cost_usd": sum(costs)}) if costs else result
