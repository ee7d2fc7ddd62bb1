"""Call a model on behalf of one trial: metered, throttled, and tried again after a fault."""

import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from upliftbench.models.base import Reply, Request
from upliftbench.models.connection import Connection
from upliftbench.models.faults import EmptyReply, Fault, Halt, Refused, Stopped
from upliftbench.models.meter import Ledger, Meter
from upliftbench.spec.errors import InputError
from upliftbench.spec.transcript import Message, Usage

FIRST_BACKOFF, LONGEST_BACKOFF = 0.5, 60.0
# Being throttled costs nothing and passes, so it is given more tries than other faults.
THROTTLE_PATIENCE = 2

Pulse = Literal["reply", "throttled", "fault"]


@dataclass(frozen=True)
class CallRules:
    """What every call of a run shares. `pulse` tells the progress display how calls fare."""

    ledger: Ledger
    retries: int = 6
    stop: threading.Event = field(default_factory=threading.Event)
    pulse: Callable[[Pulse], None] = lambda _: None


class Caller:
    def __init__(self, connection: Connection, rules: CallRules) -> None:
        self.connection, self.rules = connection, rules
        self.meter = Meter(connection.price, rules.ledger)
        self.faults: list[str] = []
        self.waited = 0.0
        """Seconds spent on queues, faults and back-off, which no time cap counts."""

    def call(self, request: Request) -> Reply:
        """Raises a Fault once the retries are spent; InputError, Halt and Stopped end the run."""
        return self.retrying(lambda: self._complete(request), request.worst_usage)

    def retrying(self, send: Callable[[], Reply], worst: Usage) -> Reply:
        """Make one call through `send`, which raises as `Model.complete` does."""
        began, tries = time.monotonic(), 0.0
        try:
            while True:
                try:
                    reply, seconds = self._once(send, worst)
                except Fault as fault:
                    tries += 1 / THROTTLE_PATIENCE if fault.kind == "throttled" else 1
                    self._recover(fault, tries)
                else:
                    began += seconds
                    return reply
        finally:
            self.waited += time.monotonic() - began

    def _complete(self, request: Request) -> Reply:
        reply = self.connection.model.complete(request)
        if reply.is_empty:
            raise EmptyReply(reply.usage)
        return reply

    def _once(self, send: Callable[[], Reply], worst: Usage) -> tuple[Reply, float]:
        throttle = self.connection.throttle
        with throttle.slot(self.rules.stop):
            charge = self.meter.reserve(worst)
            began = time.monotonic()
            used: Usage | None = None
            try:
                reply = send()
                used = reply.usage
            except Refused as refusal:
                reply = Reply(Message(role="assistant", text=str(refusal)), "refusal", None, None)
            except Fault as fault:
                used = fault.usage if fault.billed else Usage()
                if fault.kind == "throttled":
                    throttle.throttled(began, fault.wait)
                raise
            except (InputError, Halt):
                used = Usage()
                raise
            finally:
                self.meter.settle(charge, used)
        throttle.succeeded()
        self.connection.has_answered = True
        self.rules.pulse("reply")
        return reply, time.monotonic() - began

    def _recover(self, fault: Fault, tries: float) -> None:
        if not self.connection.has_answered:
            # Until a call has worked, these mean wrong settings more often than bad luck.
            host = urlsplit(self.connection.endpoint.base_url).netloc
            if fault.kind == "rejected":
                raise InputError(f"{host} {fault}; check the model's settings") from fault
            if fault.kind == "unreachable" and tries > min(1, self.rules.retries):
                raise InputError(f"{host} is {fault}; check --base-url and the network") from fault
        self.faults.append(fault.kind)
        if fault.kind != "unreachable":
            self.rules.pulse("throttled" if fault.kind == "throttled" else "fault")
        if not fault.retry or tries > self.rules.retries:
            raise fault
        backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(tries, 20))
        if fault.wait or isinstance(fault, EmptyReply):
            backoff = FIRST_BACKOFF / 2
        if self.rules.stop.wait(fault.wait + random.uniform(0, backoff)):
            raise Stopped
