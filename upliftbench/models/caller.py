"""Call a model on behalf of one trial: metered, throttled, and tried again after a fault."""

import random
import re
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, Protocol
from urllib.parse import urlsplit

from upliftbench import clock
from upliftbench.models.base import Prompt, Reply, Request
from upliftbench.models.caps import LEAST_CAP, Caps, with_room_to_reason
from upliftbench.models.connection import Connection
from upliftbench.models.dialect import LEAST_BUDGET
from upliftbench.models.faults import (
    CapTooSmall,
    EmptyReply,
    Fault,
    Halt,
    PromptTooLong,
    Refused,
    Stopped,
)
from upliftbench.models.prices import FLEX_SHARE, Price
from upliftbench.models.truncation import Counted
from upliftbench.spec.errors import InputError, TaskError
from upliftbench.spec.experiment import Setup
from upliftbench.spec.protocol import DEFAULT_REASONING_TOKENS
from upliftbench.spec.transcript import Message, Usage


class Ledger(Protocol):
    def reserve(self, usd: float) -> str:
        """Store a charge and return its id. Raises Halt if it could pass the cap."""

    def settle(self, charge: str, usd: float | None) -> None:
        """Replace the reservation with the real cost. None leaves the whole reservation charged."""


class Meter:
    """A meter counts one trial's spending on one model."""

    def __init__(self, price: Price | None, ledger: Ledger) -> None:
        self._price = price
        self._ledger = ledger
        self._reserved: dict[str, float] = {}
        self.cost_usd = None if price is None else 0.0

    def reserve(self, worst: Usage) -> str | None:
        """Reserve the most that a call could cost.

        Always pass the result to `settle`, whatever becomes of the call.
        """
        usd = self._price.worst_cost(worst) if self._price else 0
        if not usd:
            return None
        charge = self._ledger.reserve(usd)
        self._reserved[charge] = usd
        return charge

    def settle(self, charge: str | None, usage: Usage | None, *, flex: bool = False) -> None:
        """Charge what a call really cost.

        Give `Usage()` for a call that was turned away, and None when its cost is unknown.
        """
        if charge is None or self._price is None:
            return
        reserved = self._reserved.pop(charge)
        usd = None
        if usage is not None:
            usd = self._price.cost(usage)
            if flex:
                usd *= FLEX_SHARE
        self._ledger.settle(charge, usd)
        self.cost_usd = (self.cost_usd or 0) + (reserved if usd is None else usd)


FIRST_BACKOFF = 0.5
LONGEST_BACKOFF = 60.0
# Being throttled costs nothing and passes, so it is given more tries than other faults.
THROTTLE_PATIENCE = 2
_ABOUT_EFFORT = re.compile("effort|thinking", re.IGNORECASE)

CallOutcome = Literal["reply", "throttled", "fault"]
SendPadded = Callable[[str, Caps], Reply]
"""Send the same request with this text at the start of its system prompt."""


@dataclass(frozen=True)
class CallRules:
    """Every call of a run shares these. `report` tells the progress display how calls fare."""

    ledger: Ledger
    retries: int = 6
    stop: threading.Event = field(default_factory=threading.Event)
    report: Callable[[CallOutcome], None] = lambda _: None
    reasoning_tokens: int = DEFAULT_REASONING_TOKENS


