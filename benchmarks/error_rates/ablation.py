"""How often `ablate` finds the sections that matter, and how often it names one that does not."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from benchmarks.error_rates.populations import percent
from upliftbench.ablation.ablator import LEAST_DEFAULT_TRIALS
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
    covers: str | None = None
    """Either "right" or "wrong", where the tasks say what they cover."""

    @property
    def truth(self):
        """Each section with a real effect, and the direction of that effect."""
        needed = {(ways[0], 1) for task in self.needs for ways in task if len(ways) == 1}
        return needed | {(section, -1) for _, section in self.harms}

    @property
    def in_use(self):
        return {section for task in self.needs for ways in task for section in ways}


class Simulator:
    """Gives scores for one simulated run of a skill, and counts its trials and distinct prompts.

    The sections and tasks are shuffled, so that no method gains from their order. `place` has
    where each of the skill's sections stands, and `order` which of its tasks each task is.
    """

    def __init__(self, skill, rng):
        self.skill = skill
        self.rng = rng
        self.trials = 0
        self.prompts = set()
        self.idle = rng.beta(2, 2, TASKS)
        self.place = rng.permutation(skill.sections)
        self.order = rng.permutation(TASKS)
        self.covers = [set() for _ in range(skill.sections)]
        if skill.covers:
            self._assign_covers()

    def _assign_covers(self):
        """Have each task cover its first need.

        All but one of the unneeded sections get a task too, which passes without them.
        """
        skill = self.skill
        spare = [x for x in range(skill.sections) if x not in skill.in_use][:-1]
        harmed = {task for task, _ in skill.harms}
        for task in np.argsort(self.order):
            role = self.order[task]
            if role < len(skill.needs):
                sections = skill.needs[role][0]
            elif spare and role not in harmed:
                sections = [spare.pop(0)]
                self.idle[role] = 0.9
            else:
                continue
            if skill.covers == "wrong":
                sections = [self.rng.integers(skill.sections)]
            for section in sections:
                self.covers[self.place[section]].add(int(task))

    def rates(self, kept):
        return np.array([self.rate(kept, task) for task in range(TASKS)])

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

    def paired(self, part, tasks):
        whole = self.everything
        without = ~whole if part is None else np.arange(whole.size) != part
        return (self.masked(whole, tasks, 1) - self.masked(without, tasks, 1))[:, 0]

    @property
    def everything(self):
        return np.ones(self.skill.sections, dtype=bool)


def ablated(simulator, budget):
    """Return the screen's scores with the skill, its gains, and what the ablation found."""
    repeats = screen_repeats(TASKS, budget)
    whole = simulator.masked(simulator.everything, range(TASKS), repeats)
    gains = whole - simulator.masked(~simulator.everything, range(TASKS), repeats)
    return whole, gains, ablate(simulator.covers, gains, simulator, budget)


def staged(simulator, budget):
    """Return the sections that `ablate` names, each with the direction of its effect."""
    *_, found = ablated(simulator, budget)
    named = set()
    for part, finding in enumerate(found.findings):
        if finding.helps:
            named.add((part, 1))
        if finding.harms:
            named.add((part, -1))
    return named


def _gaps(simulator, repeats):
    """Return a sum for each section, which stands out when a few tasks lose much without it."""
    parts = np.arange(simulator.skill.sections)
    whole = simulator.masked(simulator.everything, range(TASKS), repeats).mean(axis=1)
    each = [simulator.masked(parts != part, range(TASKS), repeats).mean(axis=1) for part in parts]
    return ((whole - np.array(each)) ** 3).sum(axis=1)


@cache
def _threshold(skill, repeats):
    """Return the best threshold, set knowing the truth: idle sections pass it in 1 run of 20."""
    simulators = [Simulator(skill, np.random.default_rng([1, seed])) for seed in range(200)]
    idle = [section for section in range(skill.sections) if section not in skill.in_use]
    largest = [
        abs(_gaps(simulator, repeats)[simulator.place[idle]]).max() for simulator in simulators
    ]
    return np.quantile(largest, 1 - FALSE_FINDINGS)


def one_at_a_time(simulator, budget):
    """Return the sections that are named when each in turn is left out of every task."""
    repeats = budget // (TASKS * (simulator.skill.sections + 1))
    gaps = _gaps(simulator, repeats)
    parts = np.flatnonzero(abs(gaps) > _threshold(simulator.skill, repeats))
    return {(part, np.sign(gaps[part])) for part in parts}


class Rates(NamedTuple):
    """How well a method did and what it used, as means over the runs."""

    found: float
    """The share of the real effects that were named."""
    false: float
    """The share of runs that named an effect which is not there."""
    trials: float
    prompts: float


