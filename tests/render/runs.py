"""Made-up trials, and the cards that follow from them."""

import random

from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.spec.card import Card
from upliftbench.spec.records import TrialResult

RATES = {"baseline": 0.2, "placebo": 0.2, "treatment": 0.9}


def trials(blocks=None, rates=RATES):
    chance = random.Random(1).random
    blocks = blocks or [(f"task-{task}", repeat) for task in range(8) for repeat in (1, 2)]
    return [
        TrialResult(task, arm, repeat, float(chance() < rate), model="tiny", seconds=chance())
        for task, repeat in blocks
        for arm, rate in rates.items()
    ]


def card_of(results, **options):
    run = summarize(results, Design(**options)).model_copy(
        update={"model": "tiny", "experiment": "e1"}
    )
    return Card(package={"name": "made-up"}, tier1=run)
