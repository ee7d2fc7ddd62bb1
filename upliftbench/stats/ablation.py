"""Find which parts of a text change which tasks' scores, in three stages of trials.

1. The screen keeps the tasks whose score the text changes at all.
2. The search swaps about half of the parts at a time, as a screening design does (Box and Meyer,
   "Finding the active factors in fractionated screening experiments", 1993). It picks suspects.
3. Each suspect is then swapped alone, on fresh trials of its own tasks. Only this stage makes a
   finding, so however the parts interact, a false one comes in at most 1 run of 20.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import ceil
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from upliftbench.stats.betting import log_payoffs, rejects
from upliftbench.stats.bootstrap import Floats

Masks = NDArray[np.bool_]
"""A row for each prompt and a column for each part, true where the part is kept."""

FALSE_FINDINGS = 0.05
SCREEN_SHARE, SEARCH_SHARE = 0.2, 0.5
MASKS_A_ROUND, MOST_REPEATS = 8, 3
MOST_SUSPECTS, PAIRS_A_LOOK, MOST_PAIRS = 12, 5, 60
SMALLEST_CHANGE = 0.02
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
    """A source of trials.

    Each method returns scores by task and repeat, with NaN for a lost trial. Asking again
    repeats no trial.
    """

    def masked(self, kept: Sequence[bool], tasks: Sequence[int], repeats: int) -> Floats:
        """Score the text with only these parts kept."""

    def paired(self, part: int, tasks: Sequence[int], repeats: int) -> Floats:
        """Score the whole text minus the text with one part swapped, on trials of their own."""


@dataclass
class Finding:
    """`effect` is what the part adds to the mean over all tasks. `sign` is 0 unless confirmed."""

    effect: float = 0.0
    sign: int = 0
    tasks: list[int] = field(default_factory=list)
    undecided: bool = False
    """Whether the part was a suspect, and the trials ran out before it was decided."""


def least_trials(tasks: int) -> int:
    """Return the trials needed to screen every task once, and to search and confirm on a few."""
    return 2 * tasks + 100


def screen_repeats(tasks: int, trials: int) -> int:
    return max(1, min(MOST_REPEATS, int(SCREEN_SHARE * trials / (2 * tasks))))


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


@dataclass(eq=False)
class _Suspect:
    part: int
    sign: int
    tasks: list[int]
    gaps: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @property
    def log_wealth(self) -> Floats:
        """The wealth from betting on each pair's sign, a fair coin if the part does nothing."""
        won = np.nan_to_num(np.sign(self.sign * self.gaps.round(9)), nan=-1).ravel()
        wealth: Floats = log_payoffs(won, 0).sum(axis=0)
        return wealth

    @property
    def by_task(self) -> Floats:
        counted = np.maximum((~np.isnan(self.gaps)).sum(axis=1), 1)
        means: Floats = np.nansum(self.gaps, axis=1) / counted
        return means

    @property
    def is_cleared(self) -> bool:
        lead = np.nansum(np.sign(self.sign * self.gaps))
        return bool(self.gaps.size >= 2 * PAIRS_A_LOOK and lead <= 0)


def _rounds(parts: int) -> int:
    return 2 if parts < 16 else 3


