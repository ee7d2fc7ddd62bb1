"""Keep one loopback server's trials and grades from standing for another's.

An id leaves out a local server's port, so that a run resumes after a restart. At an address that is
new, one call therefore shows which model answers. Another model gets ids of its own.
"""

import threading
from collections.abc import Callable
from dataclasses import replace
from urllib.parse import urlsplit

from upliftbench.models.base import Request
from upliftbench.models.caller import Caller, CallRules
from upliftbench.models.faults import Fault
from upliftbench.models.hosts import Hosts
from upliftbench.runner.executors import Connections
from upliftbench.runner.pending import pending
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import TOKENIZER
from upliftbench.spec.transcript import Message
from upliftbench.store.database import Database
from upliftbench.store.ledger import StoredLedger
from upliftbench.store.plans import freeze, plan_body, restore_plan
from upliftbench.store.servers import (
    ModelRole,
    Server,
    has_servers,
    put_server,
    roles_of,
    servers_of,
)

SERVERS_ACCOUNT = "servers"
"""What these calls cost counts toward the cap, and is no part of any card."""
_GREETING = Request("", (Message(role="user", text="Say hello."),), 16)


def _host(address: str | None) -> str:
    return urlsplit(address or "").netloc


def _with_model(plan: Plan, role: ModelRole, spec: ModelSpec, other: ModelSpec) -> Plan:
    """Put `other` in the place of `spec`.

    A model that is also its own counterpart or judge changes in those roles too.
    """
    setup = plan.experiment.setup
    config = plan.config
    if role != "judge":
        changed = {key: other for key in ("model", "counterpart") if getattr(setup, key) == spec}
        setup = setup.model_copy(update=changed)
    if spec in config.judges:
        judges = tuple(other if judge == spec else judge for judge in config.judges)
        config = config.model_copy(update={"judges": judges})
        if not config.agreement_served_by:
            # The record does not say which of the two models its agreement was measured on.
            config = config.model_copy(update={"agreement": None})
    return Plan(replace(plan.experiment, setup=setup), config)


