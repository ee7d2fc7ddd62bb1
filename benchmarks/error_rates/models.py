"""How often the interval for the change in uplift between two models holds the true change."""

import numpy as np

from benchmarks.error_rates.populations import percent
from upliftbench.spec.protocol import MIN_TASKS
from upliftbench.stats.intervals import change_in_uplift

RUNS = 500
SIZES = (10, 30)
REPEATS = 3
# Each task's pass rates are drawn from beta distributions: the new model's treatment and placebo,
# and then the old model's.
POPULATIONS = {
    "No change, middling rates": ([2, 1, 2, 1], [1, 2, 1, 2]),
    "The new model needs the skill less": ([4, 3, 4, 1], [1, 1, 1, 3]),
    "Most tasks always pass or always fail": ([0.3, 0.2, 0.3, 0.1], [0.1, 0.2, 0.2, 0.3]),
}
SIGNS = np.array([1, -1, -1, 1])


def coverage(alphas, betas, n_tasks, runs=RUNS):
    """Return how often the interval holds. With few tasks, it speaks of those tasks alone."""
    rng = np.random.default_rng(n_tasks)
    these_tasks = n_tasks < MIN_TASKS
    covered = 0
    for seed in range(runs):
        rates = rng.beta(alphas, betas, (n_tasks, 4))
        means = rates.mean(0) if these_tasks else np.divide(alphas, np.add(alphas, betas))
        scores = (rng.random((n_tasks, 4, REPEATS)) < rates[..., None]).astype(float).tolist()
        _, (low, high) = change_in_uplift(scores, seed=seed, these_tasks=these_tasks)
        covered += low <= means @ SIGNS <= high
    return covered / runs


def tables():
    yield [
        ["Population", *(f"{n} tasks" for n in SIZES)],
        *(
            [name, *(percent(coverage(*rates, n)) for n in SIZES)]
            for name, rates in POPULATIONS.items()
        ),
    ]
