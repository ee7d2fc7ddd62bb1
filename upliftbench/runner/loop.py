"""Keep jobs in flight, and store each result as it arrives. Only this thread writes trials."""

import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

from upliftbench.analysis.early_stopping import Stopper
from upliftbench.endings import ending_of
from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.models.faults import Halt, Stopped
from upliftbench.runner.executors import Executor
from upliftbench.runner.halting import HaltPolicy
from upliftbench.runner.pending import Pending, take_reused
from upliftbench.runner.progress import Progress
from upliftbench.runner.searching import Searcher
from upliftbench.runner.trial import (
    AgentJob,
    AgentResult,
    GradeJob,
    aside_for,
    assignment_for,
    lost_attempt,
)
from upliftbench.spec.errors import InputError, TaskError
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.records import Attempt, Grade, GradeRecord
from upliftbench.store.database import Database
from upliftbench.store.servers import ModelRole
from upliftbench.store.trials import add_attempt, add_grade, get_attempt, replace_attempts

SIGNALS = (signal.SIGINT, signal.SIGTERM)
ATTEMPTS_IN_ONE_RUN = 3
FIRST_CALL_SECONDS = 10
GRACE_SECONDS = 3


@contextmanager
def signals_set(*events: threading.Event) -> Iterator[None]:
    """Set these events on SIGINT or SIGTERM.

    A second signal interrupts at once. Only the main thread can catch signals.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    seen = False

    def handle(*_: object) -> None:
        nonlocal seen
        if seen:
            raise KeyboardInterrupt
        seen = True
        for event in events:
            event.set()

    earlier = [signal.signal(number, handle) for number in SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(SIGNALS, earlier, strict=True):
            signal.signal(number, handler)


@dataclass(frozen=True)
class Execution:
    """One process's work on a plan."""

    db: Database
    plan: Plan
    id: str
    concurrency: int
    stop: threading.Event
    interrupted: threading.Event
    body_only: bool = False
    note_server: Callable[[ModelRole, str | None], None] = lambda *_: None
    """It is told whose work was stored and, for the agent, which model the reply named."""


