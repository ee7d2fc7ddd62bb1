"""Model calls outside a trial, such as drafting tasks. They are metered like any other."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from upliftbench.graders.judges import call_for_json
from upliftbench.harnesses.cli_model import require_access
from upliftbench.models.base import Request
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.caps import MORE_ROOM
from upliftbench.models.faults import Fault
from upliftbench.runner.base import Runner
from upliftbench.runner.executors import Connections
from upliftbench.runner.refusals import require_price
from upliftbench.runner.trial import Services
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.records import new_id
from upliftbench.spec.transcript import Message
from upliftbench.store.ledger import StoredLedger


class Asker:
    """Asks models questions, with all its calls under one `cap`, which is --max-cost by default.

    With an `account`, earlier calls under it count toward the cap too. So does the spending of the
    experiments in `sharing_cap`.
    """

    def __init__(
        self,
        runner: Runner,
        account: str | None = None,
        sharing_cap: Sequence[str] = (),
        *,
        cap: float | None = None,
    ) -> None:
        options = runner.options
        stop = threading.Event()
        self._runner = runner
        self.ledger = StoredLedger(
            runner.db, account or new_id(), cap or options.max_cost, (1, 1), stop, sharing_cap
        )
        rules = CallRules(
            self.ledger, options.retries, stop, reasoning_tokens=options.reasoning_tokens
        )
        connections = Connections(runner.hosts.endpoint, runner.concurrency())
        self.services = Services(connections, rules)
        runner.callback(stop.set)

    def caller(self, model: ModelSpec) -> Caller:
        require_price(model, self._runner.options)
        require_access(self._runner.hosts.endpoint(model))
        return self.services.caller(model)

    def ask(
        self,
        model: ModelSpec,
        system: str,
        *turns: str,
        json_schema: Mapping[str, Any] | None = None,
        output_tokens: int = 4096,
    ) -> str:
        """Return the reply's text. `turns` alternate between user and assistant, the user first."""
        messages = tuple(
            Message(role="assistant" if index % 2 else "user", text=text)
            for index, text in enumerate(turns)
        )
        try:
            caller = self.caller(model)
            request = Request(system, messages, output_tokens, (), json_schema)
            reply = call_for_json(caller, request) if json_schema else caller.call(request)
        except Fault as fault:
            raise IncompleteRunError(f"{model.id} did not answer ({fault}); try again") from None
        if reply.stop == "length" and reply.says_nothing:
            raise IncompleteRunError(f"{model.id} thought until its tokens ran out; {MORE_ROOM}")
        return reply.message.text
