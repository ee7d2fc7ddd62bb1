"""Run many plans under one cap: prepare them, confirm the cost, and execute each."""

import os
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Generic, TypeVar

from upliftbench.analysis.early_stopping import Stopper
from upliftbench.analysis.package import to_confirm
from upliftbench.analysis.stored import (
    NothingToReport,
    named_tasks,
    skills_of,
    stored_card,
    stored_results,
)
from upliftbench.models.caller import CallRules
from upliftbench.models.faults import Halt
from upliftbench.models.hosts import Hosts
from upliftbench.models.prices import price_of
from upliftbench.render.labels import english
from upliftbench.render.plain import listed
from upliftbench.runner.estimate import estimate
from upliftbench.runner.executors import Connections, Executor, ThreadExecutor
from upliftbench.runner.grader_tests import broken_graders
from upliftbench.runner.loop import Execution, Loop, signals_set
from upliftbench.runner.pending import Pending, Regrade, pending
from upliftbench.runner.progress import Planning, Progress
from upliftbench.runner.refusals import (
    PromptSizes,
    check_machine,
    check_plan,
    prompt_sizes,
    require_price,
    require_todays_terms,
    why_no_more_trials,
)
from upliftbench.runner.searching import Searcher
from upliftbench.runner.servers import SERVERS_ACCOUNT, Servers
from upliftbench.runner.tool_support import NoToolsError, is_body_only
from upliftbench.runner.trial import Services
from upliftbench.runner.warnings import warnings_for
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Plan, Trial, blocks
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.records import TrialResult
from upliftbench.store.database import Database, StoreError
from upliftbench.store.ledger import StoredLedger
from upliftbench.store.plans import (
    NOT_REUSABLE,
    SCREENED,
    UNPRICED,
    FrozenPlan,
    begin_execution,
    fail_execution,
    freeze,
    plan_by_id,
    put_fact,
)
from upliftbench.store.reuse import own_maker, reuse

REMOTE_CONCURRENCY = 8
LOCAL_CONCURRENCY = 3


K = TypeVar("K")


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


