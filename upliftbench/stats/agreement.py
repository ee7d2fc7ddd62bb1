"""Agreement between two raters, beyond chance."""

from collections import Counter
from collections.abc import Hashable, Sequence


def cohens_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Cohen (1960), "A coefficient of agreement for nominal scales".

    None when chance alone would give full agreement: both raters always give one same rating.
    """
    n = len(first)
    agreed = sum(a == b for a, b in zip(first, second, strict=True))
    counts = Counter(second)
    # In whole numbers, so that a kappa of exactly 0.6 is not rounded below a threshold.
    by_chance = sum(count * counts[rating] for rating, count in Counter(first).items())
    return (n * agreed - by_chance) / (n * n - by_chance) if by_chance != n * n else None