class Caller:
    """A caller makes one trial's calls to one model.

    The agent's caller is given the `setup`, since its room to reason is part of the experiment.
    """

    def __init__(
        self, connection: Connection, rules: CallRules, setup: Setup | None = None
    ) -> None:
        self.connection = connection
        self.rules = rules
        self.reasoning_tokens = (setup or rules).reasoning_tokens or 0
        self.meter = Meter(connection.price, rules.ledger)
        self.faults: list[str] = []
        self.waited = 0.0
        """These seconds went to queues, faults and back-off, and no time cap counts them."""
        self._last_call_seconds = 0.0
        self._seconds_in_past_calls = 0.0
        self._calling_since: float | None = None
        self._last_prompt: Counted | None = None

    def call(self, request: Request) -> Reply:
        """Return the model's reply, or raise a Fault once the retries are spent.

        InputError, Halt and Stopped end the run.
        """
        prompt = request.prompt

        def send(caps: Caps) -> Reply:
            reply = self.connection.model.complete(replace(request, **caps._asdict()))
            # After a tool's result, an empty reply means that the work is done.
            if reply.is_empty and not prompt.ends_in_tool_result:
                raise EmptyReply(reply.billed)
            return reply

        def send_padded(padding: str, caps: Caps) -> Reply:
            padded = replace(request, system=padding + request.system, **caps._asdict())
            return self.connection.model.complete(padded)

        return self.answer(send, prompt, request.output_tokens, send_padded=send_padded)

    def answer(
        self,
        send: Callable[[Caps], Reply],
        prompt: Prompt,
        output_tokens: int,
        thinks: bool = False,
        send_padded: SendPadded | None = None,
    ) -> Reply:
        """Get one reply through `send`, with room to reason.

        `thinks` says that the request itself asks the model to reason.
        """
        began = self._calling_since = clock.now()

        def attempt(caps: Caps) -> Reply:
            reply = self.retrying(lambda: send(caps), prompt, caps.total)
            self._require_whole(prompt, reply, send_padded, caps)
            # A reply lets the run start more trials, so leave out one that may halt the run.
            if reply.stop != "length" or not reply.says_nothing:
                self.rules.report("reply")
            return reply

        try:
            caps = Caps(output_tokens, self.reasoning_tokens)
            reply = with_room_to_reason(self.connection, attempt, prompt, caps, thinks)
            # A flex call's time in the queue is unknown, so all of the call counts as waiting.
            if not self.connection.endpoint.flex:
                began += self._last_call_seconds
            return reply
        except PromptTooLong as error:
            last_count = self._last_prompt.tokens if self._last_prompt else 0
            error.tokens = max(prompt.tokens, last_count)
            error.context = error.context or self.connection.known_context
            raise
        finally:
            self.waited += clock.now() - began
            self._seconds_in_past_calls = self.seconds_calling
            self._calling_since = None

    @property
    def seconds_calling(self) -> float:
        """Return all the time spent in `answer`, including a call that is under way."""
        since = self._calling_since
        under_way = 0 if since is None else clock.now() - since
        return self._seconds_in_past_calls + under_way

    def retrying(self, send: Callable[[], Reply], prompt: Prompt, cap: int) -> Reply:
        """Make one call through `send`, which raises as `Model.complete` does."""
        tries = 0.0
        worst = Usage(input_tokens=prompt.size, output_tokens=cap)
        while True:
            try:
                reply = self._once(send, worst)
            except Fault as fault:
                tries += 1 / THROTTLE_PATIENCE if fault.kind == "throttled" else 1
                self._recover(fault, tries)
            else:
                return replace(reply, message=reply.message.without_thinking_tags())

    def _require_whole(
        self, prompt: Prompt, reply: Reply, send: SendPadded | None, caps: Caps
    ) -> None:
        """Raises an InputError if the server cut the prompt."""
        # Only the count is wanted. Claude refuses to think within less than its least budget.
        reasoning = min(caps.reasoning_tokens, LEAST_BUDGET)
        least = Caps(min(caps.output_tokens, LEAST_CAP), reasoning)

        def recount(padding: str) -> int | None:
            if not send:
                return None
            seconds = self._last_call_seconds
            padded = replace(prompt, size=prompt.size + len(padding))
            try:
                usage = self.retrying(lambda: send(padding, least), padded, least.total).usage
            except PromptTooLong:
                return None  # a server that refuses does not cut
            finally:
                self._last_call_seconds = seconds  # this call's time is not the agent's
            return usage.input_tokens if usage else None

        before = self._last_prompt
        now = Counted(prompt, reply.usage.input_tokens if reply.usage else 0)
        self._last_prompt = now
        self.connection.prompt_check.require_whole(self.connection.endpoint, now, before, recount)

    def _once(self, send: Callable[[], Reply], worst: Usage) -> Reply:
        throttle = self.connection.throttle
        with throttle.slot(self.rules.stop):
            charge = self.meter.reserve(worst)
            sent = time.monotonic()
            began = clock.now()
            used: Usage | None = None
            flex = False
            try:
                reply = self._in_time(send)
                used, flex = reply.billed, reply.flex
            except Refused as refusal:
                reply = Reply(Message(role="assistant", text=str(refusal)), "refusal", None, None)
            except CapTooSmall:
                reply = Reply(Message(role="assistant"), "length", None, None)
            except Fault as fault:
                used = fault.usage if fault.billed else Usage()
                if fault.kind == "throttled":
                    throttle.throttled(sent, fault.wait)
                raise
            except (InputError, Halt):
                used = Usage()
                raise
            finally:
                self.meter.settle(charge, used, flex=flex)
        throttle.succeeded()
        self.connection.has_answered = True
        self.connection.answering = reply.model or self.connection.answering
        self._last_call_seconds = clock.now() - began
        return reply

    def _in_time(self, send: Callable[[], Reply]) -> Reply:
        """Hold the whole call to the timeout.

        The client's own timeout is for each read, so a server that sends slowly never meets it.
        """
        try:
            return clock.within(self.connection.endpoint.timeout, send)
        except clock.Overdue as late:
            raise Fault("timeout", str(late), billed=True) from None

    def _recover(self, fault: Fault, tries: float) -> None:
        if not self.connection.has_answered:
            # Until a call has worked, these mean wrong settings more often than bad luck.
            host = urlsplit(self.connection.endpoint.base_url).netloc
            if fault.kind == "rejected":
                if "temperature" in fault.server_words:
                    raise InputError(f"{host} {fault}; leave --temperature out") from fault
                if _ABOUT_EFFORT.search(fault.server_words):
                    raise InputError(f"{host} {fault}; change --effort, or leave it out") from fault
                raise TaskError(f"{host} {fault}; check the model's settings") from fault
            if fault.kind == "unreachable" and tries > min(1, self.rules.retries):
                raise InputError(f"{host} is {fault}; check --base-url and the network") from fault
        self.faults.append(fault.kind)
        if fault.kind != "unreachable":
            self.rules.report("throttled" if fault.kind == "throttled" else "fault")
        if not fault.retry or tries > self.rules.retries:
            raise fault
        backoff = min(LONGEST_BACKOFF, FIRST_BACKOFF * 2 ** min(tries, 20))
        if fault.wait or isinstance(fault, EmptyReply):
            backoff = FIRST_BACKOFF / 2
        if self.rules.stop.wait(fault.wait + random.uniform(0, backoff)):
            raise Stopped
