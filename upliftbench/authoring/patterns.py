"""Regular expressions for the exact checks that we write for the user."""

import re
import unicodedata

from upliftbench.graders.exact import WORD_END, WORD_START

# Nobody repeats a longer answer word for word.
MOST_WORDS = 6
_FIRST_CJK = "\u2e80"


def whole_text(pattern: str) -> str:
    """Elsewhere ^ and $ mean the ends of the text; in our checks, of each line."""
    pattern = re.sub(r"\(\?<(?=[A-Za-z])", "(?P<", pattern)
    flags = found[0] if (found := re.match(r"\(\?[a-z]+\)", pattern)) else ""
    anchored = re.search(r"(?<![\[\\])\^|(?<!\\)\$", pattern)
    return f"{flags}(?-m:{pattern[len(flags) :]})" if anchored and "m" not in flags else pattern


def whole_words(answer: str) -> str:
    """4 is not found in 14, 4.5 or -4, nor "art" in "part". Chinese has no gaps to look for."""

    def edge(char: str, for_digit: str, for_letter: str) -> str:
        return for_digit if char.isdigit() else for_letter * (char.isalpha() and char < _FIRST_CJK)

    answer = unicodedata.normalize("NFC", answer)  # so that a last é is a letter
    answer = re.sub(r"(?<=\w)[.。]$", "", answer)
    before = edge(answer[0], r"(?<![A-Za-z\d.−-])(?<!\d,)", WORD_START)
    after = edge(answer[-1], r"(?![.,]?\d)", WORD_END)
    words = r"\s+".join(map(re.escape, answer.split()))
    # 1,200 is also 1200, and an apostrophe is straight or curly as a program chose.
    words = re.sub("['’]", "['’]", re.sub(r"(?<=\d),(?=\d{3}(?!\d))", ",?", words))
    return before + words + after
