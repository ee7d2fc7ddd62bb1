"""How `--fail-on worse` ends on a package of edited skills, through the run's own code."""

from collections import Counter

import numpy as np

from benchmarks.error_rates.package import HARMFUL, HARMLESS
from benchmarks.error_rates.populations import percent
from upliftbench.analysis.design import Design
from upliftbench.analysis.gate import Answer, gate
from upliftbench.analysis.package import Skills, to_confirm
from upliftbench.analysis.summary import summarize
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.experiment import Trial
from upliftbench.spec.protocol import DEFAULT_MARGIN, DEFAULT_REPEATS, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import Edit, Screen

RUNS, SKILLS, TASKS = 400, 40, 3
EDIT = Edit(against="old", margin_pp=DEFAULT_MARGIN)
ARMS = (TREATMENT, EDIT.against)


def gated_run(rng, old, new):
    """Return the gate's answer and the share of further trials. Rates are by skill and task."""
    names = {f"s{s}": [f"{s}-{t}" for t in range(old.shape[1])] for s in range(len(old))}
    skills = Skills(names, Screen(repeats=DEFAULT_REPEATS, skills=len(names)))
    tasks = [task for own in names.values() for task in own]
    rates = {
        arm: dict(zip(tasks, own.ravel(), strict=True))
        for arm, own in zip(ARMS, (new, old), strict=True)
    }
    rounds = range(1, DEFAULT_REPEATS + 1)
    due = [Trial(task, arm, repeat) for task in tasks for arm in ARMS for repeat in rounds]
    planned = len(due)
    results = {}
    while due:
        for trial in due:
            score = float(rng.random() < rates[trial.arm][trial.task])
            results[trial] = TrialResult(trial.task, trial.arm, trial.repeat, score)
        asked = to_confirm(list(results.values()), skills, ARMS, EDIT, gated=True)
        due = [trial for trial in asked if trial not in results]
    run = summarize(list(results.values()), Design(edit=EDIT, skills=skills))
    ruling = gate(Card(package=PackageInfo(name="all"), tier1=run), ["worse"])
    return ruling.answer, len(results) / planned - 1


def harmless(draw, skills=SKILLS, runs=RUNS):
    """The shares of runs that fail and that cannot tell, and the further trials."""
    rng = np.random.default_rng(0)
    found = [gated_run(rng, own, own) for own in draw(rng, (runs, skills, TASKS))]
    answers = Counter(answer for answer, _ in found)
    undecided = answers[Answer.CANNOT_TELL] + answers[Answer.NEEDS_TRIALS]
    return answers[Answer.FAILS] / runs, undecided / runs, np.mean([more for _, more in found])


def caught(before, after, skills=SKILLS, runs=RUNS // 4):
    """One skill's tasks all fall, and the others' pass half of the time."""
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
