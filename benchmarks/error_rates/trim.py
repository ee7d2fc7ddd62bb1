"""How often `ablate --trim` writes a skill that breaks a task, and how much it takes out.

A trim is judged by the true rates. Every section has the same number of tokens.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.error_rates.ablation import POPULATIONS, TASKS, Simulator, ablated
from benchmarks.error_rates.check import searched
from benchmarks.error_rates.populations import percent
from upliftbench.ablation.ablator import LEAST_DEFAULT_TRIALS
from upliftbench.ablation.trim import lost_tasks, most_trials_of_the_last_test, trim_budget
from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.spec.protocol import DEFAULT_REPEATS
from upliftbench.stats.ablation import mean_gains
from upliftbench.stats.search import MARGIN
from upliftbench.stats.trim import LastTest, trim, why_kept

RUNS = 200


class Trials:
    """Runs the trials that a trim asks for on a simulated skill."""

    def __init__(self, simulator):
        self.simulator = simulator

    def kept(self, cut):
        return ~np.isin(np.arange(self.simulator.skill.sections), list(cut))

    def paired(self, cut, tasks):
        whole = self.simulator.masked(self.simulator.everything, tasks, 1)
        return (whole - self.simulator.masked(self.kept(cut), tasks, 1))[:, 0]

    def last_test(self, cut):
        simulator = self.simulator
        old, new = (simulator.rates(kept)[None] for kept in (simulator.everything, self.kept(cut)))
        steps = 10 if simulator.skill.graded else 1
        results, design = searched(simulator.rng, old, new, repeats=DEFAULT_REPEATS, steps=steps)
        simulator.trials += len(results)
        run = summarize(results, Design(edit=design.edit))
        lost = lost_tasks(run)
        return LastTest(lost is None, [int(task) for task in lost or ()], len(results))


class Outcome(NamedTuple):
    written: bool
    breaks: bool
    removed: float
    """The share that it took out, of the tokens that no task needs and the rules let go."""
    trials: int


def _share_removed(simulator, cut, kept_by_rule):
    """Return the share of the unneeded sections that were cut, leaving out those kept by rule.

    Of sections that say the same, all but one are unneeded.
    """
    skill = simulator.skill
    free = set(range(skill.sections)) - kept_by_rule
    spare = set(simulator.place.tolist()) - {simulator.place[section] for section in skill.in_use}
    could, did = len(spare & free), len(spare & cut)
    for ways in {ways for task in skill.needs for ways in task}:
        places = {simulator.place[section] for section in ways}
        could += min(len(places & free), len(places) - 1)
        did += min(len(places & cut), len(places) - 1)
    return did / could if could else np.nan


def simulate(skill, seed):
    simulator = Simulator(skill, np.random.default_rng(seed))
    whole, gains, found = ablated(simulator, LEAST_DEFAULT_TRIALS)
    before = simulator.trials
    kept = why_kept(found.findings, simulator.covers, whole.mean(axis=1), bool(skill.covers))
    groups = [frozenset([part]) for part in range(skill.sections) if part not in kept]
    trials = Trials(simulator)
    budget = trim_budget(TASKS, DEFAULT_REPEATS)
    last_test = most_trials_of_the_last_test(TASKS, DEFAULT_REPEATS)
    cut = trim(groups, mean_gains(gains), found.leads, trials, budget, last_test).cut
    losses = simulator.rates(simulator.everything) - simulator.rates(trials.kept(cut))
    by_rule = {part for part, reason in kept.items() if reason != "needed"}
    removed = _share_removed(simulator, cut, by_rule)
    return Outcome(bool(cut), losses.max() > MARGIN, removed, simulator.trials - before)


def rates(skill, runs=RUNS):
    """Return the mean of each part of the outcome. `breaks` counts only the written trims."""
    written, breaks, removed, trials = np.array([simulate(skill, n) for n in range(runs)]).T
    known = removed[~np.isnan(removed)]
    share = known.mean() if known.size else np.nan
    return written.mean(), breaks.sum() / max(written.sum(), 1), share, trials.mean()


def _figures(skill, runs):
    *shares, trials = rates(skill, runs)
    return [*map(percent, shares), round(trials)]


def tables(runs=RUNS):
    columns = ["Written", "Of those, break a task", "Removed", "Trials"]
    for title, covers in (("With no `covers`", None), ("With right `covers`", "right")):
        rows = (
            [name, *_figures(replace(skill, covers=covers), runs)]
            for name, skill in POPULATIONS.items()
        )
        yield [[title, *columns], *rows]
