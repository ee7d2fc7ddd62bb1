"""How often `compare --fail-on not-shown-safe` passes a version."""

from bisect import bisect_left

import numpy as np
from scipy.stats import binom

from benchmarks.error_rates import populations as p
from upliftbench.analysis.edit import standing
from upliftbench.stats.intervals import two_runs_interval

RUNS = 400
MARGIN = 0.05
PLANS = ((20, 3), (40, 5), (100, 10))


def evenly(old):
    return old * (1 - MARGIN / old.mean())


def one_in_twenty(old):
    """Tasks break outright, the best first, until the margin is lost."""
    ranked = np.sort(old)[::-1]
    return np.clip(ranked.cumsum() - MARGIN * old.size, 0, ranked)[np.argsort(np.argsort(-old))]


def always(rng, n_tasks):
    return np.ones(n_tasks)


WORSE_BY_THE_MARGIN = {
    "Mostly settled; all slip": (p.mostly_settled, evenly),
    "Beta(2, 2); all slip": (p.middling, evenly),
    "Mostly settled; a few break": (p.mostly_settled, one_in_twenty),
}
UNCHANGED = {"Always passed": always, "Mostly settled": p.mostly_settled, "Beta(2, 2)": p.middling}


def passes(rates, edit, n_tasks, repeats, runs=RUNS):
    rng = np.random.default_rng([n_tasks, repeats])
    passed = 0
    for _ in range(runs):
        old = rates(rng, n_tasks)
        new_scores = 1.0 * (rng.random((n_tasks, repeats)) < edit(old)[:, None])
        old_scores = 1.0 * (rng.random((n_tasks, repeats)) < old[:, None])
        by_task = list(zip(new_scores.tolist(), old_scores.tolist(), strict=True))
        interval = two_runs_interval(by_task)
        passed += standing(interval, MARGIN) in ("safe", "better")
    return passed / runs


def worst_when_all_passed(failures):
    """Return the fewest trials at which so many new failures pass, and the chance of no more."""

    def safe(n):
        runs = [([0.0], [1.0])] * failures + [([1.0], [1.0])] * (n - failures)
        return standing(two_runs_interval(runs), MARGIN) == "safe"

    trials = 20 + bisect_left(range(20, 1000), True, key=safe)
    return trials, binom.cdf(failures, trials, MARGIN)


def tables():
    plans = [f"{n} × {r}" for n, r in PLANS]
    yield [
        ["Worse by the margin", *plans],
        *(
            [name, *(p.percent(passes(*case, *plan)) for plan in PLANS)]
            for name, case in WORSE_BY_THE_MARGIN.items()
        ),
    ]
    yield [
        ["Unchanged", *plans],
        *(
            [name, *(p.percent(passes(rates, np.copy, *plan, RUNS // 4)) for plan in PLANS)]
            for name, rates in UNCHANGED.items()
        ),
    ]
    failures = (0, 1, 2, 5, 10)
    trials, chances = zip(*map(worst_when_all_passed, failures), strict=True)
    yield [
        ["New failures", *failures],
        ["Trials needed to pass", *trials],
        ["Chance of passing", *map(p.percent, chances)],
    ]
