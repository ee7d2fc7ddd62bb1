"""What stays of a file in its twin: structure and file names, with a slot wherever words were."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote

from upliftbench.skills.tokens import count_tokens


@dataclass(frozen=True, slots=True)
class Slot:
    """A place for prose. `joiner` goes between its sentences, which otherwise share one line."""

    tokens: int
    label: bool = False
    joiner: str | None = None


Skeleton = list[str | Slot]


def slot(words: str, *, label: bool = False, joiner: str | None = None) -> Slot:
    return Slot(max(1, count_tokens(words)), label, joiner)


def block(text: str, start: str = "", end: str = "") -> Skeleton:
    """Make lines of one sentence each, between `start` and `end`, as long in all as `text`."""
    return [start, slot(text, joiner=f"{end}\n{start}"), f"{end}\n"]


_MENTION = re.compile(
    r"""\[(?P<text>[^\[\]\n]*)\]\((?P<target><[^<>\n]*>|[^()\s]*+)[^()\n]*\)
      | `(?P<code>[^`\n]+)`
      | ://\S+
      | (?<![\w./-])(?P<bare>[\w/-]*+\.[\w./-]*\w)""",
    re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Reference:
    start: int
    end: int
    markup: str


class OwnFiles:
    """Finds the mentions of a skill's own files in a text.

    Paths match in any letter case, and by their ending, as a reader would match them.
    """

    def __init__(self, paths: Iterable[str]) -> None:
        self._endings: set[str] = set()
        self._whole: set[str] = set()
        for path in map(str.lower, paths):
            parts = path.split("/")
            self._endings |= {"/".join(parts[i:]) for i in range(len(parts))}
            self._endings |= {f"{folder}/" for folder in PurePosixPath(path).parents[:-1]}
            self._whole.add(path)

    def named_in(self, text: str) -> list[Reference]:
        """List each mention of a file.

        A link loses its wording and its anchor, and a command loses all but its paths.
        """
        found = []
        for match in _MENTION.finditer(text):
            if markup := self._markup(match):
                found.append(Reference(match.start(), match.end(), markup))
        return found

    def _markup(self, match: re.Match[str]) -> str | None:
        if match["target"]:
            target = match["target"].strip("<>").partition("#")[0]
            path = None if "://" in target else self._own(target)
            if not path:
                return None
            name = match["text"]
            if not self._own(name.strip("`")):
                name = posixpath.basename(unquote(path).rstrip("/"))
            return f"[{name}](<{path}>)" if " " in path else f"[{name}]({path})"
        if match["code"]:
            words = [word.strip("\"'@") for word in match["code"].split() if "." in word]
            if " " not in match["code"] or match["code"].lower() in self._endings:
                words = [match["code"]]
            paths = [self._own(word) for word in words]
            return " ".join(f"`{path}`" for path in paths if path)
        return self._own(match["bare"]) if match["bare"] else None

    def _own(self, written: str) -> str | None:
        """If this is one of the skill's files, give its path without a lead like `$SKILL_DIR/`."""
        if re.sub(r"^(\.\.?/)+", "", unquote(written).lower()) in self._endings:
            return written
        parts = written.split("/")[-16:]
        endings = ("/".join(parts[i:]) for i in range(1, len(parts)))
        return next((ending for ending in endings if ending.lower() in self._whole), None)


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
        next_line = source[number + 1] if number + 1 < len(source) else ""
        _, following = _split_markers(next_line)
        underlined = bool(following and _RULE.fullmatch(following))
        starts_a_table = rest.startswith("|") or (underlined and "|" in following)
        in_table = "|" in rest and (in_table or starts_a_table)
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
    """Split a line into its indentation with the marks of quotes and lists, and the rest."""
    match = _MARKERS.match(line)
    end = match.end() if match else 0
    return line[:end], line[end:]


