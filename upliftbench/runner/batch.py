"""Run many plans under one cap: prepare them, confirm the cost, and execute each."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Generic, TypeVar

from upliftbench.analysis.package import to_confirm
from upliftbench.analysis.stored import (
    skills_of,
    stored_results,
)
from upliftbench.render.plain import listed
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.estimate import estimate
from upliftbench.runner.execute import CheckedPlan, execute, stopper_of
from upliftbench.runner.pending import Regrade
from upliftbench.runner.refusals import (
    PromptSizes,
    check_plan,
    prompt_sizes,
    require_price,
    require_todays_terms,
    why_no_more_trials,
)
from upliftbench.runner.searching import Searcher
from upliftbench.runner.servers import SERVERS_ACCOUNT
from upliftbench.runner.warnings import warnings_for
from upliftbench.spec.errors import InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Plan, Trial, blocks
from upliftbench.store.database import Database
from upliftbench.store.plans import (
    SCREENED,
    freeze,
    put_fact,
)

K = TypeVar("K")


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
        self._sizes: dict[str, PromptSizes] = {}  # by the plan's id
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
        """Whether a skill or task in doubt can get more trials. If not, the card names it.

        A shard sees too few trials to tell which are in doubt.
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

    def _checked(self, plan: Plan) -> CheckedPlan:
        return CheckedPlan(plan, self._sizes[plan.id], self._regrade, self._redo)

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
        """Freeze and price `plan`. It differs from `asked` where another model answers."""
        if self._redo and plan.experiment.id != asked.experiment.id:
            raise InputError(
                "another model answers at this run's address; give its `run` command again with "
                "the --base-url of its own server, and then this one"
            )
        freeze(self.db, plan)
        self._plans[name] = plan
        self._sizes[plan.id] = self._sizes[asked.id]
        self.estimates[name] = self._estimate(plan, self._trials)

    def _estimate(self, plan: Plan, instead: Sequence[Trial]) -> Estimate:
        work = self._checked(plan).pending(self._runner, instead)
        stopper = stopper_of(self.db, plan)
        if any(map(stopper.is_needed, work.to_attempt)):
            require_todays_terms(plan.experiment)
        price = partial(estimate, self.db, plan, sizes=self._sizes[plan.id], flex=self.options.flex)
        if instead or not self._is_searched(plan):
            return price(work)
        is_begun = not (work.to_attempt or work.to_reuse) or stopper.decided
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

        If the first answer shows that earlier trials cannot be reused, the user is asked again.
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
        own = (other.experiment.id for other in self._plans.values())
        sharing_cap = [*self._sharing_cap, *own, SERVERS_ACCOUNT]
        return execute(self._runner, self._checked(plan), sharing_cap, instead, searcher)
