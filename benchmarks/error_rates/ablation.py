"""How often `ablate` finds the sections that matter, and how often it names one that does not."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from benchmarks.error_rates.populations import percent
from upliftbench.stats.ablation import FALSE_FINDINGS, ablate, screen_repeats

RUNS = 400
TASKS, SECTIONS = 30, 12
FOUR_NEEDED = tuple(((n // 5,),) for n in range(20))


@dataclass(frozen=True)
class Skill:
    """A task passes at `high` if it has one section of each of its `needs`, and else at `low`.

    Tasks past the end of `needs` pass at rates of their own, whatever the skill says.
    """

    needs: tuple = FOUR_NEEDED
    harms: tuple = ()
    """Pairs of a task and the section that makes it fail."""
    high: float = 0.9
    low: float = 0.1
    sections: int = SECTIONS
    graded: bool = False

    @property
    def truth(self):
        needed = {ways[0]: 1 for task in self.needs for ways in task if len(ways) == 1}
        return needed | {section: -1 for _, section in self.harms}


class World:
    def __init__(self, skill, rng):
        self.skill = skill
        self.rng = rng
        self.trials = 0
        self.prompts = set()
        self.pairs = {}
        self.idle = rng.beta(2, 2, TASKS)
        self.place = rng.permutation(skill.sections)
        self.order = rng.permutation(TASKS)

    def rate(self, kept, task):
        skill = self.skill
        has = np.asarray(kept)[self.place]
        task = self.order[task]
        harms = [section for harmed, section in skill.harms if harmed == task]
        if task >= len(skill.needs) and not harms:
            return self.idle[task]
        needs = skill.needs[task] if task < len(skill.needs) else ()
        works = all(has[list(ways)].any() for ways in needs) and not has[harms].any()
        return skill.high if works else skill.low

    def masked(self, kept, tasks, repeats):
        self.trials += len(tasks) * repeats
        self.prompts.add(tuple(kept))
        rates = np.array([self.rate(kept, task) for task in tasks])[:, None]
        if self.skill.graded:
            return self.rng.binomial(10, rates, (len(tasks), repeats)) / 10
        return 1.0 * (self.rng.random((len(tasks), repeats)) < rates)

    def paired(self, part, tasks, repeats):
        earlier = self.pairs.get(part, np.zeros((len(tasks), 0)))
        more = repeats - earlier.shape[1]
        whole = self.everything
        without = whole & (np.arange(whole.size) != part)
        new = self.masked(whole, tasks, more) - self.masked(without, tasks, more)
        self.pairs[part] = np.c_[earlier, new]
        return self.pairs[part]

    @property
    def everything(self):
        return np.ones(self.skill.sections, dtype=bool)


def staged(world, budget):
    repeats = screen_repeats(TASKS, budget)
    whole = world.masked(world.everything, range(TASKS), repeats)
    none = world.masked(~world.everything, range(TASKS), repeats)
    found = ablate(world.skill.sections, (whole - none).mean(axis=1), world, budget)
    return [finding.sign for finding in found]


def _gaps(world, repeats):
    """For each section, a sum that stands out when a few tasks lose much without it."""
    parts = np.arange(world.skill.sections)
    whole = world.masked(world.everything, range(TASKS), repeats).mean(axis=1)
    each = [world.masked(parts != part, range(TASKS), repeats).mean(axis=1) for part in parts]
    return ((whole - np.array(each)) ** 3).sum(axis=1)


@cache
def _threshold(skill, repeats):
    """Return the best threshold, set knowing the truth: idle sections pass it in 1 run of 20."""
    worlds = [World(skill, np.random.default_rng([1, seed])) for seed in range(200)]
    idle = [section for section in range(skill.sections) if section not in skill.truth]
    largest = [abs(_gaps(world, repeats)[world.place[idle]]).max() for world in worlds]
    return np.quantile(largest, 1 - FALSE_FINDINGS)


def one_at_a_time(world, budget):
    repeats = budget // (TASKS * (world.skill.sections + 1))
    gaps = _gaps(world, repeats)
    return np.sign(gaps) * (abs(gaps) > _threshold(world.skill, repeats))


def simulate(skill, budget, runs, method=staged):
    """Return the means over the runs of: real effects found, any false finding, trials, prompts."""
    truth = skill.truth
    rows = []
    for seed in range(runs):
        world = World(skill, np.random.default_rng(seed))
        signs = np.array(method(world, budget))[world.place]
        found = np.mean([signs[section] == sign for section, sign in truth.items()] or [np.nan])
        false = any(sign and sign != truth.get(section) for section, sign in enumerate(signs))
        rows.append((found, false, world.trials, len(world.prompts)))
    return np.mean(rows, axis=0)


FOUR = Skill()
POPULATIONS = {
    "4 of 12 sections, each needed by 5 tasks": FOUR,
    "The same, and all 20 need a fifth": Skill(tuple((*task, (4,)) for task in FOUR_NEEDED)),
    "The same 4, and a fifth harms 5 other tasks": Skill(
        harms=tuple((n, 4) for n in range(20, 25))
    ),
    "The same 4, but one is said twice": Skill((((0, 4),),) * 5 + FOUR_NEEDED[5:]),
    "The same 4, of 24 sections": Skill(sections=24),
    "The same 4, graded 0.8 against 0.6": replace(FOUR, high=0.8, low=0.6, graded=True),
    "The same 4, passing 70% against 30%": replace(FOUR, high=0.7, low=0.3),
    "6 sections, each needed by 5 tasks, so all 30 change": Skill(
        tuple(((n // 5,),) for n in range(30))
    ),
    "10 sections, each needed by 2 tasks": Skill(tuple(((n // 2,),) for n in range(20))),
    "A fifth harms the 5 tasks that need the first": Skill(harms=tuple((n, 4) for n in range(5))),
    "No section matters": Skill(()),
}


def _figures(skill, budget, runs, method=staged):
    found, false, trials, prompts = simulate(skill, budget, runs, method)
    share = "–" if np.isnan(found) else percent(found)
    return [share, percent(false), f"{trials:,.0f}", f"{prompts:.0f}"]


def tables(runs=RUNS):
    columns = ["Found", "Runs with a false finding", "Trials", "Prompts"]
    yield [
        ["Population", *columns],
        *([name, *_figures(skill, 600, runs)] for name, skill in POPULATIONS.items()),
    ]
    yield [
        ["Method, on the first population", *columns],
        ["`ablate --trials 450`", *_figures(FOUR, 450, runs)],
        *(
            [f"One at a time, {n} repeats", *_figures(FOUR, 390 * n, runs, one_at_a_time)]
            for n in (2, 3, 4)
        ),
    ]
