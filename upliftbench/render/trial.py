"""One trial as text, for a person or an analyst to read."""

from collections.abc import Iterator

from upliftbench.render.plain import printable
from upliftbench.spec.reports import Graded, TrialReport
from upliftbench.spec.transcript import Message


def cut(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _part(title: str, text: str) -> str:
    """Indent the text under its title, so that nothing an agent wrote can pass for a heading."""
    return "\n".join([f"[{title}]", *(f"  {line}" for line in printable(text).splitlines())])


def said(message: Message, limit: int | None = None) -> Iterator[str]:
    if message.text or not message.tool_calls:
        yield _part(message.role, cut(message.text, limit))
    for call in message.tool_calls:
        yield _part("tool call", cut(f"{call.name} {call.arguments}", limit))


def _graded(given: Graded, limit: int | None) -> str:
    grade = given.grade
    lines = [f"fault: {grade.fault}" if grade.score is None else f"score {grade.score:g}"]
    lines += [f"{name} {value:g}" for name, value in grade.outcomes.items()]
    lines += [cut(check.log, limit) for check in grade.checks if check.log]
    return _part(f"grade of {given.time}", "\n".join(lines))


def trial_text(report: TrialReport, limit: int | None = None, *, system: bool = False) -> str:
    """Show the answer and its grades, and then how it came about. `limit` cuts each part."""
    transcript, usage = report.transcript, report.transcript.usage
    ending = " at ".join(filter(None, (transcript.ending, transcript.detail)))
    parts = [
        printable(f"Trial {report.id}: task {report.task}, {report.arm}, repeat {report.repeat}"),
        printable(
            f"{ending}; model {transcript.model}; turns {transcript.turns}; "
            f"tokens {usage.input_tokens:,} in, {usage.output_tokens:,} out"
        ),
        _part("answer", cut(transcript.answer, limit)),
        *(_graded(given, limit) for given in report.grades),
        *(_part("note", text) for text in report.notes),
    ]
    if report.patch:
        parts.append(_part("patch", cut(report.patch, limit)))
    if report.artifacts:
        sizes = (f"{path} ({size:,} bytes)" for path, size in report.artifacts.items())
        parts.append(_part("artifacts", "\n".join(sizes)))
    if transcript.system and limit is None:
        folded = f"{len(transcript.system):,} characters; --system prints them"
        parts.append(_part("system", transcript.system if system else folded))
    steps = (part for message in transcript.before_the_answer for part in said(message, limit))
    return "\n".join([*parts, *steps])