class Servers:
    def __init__(
        self, db: Database, hosts: Hosts, options: RunOptions, say: Callable[[str], None]
    ) -> None:
        self._db = db
        self._hosts = hosts
        self._options = options
        self._say = say
        self._heard: dict[tuple[str | None, str], str | None] = {}
        self._stored_plans: dict[str, str | None] = {}
        self._noted: dict[tuple[str, ModelRole, ModelSpec], Server] = {}
        self._said: set[str] = set()

    def as_known(self, plan: Plan, *, judges_only: bool = False) -> Plan:
        """Return the plan for the models known to answer at its addresses. It makes no call."""
        return self._for_its_servers(plan, judges_only, may_call=False)

    def identified(self, plan: Plan, *, judges_only: bool = False) -> Plan:
        """Return the plan for the models that answer, after one call to each new address."""
        return self._for_its_servers(plan, judges_only, may_call=True)

    def name_at(self, spec: ModelSpec, account: str, answering: str | None = None) -> str:
        """Name the model at a loopback address.

        A call is made unless a listing or `answering` tells.
        """
        return self._listed(spec) or answering or self._ask(spec, account) or spec.id

    def note(
        self, plan: Plan, connections: Connections, role: ModelRole, reported: str | None
    ) -> None:
        """Record the servers whose work is being stored."""
        experiment = plan.experiment.id
        for its_role, spec in roles_of(plan.experiment.setup, plan.config):
            if its_role != role:
                continue
            key = (experiment, role, spec)
            named = reported if role == "model" else connections(spec).answering
            if not named and self._here(experiment, role, spec):
                continue
            server = Server(spec.base_url or "", self._listed(spec), named or spec.id)
            if server != self._noted.get(key):
                self._noted[key] = server
                put_server(self._db, *key, server)

    def _for_its_servers(self, plan: Plan, judges_only: bool, *, may_call: bool) -> Plan:
        for role, spec in roles_of(plan.experiment.setup, plan.config):
            if (judges_only and role != "judge") or not has_servers(self._db, role, spec):
                continue
            server = self._here(plan.experiment.id, role, spec)
            server = server or self._compared(plan, role, spec, may_call)
            if server and not server.own:
                self._say_once(
                    f"At {_host(spec.base_url)}, {server.name} answers as {spec.id}. The stored "
                    "results of another model under that name are not used."
                )
                if body := self._stored_plans.pop(plan.id, None):
                    restore_plan(self._db, plan.id, body)
                other = spec.model_copy(update={"served_by": server.name})
                plan = _with_model(plan, role, spec, other)
                put_server(self._db, plan.experiment.id, role, other, server._replace(own=True))
                return self._for_its_servers(plan, judges_only, may_call=may_call)
        return plan

    def _here(self, experiment: str, role: ModelRole, spec: ModelSpec) -> Server | None:
        """Return what is known of this address, unless its server now lists another model."""
        known = servers_of(self._db, experiment, role, spec)
        here = [server for server in known if server.address == spec.base_url]
        listed = self._listed(spec) if any(server.listed for server in here) else ""
        if listed:
            here = [server for server in here if server.listed == listed]
        return here[0] if here else None

    def _compared(
        self, plan: Plan, role: ModelRole, spec: ModelSpec, may_call: bool
    ) -> Server | None:
        """Compare a new server with those of the plan's own results, and of any it would reuse."""
        db = self._db
        experiment = plan.experiment.id
        self._stored_plans.setdefault(plan.id, plan_body(db, plan.id))
        freeze(db, plan)
        sources = {earlier.experiment for earlier in pending(db, plan).to_reuse.values()}
        makers = {}  # by experiment, the servers whose work it holds
        for name in (experiment, *sorted(sources)):
            if own := [one for one in servers_of(db, name, role, spec) if one.own]:
                makers[name] = own
        if not makers:
            return None
        seen = {}  # by experiment, what it already knows of this address
        for name in makers:
            if known := self._here(name, role, spec):
                seen[name] = known
        if seen:
            server = next(iter(seen.values()))
        elif may_call:
            # A server that names no model cannot show that it is the same.
            answers = self._ask(spec, experiment) or f"the model at {_host(spec.base_url)}"
            server = Server(spec.base_url or "", self._listed(spec), answers)
        else:
            self._say_once(
                f"The stored results of {spec.id} came from another server, so one call will show "
                f"which model answers at {_host(spec.base_url)}. If it is another, none is used."
            )
            return None
        is_own = all(
            seen[name].own if name in seen else any(map(server.has_model_of, own))
            for name, own in makers.items()
        )
        server = server._replace(own=is_own)
        put_server(db, experiment, role, spec, server)
        return server

    def _listed(self, spec: ModelSpec) -> str:
        name = self._hosts.facts(spec).tokenizer if spec.may_be_self_hosted else TOKENIZER
        return "" if name == TOKENIZER else name

    def _ask(self, spec: ModelSpec, experiment: str) -> str | None:
        key = (spec.base_url, spec.id)
        if key not in self._heard:
            options = self._options
            stop = threading.Event()
            ledger = StoredLedger(
                self._db, SERVERS_ACCOUNT, options.max_cost, (1, 1), stop, [experiment]
            )
            connection = Connections(self._hosts.endpoint, 1)(spec)
            caller = Caller(connection, CallRules(ledger, options.retries, stop))
            try:
                reply = caller.retrying(
                    lambda: connection.model.complete(_GREETING), _GREETING.prompt, _GREETING.cap
                )
            except Fault as fault:
                raise InputError(
                    f"{_host(spec.base_url)} did not show which model answers as {spec.id} "
                    f"({fault}); check the server, or give the address that the run had"
                ) from None
            self._heard[key] = reply.model
        return self._heard[key]

    def _say_once(self, line: str) -> None:
        if line not in self._said:
            self._said.add(line)
            self._say(line)