def _search_budget(tasks: int, budget: int) -> tuple[int, int]:
    """The trials for the search, and those for it and the confirmation together."""
    left = budget - 2 * tasks * screen_repeats(tasks, budget)
    return min(int(SEARCH_SHARE * budget), left * 2 // 3), left


def tasks_to_search(parts: int, change: Floats, budget: int) -> list[int]:
    """Choose the tasks that changed most, as far as the budget goes. Ties are broken at random."""
    sizes = np.abs(np.nan_to_num(change)).round(9)
    share, _ = _search_budget(len(change), budget)
    largest_first = np.argsort(-sizes, kind="stable")
    tasks = [int(task) for task in largest_first if sizes[task] >= SMALLEST_CHANGE]
    in_full = max(1, share // (_rounds(parts) * MASKS_A_ROUND))
    if len(tasks) <= in_full:
        return tasks
    # Every task that changed about as much as any is searched, if need be on fewer masks.
    clear = min(int((sizes >= 0.75 * sizes.max()).sum()), share // MASKS_A_ROUND)
    shuffled = np.random.default_rng(0).permutation(tasks).tolist()
    return sorted(shuffled, key=lambda task: -sizes[task])[: max(in_full, clear)]


def _search(
    parts: int, tasks: list[int], change: Floats, trials: Trials, budget: int, seed: int
) -> tuple[list[_Suspect], Floats, int]:
    """Return the suspects, each part's effect summed over the tasks, and the trials spent."""
    rng = np.random.default_rng(seed)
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
    suspects: list[_Suspect] = []
    known: set[tuple[bool, ...]] = set()

    def suspect(part: int, posterior: Floats, sign: int) -> _Suspect:
        share = posterior[:, part] * (signs == sign)
        chosen = np.flatnonzero(share >= share.max() / 2)
        return _Suspect(part, sign, sorted(tasks[row] for row in chosen))

    for rounds_left in reversed(range(rounds)):
        for mask in map(tuple, _more_masks(masks, pinned, rng).tolist()):
            if mask not in known:
                turns = (len(known) * masks_a_task + np.arange(len(tasks))) % most_masks
                met = np.flatnonzero(turns < masks_a_task)
                new = np.full((len(tasks), repeats), np.nan)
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
            suspects.append(_Suspect(common, 1, sorted(tasks[row] for row in hit)))
            has_common = masks[:, common]
            masks, scores = masks[has_common], scores[:, has_common]
    gap, _ = _effects(masks, scores)
    rows, best = np.arange(len(tasks)), posterior.argmax(axis=1)
    # What one part explains must not show as the effect of another that shared its masks.
    explained = (gap[rows, best] * (posterior[rows, best] > 0.5))[:, None] * masks[:, best].T
    rest, _ = _effects(masks, scores - explained)
    mass = {
        (part, sign): posterior[signs == sign, part].sum()
        for part in range(parts)
        for sign in (1, -1)
    }
    for part, sign in sorted(mass, key=lambda key: -mass[key]):
        if mass[part, sign] >= 0.5 and all(part != other.part for other in suspects):
            suspects.append(suspect(part, posterior, sign))
    return suspects, rest.sum(axis=0), spent


def _confirm(suspects: list[_Suspect], trials: Trials, budget: int) -> list[_Suspect]:
    """Return the suspects that fresh trials confirm.

    This is Holm's step-down on tests that may be read at any time, so each stops once it is clear.
    """
    confirmed: list[_Suspect] = []
    waiting = list(suspects)
    while waiting:
        suspect = waiting.pop(0)
        more = ceil(PAIRS_A_LOOK / len(suspect.tasks))
        cost = 2 * more * len(suspect.tasks)
        if cost > budget:
            continue
        budget -= cost
        suspect.gaps = trials.paired(suspect.part, suspect.tasks, suspect.gaps.shape[1] + more)
        # Each confirmation lowers the bar for the other suspects, so all are tested again.
        for _ in range(len(suspects)):
            for one in suspects:
                if one not in confirmed and one.sign * one.by_task.sum() > 0:
                    level = 1 - 2 * FALSE_FINDINGS / (len(suspects) - len(confirmed))
                    if rejects(one.log_wealth, level):
                        confirmed.append(one)
        if not suspect.is_cleared and suspect.gaps.size < MOST_PAIRS:
            waiting.append(suspect)
        waiting = [one for one in waiting if one not in confirmed]
    return confirmed


def ablate(parts: int, change: Floats, trials: Trials, budget: int, seed: int = 0) -> list[Finding]:
    """Search and confirm, and return a finding for each part.

    `change` comes from the screen: each task's score with the text, minus its score with all of
    the text swapped. `budget` counts the screen's trials too.
    """
    change = np.nan_to_num(change)
    if not (tasks := tasks_to_search(parts, change, budget)):
        return [Finding() for _ in range(parts)]
    share, left = _search_budget(len(change), budget)
    suspects, effects, spent = _search(parts, tasks, change, trials, share, seed)
    confirmed = _confirm(suspects[:MOST_SUSPECTS], trials, left - spent)
    findings = [Finding(float(effect) / len(change)) for effect in effects]
    for one in suspects:
        finding = findings[one.part]
        if one.gaps.size:
            finding.effect = float(one.by_task.sum()) / len(change)
        else:  # never tried alone, so the screen has the only figure
            finding.effect = float(change[one.tasks].sum()) / len(change)
        if one in confirmed:
            agree = one.sign * one.by_task > 0
            finding.sign = one.sign
            finding.tasks = np.array(one.tasks)[agree].tolist()
        else:
            finding.undecided = not one.is_cleared
    return findings
