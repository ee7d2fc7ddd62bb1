"""The intervals for graded scores: what they find, and how often they hold the truth.

GRADED_SCORES may name a JSON file of real scores: {TASK: {"with": [...], "without": [...]}}.
"""

import json
import os
from pathlib import Path

import numpy as np
from scipy.stats import binom

from benchmarks.error_rates.populations import percent
from upliftbench.analysis.pairing import Difference
from upliftbench.spec.protocol import PROTOCOL_VERSION

RUNS = 1000
PROTOCOLS = ("1.0.0", PROTOCOL_VERSION)


def real_tasks(path):
    listed = json.loads(Path(path).read_bytes()).values()
    return [np.array([task["with"], task["without"]]) for task in listed]


def gap_of(by_task, protocol=PROTOCOL_VERSION):
    """`by_task` holds each task's scores with the skill, and then without."""
    arms = ({n: dict(enumerate(task[arm])) for n, task in enumerate(by_task)} for arm in (0, 1))
    return Difference(*arms, range(len(by_task)), protocol)


def resampled(tasks, rng, n_tasks, repeats):
    """Return the scores, and the true gain on these tasks and on all."""
    chosen = [tasks[n] for n in rng.integers(len(tasks), size=n_tasks)]
    scores = [task[:, rng.integers(task.shape[1], size=repeats)] for task in chosen]
    return scores, _true_gain(chosen), _true_gain(tasks)


def _true_gain(tasks):
    return np.mean([(with_skill - without).mean() for with_skill, without in tasks])


def cancelled(gain):
    """The skill adds `gain` to the real scores without it, and zeros take all of that back."""

    def draw(tasks, rng, n_tasks, repeats):
        scores = []
        for n in rng.integers(len(tasks), size=n_tasks):
            plain = tasks[n][1] * (1 - gain)
            treated, control = rng.choice(plain, (2, repeats))
            survives = rng.random(repeats) < plain.mean() / (plain.mean() + gain)
            scores.append([(treated + gain) * survives, control])
        return scores, 0, 0

    return draw


def simulate(tasks, draw, n_tasks, repeats=3, protocol=PROTOCOL_VERSION, runs=RUNS):
    """Return how often these tasks show a gain, and the coverage for them and for their like."""
    rng = np.random.default_rng([n_tasks, repeats])
    rows = []
    for _ in range(runs):
        scores, on_these, on_all = draw(tasks, rng, n_tasks, repeats)
        gap = gap_of(scores, protocol)
        low, high = gap.interval_these_tasks
        like = gap.interval
        rows.append((low > 0, low <= on_these <= high, like.low <= on_all <= like.high))
    return np.mean(rows, axis=0)


def exact_coverage(usual, rare, share, n):
    """Each of n tasks has one of two pairs of scores, so every sample can be weighed."""
    truth = (1 - share) * np.subtract(*usual) + share * np.subtract(*rare)
    covered = np.zeros(2)
    for k in range(n + 1):
        chance = binom.pmf(k, n, share)
        if chance > 1e-4:
            gap = gap_of(np.array([rare] * k + [usual] * (n - k))[..., None])
            bounds = gap.interval_these_tasks, gap.interval
            covered += [chance * (low <= truth <= high) for low, high in bounds]
    return covered


# The usual pair of scores, with the skill and without, and then the rare one.
HARD = {
    "A steady 0.75, against 1 that sometimes scores 0": ((1, 0.75), (0, 0.75)),
    "A steady 0.5, against 0.6 that sometimes scores 0": ((0.6, 0.5), (0, 0.5)),
    "A tie at 0.8, where both scores sometimes flip, to 1 against 0": ((0.8, 0.8), (0, 1)),
    "A tie at 0.5, where both scores sometimes flip, to 1 against 0": ((0.5, 0.5), (0, 1)),
}


def worst(usual, rare):
    cases = [(share / 100, n) for share in range(2, 51, 2) for n in (3, 5, 9, 12, 20, 30, 100)]
    covered, share, n = min((exact_coverage(usual, rare, *case).min(), *case) for case in cases)
    return [percent(covered), f"{share:.0%}", str(n)]


def tables():
    if path := os.environ.get("GRADED_SCORES"):
        tasks = real_tasks(path)
        draws = {"Real scores": resampled}
        draws |= {f"A gain of {n} points, cancelled by zeros": cancelled(n / 100) for n in (10, 15)}
        found = (simulate(tasks, resampled, 3, protocol=version)[0] for version in PROTOCOLS)
        yield [
            ["3 × 3", "With pseudo-differences at ±1 (protocol 1)", "With these"],
            ["Finds the gain", *map(percent, found)],
        ]
        sizes = (3, 12, 30, 100)
        yield [
            ["Population", *(f"{n} tasks" for n in sizes)],
            *(
                [name, *(_both(*simulate(tasks, draw, n)[1:]) for n in sizes)]
                for name, draw in draws.items()
            ),
        ]
    yield [
        ["Without the skill, against with it", "Lowest coverage", "How often", "Blocks"],
        *([name, *worst(*pairs)] for name, pairs in HARD.items()),
    ]


def _both(these_tasks, like_these):
    return f"{percent(these_tasks)} ({percent(like_these)})"
