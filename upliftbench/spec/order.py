"""The order of trials. It follows from the experiment's id, so every shard and reader agrees."""

import hashlib
from collections.abc import Iterable, Iterator

from upliftbench.spec.experiment import Plan, Trial
from upliftbench.spec.protocol import TREATMENT


def round_order(experiment: str, repeat: int, tasks: Iterable[str]) -> list[str]:
    """A fresh shuffle for each round."""
    return sorted(
        tasks, key=lambda t: hashlib.sha256(f"{experiment}/{repeat}/{t}".encode()).digest()
    )


def blocks(plan: Plan, shard: tuple[int, int] = (1, 1)) -> Iterator[list[Trial]]:
    """Each block has one task in every arm. A shard gets whole blocks."""
    experiment = plan.experiment
    arms = sorted(experiment.arms, key=lambda arm: (arm != TREATMENT, arm))
    index, shards = shard
    position = 0
    for repeat in range(1, plan.terms.repeats + 1):
        for task in round_order(experiment.id, repeat, experiment.tasks):
            # Turning by the shard's own count, three shards do not each keep one order of arms.
            dealt, owner = divmod(position, shards)
            if owner == index - 1:
                turn = dealt % len(arms)
                yield [Trial(task, arm, repeat) for arm in arms[turn:] + arms[:turn]]
            position += 1
