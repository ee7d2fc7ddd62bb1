"""How often a run finds the uplift that `plan_power` says it finds in 80% of runs."""

import numpy as np

from benchmarks.error_rates import populations as p
from benchmarks.error_rates.stopping import decisions, in_plan_order
from benchmarks.error_rates.tails import bayesian_share_below
from upliftbench.analysis.power import plan_power
from upliftbench.spec.records import TrialResult

CALIBRATIONS, RUNS_EACH = 200, 20
CALIBRATION_REPEATS = 5
PLANS = ((12, 3, False), (20, 5, False), (30, 1, False), (30, 3, False), (100, 3, False))
STOP_EARLY = (30, 5, True)


def evenly(rng, placebo, share):
    return placebo + share * (1 - placebo)


def all_or_nothing(rng, placebo, share):
    return np.where(rng.random(placebo.shape) < share, 1, placebo)


# The rates, their mean, whether a calibration comes first, and how the uplift is spread.
CASES = {
    "Beta(2, 2), nothing known": (p.middling, 0.5, False, evenly),
    "Beta(2, 2), calibrated": (p.middling, 0.5, True, evenly),
    "Beta(½, ½), calibrated": (p.polarised, 0.5, True, evenly),
    "Mostly settled, calibrated": (p.mostly_settled, 0.725, True, evenly),
    "Beta(2, 2), calibrated; some tasks get all the gain": (p.middling, 0.5, True, all_or_nothing),
}


def _calibration(rng, rates):
    return [
        TrialResult(str(task), "baseline", repeat, float(rng.random() < rate))
        for task, rate in enumerate(rates)
        for repeat in range(1, CALIBRATION_REPEATS + 1)
    ]


def simulated_power(case, n_tasks, repeats, stop_early, calibrations=CALIBRATIONS):
    rates, mean, calibrated, spread = case
    rng = np.random.default_rng([n_tasks, repeats])
    shape = (RUNS_EACH, n_tasks)
    runs = []
    for _ in range(calibrations):
        tasks = rates(rng, n_tasks)
        earlier = _calibration(rng, tasks) if calibrated else []
        power = plan_power(n_tasks, repeats, earlier, stop_early=stop_early)
        if power.detectable_pp is None:
            continue
        placebo = np.broadcast_to(tasks, shape) if power.these_tasks else rates(rng, shape)
        headroom = 1 - (tasks.mean() if power.these_tasks else mean)
        treatment = spread(rng, placebo, min(1, power.detectable_pp / 100 / headroom))
        runs.append(p.blocks(rng, placebo, treatment, repeats))
    differences = np.concatenate(runs)
    if stop_early:
        return (decisions(in_plan_order(rng, differences))[0] == "helps").mean()
    if power.these_tasks:
        return (
            bayesian_share_below(differences.reshape(len(differences), -1), 1, 0) < 0.025
        ).mean()
    return (bayesian_share_below(differences.sum(axis=2), repeats, 0) < 0.025).mean()


def tables():
    plans = (*PLANS, STOP_EARLY)
    names = [f"{n} × {r}{', stop early' if early else ''}" for n, r, early in plans]
    yield [
        ["Tasks", *names],
        *(
            [name, *(p.percent(simulated_power(case, *plan)) for plan in plans)]
            for name, case in CASES.items()
        ),
    ]
    sizes = [plan_power(n, r, stop_early=early).detectable_pp for n, r, early in plans]
    yield [["Plan", *names], ["Points, nothing known", *sizes]]
