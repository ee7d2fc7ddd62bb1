"""Fill a skeleton with prose until it has a given number of tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from upliftbench.placebo.skeleton import Skeleton, Slot
from upliftbench.placebo.writer import Writer
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.protocol import TWIN_TOLERANCE

# A measurement may be a call to a server. So we aim closer than the tolerance only briefly.
AIM = 0.002
MEASUREMENTS_TO_AIM = 5
MAX_MEASUREMENTS = 24
LONGEST_SLOT = 120
# No real tokenizer counts this many times fewer than o200k. A broken one would never be matched.
MAX_RATE = 10


def within_tolerance(original: int, twin: int) -> bool:
    return abs(twin - original) <= max(1, TWIN_TOLERANCE * original)


class _Measured(NamedTuple):
    text: str
    tokens: int


def fit(
    skeletons: Sequence[Skeleton], target: int, writer: Writer, count: Callable[[str], int]
) -> tuple[str, int]:
    """Return the closest text and its count, from the first skeleton that can be matched."""
    best: _Measured | None = None
    for skeleton in skeletons:
        draft = _Draft(skeleton, writer)
        for measurement in range(1, MAX_MEASUREMENTS + 1):
            text = draft.text()
            tokens = count(text)
            if best is None or abs(tokens - target) < abs(best.tokens - target):
                best = _Measured(text, tokens)
            if abs(best.tokens - target) <= AIM * target:
                return best
            if measurement >= MEASUREMENTS_TO_AIM and within_tolerance(target, best.tokens):
                return best
            # The writer reckons in o200k tokens, which `count` may not.
            rate = count_tokens(text) / tokens if tokens and count is not count_tokens else 1
            if rate > MAX_RATE:
                break
            missing = target - tokens
            # A change that rounds to nothing would never close the gap.
            change = round(missing * rate) or missing
            if not draft.resize(change):
                break
        if best is not None and within_tolerance(target, best.tokens):
            break
    assert best is not None
    return best


class _Draft:
    def __init__(self, skeleton: Skeleton, writer: Writer) -> None:
        self._writer = writer
        parts = list(_short_slots(skeleton, writer.space))
        self._texts = [part if isinstance(part, str) else "" for part in parts]
        self._slots = {i: part for i, part in enumerate(parts) if isinstance(part, Slot)}
        self._sizes = {i: slot.tokens for i, slot in self._slots.items()}
        self._write(self._sizes)

    def text(self) -> str:
        return "".join(self._texts)

    def resize(self, change: int) -> bool:
        """Add `change` tokens, or return False. Few slots are rewritten, as each adds an error."""
        total = sum(self._sizes.values())
        is_shortest = total == len(self._sizes)  # Each slot is down to one token.
        if not total or (is_shortest and change < -4):
            return False
        chosen = []
        room = 0
        for index in sorted(self._sizes, key=lambda i: (-self._sizes[i], -i)):
            chosen.append(index)
            room += self._sizes[index]
            if room >= 5 * abs(change):
                break
        wanted = {}
        owed = 0.0
        for index in sorted(chosen):
            owed += self._sizes[index] * (1 + change / room)
            wanted[index] = max(1, round(owed))
            owed -= wanted[index]
        self._write(wanted)
        return True

    def _write(self, wanted: dict[int, int]) -> None:
        owed = 0
        for index, tokens in list(wanted.items()):
            slot = self._slots[index]
            # When a slot misses its length, the next ones make up for it, a little each.
            asked = max(1, tokens + max(-2, min(2, owed)))
            write = self._writer.label if slot.label else self._writer.passage
            self._texts[index] = write(asked, slot.joiner)
            self._sizes[index] = count_tokens(self._writer.space + self._texts[index])
            owed += tokens - self._sizes[index]


def _short_slots(skeleton: Skeleton, space: str) -> Iterator[str | Slot]:
    for part in skeleton:
        if isinstance(part, str) or part.tokens <= LONGEST_SLOT:
            yield part
            continue
        pieces = ceil(part.tokens / LONGEST_SLOT)
        piece = replace(part, tokens=part.tokens // pieces, label=False)
        yield piece
        for _ in range(pieces - 1):
            yield part.joiner or space
            yield piece
