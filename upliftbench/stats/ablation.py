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
SMALLEST_CHANGE, COMMON = 0.02, 0.38
_HALVES = np.array(
    [
        [row in kept for row in range(MASKS_A_ROUND)]
        for kept in combinations(range(MASKS_A_ROUND), MASKS_A_ROUND // 2)
    ]
)


class Trials(Protocol):
    """Each gives scores by task and repeat, NaN where lost. Asking again repeats no trial."""

    def masked(self, kept: Sequence[bool], tasks: Sequence[int], repeats: int) -> Floats:
        """With only these parts kept."""

    def paired(self, part: int, tasks: Sequence[int], repeats: int) -> Floats:
        """The whole text minus the text with one part swapped, on trials that nothing else uses."""


@dataclass
class Finding:
    """`effect` is what the part adds to the mean over all tasks. `sign` is 0 unless confirmed."""

    effect: float = 0.0
    sign: int = 0
    tasks: list[int] = field(default_factory=list)
    undecided: bool = False
    """It was a suspect, and the trials ran out."""


def least_trials(tasks: int) -> int:
    """One screen of every task, and room to search and confirm on a few."""
    return 2 * tasks + 100


def screen_repeats(tasks: int, trials: int) -> int:
    return max(1, min(MOST_REPEATS, int(SCREEN_SHARE * trials / (2 * tasks))))


def _more_masks(earlier: Masks, pinned: Sequence[int], rng: np.random.Generator) -> Masks:
    """Each part is kept in half of them, in the pattern least like the other parts' so far."""
    free = [part for part in range(earlier.shape[1]) if part not in pinned]
    past, halves = 2.0 * earlier[:, free] - 1, 2.0 * _HALVES - 1
    likeness, chosen = past.T @ past, halves[rng.integers(len(halves), size=len(free))]
    for part in [*range(len(free))] * 4:
        others = np.arange(len(free)) != part
        overlap = likeness[part, others] + halves @ chosen[others].T
        cost = (overlap**4).sum(axis=1) + rng.random(len(halves))
        chosen[part] = halves[cost.argmin()]
    masks = np.ones((MASKS_A_ROUND, earlier.shape[1]), dtype=bool)
    masks[:, free] = chosen.T > 0
    return masks


def _effects(masks: Masks, scores: Floats) -> tuple[Floats, Floats]:
    """By task and part: the mean kept minus the mean swapped, and the weight of that figure."""
    seen, known = ~np.isnan(scores), np.nan_to_num(scores)
    kept, swapped = seen @ (1.0 * masks), seen @ (1.0 - masks)
    gap = known @ masks / np.maximum(kept, 1) - known @ ~masks / np.maximum(swapped, 1)
    weight = kept * swapped / np.maximum(kept + swapped, 1)
    return gap * (weight > 0), weight


def _posterior(masks: Masks, scores: Floats, signs: Floats, pinned: Sequence[int]) -> Floats:
    """By task and part, the chance that this is the one part that the task's score turns on.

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
        """Bets on each pair's sign, which is a fair coin if the part does nothing."""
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
        pairs, lead = self.gaps.size, np.nansum(np.sign(self.sign * self.gaps))
        return bool(pairs >= 2 * PAIRS_A_LOOK and lead <= 0)


def _rounds(parts: int) -> int:
    return 2 if parts < 16 else 3


def _search_budget(tasks: int, budget: int) -> tuple[int, int]:
    """The trials for the search, and those for it and the confirmation together."""
    left = budget - 2 * tasks * screen_repeats(tasks, budget)
    return min(int(SEARCH_SHARE * budget), left * 2 // 3), left


def tasks_to_search(parts: int, change: Floats, budget: int) -> list[int]:
    """Those that changed most, as far as the budget goes. Ties are broken at random."""
    sizes, share = np.abs(np.nan_to_num(change)).round(9), _search_budget(len(change), budget)[0]
    tasks = [int(t) for t in np.argsort(-sizes, kind="stable") if sizes[t] >= SMALLEST_CHANGE]
    if len(tasks) <= (in_full := max(1, share // (_rounds(parts) * MASKS_A_ROUND))):
        return tasks
    # Every task that changed about as much as any is searched, if need be on fewer masks.
    clear = min(int((sizes >= 0.75 * sizes.max()).sum()), share // MASKS_A_ROUND)
    shuffled = np.random.default_rng(0).permutation(tasks).tolist()
    return sorted(shuffled, key=lambda task: -sizes[task])[: max(in_full, clear)]


def _search(
    parts: int, tasks: list[int], change: Floats, trials: Trials, budget: int, seed: int
) -> tuple[list[_Suspect], Floats, int]:
    """The suspects, each part's effect summed over the tasks, and the trials that it took."""
    rng, rounds, signs = np.random.default_rng(seed), _rounds(parts), np.sign(change[tasks])
    most = min(rounds * MASKS_A_ROUND, 2**parts)
    # Where the budget is short, each task meets only so many of the masks, evenly spaced.
    each, spent = min(most, budget // len(tasks)), 0
    repeats = max(1, min(MOST_REPEATS, budget // (rounds * MASKS_A_ROUND * len(tasks))))
    masks, scores = np.ones((0, parts), dtype=bool), np.zeros((len(tasks), 0))
    pinned: list[int] = []
    suspects: list[_Suspect] = []
    known: set[tuple[bool, ...]] = set()

    def suspect(part: int, posterior: Floats, sign: int) -> _Suspect:
        share = posterior[:, part] * (signs == sign)
        chosen = np.flatnonzero(share >= share.max() / 2)
        return _Suspect(part, sign, sorted(tasks[row] for row in chosen))

    for later in reversed(range(rounds)):
        for mask in map(tuple, _more_masks(masks, pinned, rng).tolist()):
            if mask not in known:
                met = np.flatnonzero((len(known) * each + np.arange(len(tasks))) % most < each)
                new = np.full((len(tasks), repeats), np.nan)
                new[met] = trials.masked(mask, [tasks[row] for row in met], repeats)
                known.add(mask)
                masks, scores = np.r_[masks, np.tile(mask, (repeats, 1))], np.c_[scores, new]
                spent += met.size * repeats
        # A task that was always lost has nothing to say.
        always_lost = np.isnan(scores).all(axis=1, keepdims=True)
        posterior = _posterior(masks, np.where(always_lost, 0, scores), signs, pinned)
        gap, _ = _effects(masks, scores)
        needed = gap[signs > 0].sum(axis=0) / np.abs(change[tasks]).sum()
        # A part that most tasks need hides the others whenever it is swapped, so it stays.
        if later and parts - len(pinned) > 2 and len(tasks) > 4 and needed.max() > COMMON:
            pinned.append(common := int(needed.argmax()))
            hit = np.flatnonzero((signs > 0) & (gap[:, common] > 0))
            suspects.append(_Suspect(common, 1, sorted(tasks[row] for row in hit)))
            masks, scores = masks[masks[:, common]], scores[:, masks[:, common]]
    gap, _ = _effects(masks, scores)
    rows, best = np.arange(len(tasks)), posterior.argmax(axis=1)
    # What one part explains must not show as the effect of another that shared its masks.
    explained = (gap[rows, best] * (posterior[rows, best] > 0.5))[:, None] * masks[:, best].T
    rest, _ = _effects(masks, scores - explained)
    mass = {(p, s): posterior[signs == s, p].sum() for p in range(parts) for s in (1, -1)}
    for part, sign in sorted(mass, key=lambda key: -mass[key]):
        if mass[part, sign] >= 0.5 and all(part != other.part for other in suspects):
            suspects.append(suspect(part, posterior, sign))
    return suspects, rest.sum(axis=0), spent


def _confirm(suspects: list[_Suspect], trials: Trials, budget: int) -> list[_Suspect]:
    """Holm's step-down on tests that may be read at any time, so each stops once it is clear."""
    confirmed: list[_Suspect] = []
    waiting = list(suspects)
    while waiting:
        suspect = waiting.pop(0)
        more = -(-PAIRS_A_LOOK // len(suspect.tasks))
        if (cost := 2 * more * len(suspect.tasks)) > budget:
            continue
        budget -= cost
        suspect.gaps = trials.paired(suspect.part, suspect.tasks, suspect.gaps.shape[1] + more)
        for one in [*suspects] * len(suspects):
            if one not in confirmed and one.sign * one.by_task.sum() > 0:
                level = 1 - 2 * FALSE_FINDINGS / (len(suspects) - len(confirmed))
                confirmed += [one] if rejects(one.log_wealth, level) else []
        if not suspect.is_cleared and suspect.gaps.size < MOST_PAIRS:
            waiting.append(suspect)
        waiting = [one for one in waiting if one not in confirmed]
    return confirmed


def ablate(parts: int, change: Floats, trials: Trials, budget: int, seed: int = 0) -> list[Finding]:
    """`change` is each task's score with the text minus that with all of it swapped, from the
    screen. `budget` counts the screen's trials too.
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
            finding.sign, finding.tasks = one.sign, np.array(one.tasks)[agree].tolist()
        else:
            finding.undecided = not one.is_cleared
    return findings
