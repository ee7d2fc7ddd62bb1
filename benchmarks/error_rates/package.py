"""How often a package's run names its one harmful skill, and how often it names another."""

import numpy as np

from benchmarks.error_rates.populations import middling, mostly_settled, percent
from upliftbench.analysis.package import BLOCKS_A_LOOK, harm_of
from upliftbench.spec.tier1 import Screen

RUNS = 400
TASKS, SCREEN = 3, Screen(repeats=3, skills=100)
HARMLESS = {
    "Mostly settled": mostly_settled,
    "Beta(2, 2)": middling,
    "Coin flips": lambda _, shape: np.full(shape, 0.5),
}
# Pass rates with the placebo, and with the skill.
HARMFUL = ((1, 0), (0.9, 0.1), (0.9, 0.4), (0.8, 0.5))


def follow(rng, placebo, treatment):
    """Return whether a harm is confirmed, and the fresh blocks that it took."""

    def rounds(n):
        return 1.0 * (rng.random((n, TASKS)) < placebo) - (rng.random((n, TASKS)) < treatment)

    losses = rounds(SCREEN.repeats)
    while (harm := harm_of(losses, SCREEN)) == "suspected":
        losses = np.r_[losses, rounds(BLOCKS_A_LOOK // TASKS)]
    return harm == "confirmed", losses.size - TASKS * SCREEN.repeats


def harmless(draw, runs=RUNS):
    """Return the share of runs with any false "hurts", and the further trials."""
    rng = np.random.default_rng(0)
    rates = draw(rng, (runs, SCREEN.skills, TASKS))
    found = np.array([[follow(rng, own, own) for own in run] for run in rates])
    return found[..., 0].any(axis=1).mean(), 2 * found[..., 1].mean() / (3 * TASKS * SCREEN.repeats)


def named(placebo, treatment, runs=RUNS):
    rng = np.random.default_rng(0)
    return np.mean([follow(rng, placebo, treatment)[0] for _ in range(runs)])


def tables():
    yield [
        ["Harmless skills", 'Runs with a false "hurts"', "Further trials"],
        *([name, *map(percent, harmless(draw))] for name, draw in HARMLESS.items()),
    ]
    yield [
        ["A harmful skill's passes", *(f"{a:.0%} → {b:.0%}" for a, b in HARMFUL)],
        ["Named", *(percent(named(*rates)) for rates in HARMFUL)],
    ]
