"""False alarms and savings of --stop-early, which looks after every block."""

import numpy as np

from benchmarks.error_rates import populations as p
from upliftbench.analysis.early_stopping import BETS
from upliftbench.stats.betting import log_payoffs, rejects

RUNS = 10_000
PLANS = ((10, 20), (30, 5), (100, 3), (300, 1))
VERDICTS = np.array(["helps", "hurts", "no-effect", "inconclusive"])


def mirrored(rng, shape):
    """Each task has a partner with the opposite effect."""
    one, other = p.unrelated(rng, (shape[0], shape[1] // 2))
    return np.c_[one, other], np.c_[other, one]


def fixed(*pattern):
    """Tasks take their (placebo, treatment) rates from the pattern in turn."""

    def draw(rng, shape):
        rates = np.resize(np.array(pattern, dtype=float), (shape[1], 2))
        return np.broadcast_to(rates[:, 0], shape), np.broadcast_to(rates[:, 1], shape)

    return draw


NO_EFFECT = {
    "Mostly settled": p.closing(p.mostly_settled, 0),
    "Beta(2, 2)": p.closing(p.middling, 0),
    "Coin flips": fixed((0.5, 0.5)),
    "Unrelated rates that cancel": mirrored,
    "Half gain 100, half lose 100": fixed((0, 1), (1, 0)),
    "Nine gain 10, one loses 90": fixed(*[(0, 0.1)] * 9, (0.9, 0)),
}
EFFECTS = {
    "The seven tasks (+35)": p.seven_tasks,
    "40% of headroom closed, Beta(2, 2) (+20)": p.closing(p.middling, 0.4),
    "40% of headroom closed, mostly settled (+11)": p.closing(p.mostly_settled, 0.4),
    "Every task always passes (0)": fixed((1, 1)),
}


def in_plan_order(rng, differences):
    return rng.permuted(differences, axis=1).transpose(0, 2, 1).reshape(len(differences), -1)


def task_by_task(rng, differences):
    tasks = rng.permuted(np.indices(differences.shape[:2])[1], axis=1)
    return np.take_along_axis(differences, tasks[..., None], axis=1).reshape(len(differences), -1)


def decisions(ordered):
    """Return each run's verdict and the blocks that it used, as `Monitor` would, for many runs."""
    wins, losses = (ordered == 1).cumsum(axis=1), (ordered == -1).cumsum(axis=1)
    size = ordered.shape[1] + 1
    # Wealth depends on the counts alone, so each state that occurs is worked out once.
    states, where = np.unique(
        (np.arange(1, size) * size + wins) * size + losses, return_inverse=True
    )
    seen, won, lost = np.unravel_index(states, (size, size, size))
    counts = np.c_[lost, seen - won - lost, won]
    gain, loss, no_loss, no_gain = (
        rejects(counts @ log_payoffs(sign * np.array([-1.0, 0, 1]), above)) for sign, above in BETS
    )
    codes = np.select([gain, loss, no_loss & no_gain], [0, 1, 2], 3)[where].reshape(ordered.shape)
    stop = np.where((codes < 3).any(axis=1), (codes < 3).argmax(axis=1), size - 2)
    return VERDICTS[codes[np.arange(len(codes)), stop]], stop + 1


def simulate(draw, n_tasks, repeats, runs=RUNS, order=in_plan_order):
    rng = np.random.default_rng([n_tasks, repeats])
    return decisions(order(rng, p.blocks(rng, *draw(rng, (runs, n_tasks)), repeats)))


def false_helps(draw, n_tasks, repeats, runs=RUNS, order=in_plan_order):
    return (simulate(draw, n_tasks, repeats, runs, order)[0] == "helps").mean()


def tables():
    yield [
        ["No true effect", *(f"{n} × {r}" for n, r in PLANS), "10 × 20, task by task"],
        *(
            [
                name,
                *(p.percent(false_helps(draw, *plan)) for plan in PLANS),
                p.percent(false_helps(draw, 10, 20, order=task_by_task)),
            ]
            for name, draw in NO_EFFECT.items()
        ),
    ]
    rows = [["Effect", "Decided", "Median share of trials", "Mean share"]]
    for name, draw in EFFECTS.items():
        verdicts, used = simulate(draw, 30, 5)
        shares = (verdicts != "inconclusive").mean(), np.median(used) / 150, used.mean() / 150
        rows.append([name, *map(p.percent, shares)])
    yield rows
