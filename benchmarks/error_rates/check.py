"""How often `check` finds a broken task, and how often it fails a harmless edit.

Only the scores are simulated. The batches, the stakes, the card and the gate are the product's.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.error_rates.populations import middling, mostly_settled, percent
from upliftbench.analysis.broken import TaskSearch, default_budget
from upliftbench.analysis.design import Design
from upliftbench.analysis.gate import Answer, gate
from upliftbench.analysis.package import Skills
from upliftbench.analysis.summary import summarize
from upliftbench.runner.base import REMOTE_CONCURRENCY
from upliftbench.runner.hints import COVERS_A_CHANGE
from upliftbench.runner.searching import batch_size
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.protocol import DEFAULT_MARGIN, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.search import CHOSEN_AFTER, Bet
from upliftbench.spec.tier1 import Edit, Screen

RUNS, TASKS, SKILLS, TASKS_IN_A_PACKAGE = 400, 24, 40, 3
OLD = "old"
# The pass rates of the tasks that the edit leaves alone.
OTHERS = {
    "Mostly settled": mostly_settled,
    "All at 90%": lambda _, shape: np.full(shape, 0.9),
    "Beta(2, 2)": middling,
}


class Fall(NamedTuple):
    """An edit under which so many tasks fall from one pass rate to another."""

    tasks: int
    before: float
    after: float


class Found(NamedTuple):
    answer: Answer
    trials: int
    broken: list[int]
    """The places of the tasks that the card names."""


class Rates(NamedTuple):
    fail: float
    need_trials: float
    trials: float
    wrong_names: float
    """The share of the tasks that were named as broken, and were not."""

    def __str__(self):
        return f"{percent(self.fail)} ({self.need_trials:.0%})"


def searched(
    rng, old, new, *, repeats=None, hinted=(), concurrency=REMOTE_CONCURRENCY, lost=0, steps=1
):
    """Return the trials and the design of a check or, with `repeats`, of a gated `run --against`.

    Rates are by skill and task. A score is the mean of so many `steps`, which pass or fail.

    `lost` is the chance that a trial is lost for good if its score would have spoken for the edit,
    which is the worst way to lose trials.
    """
    skills, size = old.shape
    tasks = [f"{place:04}" for place in range(old.size)]
    by_skill = {f"s{n}": tasks[n * size : (n + 1) * size] for n in range(skills)}
    by_arm = {OLD: old.ravel(), TREATMENT: new.ravel()}
    budget = None if repeats else default_budget([size] * skills)
    edit = Edit(against=OLD, margin_pp=DEFAULT_MARGIN, budget=budget)
    results = []

    def run_pair(task, repeat, stake=None):
        for arm, own in by_arm.items():
            score = float((rng.random(steps) < own[int(task)]).mean())
            speaks_for_the_edit = score == (1 if arm == TREATMENT else 0)
            if speaks_for_the_edit and lost and rng.random() < lost:
                results.append(TrialResult(task, arm, repeat, None, "lost", stake=stake))
            else:
                results.append(TrialResult(task, arm, repeat, score, stake=stake))
        return results[-2].score, results[-1].score

    for repeat in range(1, (repeats or 1) + 1):
        for task in tasks:
            run_pair(task, repeat)
    hints = {tasks[place]: COVERS_A_CHANGE for place in hinted}
    search = TaskSearch(results, edit, by_skill, hints)
    at_once = batch_size(concurrency, search.pairs_left)
    repeat = CHOSEN_AFTER
    while batch := search.next_pairs(at_once, gated=True):
        for task, stake in batch:
            repeat += 1
            search.settle(Bet(repeat, task, stake), run_pair(task, repeat, stake))
    rows = Skills(by_skill, Screen(repeats=repeats or 1, skills=skills))
    return results, Design(edit=edit, skills=rows)


def simulate(rng, old, new, **options):
    results, design = searched(rng, old, new, **options)
    run = summarize(results, design)
    ruling = gate(Card(package=PackageInfo(name="all"), tier1=run), ["worse"])
    return Found(ruling.answer, len(results), [int(task) for task in run.edit.broken])


def rates(others, fall, *, shape=(1, TASKS), covers=None, runs=RUNS, **options):
    """Simulate many checks of one edit. If it is given, `covers` is "right" or "wrong"."""
    rng = np.random.default_rng(0)
    found, named, wrongly_named = [], 0, 0
    for _ in range(runs):
        old = others(rng, shape)
        new = old.copy()
        places = rng.permutation(old.size).tolist()
        falling = places[: fall.tasks]
        old.flat[falling] = fall.before
        new.flat[falling] = fall.after
        hinted = {None: (), "right": falling, "wrong": places[-3:]}[covers]
        one = simulate(rng, old, new, hinted=hinted, **options)
        found.append(one)
        named += len(one.broken)
        wrongly_named += len(set(one.broken) - set(falling))
    return Rates(
        fail=np.mean([one.answer == Answer.FAILS for one in found]),
        need_trials=np.mean([one.answer == Answer.NEEDS_TRIALS for one in found]),
        trials=np.mean([one.trials for one in found]),
        wrong_names=wrongly_named / max(named, 1),
    )


BREAKS = {
    "One task, 100% → 0%": (Fall(1, 1, 0), {}),
    "One task, 90% → 10%": (Fall(1, 0.9, 0.1), {}),
    "The same, with wrong `covers`": (Fall(1, 0.9, 0.1), {"covers": "wrong"}),
    "The same, one pair at a time": (Fall(1, 0.9, 0.1), {"concurrency": 2}),
    "Three tasks, 85% → 30%": (Fall(3, 0.85, 0.3), {}),
    "The same, with right `covers`": (Fall(3, 0.85, 0.3), {"covers": "right"}),
    "One task, 80% → 30%": (Fall(1, 0.8, 0.3), {}),
}
NO_CHANGE = Fall(0, 0, 0)
FRAGILE = Fall(1, 0.8, 0.5)
PACKAGE = {"shape": (SKILLS, TASKS_IN_A_PACKAGE), "runs": RUNS // 2}
SETTINGS = {
    "One skill": {},
    "Wrong `covers`": {"covers": "wrong"},
    "Concurrency 2": {"concurrency": 2},
    "Up to 5% of trials lost": {"lost": 0.05},
    f"{SKILLS} skills": PACKAGE,
    f"{SKILLS} skills, wrong `covers`, concurrency 64, trials lost": PACKAGE
    | {"covers": "wrong", "concurrency": 64, "lost": 0.05},
}


def _caught(fall, options):
    cells = [rates(others, fall, **options) for others in OTHERS.values()]
    return [*cells, round(cells[0].trials), percent(max(cell.wrong_names for cell in cells))]


def _false_alarms(options):
    tasks = (mostly_settled, middling)
    return [rates(others, fall, **options) for fall in (NO_CHANGE, FRAGILE) for others in tasks]


def tables():
    yield [
        ["The edit", *OTHERS, "Trials", "Wrong names"],
        *([name, *_caught(*case)] for name, case in BREAKS.items()),
    ]
    special = {
        "A skill with a single task, 100% → 0%": (Fall(1, 1, 0), {"shape": (1, 1)}),
        f"One task among {SKILLS} edited skills, 100% → 0%": (Fall(1, 1, 0), PACKAGE),
        f"One task among {SKILLS} edited skills, 90% → 10%": (Fall(1, 0.9, 0.1), PACKAGE),
        "One graded task, 100% → 50%": (Fall(1, 1, 0.5), {"steps": 4}),
        "One graded task, 100% → 75%": (Fall(1, 1, 0.75), {"steps": 4}),
        f"All {TASKS} tasks, 85% → 70%": (Fall(TASKS, 0.85, 0.7), {}),
    }
    yield [
        ["The edit", "Mostly settled"],
        *([name, rates(mostly_settled, fall, **more)] for name, (fall, more) in special.items()),
    ]
    yield [
        ["False alarms", "No change", "No change, noisy", "A fragile task", "The same, noisy"],
        *([name, *_false_alarms(options)] for name, options in SETTINGS.items()),
    ]
