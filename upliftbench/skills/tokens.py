"""Exact o200k_base token counts, with no network."""

import re
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tiktoken import Encoding

# tiktoken's tokens in rank order, joined by two bytes that none of them holds. This loads faster
# than its own base64 lines; a test rebuilds those and checks the hash that tiktoken pins.
VOCABULARY = Path(__file__).parent / "vocabulary" / "o200k_base.bin"
SEPARATOR = b"\xfe\xff"

_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
WITHOUT_LOOKAHEAD = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+"
)
# This is tiktoken's pattern with one group added. It matches the same text, but the group is
# searched in one step and not branch by branch.
PATTERN = rf"(?:{WITHOUT_LOOKAHEAD})|\s+(?!\S)|\s+"

# Long text is encoded in pieces, cut where PATTERN always cuts: after a letter or digit that a
# space or an ASCII or Chinese stop follows. Only a run of PIECE characters with no such place,
# which would overflow tiktoken's stack, is cut blindly, for an error of about a token.
PIECE = 100_000
_BOUNDARY = re.compile(r'(?<=[A-Za-z0-9\u4e00-\u9fa5\u0430-\u044f])[ \n,.;"+，。]')
_loading = threading.Lock()


def vocabulary() -> list[bytes]:
    return VOCABULARY.read_bytes().split(SEPARATOR)


@cache
def _encoding() -> "Encoding":
    from tiktoken import Encoding

    tokens = vocabulary()
    ranks = dict(zip(tokens, range(len(tokens)), strict=True))
    encoding = Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})
    # Freeing its tables at exit takes a quarter of a probe's time. An object that refers to itself
    # is never freed once the command line has called gc.freeze().
    vars(encoding)["cycle"] = encoding
    return encoding


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > 2 * PIECE:
        boundary = _BOUNDARY.search(text, start + PIECE, start + 2 * PIECE)
        end = boundary.start() if boundary else start + 2 * PIECE
        yield text[start:end]
        start = end
    yield text[start:]


def count_tokens(text: str) -> int:
    """Special tokens, which skills quote, count as the plain text that they are."""
    with _loading:
        encoding = _encoding()
    return sum(len(encoding.encode_ordinary(piece)) for piece in _pieces(text))
