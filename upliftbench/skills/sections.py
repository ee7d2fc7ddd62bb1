"""Cut the body of a SKILL.md into sections, which together are exactly the body."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, nan
from typing import NamedTuple

from upliftbench.spec.skill import SKILL_FILE, Skill
from upliftbench.spec.tree import text_of

FEWEST_SECTIONS, MOST_SECTIONS = 4, 24

# A Markdown parser takes longer than all the rest of a probe, so its parts are found by pattern.
_FENCE = re.compile(r"[ \t>]*(?:(?:[-*+]|\d+[.)])[ \t]+)?(`{3,}+(?!.*`)|~{3,})(.*)")
_LIST_ITEM = re.compile(r"[ \t]*(?:[-*+]|\d+[.)])[ \t]")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:[ \t]+|$)(.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(=+)|-{2,})[ \t]*")
_NAMED_STEP = re.compile(r"\W*(?:(?:step|phase|stage)\b|步骤|第.{1,3}步)", re.IGNORECASE)
_NUMBERED_ITEM = re.compile(r"[*_]*\d{1,3}(?:[.):][*_\s]|、)")
_NUMBERED_HEADING = re.compile(r"\W*\d{1,3}(?!\d)")
_STEP_NUMBER = re.compile(r"\D{0,12}?(\d{1,3})")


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
    """The line and text of each heading that it stands under, and of the lead-in to its list."""
    headings: tuple[str, ...] = ()
    """The words of each heading that it stands under or holds."""
    continues: bool = False
    """Whether it goes on with a numbered procedure of the section before it."""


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


def _title(headings: dict[int, _Heading]) -> int | None:
    """Find the first heading, if it stands above all the others."""
    places = list(headings)
    if places and all(headings[at].level > headings[places[0]].level for at in places[1:]):
        return places[0]
    return None


def _step_number(text: str, *, is_heading: bool) -> float | None:
    """Return the number of a step, or None for other text. One in words has the number NaN."""
    numbered = _NUMBERED_HEADING if is_heading else _NUMBERED_ITEM
    is_named = _NAMED_STEP.match(text) and (is_heading or not text[0].isspace())
    if not (numbered.match(text) or is_named):
        return None
    number = _STEP_NUMBER.match(text)
    return int(number[1]) if number else nan


def under_headings(text: str) -> Iterator[tuple[tuple[str, ...], str]]:
    """Cut Markdown at every heading. Each piece comes with the headings that it stands under."""
    lines = text.splitlines()
    headings = _headings(lines, [number - 1 for number, _ in prose_lines("\n".join(lines))])
    starts = [*headings, len(lines)]
    if opening := "\n".join(lines[: starts[0]]).strip():
        yield (), opening
    title = _title(headings)
    above: list[_Heading] = []
    for start, end in pairwise(starts):
        heading = headings[start]
        above = [*(one for one in above if one.level < heading.level), heading]
        below = "\n".join(lines[start + heading.n_lines : end])
        yield tuple(one.words for one in above), below.strip()
        if start == title:
            above = []


def first_body_line(skill: Skill) -> int:
    """The number of the line in SKILL.md at which the body starts."""
    text = text_of(skill.files[SKILL_FILE]) or ""
    return text.count("\n", 0, text.rfind(skill.body)) + 1


class _Outline:
    """The headings, blocks and procedures of a body. Here a line is given by its index."""

    def __init__(self, skill: Skill) -> None:
        self._first_line = first_body_line(skill)
        self._lines = skill.body.split("\n")
        self._prose = [number - 1 for number, _ in prose_lines(skill.body)]
        self.headings = _headings(self._lines, self._prose)
        self._heading_lines = {
            at + n for at, one in self.headings.items() for n in range(one.n_lines)
        }
        self._title = _title(self.headings)
        self._in_procedure = self._inside_procedures()
        self._lead_ins: dict[int, tuple[int, int]] = {}

    def _is_text(self, at: int) -> bool:
        return at not in self._heading_lines and bool(self._lines[at].strip())

    def _inside_procedures(self) -> set[int]:
        """Find the lines of each numbered procedure, apart from its first.

        Its steps are list items, paragraphs or headings of one level, whose numbers do not fall.
        """
        inside: set[int] = set()
        # By the level of a heading, or 0 for text: the line and the number of the last step.
        last_steps: dict[int, tuple[int, float]] = {}
        last_heading = -1
        for at in self._prose:
            heading = self.headings.get(at)
            if heading:
                last_heading = at
            text = heading.words if heading else self._lines[at]
            number = _step_number(text, is_heading=bool(heading))
            if number is None:
                continue
            level = heading.level if heading else 0
            if level in last_steps:
                start, before = last_steps[level]
                # A list may be typed with "1." for every item, but not across a heading.
                is_a_new_list = not heading and number == 1 and last_heading > start
                if not (number < before or is_a_new_list):
                    inside.update(range(start + 1, self._end_of(at)))
            last_steps[level] = at, number
        return inside

    def _end_of(self, step: int) -> int:
        """Return where a step ends. One that is a heading holds those below it."""
        if step not in self.headings:
            return step + 1
        level = self.headings[step].level
        later = (at for at, one in self.headings.items() if at > step and one.level <= level)
        return next(later, len(self._lines))

    def _opens_a_block(self, at: int) -> bool:
        """Whether the line starts a paragraph or an outer list item.

        Code and tables do not count, so that they stay with the words that lead to them.
        """
        line = self._lines[at]
        is_outer = not line[0].isspace() and line[0] != "|" and not _UNDERLINE.fullmatch(line)
        follows_a_gap = at == 0 or not self._is_text(at - 1)
        return is_outer and (follows_a_gap or bool(_LIST_ITEM.match(line)))

    def blocks(self) -> list[int]:
        """Return the lines at which something starts that can be removed whole.

        A procedure is one block. A paragraph that leads in to a list goes with the first item, and
        the other items stand under it.
        """
        starts = []
        prose = set(self._prose)
        paragraph: int | None = None
        lead_in = None
        last_text = 0
        for at in range(len(self._lines)):
            if at in self.headings:
                starts.append(at)
                paragraph = lead_in = None
            elif at in prose and at not in self._in_procedure and self._opens_a_block(at):
                is_item = bool(_LIST_ITEM.match(self._lines[at]))
                is_announced = self._lines[last_text].rstrip("*_ \r").endswith((":", "："))
                if is_item and paragraph is not None and last_text in prose:
                    lead_in = paragraph, last_text + 1
                    self._lead_ins[paragraph] = lead_in
                elif paragraph is None or not is_announced:
                    starts.append(at)
                if is_item and lead_in:
                    self._lead_ins[at] = lead_in
                if is_item:
                    paragraph = None
                else:
                    paragraph, lead_in = starts[-1], None
            if self._is_text(at):
                last_text = at
        return starts

    def starts(self, places: Iterable[int]) -> list[int]:
        """Return where the sections start. A heading with no text goes with what follows it."""
        wanted = set(places)
        starts = [0]
        has_text = False
        for at in range(len(self._lines)):
            if at in wanted and has_text:
                starts.append(at)
                has_text = False
            has_text = has_text or self._is_text(at)
        return starts

    def _name(self, start: int, above: Sequence[int], later: Sequence[int]) -> str:
        """Name a section by the heading that stands over all of it, or else by its two ends."""
        headings = self.headings
        first = headings[above[-1]].words if above else ""
        if not later:
            return first
        level = min(headings[at].level for at in later)
        if over_all := [at for at in above if at >= start and headings[at].level < level]:
            return headings[over_all[-1]].words
        return f"{first} … {headings[later[-1]].words}".strip()

    def sections(self, starts: Sequence[int]) -> Iterator[Section]:
        lines, headings = self._lines, self.headings
        open_headings: list[int] = []
        for start, end in pairwise([*starts, len(lines)]):
            # A section stands under the headings that are open at its first line of text.
            first_text = next(filter(self._is_text, range(start, end)), end - 1)
            above = open_headings
            for at in range(start, end):
                if at in headings:
                    outer = [x for x in open_headings if headings[x].level < headings[at].level]
                    open_headings = [*outer, at]
                    if at <= first_text:
                        above = open_headings
            marks = [(at, at + headings[at].n_lines) for at in above]
            if first_text in self._lead_ins:
                marks.append(self._lead_ins[first_text])
            held = [at for at in range(start, end) if at in headings]
            named = {at for at in (*above, *held) if at != self._title or at in above[-1:]}
            yield Section(
                heading=self._name(start, above, [at for at in held if at > first_text]),
                line=self._first_line + start,
                text="\n".join(lines[start:end]) + ("\n" if end < len(lines) else ""),
                above=tuple((self._first_line + a, "\n".join(lines[a:b])) for a, b in marks),
                headings=tuple(headings[at].words for at in sorted(named)),
                continues=start in self._in_procedure,
            )


def at_headings(skill: Skill) -> list[Section]:
    """Cut the body at every heading, which is as fine as `covers` can name it."""
    if not skill.body:
        return []
    outline = _Outline(skill)
    return list(outline.sections(outline.starts(outline.headings)))


def sections_of(skill: Skill) -> list[Section]:
    """Cut the body into at most MOST_SECTIONS sections.

    It is cut at its headings or, if that gives too few, at its paragraphs and list items too.
    """
    if not skill.body:
        return []
    outline = _Outline(skill)
    by_depth = (
        outline.starts(at for at, heading in outline.headings.items() if heading.level <= depth)
        for depth in (6, 3, 2)
    )
    starts = next((one for one in by_depth if len(one) <= MOST_SECTIONS), [])
    if len(starts) < FEWEST_SECTIONS:
        starts = outline.starts(outline.headings)
    if len(starts) < FEWEST_SECTIONS:
        starts = outline.starts(outline.blocks())
    return list(outline.sections(starts[:: ceil(len(starts) / MOST_SECTIONS)]))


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
