"""Cut the body of a SKILL.md into sections, which together are exactly the body."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tree import text_of

FEWEST_SECTIONS, MOST_SECTIONS = 4, 24

# A Markdown parser takes longer than all the rest of a probe, so its parts are found by pattern.
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}+(?!.*`)|~{3,})(.*)")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+|$)(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})[ \t]*")


def prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines, outside code blocks and comments."""
    fence, in_comment, in_list, after_text = "", False, False, False
    for number, line in enumerate(text.split("\n"), 1):
        marker = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if fence:
            if marker and marker[1].startswith(fence) and not marker[2].strip():
                fence = ""
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif marker:
            fence = marker[1]
        elif not line.strip():
            after_text = False
        elif in_list or after_text or not line.startswith(("    ", "\t")):
            in_list = bool(_LIST_ITEM.match(line)) or (in_list and (after_text or line[0] in " \t"))
            after_text = True
            yield number, line


@dataclass(frozen=True)
class Section:
    """A part of the body. `line` counts from the top of the file."""

    heading: str
    line: int
    text: str
    above: tuple[tuple[int, str], ...] = ()
    """The line and text of each heading that it stands under."""


def _headings(lines: Sequence[str], prose: Sequence[int]) -> dict[int, tuple[int, str, int]]:
    """By the index of its line: the level, the words and how many lines it takes."""
    found = {}
    for at in prose:
        line, below = lines[at], "".join(lines[at + 1 : at + 2])
        stands_alone = (at == 0 or not lines[at - 1].strip()) and not _LIST_ITEM.match(line)
        if marked := _HEADING.fullmatch(line):
            found[at] = (len(marked[1]), marked[2].rstrip("# \t"), 1)
        elif stands_alone and (under := _UNDERLINE.fullmatch(below)):
            found[at] = (1 if under[1] else 2, line.strip(), 2)
    return found


def _opens_a_block(lines: Sequence[str], at: int) -> bool:
    """A paragraph or an outer list item. Code and tables stay with the words that lead to them."""
    line = lines[at]
    is_outer = not line[0].isspace() and line[0] != "|" and not _UNDERLINE.fullmatch(line)
    return is_outer and (not lines[at - 1].strip() or bool(_LIST_ITEM.match(line)))


def first_body_line(skill: Skill) -> int:
    """The number of the line in SKILL.md at which the body starts."""
    text = text_of(skill.files[SKILL_FILE]) or ""
    return text.count("\n", 0, text.rfind(skill.body)) + 1


def sections_of(skill: Skill) -> list[Section]:
    """Cut the body into at most MOST_SECTIONS sections.

    It is cut at its headings or, if that gives too few, at its paragraphs and list items too.
    """
    if not skill.body:
        return []
    first, lines = first_body_line(skill), skill.body.split("\n")
    prose = [number - 1 for number, _ in prose_lines(skill.body)]
    headings = _headings(lines, prose)
    titles = {at + n for at, (_, _, size) in headings.items() for n in range(size)}

    def cut(places: Sequence[int]) -> list[int]:
        """A heading with no text of its own goes with what follows it."""
        starts, has_text, wanted = [0], False, set(places)
        for at, line in enumerate(lines):
            if at in wanted and has_text:
                starts.append(at)
                has_text = False
            has_text = has_text or (at not in titles and bool(line.strip()))
        return starts

    by_depth = (cut([at for at in headings if headings[at][0] <= n]) for n in (6, 3, 2))
    starts = next((one for one in by_depth if len(one) <= MOST_SECTIONS), [])
    if len(starts) < FEWEST_SECTIONS and len(starts := cut([*headings])) < FEWEST_SECTIONS:
        starts = cut([at for at in prose if at in headings or _opens_a_block(lines, at)])
    starts = starts[:: ceil(len(starts) / MOST_SECTIONS)]
    sections: list[Section] = []
    open_: list[int] = []
    for start, end in pairwise([*starts, len(lines)]):
        above: list[int] | None = None
        for at in range(start, end):
            if at in headings:
                open_ = [one for one in open_ if headings[one][0] < headings[at][0]] + [at]
            elif above is None and at not in titles and lines[at].strip():
                above = open_
        above = open_ if above is None else above
        marks = tuple((first + at, "\n".join(lines[at : at + headings[at][2]])) for at in above)
        body = "\n".join(lines[start:end]) + "\n" * (end < len(lines))
        sections.append(
            Section(headings[above[-1]][1] if above else "", first + start, body, marks)
        )
    return sections


def joined(sections: Sequence[Section]) -> str:
    """Some sections as a text of their own, each still under its headings."""
    text = ""
    written: set[int] = set()
    for section in sections:
        for line, heading in section.above:
            if line < section.line and line not in written:
                text = f"{text.rstrip()}\n\n{heading}\n\n"
            written.add(line)
        text += section.text
    return text.strip()