def simulate(skill, budget, runs, method=staged):
    rows = []
    for seed in range(runs):
        simulator = Simulator(skill, np.random.default_rng(seed))
        truth = {(simulator.place[section], sign) for section, sign in skill.truth}
        named = method(simulator, budget)
        found = len(named & truth) / len(truth) if truth else np.nan
        rows.append((found, bool(named - truth), simulator.trials, len(simulator.prompts)))
    return Rates(*np.mean(rows, axis=0))


FOUR = Skill()
SAID_TWICE = Skill((((0, 4),),) * 5 + FOUR_NEEDED[5:])
NOISY = replace(FOUR, high=0.7, low=0.3)
POPULATIONS = {
    "4 of 12 sections, each needed by 5 tasks": FOUR,
    "The same, and all 20 need a fifth": Skill(tuple((*task, (4,)) for task in FOUR_NEEDED)),
    "The same 4, and a fifth harms 5 other tasks": Skill(
        harms=tuple((n, 4) for n in range(20, 25))
    ),
    "The same 4, but one is said twice": SAID_TWICE,
    "The same 4, of 24 sections": Skill(sections=24),
    "The same 4, graded 0.8 against 0.6": replace(FOUR, high=0.8, low=0.6, graded=True),
    "The same 4, passing 70% against 30%": NOISY,
    "6 sections, each needed by 5 tasks, so all 30 change": Skill(
        tuple(((n // 5,),) for n in range(30))
    ),
    "10 sections, each needed by 2 tasks": Skill(tuple(((n // 2,),) for n in range(20))),
    "A fifth harms the 5 tasks that need the first": Skill(harms=tuple((n, 4) for n in range(5))),
    "One of the 4 also harms 3 other tasks": Skill(harms=tuple((n, 0) for n in range(20, 23))),
    "No section matters": Skill(()),
}


def _figures(skill, budget, runs, method=staged):
    found, false, trials, prompts = simulate(skill, budget, runs, method)
    return [percent(found), percent(false), f"{trials:,.0f}", f"{prompts:.0f}"]


def _by_covers(skill, runs):
    without, right, wrong = (
        simulate(replace(skill, covers=covers), LEAST_DEFAULT_TRIALS, runs)
        for covers in (None, "right", "wrong")
    )
    return [
        percent(without.found),
        percent(right.found),
        percent(wrong.found),
        percent(max(without.false, right.false, wrong.false)),
        f"{without.trials:.0f} ({right.trials:.0f})",
    ]


def beside_the_findings(skill, runs):
    """Return how often an effect's interval holds, and how the unexplained tasks are named."""
    holds, named, wrongly = [], [], []
    for seed in range(runs):
        simulator = Simulator(skill, np.random.default_rng(seed))
        *_, found = ablated(simulator, LEAST_DEFAULT_TRIALS)
        whole = simulator.rates(simulator.everything)
        for part, finding in enumerate(found.findings):
            if interval := finding.interval:
                losses = whole - simulator.rates(np.arange(skill.sections) != part)
                changed = set(finding.helps + finding.harms)
                effect = sum(losses[task] for task in changed) / TASKS
                holds.append(interval.low <= effect <= interval.high)
        needs_it = (whole > simulator.rates(~simulator.everything))[found.unexplained]
        named.append(needs_it.sum())
        wrongly.append(not needs_it.all())
    return [percent(np.mean(holds)), f"{np.mean(named):.1f}", percent(np.mean(wrongly))]


def tables(runs=RUNS):
    columns = ["No `covers`", "Right `covers`", "Wrong `covers`", "False findings", "Trials"]
    yield [
        ["Population", *columns],
        *([name, *_by_covers(skill, runs)] for name, skill in POPULATIONS.items()),
    ]
    some = {name: one for name, one in POPULATIONS.items() if one in (FOUR, SAID_TWICE, NOISY)}
    yield [
        ["Population", "Interval holds", "Unexplained tasks", "Runs with a wrong one"],
        *([name, *beside_the_findings(skill, runs)] for name, skill in some.items()),
    ]
    one_repeat = TASKS * (SECTIONS + 1)
    columns = ["Found", "Runs with a false finding", "Trials", "Prompts"]
    yield [
        ["Method, on the first population", *columns],
        ["`ablate --trials 450`", *_figures(FOUR, 450, runs)],
        *(
            [f"One at a time, {n} repeats", *_figures(FOUR, n * one_repeat, runs, one_at_a_time)]
            for n in (2, 3, 4)
        ),
    ]
