"""What stays of a file, with a slot wherever its words were."""

from dataclasses import dataclass

from upliftbench.skills.tokens import count_tokens


@dataclass(frozen=True, slots=True)
class Slot:
    """`joiner` parts its sentences; without one they run on in a line."""

    tokens: int
    label: bool = False
    joiner: str | None = None


Skeleton = list[str | Slot]


def slot(words: str, *, label: bool = False, joiner: str | None = None) -> Slot:
    return Slot(max(1, count_tokens(words)), label, joiner)


def block(text: str, start: str = "", end: str = "") -> Skeleton:
    """Lines of one sentence each, between `start` and `end`, as long in all as `text`."""
    return [start, slot(text, joiner=f"{end}\n{start}"), f"{end}\n"]
