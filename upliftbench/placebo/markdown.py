"""The skeleton of a Markdown or plain-text file."""

import re
from collections.abc import Iterator

from upliftbench.placebo.references import OwnFiles
from upliftbench.placebo.skeleton import Skeleton, block, slot

_MARKERS = re.compile(r"(?:[ \t>]|(?:[-*+]|\d{1,9}[.)])(?=[ \t]|$)|\[[ xX]\](?= ))*+")
_HEADING = re.compile(r"#{1,6}(?:[ \t]+|$)")
_FENCE = re.compile(r"`{3,}+(?!.*`)|~{3,}")
_RULE = re.compile(r"[-=*_|: \t]*")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_BOLD_LEAD = re.compile(r"\*\*([^*]+)\*\*([ :：–—-]*)")
_WORDING = re.compile(r"[^\W_]")


def markdown_skeleton(text: str, own: OwnFiles) -> Skeleton:
    skeleton: Skeleton = []
    source = text.split("\n")
    lines = enumerate(source)
    in_table = False
    for number, line in lines:
        markers, rest = _split_markers(line)
        following = _split_markers("".join(source[number + 1 : number + 2]))[1]
        underlined = bool(following and _RULE.fullmatch(following))
        in_table = "|" in rest and (in_table or rest[0] == "|" or (underlined and "|" in following))
        skeleton.append(markers)
        if fence := _FENCE.match(rest):
            skeleton += _fenced(markers, fence[0], lines, own)
        elif _RULE.fullmatch(rest):
            skeleton.append(rest)
        elif heading := _HEADING.match(rest):
            skeleton += [heading[0], *_inline(rest[heading.end() :], own, label=True)]
        elif in_table:
            for cell in _CELL_EDGE.split(rest):
                skeleton += [*_inline(cell, own, label=underlined), "|"]
            skeleton.pop()
        else:
            skeleton += _inline(rest, own, label=underlined)
        skeleton.append("\n")
    return skeleton[:-1]


def without_code(text: str) -> str:
    return "".join(text.split("```")[::2])


def _split_markers(line: str) -> tuple[str, str]:
    """Indentation and the marks of quotes and lists, then the rest."""
    end = match.end() if (match := _MARKERS.match(line)) else 0
    return line[:end], line[end:]


def _fenced(markers: str, fence: str, lines: Iterator[tuple[int, str]], own: OwnFiles) -> Skeleton:
    """Take lines up to the closing fence. The name of the code's language is wording, and goes."""
    indent = re.sub(r"[^>\t]", " ", markers)
    code, closing = [], []
    for _, line in lines:
        lead, mark = line[: len(indent) + 4], line[len(indent) :].strip() or line.strip()
        mark = line.strip() if ">" not in indent else mark
        if mark.startswith(fence) and not mark.strip(fence[0]) and lead.strip():
            closing = [line]
            break
        code.append(line)
    text = "\n".join(code)
    skeleton: Skeleton = [fence, "\n"]
    for path in dict.fromkeys(reference.markup for reference in own.named_in(text)):
        skeleton.append(f"{indent}{path}\n")
    if text.strip():
        skeleton += block(text, indent)
    return skeleton + closing


def _inline(text: str, own: OwnFiles, *, label: bool = False) -> Skeleton:
    """Prose for a line or cell. A bold lead stays bold; references go first or last."""
    words = text.strip()
    if not words:
        return [text]
    before, after = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    references = own.named_in(words) if "." in words or "`" in words or "](" in words else []
    edges = [0, *(edge for found in references for edge in (found.start, found.end)), len(words)]
    between = [words[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    named = [reference.markup for reference in references]
    words = "".join(between)
    if named and not _WORDING.search(words):
        return [before, ", ".join(named), after]
    if named and not _WORDING.search(between[0]):
        before += f"{named.pop(0)}: "
    elif bold := _BOLD_LEAD.match(words):
        lead: Skeleton = [before, "**", slot(bold[1], label=True), "**"]
        words = words[bold.end() :]
        rest: Skeleton = [bold[2] if bold[2].strip() else ": ", slot(words)] if words else []
        return [*lead, *rest, _bracketed(named), after]
    return [before, slot(words, label=label), _bracketed(named), after]


def _bracketed(named: list[str]) -> str:
    return f" ({', '.join(named)})" if named else ""
