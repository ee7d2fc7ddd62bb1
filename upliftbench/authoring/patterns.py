"""Regular expressions for the exact checks that we write for the user."""

import re
import unicodedata

from upliftbench.graders.exact import WORD_END, WORD_START

# Nobody repeats a longer answer word for word.
MOST_WORDS = 6
_FIRST_CJK = "\u2e80"


def whole_text(pattern: str) -> str:
    """Adapt another tool's pattern, in which ^ and $ mean the ends of the whole text.

    In our checks they would mean the ends of each line.
    """
    pattern = re.sub(r"\(\?<(?=[A-Za-z])", "(?P<", pattern)
    leading_flags = re.match(r"\(\?[a-z]+\)", pattern)
    flags = leading_flags[0] if leading_flags else ""
    anchored = re.search(r"(?<![\[\\])\^|(?<!\\)\$", pattern)
    if anchored and "m" not in flags:
        return f"{flags}(?-m:{pattern.removeprefix(flags)})"
    return pattern


def whole_words(answer: str) -> str:
    """Make a pattern that finds the answer only as whole words.

    So 4 is not found in 14, 4.5 or -4, nor "art" in "part". Chinese has no gaps to look for.
    """

    def edge(char: str, for_digit: str, for_letter: str) -> str:
        if char.isdigit():
            return for_digit
        if char.isalpha() and char < _FIRST_CJK:
            return for_letter
        return ""

    answer = unicodedata.normalize("NFC", answer)  # so that a last é is a letter
    answer = re.sub(r"(?<=\w)[.。]$", "", answer)
    before = edge(answer[0], r"(?<![A-Za-z\d.−-])(?<!\d,)", WORD_START)
    after = edge(answer[-1], r"(?![.,]?\d)", WORD_END)
    words = r"\s+".join(map(re.escape, answer.split()))
    # 1,200 is also 1200, and an apostrophe is straight or curly as a program chose.
    words = re.sub(r"(?<=\d),(?=\d{3}(?!\d))", ",?", words)
    words = re.sub("['’]", "['’]", words)
    return before + words + after
