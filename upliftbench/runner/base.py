"""The runner holds what all plans of one command share. An outcome says how one plan ended."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property

from upliftbench.analysis.stored import (
    NothingToReport,
    stored_card,
)
from upliftbench.models.hosts import Hosts
from upliftbench.runner.progress import Planning
from upliftbench.runner.servers import Servers
from upliftbench.runner.tool_support import NoToolsError
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.records import TrialResult
from upliftbench.store.database import Database
from upliftbench.store.plans import (
    FrozenPlan,
)

REMOTE_CONCURRENCY = 8
LOCAL_CONCURRENCY = 3


@dataclass(frozen=True)
class Outcome:
    plan: FrozenPlan
    incomplete: str | None = None
    """Why some of this run's trials are not done, if any."""
    halted: bool = False
    """Whether the cap or an outage ended it, and would end the next plan too."""
    no_tools: NoToolsError | None = None
    not_reused: int = 0
    """Trials still to run, because the model proved not to be the one that had made them."""


@dataclass(frozen=True)
class Terminal:
    """What the command line adds to a run. `confirm` may raise, before anything is spent."""

    bar: bool = False
    confirm: Callable[[Sequence[Estimate]], None] = lambda _: None
    keyless: bool = False


class Runner(ExitStack):
    """Holds the database and the models' hosts.

    `say` gets the progress, line by line. It gets the warnings too, unless `warn` is given.
    """

    def __init__(
        self,
        options: RunOptions,
        say: Callable[[str], None],
        terminal: Terminal = Terminal(),
        warn: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__()
        self.options = options
        self.say = say
        self.warn = warn or say
        self.terminal = terminal
        self.hosts = self.enter_context(Hosts(options, say, self.warn, terminal.keyless))
        self.planning = Planning(say)

    @cached_property
    def db(self) -> Database:
        return self.enter_context(Database(self.options.db, create=not self.options.plan))

    @cached_property
    def servers(self) -> Servers:
        return Servers(self.db, self.hosts, self.options, self.say)

    def concurrency(self, *models: ModelSpec, arms: int = LOCAL_CONCURRENCY) -> int:
        """Return how many trials to run at once.

        A local model reads a prompt once for each slot, so more slots than arms only slow it.
        """
        local = any(model.provider == "local" for model in models)
        default = min(arms, LOCAL_CONCURRENCY) if local else REMOTE_CONCURRENCY
        return self.options.concurrency or default

    def report(self, outcome: Outcome) -> tuple[Card, list[TrialResult]]:
        try:
            return stored_card(self.db, outcome.plan)
        except NothingToReport:
            if outcome.incomplete:
                raise IncompleteRunError(outcome.incomplete) from None
            raise
