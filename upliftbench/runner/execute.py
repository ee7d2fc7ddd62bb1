"""Execute one frozen plan: reuse what earlier runs have, and hand the rest to the loop."""

import os
import threading
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial

from upliftbench.analysis.early_stopping import Stopper
from upliftbench.analysis.stored import (
    named_tasks,
    stored_results,
)
from upliftbench.models.caller import CallRules
from upliftbench.models.faults import Halt
from upliftbench.models.prices import price_of
from upliftbench.render.labels import english
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.executors import Connections, Executor, ThreadExecutor
from upliftbench.runner.grader_tests import broken_graders
from upliftbench.runner.loop import Execution, Loop, signals_set
from upliftbench.runner.pending import Pending, Regrade, pending
from upliftbench.runner.progress import Progress
from upliftbench.runner.refusals import (
    PromptSizes,
    check_machine,
    require_todays_terms,
)
from upliftbench.runner.searching import Searcher
from upliftbench.runner.tool_support import NoToolsError, is_body_only
from upliftbench.runner.trial import Services
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.options import RunOptions
from upliftbench.store.database import Database, StoreError
from upliftbench.store.ledger import StoredLedger
from upliftbench.store.plans import (
    NOT_REUSABLE,
    UNPRICED,
    begin_execution,
    fail_execution,
    plan_by_id,
    put_fact,
)
from upliftbench.store.reuse import own_maker, reuse


@dataclass(frozen=True)
class CheckedPlan:
    """A plan that has passed its checks, with the sizes of its prompts and what to do again."""

    plan: Plan
    sizes: PromptSizes
    regrade: Regrade | None
    redo: Collection[str]

    def pending(self, runner: Runner, instead: Sequence[Trial]) -> Pending:
        shard = runner.options.shard
        return pending(
            runner.db, self.plan, shard, regrade=self.regrade, redo=self.redo, instead=instead
        )


def stopper_of(db: Database, plan: Plan) -> Stopper:
    if not plan.config.stop_early:
        return Stopper(plan, ())
    return Stopper(plan, stored_results(db, plan_by_id(db, plan.id)))


def execute(
    runner: Runner,
    checked: CheckedPlan,
    sharing_cap: Sequence[str],
    instead: Sequence[Trial],
    searcher: Searcher | None = None,
) -> Outcome:
    """Do what is left of a plan, or of the trials in `instead`. The caller holds its lock.

    What the experiments and accounts in `sharing_cap` have spent counts toward --max-cost.
    """
    db = runner.db
    plan = checked.plan
    experiment = plan.experiment
    work = checked.pending(runner, instead)
    stored = work.planned - len(work.to_attempt) - len(work.to_reuse)
    if work.to_reuse:
        runner.say(f"Reusing {len(work.to_reuse):,} trials of earlier runs; --fresh would not.")
        # Reuse waits for a first answer to name the model, unless one has or no call is to come.
        if not work.to_attempt or own_maker(db, experiment.id):
            reuse(db, plan, work.to_reuse)
            work = checked.pending(runner, instead)
    stopper = stopper_of(db, plan)
    work = replace(work, to_attempt=list(filter(stopper.is_needed, work.to_attempt)))
    if work.to_attempt:
        require_todays_terms(experiment)
    if work and not runner.options.cluster:
        image = runner.options.image
        check_machine(plan, runner.hosts, image, runner.say, agents=bool(work.to_attempt))
    begun = begin_execution(db, plan)
    frozen = plan_by_id(db, plan.id)
    if not work:
        return Outcome(frozen)
    _note_facts(db, plan, work)
    # Confirmations and an ablation's stages go on even when nothing interrupted them.
    if stored and not instead and plan.config.kind != "ablation":
        runner.say(f"Resuming experiment {experiment.id}: {stored} trials are stored.")
        if not work.to_attempt:
            runner.say("Only their grading is left, so no task is given to the model again.")
    most = runner.concurrency(experiment.setup.model, arms=len(experiment.arms))
    execution = Execution(db, plan, begun, most, threading.Event(), threading.Event())
    try:
        work = work.heaviest_first(checked.sizes)
        loop = _run_loop(runner, execution, work, sharing_cap, stopper, searcher)
        is_decided = stopper.decided and not searcher
        if loop.halt and not (is_decided and isinstance(loop.halt, Halt)):
            raise loop.halt
        return Outcome(frozen, _losses_in_words(loop), not_reused=loop.not_reused)
    except Halt as halt:
        return Outcome(frozen, str(halt), halted=True)
    except InputError as error:
        if not isinstance(error, StoreError):
            fail_execution(db, begun)
        if isinstance(error, NoToolsError):
            return Outcome(frozen, no_tools=error)
        raise
    except KeyboardInterrupt:
        runner.say(f"Interrupted. {db.path} keeps the trials; run it again to go on.")
        raise
    finally:
        execution.stop.set()


