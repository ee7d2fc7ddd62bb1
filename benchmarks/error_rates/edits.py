"""How `--fail-on worse` ends on a package of edited skills, through the run's own code."""

from collections import Counter

import numpy as np

from benchmarks.error_rates.check import simulate
from benchmarks.error_rates.package import HARMFUL, HARMLESS
from benchmarks.error_rates.populations import percent
from upliftbench.analysis.gate import Answer
from upliftbench.spec.protocol import DEFAULT_REPEATS

RUNS, SKILLS, TASKS = 200, 40, 3


def gated_run(rng, old, new):
    """Return the gate's answer and the share of further trials. Rates are by skill and task."""
    found = simulate(rng, old, new, repeats=DEFAULT_REPEATS)
    return found.answer, found.trials / (2 * DEFAULT_REPEATS * old.size) - 1


def harmless(draw, skills=SKILLS, runs=RUNS):
    """Return the shares of runs that fail and that cannot tell, and the further trials."""
    rng = np.random.default_rng(0)
    found = [gated_run(rng, own, own) for own in draw(rng, (runs, skills, TASKS))]
    answers = Counter(answer for answer, _ in found)
    undecided = answers[Answer.CANNOT_TELL] + answers[Answer.NEEDS_TRIALS]
    return answers[Answer.FAILS] / runs, undecided / runs, np.mean([more for _, more in found])


def caught(before, after, skills=SKILLS, runs=RUNS // 2):
    """Return the share of runs that fail when one skill's tasks all fall.

    The other skills' tasks pass half of the time.
    """
    rng = np.random.default_rng(0)
    old, new = np.full((2, skills, TASKS), 0.5)
    old[0], new[0] = before, after
    return np.mean([gated_run(rng, old, new)[0] == Answer.FAILS for _ in range(runs)])


def tables():
    yield [
        ["Harmless edits", "Skills", "Fails", "Cannot tell", "Further trials"],
        *(
            [name, skills, *map(percent, harmless(draw, skills))]
            for skills in (SKILLS, 1)
            for name, draw in HARMLESS.items()
        ),
    ]
    yield [
        ["One skill's passes", *(f"{a:.0%} → {b:.0%}" for a, b in HARMFUL)],
        *(
            [name, *(percent(caught(*rates, skills)) for rates in HARMFUL)]
            for name, skills in ((f"Fails, among {SKILLS}", SKILLS), ("Fails, alone", 1))
        ),
    ]
