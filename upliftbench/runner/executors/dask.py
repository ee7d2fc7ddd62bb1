"""Run jobs on Dask. Workers use their own keys and disk; only this process writes to the store."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from upliftbench.clock import in_background
from upliftbench.models.base import Endpoint
from upliftbench.models.caller import CallOutcome, CallRules
from upliftbench.models.connection import remote_endpoint, require_key
from upliftbench.models.faults import Halt, OverBudget, Stopped
from upliftbench.runner.executors import Connections
from upliftbench.runner.trial import Services
from upliftbench.spec.errors import InputError, missing_extra
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.records import new_id

try:
    import distributed
except ImportError:
    raise missing_extra("cluster", "--cluster") from None

T = TypeVar("T")
CONNECT_SECONDS = 10
VERSION = version("upliftbench")
SCHEDULER_LOST = "the Dask scheduler went away; start it again"

_worker_state: dict[str, tuple[Connections, threading.Event]] = {}


@dataclass(frozen=True)
class _Remote:
    """A worker's line to the process that holds the ledger."""

    run: str
    job: str
    timeout: float
    retries: int
    reasoning_tokens: int
    concurrency: int
    flex: bool
    version: str = VERSION

    def __call__(self, job: Callable[[Services], T]) -> T:
        if self.version != VERSION:
            raise InputError(f"a worker has UpliftBench {VERSION}; install {self.version} there")
        fresh = (Connections(self._endpoint, self.concurrency), threading.Event())
        connections, stop = _worker_state.setdefault(self.run, fresh)
        self._ask("begin")
        rules = CallRules(self, self.retries, stop, self._report, self.reasoning_tokens)
        return job(Services(connections, rules))

    def reserve(self, usd: float) -> str:
        return str(self._ask("reserve", usd))

    def settle(self, charge: str, usd: float | None) -> None:
        self._ask("settle", charge, usd)

    def _endpoint(self, spec: ModelSpec) -> Endpoint:
        endpoint = remote_endpoint(spec, self.timeout, self.flex)
        if not spec.login:
            require_key(endpoint)
        return endpoint

    def _report(self, outcome: CallOutcome) -> None:
        distributed.Queue(self.run).put([None, self.job, "report", outcome])

    def _ask(self, *request: object) -> object:
        mailbox = distributed.Variable(new_id())
        distributed.Queue(self.run).put([mailbox.name, self.job, *request])
        try:
            outcome, value = mailbox.get(timeout=self.timeout + 60)
        except TimeoutError:
            raise Stopped from None  # the run is gone, and with it the right to spend
        mailbox.delete()
        if outcome != "ok":
            raise {"halt": Halt, "over-budget": OverBudget}.get(outcome, Stopped)(value)
        return value


def _stop_worker(run: str) -> None:
    if state := _worker_state.pop(run, None):
        _, stop = state
        stop.set()


class DaskExecutor:
    def __init__(
        self, client: Any, rules: CallRules, timeout: float, concurrency: int, flex: bool
    ) -> None:
        self._client = client
        self._rules = rules
        self.run = new_id()
        self._limits = (timeout, rules.retries, rules.reasoning_tokens, concurrency, flex)
        self._dask = client.get_executor(pure=False)
        self._requests = distributed.Queue(self.run, client=client)
        self._open: dict[str, list[str]] = {}

    def submit(self, job: Callable[[Services], T]) -> Future[T]:
        remote = _Remote(self.run, new_id(), *self._limits)
        outcome: Future[T] = Future()

        def pass_on(future: Future[T]) -> None:
            self._abandon(remote.job)
            # Dask cancels every job when it loses the scheduler. That is no arm's fault.
            error = Halt(SCHEDULER_LOST) if future.cancelled() else future.exception()
            if error:
                outcome.set_exception(error)
            else:
                outcome.set_result(future.result())

        try:
            self._dask.submit(remote, job).add_done_callback(pass_on)
        except distributed.client.ClosedClientError:
            outcome.set_exception(Halt(SCHEDULER_LOST))
        return outcome

    def listen(self) -> None:
        """Answer the workers' requests.

        It waits with no timeout, since the scheduler logs a traceback for each one that expires.
        """
        while request := self._requests.get():
            # A reservation may wait for another call to settle, so each gets a thread.
            in_background(partial(self._answer, *request))

    def stop_listening(self) -> None:
        self._requests.put([])

    def _abandon(self, job: str) -> None:
        """Close a job's open charges. The calls of a worker that died stay charged."""
        for charge in self._open.pop(job, ()):
            self._rules.ledger.settle(charge, None)

    def _answer(self, mailbox: str | None, job: str, action: str, *values: Any) -> None:
        reply: tuple[str, object] = ("ok", None)
        try:
            if action == "report":
                self._rules.report(*values)
            elif action == "settle":
                self._rules.ledger.settle(*values)
            elif self._rules.stop.is_set():
                reply = ("stop", None)
            elif action == "begin":
                self._abandon(job)  # Dask starts a dead worker's job again
            else:
                charge = self._rules.ledger.reserve(*values)
                self._open.setdefault(job, []).append(charge)
                reply = ("ok", charge)
        except (Halt, InputError) as error:
            reply = ("over-budget" if isinstance(error, OverBudget) else "halt", str(error))
        except Stopped:
            reply = ("stop", None)
        if mailbox:
            distributed.Variable(mailbox, client=self._client).set(list(reply))


@contextmanager
def dask_executor(
    address: str, rules: CallRules, timeout: float, concurrency: int, flex: bool = False
) -> Iterator[DaskExecutor]:
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {address}; check --cluster") from None
    with client:
        executor = DaskExecutor(client, rules, timeout, concurrency, flex)
        listener = in_background(executor.listen)
        try:
            yield executor
        finally:
            with suppress(OSError):
                if client.status == "running":
                    executor.stop_listening()
                    listener.exception(timeout=CONNECT_SECONDS)
                    client.run(_stop_worker, executor.run, on_error="ignore")
