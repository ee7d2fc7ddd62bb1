"""The skeleton of any text file: scripts become comments, and data stays well formed."""

from pathlib import PurePosixPath

from upliftbench.placebo.markdown import markdown_skeleton
from upliftbench.placebo.references import OwnFiles
from upliftbench.placebo.skeleton import Skeleton, block, slot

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
    """The fullest skeleton first, then leaner ones for a file too short to hold it."""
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
