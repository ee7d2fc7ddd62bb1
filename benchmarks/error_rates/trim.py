"""How often `ablate --trim` writes a skill that breaks a task, and how much it takes out.

A trim is judged by the true rates. Every section has the same number of tokens.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.error_rates.ablation import POPULATIONS, TASKS, World, ablated
from benchmarks.error_rates.check import searched
from benchmarks.error_rates.populations import percent
from upliftbench.ablation.trim import lost_tasks, most_trials_of_the_last_test, trim_budget
from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.spec.protocol import DEFAULT_REPEATS
from upliftbench.stats.ablation import mean_gains
from upliftbench.stats.search import MARGIN
from upliftbench.stats.trim import LastTest, trim, why_kept

RUNS = 200


class Trials:
    def __init__(self, world):
        self.world = world

    def kept(self, cut):
        return ~np.isin(np.arange(self.world.skill.sections), list(cut))

    def paired(self, cut, tasks):
        whole = self.world.masked(self.world.everything, tasks, 1)
        return (whole - self.world.masked(self.kept(cut), tasks, 1))[:, 0]

    def last_test(self, cut):
        world = self.world
        old, new = (world.rates(kept)[None] for kept in (world.everything, self.kept(cut)))
        steps = 10 if world.skill.graded else 1
        results, design = searched(world.rng, old, new, repeats=DEFAULT_REPEATS, steps=steps)
        world.trials += len(results)
        run = summarize(results, Design(edit=design.edit))
        lost = lost_tasks(run)
        return LastTest(lost is None, [int(task) for task in lost or ()], len(results))


class Outcome(NamedTuple):
    written: bool
    breaks: bool
    removed: float
    """The share that it took out, of the tokens that no task needs and the rules let go."""
    trials: int


def _share_removed(world, cut, kept_by_rule):
    """Of sections that say the same, all but one are unneeded."""
    skill = world.skill
    free = set(range(skill.sections)) - kept_by_rule
    spare = set(world.place.tolist()) - {world.place[section] for section in skill.in_use}
    could, did = len(spare & free), len(spare & cut)
    for ways in {ways for task in skill.needs for ways in task}:
        places = {world.place[section] for section in ways}
        could += min(len(places & free), len(places) - 1)
        did += min(len(places & cut), len(places) - 1)
    return did / could if could else np.nan


def simulate(skill, seed):
    world = World(skill, np.random.default_rng(seed))
    whole, gains, found = ablated(world, 600)
    before = world.trials
    kept = why_kept(found.findings, world.covers, whole.mean(axis=1), bool(skill.covers))
    groups = [frozenset([part]) for part in range(skill.sections) if part not in kept]
    trials = Trials(world)
    limits = (f(TASKS, DEFAULT_REPEATS) for f in (trim_budget, most_trials_of_the_last_test))
    cut = trim(groups, mean_gains(gains), found.leads, trials, *limits).cut
    losses = world.rates(world.everything) - world.rates(trials.kept(cut))
    by_rule = {part for part, reason in kept.items() if reason != "needed"}
    removed = _share_removed(world, cut, by_rule)
    return Outcome(bool(cut), losses.max() > MARGIN, removed, world.trials - before)


def rates(skill, runs=RUNS):
    """Return the share of runs that wrote a trim, of those that broke a task, and so on."""
    written, breaks, removed, trials = np.array([simulate(skill, n) for n in range(runs)]).T
    known = removed[~np.isnan(removed)]
    share = known.mean() if known.size else np.nan
    return written.mean(), breaks.sum() / max(written.sum(), 1), share, trials.mean()


def _figures(skill, runs):
    *shares, trials = rates(skill, runs)
    return [*("–" if np.isnan(share) else percent(share) for share in shares), round(trials)]


def tables(runs=RUNS):
    columns = ["Written", "Of those, break a task", "Removed", "Trials"]
    for title, covers in (("With no `covers`", None), ("With right `covers`", "right")):
        rows = (
            [name, *_figures(replace(skill, covers=covers), runs)]
            for name, skill in POPULATIONS.items()
        )
        yield [[title, *columns], *rows]
