"""How often each 95% interval holds the true uplift."""

import numpy as np

from benchmarks.error_rates.populations import POPULATIONS, WEAK_SPOT, blocks, percent
from benchmarks.error_rates.tails import bayesian_covers, percentile_covers

RUNS = 4000
SIZES = (5, 12, 30, 100)
REPEATS = (1, 5)
NAMES = ("ci95", "ci95_percentile", "ci95_these_tasks")


def coverage(population, n_tasks, repeats, runs=RUNS):
    """Return the coverage of ci95, ci95_percentile and ci95_these_tasks."""
    draw, truth = population
    rng = np.random.default_rng([n_tasks, repeats])
    placebo, treatment = draw(rng, (runs, n_tasks))
    differences = blocks(rng, placebo, treatment, repeats)
    totals = differences.sum(axis=2)
    on_these = (treatment - placebo).mean(axis=1)
    return (
        bayesian_covers(totals, repeats, truth).mean(),
        percentile_covers(totals, repeats, truth).mean(),
        bayesian_covers(differences.reshape(runs, -1), 1, on_these).mean(),
    )


def _worst(population, n_tasks):
    return np.min([coverage(population, n_tasks, repeats) for repeats in REPEATS], axis=0)


def tables():
    by_size = [[_worst(population, n) for population in POPULATIONS.values()] for n in SIZES]
    worst = dict(zip(POPULATIONS, zip(*by_size, strict=True), strict=True))
    sizes = [f"{n} tasks" for n in SIZES]
    yield [
        ["Population", *sizes],
        *(
            [name, *(f"{percent(a)} ({percent(b)})" for a, b, _ in row)]
            for name, row in worst.items()
        ),
    ]
    lowest = np.min(list(worst.values()), axis=0).T
    yield [
        ["Worst population", *sizes],
        *([f"`{name}`", *map(percent, row)] for name, row in zip(NAMES, lowest, strict=True)),
    ]
    yield weak_spot()


def weak_spot():
    weak = (12, 30, 31, 32, 36, 48, 100)
    shares = np.transpose([coverage(WEAK_SPOT, n, 1) for n in weak])
    return [
        ["7% always flip", *(f"{n} tasks" for n in weak)],
        *([f"`{name}`", *map(percent, row)] for name, row in zip(NAMES[:2], shares, strict=False)),
    ]
