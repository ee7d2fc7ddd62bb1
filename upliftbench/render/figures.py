"""How numbers are written and scaled, alike in every language and format."""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from upliftbench.render.view import IntervalRow, Tone
from upliftbench.spec.protocol import BASELINE, TREATMENT, Verdict
from upliftbench.spec.tier1 import CostUnit, Standing, Tier1

UNKNOWN = "–"
VERDICT_TONES: dict[Verdict, Tone] = {
    "helps": "good",
    "hurts": "bad",
    "placebo-harm": "warn",
    "invalid": "warn",
    "not-activated": "warn",
    "no-placebo": "plain",
    "no-effect": "plain",
    "inconclusive": "plain",
}
COST_TONES: dict[str, Tone] = {"cheaper": "good", "dearer": "warn", "inconclusive": "plain"}
STANDING_TONES: dict[Standing | None, Tone] = {"better": "good", "safe": "good", "worse": "bad"}


def number(value: float | None, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:z,.{digits}f}".replace("-", "−")


def signed(value: float | None, digits: int = 1) -> str:
    # A bound just off zero keeps its sign, since the sign decides the verdict.
    if not value:
        return number(value, digits)
    return f"{value:+,.{digits}f}".replace("-", "−")


@lru_cache(maxsize=1024)
def percent(value: float | None, digits: int = 1) -> str:
    return UNKNOWN if value is None else f"{number(value, digits)}%"


def interval(bounds: tuple[float, float] | None) -> str:
    return UNKNOWN if bounds is None else f"[{signed(bounds[0])}, {signed(bounds[1])}]"


def with_interval(points: float | None, bounds: tuple[float, float] | None) -> str:
    return f"{signed(points)} {interval(bounds)}" if bounds else signed(points)


def interval_row(
    label: str, point: float, bounds: tuple[float, float], tone: Tone = "plain"
) -> IntervalRow:
    return IntervalRow(label, point, *bounds, with_interval(point, bounds), tone)


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return "<$0.01" if 0 < value < 0.01 else f"${value:,.2f}"


def amount(value: float | None, unit: CostUnit) -> str:
    """A trial often costs less than a cent, so small sums keep three digits."""
    if not value or unit == "tokens":
        return number(value)
    magnitude = math.floor(math.log10(abs(value)))
    decimals = max(2, 2 - magnitude)
    return f"${value:,.{decimals}f}"


def ratio_interval(bounds: tuple[float, float]) -> str:
    def shown(value: float) -> str:
        # A bound near 1 gets a third digit, since its side of 1 decides the verdict.
        return number(value, 3 if round(value, 2) in (0, 1) and value != 1 else 2)

    return f"[{shown(bounds[0])}, {shown(bounds[1])}]"


def ratio_text(ratio: float, bounds: tuple[float, float] | None = None) -> str:
    text = f"{number(ratio, 2)}×"
    return f"{text} {ratio_interval(bounds)}" if bounds else text


def added_tokens(run: Tier1) -> int | None:
    """Return how many more input tokens a trial takes in the treatment than in the baseline."""
    tokens = {name: arm.input_tokens for name, arm in run.arms.items()}
    before, after = tokens.get(BASELINE), tokens.get(TREATMENT)
    return None if before is None or after is None else round(after - before)


class Axis(NamedTuple):
    """A scale in points that has zero inside it, and round ends."""

    low: int
    high: int
    step: int

    @classmethod
    def around(cls, values: Iterable[float]) -> "Axis":
        points = [-1.0, 1.0, *(max(-100.0, min(100.0, value)) for value in values)]
        low, high = min(points), max(points)
        step = next(step for step in (5, 10, 20, 25, 50) if high - low <= 4 * step)
        return cls(math.floor(low / step) * step, math.ceil(high / step) * step, step)

    @property
    def ticks(self) -> range:
        return range(self.low, self.high + 1, self.step)

    def share(self, value: float) -> float:
        return max(0.0, min(1.0, (value - self.low) / (self.high - self.low)))
