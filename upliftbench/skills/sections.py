"""Cut the body of a SKILL.md into sections, which together are exactly the body."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import NamedTuple

from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tree import text_of

FEWEST_SECTIONS, MOST_SECTIONS = 4, 24

# A Markdown parser takes longer than all the rest of a probe, so its parts are found by pattern.
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}+(?!.*`)|~{3,})(.*)")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+|$)(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})[ \t]*")


def prose_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is outside code blocks and comments, with its number."""
    fence = ""
    in_comment = in_list = after_text = False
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
            continues_list = in_list and (after_text or line[0] in " \t")
            in_list = bool(_LIST_ITEM.match(line)) or continues_list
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


class _Heading(NamedTuple):
    level: int
    words: str
    n_lines: int


def _headings(lines: Sequence[str], prose: Sequence[int]) -> dict[int, _Heading]:
    """Find the headings, by the index of each one's first line."""
    found = {}
    for at in prose:
        line = lines[at]
        below = lines[at + 1] if at + 1 < len(lines) else ""
        stands_alone = (at == 0 or not lines[at - 1].strip()) and not _LIST_ITEM.match(line)
        if marked := _HEADING.fullmatch(line):
            found[at] = _Heading(len(marked[1]), marked[2].rstrip("# \t"), n_lines=1)
        elif stands_alone and (underline := _UNDERLINE.fullmatch(below)):
            found[at] = _Heading(1 if underline[1] else 2, line.strip(), n_lines=2)
    return found


def under_headings(text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Cut Markdown at every heading. Each piece comes with the headings that it stands under."""
    lines = text.splitlines()
    headings = _headings(lines, [number - 1 for number, _ in prose_lines("\n".join(lines))])
    starts = [*headings, len(lines)]
    if opening := "\n".join(lines[: starts[0]]).strip():
        yield (), opening
    above: list[_Heading] = []
    for start, end in pairwise(starts):
        heading = headings[start]
        above = [*(one for one in above if one.level < heading.level), heading]
        below = "\n".join(lines[start + heading.n_lines : end])
        yield tuple(one.words for one in above), below.strip()


def _opens_a_block(lines: Sequence[str], at: int) -> bool:
    """Whether the line starts a paragraph or an outer list item.

    Code and tables do not count, so that they stay with the words that lead to them.
    """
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
    first = first_body_line(skill)
    lines = skill.body.split("\n")
    prose = [number - 1 for number, _ in prose_lines(skill.body)]
    headings = _headings(lines, prose)
    heading_lines = {at + n for at, heading in headings.items() for n in range(heading.n_lines)}

    def is_text(at: int) -> bool:
        return at not in heading_lines and bool(lines[at].strip())

    def cut(places: Sequence[int]) -> list[int]:
        """Return where the sections start. A heading with no text goes with what follows it."""
        wanted = set(places)
        starts = [0]
        has_text = False
        for at in range(len(lines)):
            if at in wanted and has_text:
                starts.append(at)
                has_text = False
            has_text = has_text or is_text(at)
        return starts

    by_depth = (cut([at for at in headings if headings[at].level <= depth]) for depth in (6, 3, 2))
    starts = next((one for one in by_depth if len(one) <= MOST_SECTIONS), [])
    if len(starts) < FEWEST_SECTIONS:
        starts = cut(list(headings))
    if len(starts) < FEWEST_SECTIONS:
        starts = cut([at for at in prose if at in headings or _opens_a_block(lines, at)])
    starts = starts[:: ceil(len(starts) / MOST_SECTIONS)]
    sections: list[Section] = []
    open_headings: list[int] = []
    for start, end in pairwise([*starts, len(lines)]):
        # A section stands under the headings that are open at its first line of text.
        above: list[int] | None = None
        for at in range(start, end):
            if at in headings:
                outer = [one for one in open_headings if headings[one].level < headings[at].level]
                open_headings = [*outer, at]
            elif above is None and is_text(at):
                above = open_headings
        if above is None:
            above = open_headings
        marks = tuple(
            (first + at, "\n".join(lines[at : at + headings[at].n_lines])) for at in above
        )
        body = "\n".join(lines[start:end])
        if end < len(lines):
            body += "\n"
        title = headings[above[-1]].words if above else ""
        sections.append(Section(title, first + start, body, marks))
    return sections


def joined(sections: Sequence[Section]) -> str:
    """Join some sections into a text of their own, each still under its headings."""
    text = ""
    written: set[int] = set()
    for section in sections:
        for line, heading in section.above:
            if line < section.line and line not in written:
                text = f"{text.rstrip()}\n\n{heading}\n\n"
            written.add(line)
        text += section.text
    return text.strip()