def _note_facts(db: Database, plan: Plan, work: Pending) -> None:
    if plan.config.stop_early and work.to_attempt:
        put_fact(db, plan.experiment.id, NOT_REUSABLE, "yes")
    called = plan.models if work.to_attempt else plan.config.judges
    if any(price_of(model) is None for model in called):
        put_fact(db, plan.experiment.id, UNPRICED, "yes")


def _run_loop(
    runner: Runner,
    execution: Execution,
    work: Pending,
    sharing_cap: Sequence[str],
    stopper: Stopper,
    searcher: Searcher | None,
) -> Loop:
    """Set up the ledger, the progress display and the executor, and run the loop to its end."""
    options = runner.options
    db = runner.db
    plan = execution.plan
    ledger = StoredLedger(
        db, plan.experiment.id, options.max_cost, options.shard, execution.stop, sharing_cap
    )
    # A CPU takes minutes over a long prompt, and a flex call waits in a queue.
    slow = options.flex or any(model.provider == "local" for model in plan.models)
    total = len(work) + (2 * searcher.pairs_left if searcher else 0)
    progress = Progress(total, options.call_timeout, runner.say, runner.terminal.bar, slow)
    reasoning_tokens = options.reasoning_tokens
    frozen_allowance = plan.experiment.setup.reasoning_tokens
    if options.plan and frozen_allowance is not None:
        reasoning_tokens = frozen_allowance
    rules = CallRules(ledger, options.retries, execution.stop, progress.report, reasoning_tokens)

    def tick() -> None:
        db.sync()
        progress.spent = ledger.spent
        progress.refresh()

    connections = Connections(runner.hosts.endpoint, execution.concurrency)
    execution = replace(execution, note_server=partial(runner.servers.note, plan, connections))
    with _executor(options, connections, rules, execution.concurrency) as executor:
        broken = _broken_tasks(runner, execution, work, executor)
        body_only = bool(work.to_attempt) and is_body_only(db, plan, executor, runner.warn)
        loop = Loop(replace(execution, body_only=body_only), executor, progress, stopper, searcher)
        with progress, signals_set(execution.interrupted, execution.stop):
            loop.run(work, broken, tick)
    if execution.interrupted.is_set():
        raise KeyboardInterrupt
    connections.close()
    return loop


def _executor(
    options: RunOptions, connections: Connections, rules: CallRules, concurrency: int
) -> AbstractContextManager[Executor]:
    if options.cluster:
        from upliftbench.runner.executors.dask import dask_executor

        return dask_executor(
            options.cluster, rules, options.call_timeout, concurrency, options.flex
        )
    return nullcontext(ThreadExecutor(Services(connections, rules)))


def _broken_tasks(
    runner: Runner, execution: Execution, work: Pending, executor: Executor
) -> dict[str, str]:
    experiment = execution.plan.experiment
    at_once = execution.concurrency
    if not runner.options.cluster:
        at_once = min(at_once, os.cpu_count() or 1)
    broken = broken_graders(experiment, work.tasks, executor, at_once)
    for why in dict.fromkeys(broken.values()):
        tasks = [task for task, problem in broken.items() if problem == why]
        problem = f"{english(named_tasks(tasks))} cannot be graded: {why}"
        # A redo must not give up the old trials when it can make no new ones.
        if len(broken) == len(experiment.tasks) or work.to_replace:
            raise InputError(problem)
        runner.warn(f"warning: {problem}")
    return broken


def _losses_in_words(loop: Loop) -> str | None:
    if not loop.lost:
        return None
    tasks = english(named_tasks(loop.lost))
    last_fault = list(loop.lost.values())[-1]
    lost = "1 trial was lost" if loop.trials_lost == 1 else f"{loop.trials_lost} trials were lost"
    return f"{lost}, in {tasks}; the last to {last_fault}"
