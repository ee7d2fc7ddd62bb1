"""Guess which part of a text each task turns on, by swapping about half of the parts at a time.

This is a screening design (Box and Meyer, "Finding the active factors in fractionated screening
experiments", 1993). It only names suspects, and makes no finding.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from upliftbench.stats.bootstrap import Floats

Masks = NDArray[np.bool_]
"""A row for each prompt and a column for each part, true where the part is kept."""

MASKS_A_ROUND, MOST_REPEATS = 8, 3
MOST_SUSPECTS = 12
LEAST_ODDS, MOST_ODDS = 0.3, 3
# A part that accounts for more than this share of the tasks' change is needed by most of them.
COMMON = 0.38
# Every way to keep a part in half of a round's masks.
_HALVES = np.array(
    [
        [row in kept for row in range(MASKS_A_ROUND)]
        for kept in combinations(range(MASKS_A_ROUND), MASKS_A_ROUND // 2)
    ]
)


class Trials(Protocol):
    """A source of trials. A lost one gives NaN."""

    def masked(self, kept: Sequence[bool], tasks: Sequence[int], repeats: int) -> Floats:
        """Score the text with only these parts kept, by task and repeat."""

    def paired(self, part: int | None, tasks: Sequence[int]) -> Floats:
        """Run a fresh pair for each of the tasks, which may be named more than once.

        Return the whole text's score minus that with the part swapped. None swaps all of it.
        """


class Searched(NamedTuple):
    suspects: dict[tuple[int, int], dict[int, float]]
    """By part and direction, the odds of each task that it seems to change in that way."""
    posterior: Floats
    """By searched task and part, the chance that the task needs that part."""
    trials: int


def _more_masks(earlier: Masks, pinned: Sequence[int], rng: np.random.Generator) -> Masks:
    """Draw the masks of another round.

    Each part is kept in half of them, in the pattern that is least like the other parts' so far.
    """
    free = [part for part in range(earlier.shape[1]) if part not in pinned]
    # Here a kept part is +1 and a swapped one is -1.
    past = 2.0 * earlier[:, free] - 1
    halves = 2.0 * _HALVES - 1
    likeness = past.T @ past
    chosen = halves[rng.integers(len(halves), size=len(free))]
    for _ in range(4):
        for part in range(len(free)):
            others = np.arange(len(free)) != part
            overlap = likeness[part, others] + halves @ chosen[others].T
            cost = (overlap**4).sum(axis=1) + rng.random(len(halves))
            chosen[part] = halves[cost.argmin()]
    masks = np.ones((MASKS_A_ROUND, earlier.shape[1]), dtype=bool)
    masks[:, free] = chosen.T > 0
    return masks


def _effects(masks: Masks, scores: Floats) -> tuple[Floats, Floats]:
    """Return each part's effect on each task, and the weight of that figure.

    The effect is the mean score with the part kept, minus the mean with it swapped.
    """
    seen, known = ~np.isnan(scores), np.nan_to_num(scores)
    kept, swapped = seen @ (1.0 * masks), seen @ (1.0 - masks)
    gap = known @ masks / np.maximum(kept, 1) - known @ ~masks / np.maximum(swapped, 1)
    weight = kept * swapped / np.maximum(kept + swapped, 1)
    return gap * (weight > 0), weight


def _posterior(masks: Masks, scores: Floats, signs: Floats, pinned: Sequence[int]) -> Floats:
    """Return, by task and part, the chance that the task's score turns on this one part.

    Each part's fit is weighed by the BIC, and tasks share what they show about the parts (EM).
    """
    gap, weight = _effects(masks, scores)
    count = (~np.isnan(scores)).sum(axis=1, keepdims=True)
    total = np.nansum((scores - np.nanmean(scores, axis=1, keepdims=True)) ** 2, 1, keepdims=True)
    explained = weight * gap**2 / (1.05 * total + 1e-9)
    evidence = -count / 2 * np.log1p(-explained) - np.log(count) / 2
    evidence[gap * signs[:, None] <= 0] = -np.inf
    evidence[:, list(pinned)] = -np.inf
    evidence = np.c_[evidence, np.zeros(len(scores))]  # or no part at all
    fit = np.exp(evidence - evidence.max(axis=1, keepdims=True))
    prior = base = np.r_[np.full(masks.shape[1], 2 / masks.shape[1]), 2]
    for _ in range(10):
        posterior: Floats = fit * prior / (fit @ prior)[:, None]
        prior = base + posterior.sum(axis=0)
    return posterior[:, :-1]


def _rounds(parts: int) -> int:
    return 2 if parts < 16 else 3


def tasks_to_search(parts: int, tasks: Sequence[int], change: Floats, budget: int) -> list[int]:
    """Choose the tasks that changed most, as far as the budget goes. Ties are broken at random."""
    if budget < MASKS_A_ROUND:
        return []
    sizes = np.abs(change).round(9)
    largest_first = sorted(tasks, key=lambda task: -sizes[task])
    in_full = max(1, budget // (_rounds(parts) * MASKS_A_ROUND))
    if len(tasks) <= in_full:
        return largest_first
    # Every task that changed about as much as any is searched, if need be on fewer masks.
    own = sizes[largest_first]
    clear = min(int((own >= 0.75 * own.max()).sum()), budget // MASKS_A_ROUND)
    shuffled = np.random.default_rng(0).permutation(largest_first).tolist()
    return sorted(shuffled, key=lambda task: -sizes[task])[: max(in_full, clear)]


def search(parts: int, tasks: list[int], change: Floats, trials: Trials, budget: int) -> Searched:
    """Swap half of the parts at a time, and return the suspects.

    `change` has what the whole text adds to the score of every task, searched or not.
    """
    rng = np.random.default_rng(0)
    rounds = _rounds(parts)
    signs = np.sign(change[tasks])
    most_masks = min(rounds * MASKS_A_ROUND, 2**parts)
    # Where the budget is short, each task meets only so many of the masks, evenly spaced.
    masks_a_task = min(most_masks, budget // len(tasks))
    spent = 0
    repeats = max(1, min(MOST_REPEATS, budget // (rounds * MASKS_A_ROUND * len(tasks))))
    masks = np.ones((0, parts), dtype=bool)
    scores = np.zeros((len(tasks), 0))
    pinned: list[int] = []
    suspects: dict[tuple[int, int], dict[int, float]] = {}
    known: set[tuple[bool, ...]] = set()

    for rounds_left in reversed(range(rounds)):
        for mask in map(tuple, _more_masks(masks, pinned, rng).tolist()):
            if mask not in known:
                turns = (len(known) * masks_a_task + np.arange(len(tasks))) % most_masks
                met = np.flatnonzero(turns < masks_a_task)
                new = np.full((len(tasks), repeats), np.nan)
                if met.size:
                    new[met] = trials.masked(mask, [tasks[row] for row in met], repeats)
                known.add(mask)
                masks = np.r_[masks, np.tile(mask, (repeats, 1))]
                scores = np.c_[scores, new]
                spent += met.size * repeats
        # A task that was always lost has nothing to say.
        always_lost = np.isnan(scores).all(axis=1, keepdims=True)
        posterior = _posterior(masks, np.where(always_lost, 0, scores), signs, pinned)
        gap, _ = _effects(masks, scores)
        needed = gap[signs > 0].sum(axis=0) / np.abs(change[tasks]).sum()
        # A part that most tasks need hides the others whenever it is swapped, so it stays.
        if rounds_left and parts - len(pinned) > 2 and len(tasks) > 4 and needed.max() > COMMON:
            common = int(needed.argmax())
            pinned.append(common)
            hit = np.flatnonzero((signs > 0) & (gap[:, common] > 0))
            suspects[common, 1] = {tasks[row]: 1 for row in hit}
            has_common = masks[:, common]
            masks, scores = masks[has_common], scores[:, has_common]
    mass = {
        (part, sign): posterior[signs == sign, part].sum()
        for part in range(parts)
        for sign in (1, -1)
    }
    for part, sign in sorted(mass, key=lambda key: -mass[key]):
        if mass[part, sign] >= 0.5 and len(suspects) < MOST_SUSPECTS:
            chances = posterior[:, part] * (signs == sign)
            rows = np.flatnonzero(chances >= chances.max() / 2)
            odds = np.clip(chances / (1.01 - chances), LEAST_ODDS, MOST_ODDS)
            suspects[part, sign] = {tasks[row]: float(odds[row]) for row in rows}
    return Searched(suspects, posterior * (signs > 0)[:, None], spent)
