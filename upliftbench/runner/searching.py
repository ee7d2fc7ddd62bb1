"""Hand the loop the pairs that the search for a broken task chooses, one batch at a time."""

from itertools import cycle, islice

from upliftbench.analysis.broken import TaskSearch, edited_tasks, most_pairs, rounds_of
from upliftbench.analysis.stored import skills_of, stored_results
from upliftbench.runner.hints import hints_for
from upliftbench.runner.pending import Pending, pending
from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.search import CHOSEN_AFTER, Bet
from upliftbench.stats.search import PAIRS_ON_ONE_TASK
from upliftbench.store.database import Database
from upliftbench.store.plans import plan_by_id
from upliftbench.store.trials import add_bets, bets_of

RETRIES = 2
# With fewer batches than this, a search could not follow up what it learns.
FEWEST_BATCHES = 12


def batch_size(concurrency: int, budget: int) -> int:
    """Return how many pairs to launch together. `budget` is the most pairs of the search."""
    return max(1, min(concurrency // 2, max(PAIRS_ON_ONE_TASK, budget // FEWEST_BATCHES)))


class Searcher:
    """Runs the search of a plan that has an edit. Each stake is stored before its pair starts."""

    def __init__(self, db: Database, plan: Plan, concurrency: int) -> None:
        assert plan.config.edit
        self._db = db
        self._plan = plan
        self._edit = plan.config.edit
        self._frozen = plan_by_id(db, plan.id)
        self._skills = skills_of(db, self._frozen, ()).tasks
        self._groups = edited_tasks(self._edit, self._skills, plan.experiment.tasks)
        self._stored = stored_results(db, self._frozen, with_chosen=True)
        repeats = max(plan.config.repeats, rounds_of(self._stored, self._edit))
        self._budget = most_pairs(self._edit, self._groups, repeats)
        self._batch_size = batch_size(concurrency, self._budget)
        self._scores = {Trial(t.task, t.arm, t.repeat): t.score for t in self._stored}
        # A resumed search first finishes the pairs that it had launched.
        self._launched = bets_of(db, plan.experiment.id)
        self._bets_made = len(self._launched)
        self._retries = RETRIES + 1
        self._search: TaskSearch | None = None

    def _trials_of(self, bet: Bet) -> list[Trial]:
        arms = (self._edit.against, TREATMENT)
        return [
            Trial(bet.task, arm, bet.repeat) for arm in (arms if bet.repeat % 2 else arms[::-1])
        ]

    @property
    def _unscored(self) -> list[Trial]:
        trials = (trial for bet in self._launched for trial in self._trials_of(bet))
        return [trial for trial in trials if self._scores.get(trial) is None]

    @property
    def pairs_left(self) -> int:
        return max(0, self._budget - self._bets_made)

    def most_to_come(self, *, after_planned_trials: bool) -> list[Trial]:
        """Return as many sample trials as the search may still run, so that they can be priced."""
        pairs = self.pairs_left
        if not after_planned_trials:
            search = TaskSearch(self._stored, self._edit, self._skills)
            goes_on = search.is_open or search.next_pairs(1, gated=self._plan.config.gated)
            pairs = pairs if goes_on else 0
        tasks = islice(cycle(task for group in self._groups for task in group), pairs)
        bets = (Bet(CHOSEN_AFTER + 1, task, 0) for task in tasks)
        unscored = self._unscored
        launched = pending(self._db, self._plan, instead=unscored).to_attempt if unscored else []
        return launched + [trial for bet in bets for trial in self._trials_of(bet)]

    def add(self, trial: Trial, score: float | None) -> None:
        self._scores[trial] = score

    @property
    def is_open(self) -> bool:
        return not self._search or self._search.is_open

    def next_batch(self) -> Pending:
        """Return what to do next, once nothing is running. The search ends when that is nothing."""
        if self._retries and (unscored := self._unscored):
            self._retries -= 1
            return pending(self._db, self._plan, instead=unscored)
        chosen = self._settled().next_pairs(self._batch_size, gated=self._plan.config.gated)
        first = CHOSEN_AFTER + self._bets_made + 1
        self._launched = [Bet(repeat, *pair) for repeat, pair in enumerate(chosen, first)]
        self._bets_made += len(chosen)
        self._retries = RETRIES
        add_bets(self._db, self._plan.experiment.id, self._launched)
        trials = [trial for bet in self._launched for trial in self._trials_of(bet)]
        return Pending(len(trials), trials, {})

    def _settled(self) -> TaskSearch:
        old_arm = self._edit.against
        if not self._search:
            results = stored_results(self._db, self._frozen, with_chosen=True)
            hints = hints_for(self._db, self._plan, old_arm)
            self._search = TaskSearch(results, self._edit, self._skills, hints)
            return self._search
        for bet in self._launched:
            old = self._scores.get(Trial(bet.task, old_arm, bet.repeat))
            new = self._scores.get(Trial(bet.task, TREATMENT, bet.repeat))
            self._search.settle(bet, (old, new))
        return self._search