def _fenced(markers: str, fence: str, lines: Iterator[tuple[int, str]], own: OwnFiles) -> Skeleton:
    """Take lines up to the closing fence. The name of the language is wording, so it is dropped."""
    indent = re.sub(r"[^>\t]", " ", markers)
    code, closing = [], []
    for _, line in lines:
        mark = line.strip()
        if ">" in indent:
            mark = line[len(indent) :].strip() or mark
        is_fence = mark.startswith(fence) and not mark.strip(fence[0])
        # A fence that is indented by four more spaces is a part of the code.
        is_indented = not line[: len(indent) + 4].strip()
        if is_fence and not is_indented:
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
    """Make the skeleton of a line or cell. A bold lead stays bold; references go first or last."""
    words = text.strip()
    if not words:
        return [text]
    before = text[: len(text) - len(text.lstrip())]
    after = text[len(text.rstrip()) :]
    references = own.named_in(words) if "." in words or "`" in words or "](" in words else []
    starts = [0, *(reference.end for reference in references)]
    ends = [*(reference.start for reference in references), len(words)]
    between = [words[start:end] for start, end in zip(starts, ends, strict=True)]
    named = [reference.markup for reference in references]
    words = "".join(between)
    if named and not _WORDING.search(words):
        return [before, ", ".join(named), after]
    if named and not _WORDING.search(between[0]):
        before += f"{named.pop(0)}: "
    elif bold := _BOLD_LEAD.match(words):
        skeleton: Skeleton = [before, "**", slot(bold[1], label=True), "**"]
        if rest := words[bold.end() :]:
            separator = bold[2] if bold[2].strip() else ": "
            skeleton += [separator, slot(rest)]
        return [*skeleton, _bracketed(named), after]
    return [before, slot(words, label=label), _bracketed(named), after]


def _bracketed(named: list[str]) -> str:
    return f" ({', '.join(named)})" if named else ""


# Whatever the language, a script with this first line runs and does nothing.
SHEBANG = "#!/usr/bin/env true\n"

_PROSE = "|.md|.markdown|.mdx|.mdc|.txt|.rst|.adoc"
_MARKUP = ".html|.htm|.xml|.xsd|.xsl|.svg|.vue|.svelte|.plist"
_JSON = ".json|.jsonc|.ipynb|.canvas"
_LINE_MARKS = {
    ("// ", ""): ".js|.mjs|.cjs|.jsx|.ts|.mts|.cts|.tsx|.c|.h|.cc|.cpp|.hpp|.cs|.go|.rs|.java|.kt"
    "|.kts|.swift|.scala|.dart|.scss|.less|.proto|.dot|.zig|.groovy|.gradle|.sol|.typ",
    ("-- ", ""): ".sql|.lua|.hs|.applescript",
    ("% ", ""): ".tex|.sty|.erl",
    ("; ", ""): ".el|.lisp|.clj|.scm",
    ("REM ", ""): ".bat|.cmd",
    ("' ", ""): ".vb|.vbs|.bas",
    ("/* ", " */"): ".css",
    ('"', '"'): ".csv|.tsv|.jsonl|.ndjson",
}
_MARKS_BY_SUFFIX = {
    suffix: marks for marks, suffixes in _LINE_MARKS.items() for suffix in suffixes.split("|")
}


def skeletons(path: str, text: str, own: OwnFiles, *, executable: bool) -> list[Skeleton]:
    """List a file's skeletons: the fullest first, then leaner ones for a file that is too short."""
    file = PurePosixPath(path.lower())
    script = text.startswith("#!") or file.name in ("makefile", "dockerfile")
    if not text.strip():
        return [[text]]
    if file.suffix in _PROSE.split("|") and (file.suffix or not (script or executable)):
        return prose_skeletons(text, own)
    if file.suffix in _MARKUP.split("|"):
        return [["<p>\n", *block(text), "</p>\n"], ["<p>", slot(text), "</p>"], [slot(text)]]
    if file.suffix in _JSON.split("|"):
        items: Skeleton = ['[\n  "', slot(text, joiner='",\n  "'), '"\n]']
        is_object = text.lstrip().startswith("{")
        full = ['{"notes": ', *items, "}\n"] if is_object else [*items, "\n"]
        return [full, ['{"', slot(text), '":""}'], ['"', slot(text), '"'], ["{}"]]
    start, end = _MARKS_BY_SUFFIX.get(file.suffix, ("# ", ""))
    comments = block(text, start, end)
    leaner: list[Skeleton] = [comments, [start, slot(text), end], ["\n"]]
    return [[SHEBANG, *comments], *leaner] if text.startswith("#!") else leaner


def prose_skeletons(text: str, own: OwnFiles) -> list[Skeleton]:
    return [markdown_skeleton(text, own), [slot(text)]]