class Batch(Generic[K]):
    """Plans that share one --max-cost, with the experiments or accounts in `sharing_cap`.

    Making one checks and freezes the plans and calls no model, so a dry run ends there.
    `trials` take the place of a plan's own.
    """

    def __init__(
        self,
        runner: Runner,
        plans: Mapping[K, Plan],
        *,
        sharing_cap: Sequence[str] = (),
        regrade: Regrade | None = None,
        redo: Collection[str] = (),
        trials: Sequence[Trial] = (),
        warn: bool = True,
    ) -> None:
        self._runner = runner
        self._regrade = regrade
        self._redo = redo
        self._trials = trials
        self.options = runner.options
        self.say = runner.say
        self._sharing_cap = sharing_cap
        self._plans: dict[K, Plan] = {}
        self._sizes: dict[str, PromptSizes] = {}
        self.estimates: dict[K, Estimate] = {}
        with runner.planning:
            for name, plan in plans.items():
                runner.planning.step("checking the plan")
                self._sizes[plan.id] = self._check(plan, warn)
                runner.planning.step("storing the plan and estimating its cost")
                self._take(name, plan, runner.servers.as_known(plan, judges_only=bool(regrade)))
        cost = sum(one.cost_usd or 0 for one in self.estimates.values())
        cap = self.options.max_cost
        if warn and cap is not None and cost > cap:
            runner.warn(
                f"warning: the estimate, ${cost:,.2f}, is over --max-cost {cap:g}, so the run will "
                "probably stop unfinished; raise the cap, or run fewer tasks or repeats"
            )

    @property
    def db(self) -> Database:
        return self._runner.db

    def confirm(self) -> None:
        self._identify_servers()
        self._runner.terminal.confirm(list(self.estimates.values()))

    def run(self, *, confirm: bool = True, need_tools: bool = True) -> dict[K, Outcome]:
        """Do what is left of each plan, in order. Those after a halt have no outcome.

        Without `need_tools`, a model that takes none is an outcome and not an error.
        """
        if confirm:
            self.confirm()
        else:
            self._identify_servers()
        outcomes: dict[K, Outcome] = {}
        for name, plan in self._plans.items():
            if len(self._plans) > 1:
                self.say(f"Running {name}")
            outcome = self._confirming(plan, self._execute(plan, self._trials))
            outcomes[name] = outcome = self._searching(plan, outcome)
            if outcome.no_tools and need_tools:
                raise outcome.no_tools
            if outcome.halted:
                break
        return outcomes

    def _may_add_trials(self, plan: Plan) -> bool:
        """Whether suspects can be followed up. If not, the card names them and no gate passes.

        A shard sees too little to know of any.
        """
        is_whole = self.options.shard == (1, 1) and not (self._regrade or self._redo)
        return is_whole and not why_no_more_trials(plan.experiment)

    def _confirming(self, plan: Plan, outcome: Outcome) -> Outcome:
        """Run fresh trials of the skills that seem to hurt."""
        if not self._may_add_trials(plan):
            return outcome
        asked: set[Trial] = set()
        frozen = outcome.plan
        arms = plan.experiment.arms
        gated = plan.config.gated
        while not (outcome.halted or outcome.no_tools) and skills_of(self.db, frozen, ()).screen:
            results = stored_results(self.db, frozen)
            due = to_confirm(results, skills_of(self.db, frozen, results), arms, gated)
            if asked.issuperset(due):
                break
            asked.update(due)
            put_fact(self.db, frozen.experiment, SCREENED, "yes")
            tasks = (plan.experiment.tasks[trial.task].task for trial in due)
            suspects = sorted({task.skill or plan.config.package.name for task in tasks})
            self.say(f"Running fresh trials of what is still in doubt: {listed(suspects)}")
            later = self._execute(plan, due)
            outcome = replace(later, incomplete=later.incomplete or outcome.incomplete)
        return outcome

    def _is_searched(self, plan: Plan) -> bool:
        return plan.config.edit is not None and self._may_add_trials(plan)

    def _searcher(self, plan: Plan) -> Searcher:
        experiment = plan.experiment
        at_once = self._runner.concurrency(experiment.setup.model, arms=len(experiment.arms))
        return Searcher(self.db, plan, at_once)

    def _searching(self, plan: Plan, outcome: Outcome) -> Outcome:
        """Look for a task that the edit broke."""
        if not self._is_searched(plan):
            return outcome
        if plan.config.kind == "check" and outcome.incomplete and not outcome.halted:
            # A task with no first pair would not be searched.
            outcome = self._execute(plan, [trial for block in blocks(plan) for trial in block])
        if outcome.halted or outcome.no_tools:
            return outcome
        # Another process may be giving the same command, and would make the same bets.
        with self.db.holding(plan.experiment.id, self.say):
            searcher = self._searcher(plan)
            if not (first := searcher.next_batch()):
                return outcome
            self.say("Looking for a task that the edit broke")
            later = self._execute_held(plan, [*first.to_grade, *first.to_attempt], searcher)
        if later.halted or searcher.is_open:
            return replace(later, incomplete=later.incomplete or outcome.incomplete)
        return outcome

    def _pending(self, plan: Plan, instead: Sequence[Trial] = ()) -> Pending:
        shard = self.options.shard
        regrade = self._regrade
        return pending(self.db, plan, shard, regrade=regrade, redo=self._redo, instead=instead)

    def _check(self, plan: Plan, warn: bool) -> PromptSizes:
        hosts = self._runner.hosts
        sizes = {}
        if self._redo and plan.config.stop_early:
            raise InputError("a run with --stop-early chose when to stop; start a new --db")
        if self._regrade:
            for judge in plan.config.judges:
                require_price(judge, self.options)
        else:
            sizes = prompt_sizes(plan.experiment, hosts.facts(plan.experiment.setup.model).count)
            check_plan(plan, self.options, hosts, sizes)
            if warn:
                for warning in warnings_for(plan):
                    self._runner.warn(f"warning: {warning}")
        return sizes

    def _take(self, name: K, asked: Plan, plan: Plan) -> None:
        """Freeze and price `plan`, which is the `asked` one with the models that really answer."""
        if self._redo and plan.experiment.id != asked.experiment.id:
            raise InputError(
                "another model answers at this run's address; give its `run` command again with "
                "the --base-url of its own server, and then this one"
            )
        freeze(self.db, plan)
        self._plans[name] = plan
        self._sizes[plan.id] = self._sizes[asked.id]
        self.estimates[name] = self._estimate(plan, self._trials)

    def _stopper(self, plan: Plan) -> Stopper:
        if not plan.config.stop_early:
            return Stopper(plan, ())
        return Stopper(plan, stored_results(self.db, plan_by_id(self.db, plan.id)))

    def _estimate(self, plan: Plan, instead: Sequence[Trial]) -> Estimate:
        work = self._pending(plan, instead)
        if any(map(self._stopper(plan).is_needed, work.to_attempt)):
            require_todays_terms(plan.experiment)
        price = partial(estimate, self.db, plan, sizes=self._sizes[plan.id], flex=self.options.flex)
        if instead or not self._is_searched(plan):
            return price(work)
        is_begun = not (work.to_attempt or work.to_reuse) or self._stopper(plan).decided
        chosen = self._searcher(plan).most_to_come(after_planned_trials=not is_begun)
        # A check expects to use its budget. A run does so only once it has a suspect.
        if plan.config.kind == "run" and not is_begun:
            return price(work).model_copy(update={"trials_to_follow_up": len(chosen)})
        budget = plan.config.edit.budget if plan.config.edit else None
        planned = budget or work.planned + len(chosen)
        return price(replace(work, planned=planned, to_attempt=work.to_attempt + chosen))

    def _identify_servers(self) -> None:
        """Find out which models answer.

        This comes before the cost is confirmed, since another model needs all its trials.
        """
        for name, asked in self._plans.items():
            plan = self._runner.servers.identified(asked, judges_only=bool(self._regrade))
            if plan is not asked:
                self._take(name, asked, plan)

    def _execute(self, plan: Plan, instead: Sequence[Trial] = ()) -> Outcome:
        """Run a plan.

        If the first answer rules out the reuse that was priced, the rest is confirmed anew.
        """
        outcome = self._execute_as_priced(plan, instead)
        if not outcome.not_reused:
            return outcome
        self.say(
            f"The model or the harness has changed, so {outcome.not_reused:,} earlier trials "
            "cannot be reused."
        )
        self._runner.terminal.confirm([self._estimate(plan, instead)])
        return self._execute_as_priced(plan, instead)

    def _execute_as_priced(self, plan: Plan, instead: Sequence[Trial]) -> Outcome:
        with self.db.holding(plan.experiment.id, self.say):
            return self._execute_held(plan, instead)

    def _execute_held(
        self, plan: Plan, instead: Sequence[Trial], searcher: Searcher | None = None
    ) -> Outcome:
        db = self.db
        experiment = plan.experiment
        work = self._pending(plan, instead)
        stored = work.planned - len(work.to_attempt) - len(work.to_reuse)
        if work.to_reuse:
            self.say(f"Reusing {len(work.to_reuse):,} trials of earlier runs; --fresh would not.")
            # With no call to come, or some made, no answer could tell more about the model.
            if not work.to_attempt or own_maker(db, experiment.id):
                reuse(db, plan, work.to_reuse)
                work = self._pending(plan, instead)
        stopper = self._stopper(plan)
        work = replace(work, to_attempt=list(filter(stopper.is_needed, work.to_attempt)))
        if work.to_attempt:
            require_todays_terms(experiment)
        if work and not self.options.cluster:
            hosts = self._runner.hosts
            image = self.options.image
            check_machine(plan, hosts, image, self.say, agents=bool(work.to_attempt))
        begun = begin_execution(db, plan)
        frozen = plan_by_id(db, plan.id)
        if not work:
            return Outcome(frozen)
        if plan.config.stop_early and work.to_attempt:
            put_fact(db, experiment.id, NOT_REUSABLE, "yes")
        called = plan.models if work.to_attempt else plan.config.judges
        if any(price_of(model) is None for model in called):
            put_fact(db, experiment.id, UNPRICED, "yes")
        # Confirmations and an ablation's stages go on even when nothing interrupted them.
        if stored and not instead and plan.config.kind != "ablation":
            self.say(f"Resuming experiment {experiment.id}: {stored} trials are stored.")
            if not work.to_attempt:
                self.say("Only their grading is left, so no task is given to the model again.")
        most = self._runner.concurrency(experiment.setup.model, arms=len(experiment.arms))
        execution = Execution(db, plan, begun, most, threading.Event(), threading.Event())
        try:
            work = work.heaviest_first(self._sizes[plan.id])
            return self._work(execution, frozen, work, stopper, searcher)
        except Halt as halt:
            return Outcome(frozen, str(halt), halted=True)
        except InputError as error:
            if not isinstance(error, StoreError):
                fail_execution(db, begun)
            if isinstance(error, NoToolsError):
                return Outcome(frozen, no_tools=error)
            raise
        except KeyboardInterrupt:
            self.say(f"Interrupted. {db.path} keeps the trials; run it again to go on.")
            raise
        finally:
            execution.stop.set()

    def _work(
        self,
        execution: Execution,
        frozen: FrozenPlan,
        work: Pending,
        stopper: Stopper,
        searcher: Searcher | None,
    ) -> Outcome:
        options = self.options
        experiment = execution.plan.experiment.id
        own = (plan.experiment.id for plan in self._plans.values())
        others = [*self._sharing_cap, *own, SERVERS_ACCOUNT]
        ledger = StoredLedger(
            self.db, experiment, options.max_cost, options.shard, execution.stop, others
        )
        # A CPU takes minutes over a long prompt, and a flex call waits in a queue.
        slow = options.flex or any(model.provider == "local" for model in execution.plan.models)
        total = len(work) + (2 * searcher.pairs_left if searcher else 0)
        progress = Progress(total, options.call_timeout, self.say, self._runner.terminal.bar, slow)
        reasoning_tokens = options.reasoning_tokens
        frozen_allowance = execution.plan.experiment.setup.reasoning_tokens
        if options.plan and frozen_allowance is not None:
            reasoning_tokens = frozen_allowance
        rules = CallRules(
            ledger, options.retries, execution.stop, progress.report, reasoning_tokens
        )

        def tick() -> None:
            self.db.sync()
            progress.spent = ledger.spent
            progress.refresh()

        connections = Connections(self._runner.hosts.endpoint, execution.concurrency)
        note_server = partial(self._runner.servers.note, execution.plan, connections)
        execution = replace(execution, note_server=note_server)
        with self._executor(connections, rules, execution.concurrency) as executor:
            broken = self._broken_tasks(execution, work, executor)
            body_only = bool(work.to_attempt) and is_body_only(
                self.db, execution.plan, executor, self._runner.warn
            )
            loop = Loop(
                replace(execution, body_only=body_only), executor, progress, stopper, searcher
            )
            with progress, signals_set(execution.interrupted, execution.stop):
                loop.run(work, broken, tick)
        if execution.interrupted.is_set():
            raise KeyboardInterrupt
        connections.close()
        is_decided = stopper.decided and not searcher
        if loop.halt and not (is_decided and isinstance(loop.halt, Halt)):
            raise loop.halt
        if not loop.lost:
            return Outcome(frozen, not_reused=loop.not_reused)
        tasks = english(named_tasks(loop.lost))
        last_fault = list(loop.lost.values())[-1]
        count = progress.lost + loop.given_up
        lost = "1 trial was lost" if count == 1 else f"{count} trials were lost"
        incomplete = f"{lost}, in {tasks}; the last to {last_fault}"
        return Outcome(frozen, incomplete, not_reused=loop.not_reused)

    def _broken_tasks(
        self, execution: Execution, work: Pending, executor: Executor
    ) -> dict[str, str]:
        experiment = execution.plan.experiment
        at_once = execution.concurrency
        if not self.options.cluster:
            at_once = min(at_once, os.cpu_count() or 1)
        broken = broken_graders(experiment, work.tasks, executor, at_once)
        for why in dict.fromkeys(broken.values()):
            tasks = [task for task, problem in broken.items() if problem == why]
            problem = f"{english(named_tasks(tasks))} cannot be graded: {why}"
            # A redo must not give up the old trials for none.
            if len(broken) == len(experiment.tasks) or work.to_replace:
                raise InputError(problem)
            self._runner.warn(f"warning: {problem}")
        return broken

    def _executor(
        self, connections: Connections, rules: CallRules, concurrency: int
    ) -> AbstractContextManager[Executor]:
        if self.options.cluster:
            from upliftbench.runner.executors.dask import dask_executor

            return dask_executor(
                self.options.cluster,
                rules,
                self.options.call_timeout,
                concurrency,
                self.options.flex,
            )
        return nullcontext(ThreadExecutor(Services(connections, rules)))
