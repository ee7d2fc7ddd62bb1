"""Small phrases that the reports on task sets share."""

from collections.abc import Sequence

_MOST_LISTED = 5


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:_MOST_LISTED]), len(names) - _MOST_LISTED
    return f"{shown} and {more:,} more" if more > 0 else shown
