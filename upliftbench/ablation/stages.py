"""Run the trials of an ablation. Each version of the skill is a small plan of its own.

What is asked for follows from the trials before it. So the same command asks for the same trials
again, and pays only from where it had stopped.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from upliftbench.analysis.stored import stored_card, stored_results
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.batch import Batch
from upliftbench.runner.estimate import writing_minutes
from upliftbench.runner.wording import with_wording
from upliftbench.spec.errors import IncompleteRunError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Arm, Experiment, Payload, Plan, Trial, blocks
from upliftbench.spec.protocol import MAX_LOST_SHARE
from upliftbench.spec.records import TrialResult
from upliftbench.spec.search import CHOSEN_AFTER, Bet
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.tier1 import Edit, Tier1
from upliftbench.stats.bootstrap import Floats
from upliftbench.store.ledger import spending
from upliftbench.store.plans import TAKES_TOOLS, freeze, get_fact, put_fact
from upliftbench.store.trials import add_bets, bets_of

# A stage after the screen may lose this share, since a lost trial only counts against a finding.
MOST_LOST = 0.5


class WouldSpend(Exception):
    """A dry run ends here, with the most that is left to pay."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate


class Stages:
    """Runs versions of the skill of `base`, which is the screen's plan, under one cost cap."""

    def __init__(self, runner: Runner, base: Plan, most_trials: int, *, dry_run: bool) -> None:
        self._runner = runner
        self._dry_run = dry_run
        self._may_spend = False
        self.base = self._on_its_server(base)
        self.most_trials = most_trials
        self._results: dict[str, dict[Trial, TrialResult]] = {}
        self._pairs: Counter[str] = Counter()
        self._announced: set[str] = set()

    @property
    def trials(self) -> list[TrialResult]:
        return [trial for own in self._results.values() for trial in own.values()]

    @property
    def spent(self) -> float:
        return round(sum(spending(self._runner.db, name).usd for name in self._results), 6)

    def plan(self, skills: Mapping[str, Skill], tasks: Sequence[LoadedTask], repeats: int) -> Plan:
        base = self.base.experiment
        arms = {name: Arm(name, Payload((skill,))) for name, skill in skills.items()}
        taskset = replace(base.taskset, tasks=tuple(tasks), locked=False)
        config = self.base.config.model_copy(update={"repeats": repeats, "sections": ()})
        experiment = with_wording(Experiment(base.setup, arms, taskset))
        return self._on_its_server(Plan(experiment, config))

    def _on_its_server(self, plan: Plan) -> Plan:
        """Return the plan for the models that answer at its addresses.

        A batch would see to this, but a stage that is done never reaches one.
        """
        servers = self._runner.servers
        return servers.as_known(plan) if self._dry_run else servers.identified(plan)

    def scores(self, plan: Plan, doing: str) -> dict[str, Floats]:
        """Run a plan's own trials, and give the scores of each arm by task and repeat."""
        experiment = plan.experiment
        is_screen = experiment.id == self.base.experiment.id
        trials = [trial for block in blocks(plan) for trial in block]
        scores = self._run(plan, trials, doing, MAX_LOST_SHARE if is_screen else MOST_LOST)
        repeats = range(1, plan.config.repeats + 1)
        return {
            arm: np.array([[scores[Trial(x, arm, n)] for n in repeats] for x in experiment.tasks])
            for arm in experiment.arms
        }

    def pairs(self, plan: Plan, tasks: Sequence[str], doing: str) -> Floats:
        """Run a fresh pair for each task, and return the first arm's score minus the second's.

        They are chosen pairs, so each has its neutral sentence and counts in no card.
        """
        db = self._runner.db
        experiment = plan.experiment
        first, second = experiment.arms
        start = CHOSEN_AFTER + self._pairs[experiment.id] + 1
        self._pairs[experiment.id] += len(tasks)
        # The stakes are worked out again from the scores, so none needs to be stored.
        bets = [Bet(repeat, task, 0) for repeat, task in enumerate(tasks, start)]
        known = {bet.repeat for bet in bets_of(db, experiment.id)}
        add_bets(db, experiment.id, [bet for bet in bets if bet.repeat not in known])
        trials = [Trial(bet.task, arm, bet.repeat) for bet in bets for arm in (first, second)]
        scores = self._run(plan, trials, doing, MOST_LOST)
        both = np.array([scores[trial] for trial in trials]).reshape(-1, 2)
        gaps: Floats = both[:, 0] - both[:, 1]
        return gaps

    def edit(self, plan: Plan, edit: Edit, doing: str) -> tuple[Tier1, list[TrialResult]]:
        """Run a plan as `run --against` would, with its search for a broken task."""
        db = self._runner.db
        plan = replace(plan, config=plan.config.model_copy(update={"edit": edit}))
        results = self._results.setdefault(plan.experiment.id, {})
        batch = Batch(self._runner, {0: plan}, sharing_cap=[*self._results], warn=False)
        estimate = batch.estimates[0]
        is_due = estimate.trials_to_run or estimate.trials_to_grade
        if is_due and (incomplete := self._execute(batch, plan, doing).incomplete):
            raise IncompleteRunError(incomplete)
        card, trials = stored_card(db, freeze(db, plan))
        results.update((Trial(one.task, one.arm, one.repeat), one) for one in trials)
        assert card.tier1
        return card.tier1, trials

    def _run(
        self, plan: Plan, trials: Sequence[Trial], doing: str, may_lose: float
    ) -> dict[Trial, float]:
        """Run these trials unless that is done, and return their scores, with NaN for a lost one.

        It is done once most of them count. Retrying the rest would change what was chosen from
        them, and so pay for that again.
        """
        db = self._runner.db
        frozen = freeze(db, plan)
        results = self._results.setdefault(frozen.experiment, {})
        wanted = set(trials)

        def is_done() -> bool:
            for one in stored_results(db, frozen, with_chosen=True):
                if (trial := Trial(one.task, one.arm, one.repeat)) in wanted:
                    results[trial] = one
            lost = sum(results[trial].score is None for trial in wanted & results.keys())
            return wanted <= results.keys() and lost <= may_lose * len(wanted)

        if not is_done():
            is_screen = frozen.experiment == self.base.experiment.id
            batch = Batch(
                self._runner, {0: plan}, sharing_cap=[*self._results], trials=trials, warn=is_screen
            )
            outcome = self._execute(batch, plan, doing)
            if not is_done() or outcome.halted:
                raise IncompleteRunError(outcome.incomplete or "some trials are missing")
        scores = {trial: results[trial].score for trial in trials}
        return {trial: np.nan if score is None else score for trial, score in scores.items()}

    def _execute(self, batch: Batch[int], plan: Plan, doing: str) -> Outcome:
        db = self._runner.db
        self._before_spending(batch.estimates[0])
        learnt = (get_fact(db, experiment, TAKES_TOOLS) for experiment in self._results)
        if takes_tools := next(filter(None, learnt), None):
            put_fact(db, plan.experiment.id, TAKES_TOOLS, takes_tools)
        # A version is tried a few trials at a time, and announced only once.
        if doing not in self._announced:
            self._announced.add(doing)
            done = f"{len(self.trials):,} of at most {self.most_trials:,} trials are done"
            self._runner.say(f"{doing} ({done})")
        return batch.run(confirm=False)[0]

    def _before_spending(self, stage: Estimate) -> None:
        """Confirm the cost once, for all the trials that may be left, at the next stage's price."""
        if self._may_spend:
            return
        done = len(self.trials)
        left = max(self.most_trials - done, stage.trials_to_run)
        times = left / stage.trials_to_run if stage.trials_to_run else 1
        counts = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")
        tokens = {name: round(getattr(stage, name) * times) for name in counts}
        model = self.base.experiment.setup.model
        most = stage.model_copy(
            update={
                **tokens,
                "writing_minutes": writing_minutes(model, tokens["output_tokens"]),
                "trials": done + left,
                "trials_to_run": left,
                "cost_usd": None if stage.cost_usd is None else round(stage.cost_usd * times, 6),
            }
        )
        if self._dry_run:
            raise WouldSpend(most)
        self._runner.terminal.confirm([most])
        self._may_spend = True
