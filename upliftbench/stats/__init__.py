"""Pure statistics on paired differences in [-1, 1]. protocol/methods.md has the error rates."""

from upliftbench.stats.intervals import (
    Interval,
    paired_interval,
    percentile_interval,
    these_tasks_interval,
)

__all__ = ["Interval", "paired_interval", "percentile_interval", "these_tasks_interval"]
