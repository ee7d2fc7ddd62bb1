"""Match the answer, or one file, against strings and patterns."""

import unicodedata
from collections.abc import Iterator, Sequence

import regex

from upliftbench.graders.base import GraderFault, GradingContext, Submission
from upliftbench.spec.checks import ExactCheck
from upliftbench.spec.records import Score
from upliftbench.spec.tasks import Task

PATTERN_SECONDS = 5
MOST_QUOTED = 80
# Drafted and imported patterns have these at their ends, so that they match whole words.
WORD_START, WORD_END = r"(?<![A-Za-z\dÀ-ɏ])", r"(?![A-Za-z\dÀ-ɏ])"
_TYPESET = {"'": "’‘ʼ", " ": "\u00a0\u202f", "-": "\u2010\u2011"}


def require(checks: Sequence[ExactCheck], context: GradingContext) -> None:
    """This grader needs nothing from the machine."""


def _composed(text: str) -> str:
    """Join each accent to its letter, since some systems type the two as separate characters."""
    return unicodedata.normalize("NFC", text)


def _as_typed(text: str, check: ExactCheck) -> str:
    """Make curly apostrophes and special spaces and hyphens plain, if the check has plain ones.

    A check that names a typeset mark is about that mark, so it is then left as it is.
    """
    strings = check.equals + check.contains + check.contains_any + check.not_contains
    wanted = "\n".join(strings + check.regex + check.not_regex + check.seeded + check.decoys)
    for typed, typeset in _TYPESET.items():
        named = any(mark in wanted or f"u{ord(mark):04x}" in wanted.lower() for mark in typeset)
        if not named and regex.search(rf"(?<!\\)\w{typed}\??\w", wanted):
            text = text.translate(dict.fromkeys(map(ord, typeset), typed))
    return text


def _first_match(pattern: str, text: str, *, ignore_case: bool) -> str | None:
    flags = regex.MULTILINE | (regex.IGNORECASE if ignore_case else 0)
    try:
        match = regex.search(_composed(pattern), text, flags, timeout=PATTERN_SECONDS)
    except TimeoutError:
        problem = f"the pattern {pattern!r} ran for {PATTERN_SECONDS} s"
        raise GraderFault(f"{problem}; make it simpler") from None
    return match[0] if match else None


def search(pattern: str, text: str, *, ignore_case: bool) -> bool:
    return _first_match(pattern, text, ignore_case=ignore_case) is not None


def _found(pattern: str, text: str, check: ExactCheck) -> bool:
    return search(pattern, text, ignore_case=check.ignore_case)


def shown(pattern: str) -> str:
    bare = pattern.replace(WORD_START, "").replace(WORD_END, "")
    return f"/{bare}/" if bare == pattern else f"/{bare}/ as whole words"


def _quoted(match: str | None) -> str | None:
    """Quote the words that a pattern found, since they are easier to read than the pattern."""
    words = " ".join((match or "").split())
    if len(words) > MOST_QUOTED:
        words = f"{words[:MOST_QUOTED]}…"
    return f"“{words}”" if words else None


def _solution_text(check: ExactCheck, task: Task) -> str:
    """Return what this check would read in the task's first solution, if the task spells it out."""
    if not task.examples.solution:
        return ""
    solution = task.examples.solution[0]
    return solution.files.get(check.file, "") if check.file else solution.answer


def _failures(check: ExactCheck, text: str, solution: str) -> Iterator[str]:
    def fold(part: str) -> str:
        return _composed(part.casefold() if check.ignore_case else part)

    folded = fold(text)
    if check.equals and not any(folded.strip() == fold(x).strip() for x in check.equals):
        yield f"equals none of {list(check.equals)}"
    if check.contains_any and not any(fold(x) in folded for x in check.contains_any):
        yield f"contains none of {list(check.contains_any)}"
    for wanted in check.contains:
        if fold(wanted) not in folded:
            yield f"lacks {wanted!r}"
    for banned in check.not_contains:
        if fold(banned) in folded:
            yield f"contains {banned!r}"
    for pattern in check.regex:
        if not _found(pattern, text, check):
            if example := _quoted(_first_match(pattern, solution, ignore_case=check.ignore_case)):
                yield f"has nothing like {example} (the pattern {shown(pattern)})"
            else:
                yield f"has no match for the pattern {shown(pattern)}"
    for pattern in check.not_regex:
        match = _first_match(pattern, text, ignore_case=check.ignore_case)
        if match is not None:
            found = _quoted(match) or "text"
            yield f"has {found}, which the pattern {shown(pattern)} forbids"


def score(check: ExactCheck, submission: Submission, context: GradingContext) -> Score:
    text = submission.answer
    if check.file:
        file = submission.workspace.get(check.file)
        text = file.data.decode("utf-8-sig", "replace") if file and file.kind != "symlink" else ""
    text = _as_typed(_composed(text.replace("\r\n", "\n")), check)
    if text.strip():
        failures = list(_failures(check, text, _solution_text(check, submission.task.task)))
    else:
        # Otherwise saying nothing would pass every not_contains.
        failures = [f"{check.file or 'the answer'} is missing or empty"]
    share = 1.0
    outcomes = {}
    shortfalls = []
    if check.seeded:
        missed = [pattern for pattern in check.seeded if not _found(pattern, text, check)]
        decoys = [pattern for pattern in check.decoys if _found(pattern, text, check)]
        found, false_positives = len(check.seeded) - len(missed), len(decoys)
        if missed:
            count = f"{len(missed)} of {len(check.seeded)}"
            shortfalls.append(f"misses {count} seeded issues: {', '.join(map(shown, missed))}")
        if decoys:
            shortfalls.append(f"reports what is no issue: {', '.join(map(shown, decoys))}")
        # A false positive enlarges the denominator, so that listing everything does not pay.
        share = found / (len(check.seeded) + false_positives)
        outcomes = {
            "issues_found": found,
            "issues_seeded": len(check.seeded),
            "false_positives": false_positives,
        }
    log = "; ".join(failures + shortfalls)
    return Score(score=0 if failures else share, log=log, outcomes=outcomes)