class Loop:
    """Hands out one execution's jobs, and stores their results."""

    def __init__(
        self,
        execution: Execution,
        executor: Executor,
        progress: Progress,
        stopper: Stopper,
        searcher: Searcher | None = None,
    ) -> None:
        self._searcher = searcher
        self._execution = execution
        self._executor = executor
        self._progress = progress
        self._stopper = stopper
        self._running: dict[Future[Any], Trial | Attempt] = {}
        self._ended: SimpleQueue[Future[Any]] = SimpleQueue()
        self._trials: deque[Trial] = deque()
        self._ungraded: dict[Trial, str] = {}
        self._to_replace: tuple[str, ...] = ()
        self._to_reuse: list[Trial] = []
        self._has_sampled = False
        self._broken: Mapping[str, str] = {}
        self._tries: Counter[Trial] = Counter()
        self._policy = HaltPolicy(execution.plan.experiment, ())
        self.lost: dict[str, str] = {}
        """By task, the last fault that lost one of its trials."""
        self.trials_lost = 0
        self.not_reused = 0
        """How many trials were priced as reused, but cannot be. They wait for a new estimate."""
        self.halt: Halt | InputError | None = None

    def run(self, pending: Pending, broken: Mapping[str, str], tick: Callable[[], None]) -> None:
        """Do the pending work.

        The tasks in `broken` cannot be graded, so their trials are lost at no cost.
        """
        self._policy = HaltPolicy(self._execution.plan.experiment, pending.scored)
        self._broken = broken
        self._to_replace = pending.to_replace
        self._to_reuse = list(pending.to_reuse)
        self._queue(pending)
        while not self._execution.interrupted.is_set():
            while self._trials and len(self._running) < self._room():
                trial = self._next()
                if attempt := self._ungraded.pop(trial, None):
                    self._grade(get_attempt(self._execution.db, attempt))
                    tick()
                else:
                    self._attempt(trial)
            if not self._running and self._to_reuse and not (self.halt or self._has_sampled):
                self._sample_the_model()
                continue
            is_idle = not (self._running or self.halt or self._execution.interrupted.is_set())
            if is_idle and self._searcher and (batch := self._searcher.next_batch()):
                self._queue(batch)
                continue
            if not self._running:
                self._halt_for(self._policy.only_refusal)
                return
            self._collect(0.2 if self._progress.has_heard else 0.01)
            tick()
        # The calls in flight are paid for, so wait a little for their results.
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            self._collect(0.1)

    def _queue(self, pending: Pending) -> None:
        self._ungraded |= pending.to_grade
        order = [*pending.to_grade, *pending.to_attempt]
        if not self._execution.plan.config.stop_early:
            # What failed before goes last, so that it cannot keep the rest from their turn.
            order.sort(key=lambda trial: pending.losses[trial])
        for trial in order:
            if trial.task in self._broken:
                self._give_up(trial, self._broken[trial.task])
            else:
                self._trials.append(trial)

    def _sample_the_model(self) -> None:
        """Run one block that could be reused, since no new trial has named the model."""
        first = self._to_reuse[0]
        self._has_sampled = True
        block = [t for t in self._to_reuse if (t.task, t.repeat) == (first.task, first.repeat)]
        self._to_reuse = [trial for trial in self._to_reuse if trial not in block]
        self._progress.total += len(block)
        self._queue(Pending(len(block), block, {}))

    def _reuse(self) -> None:
        """Take the reusable trials, now that a first answer has shown if the model is the same."""
        wanted = self._to_reuse
        self._to_reuse = []
        left = take_reused(self._execution.db, self._execution.plan, wanted)
        self.not_reused = len(left.to_attempt)
        left = replace(left, to_attempt=[])
        self._progress.total += len(left)
        self._queue(left)

    def _room(self) -> int:
        """Return how many jobs may run now.

        The first call goes alone, so that a bad key or prompt costs one call.
        """
        if self.halt or self._execution.interrupted.is_set():
            return 0
        opened = self._progress.has_heard or self._progress.seconds > FIRST_CALL_SECONDS
        return self._execution.concurrency if opened and not self._policy.is_in_doubt else 1

    def _next(self) -> Trial:
        """Take the next trial.

        While every trial fails, it takes another task, to learn whether the fault is everywhere.
        """
        failing = self._policy.failing_tasks
        if failing is not None:
            failing |= {_trial(subject).task for subject in self._running.values()}
            if other := next((t for t in self._trials if t.task not in failing), None):
                self._trials.remove(other)
                return other
        return self._trials.popleft()

    def _give_up(self, trial: Trial, why: str) -> None:
        if attempt := self._ungraded.pop(trial, None):
            self._store_grade(attempt, trial.task, Grade(score=None, fault=why))
        else:
            self._store_attempt(trial, lost_attempt(why, "grader-fault"))
        self._stopper.add(trial, None)
        self._progress.total -= 1
        self.lost[trial.task] = why
        self.trials_lost += 1

    def _attempt(self, trial: Trial) -> None:
        experiment = self._execution.plan.experiment
        loaded = experiment.tasks[trial.task]
        given = assignment_for(
            experiment,
            loaded.task,
            trial.arm,
            body_only=self._execution.body_only,
            aside=aside_for(experiment, trial),
        )
        self._tries[trial] += 1
        verifier = loaded.task.verifier
        tests = loaded.files[verifier.files] if verifier else {}
        job = AgentJob(given, loaded.task, loaded.fixture, tests)
        self._watch(self._executor.submit(job), trial)

    def _grade(self, attempt: Attempt) -> None:
        plan = self._execution.plan
        loaded = plan.experiment.tasks[attempt.trial.task]
        transcript = attempt.transcript
        submission = Submission(
            loaded,
            transcript.answer,
            attempt.after,
            transcript.tool_calls,
            transcript.reward,
            earlier_answers=transcript.earlier_answers if loaded.task.follow_ups else (),
        )
        if loaded.task.has_only_exact_checks:  # quicker to do than to hand to a thread
            self._keep_grade(attempt, grade(submission, GradingContext()))
            return
        judges = plan.config.judges if loaded.task.needs_judge else ()
        job = GradeJob(submission, judges, plan.experiment.setup.sandbox_name)
        self._watch(self._executor.submit(job), attempt)

    def _watch(self, future: Future[Any], subject: Trial | Attempt) -> None:
        self._running[future] = subject
        future.add_done_callback(self._ended.put)

    def _collect(self, seconds: float) -> None:
        """Take one result, so that its place is filled before the next is stored."""
        try:
            future = self._ended.get(timeout=seconds)
        except Empty:
            return
        subject = self._running.pop(future)
        try:
            result = future.result()
        except Stopped:
            return
        except TaskError as error:
            self._policy.note_refusal(_trial(subject), error)
            result = _lost(subject, str(error))
        except (Halt, InputError) as error:
            self._halt_for(error)
            return
        except Exception as error:  # one broken trial must not cost the others
            result = _lost(subject, str(ending_of(error)))
        if isinstance(subject, Trial):
            self._keep_attempt(subject, result)
        else:
            self._keep_grade(subject, result)

    def _halt_for(self, reason: Halt | InputError | None) -> None:
        """Start no more trials if there is a reason. Wrong settings stop those in flight too."""
        self.halt = self.halt or reason
        if isinstance(reason, InputError):
            self._execution.stop.set()

    def _store_attempt(self, trial: Trial, result: AgentResult) -> Attempt:
        execution = self._execution
        attempt = Attempt(trial, result.transcript, result.before, result.after)
        if result.transcript.ending != "fault":
            execution.note_server("model", result.transcript.model)
            execution.note_server("counterpart", None)
        with execution.db.transaction():
            if result.transcript.ending != "fault":
                replace_attempts(execution.db, self._to_replace)
                self._to_replace = ()
            add_attempt(execution.db, execution.plan.experiment.id, execution.id, attempt)
        return attempt

    def _store_grade(self, attempt: str, task: str, result: Grade) -> None:
        plan = self._execution.plan
        revision = plan.experiment.tasks[task].task.grader_revision
        if result.score is not None and plan.experiment.tasks[task].task.needs_judge:
            self._execution.note_server("judge", None)
        add_grade(
            self._execution.db, GradeRecord(attempt, plan.graders[task], result, revision=revision)
        )

    def _keep_attempt(self, trial: Trial, result: AgentResult) -> None:
        attempt = self._store_attempt(trial, result)
        transcript = result.transcript
        names_model = transcript.model or self._has_sampled
        if self._to_reuse and transcript.ending != "fault" and names_model:
            self._reuse()
        self._halt_for(self._policy.after_attempt(trial, transcript, self._progress.total))
        if transcript.ending == "finished":
            self._grade(attempt)
        elif result.again and self._tries[trial] < ATTEMPTS_IN_ONE_RUN:
            self._trials.appendleft(trial)
        elif transcript.ending == "fault":
            self._count(trial, None, transcript.detail)
        else:
            self._count(trial, 0, None)

    def _keep_grade(self, attempt: Attempt, result: Grade) -> None:
        self._store_grade(attempt.id, attempt.trial.task, result)
        self._count(attempt.trial, result.score, result.fault)

    def _count(self, trial: Trial, score: float | None, fault: str | None) -> None:
        if self._searcher:
            self._searcher.add(trial, score)
        self._stopper.add(trial, score)
        if self._stopper.decided:
            self._trials = deque(
                t for t in self._trials if t in self._ungraded or self._stopper.is_needed(t)
            )
        self._progress.advance(lost=fault is not None)
        if fault is None:
            self._policy.note_score(trial)
        else:
            self.lost.pop(trial.task, None)
            self.lost[trial.task] = fault
            self.trials_lost += 1
            self._halt_for(self._policy.after_loss(trial, fault, more_to_run=bool(self._trials)))


def _trial(subject: Trial | Attempt) -> Trial:
    return subject if isinstance(subject, Trial) else subject.trial


def _lost(subject: Trial | Attempt, detail: str) -> AgentResult | Grade:
    return Grade(score=None, fault=detail) if isinstance(subject, Attempt) else lost_attempt(detail)
