"""All that is kept of one trial, for a person to read."""

from collections.abc import Iterator

from pathspec import GitIgnoreSpec

from upliftbench.render.plain import printable
from upliftbench.spec.base import Value
from upliftbench.spec.grade import Grade
from upliftbench.spec.transcript import Message, Transcript
from upliftbench.store.database import Database
from upliftbench.store.notes import notes_of
from upliftbench.store.plans import FrozenPlan
from upliftbench.store.trials import get_attempt, grades_of
from upliftbench.workspace.patch import patch


class Graded(Value):
    time: str
    grader: str
    grade: Grade


class Trail(Value):
    """`grades` and `notes` are in the order they were given. `artifacts` holds each one's size."""

    id: str
    experiment: str
    task: str
    arm: str
    repeat: int
    time: str
    transcript: Transcript
    patch: str
    artifacts: dict[str, int]
    grades: tuple[Graded, ...]
    notes: tuple[str, ...]


def trail_of(db: Database, plan: FrozenPlan, attempt_id: str) -> Trail:
    attempt = get_attempt(db, attempt_id)
    trial = attempt.trial
    task = next(frozen.task for frozen in plan.tasks if frozen.task.id == trial.task)
    named = GitIgnoreSpec.from_lines(task.artifacts).match_file
    return Trail(
        id=attempt.id,
        experiment=plan.experiment,
        task=trial.task,
        arm=trial.arm,
        repeat=trial.repeat,
        time=attempt.time,
        transcript=attempt.transcript,
        patch=patch(attempt.before, attempt.after),
        artifacts={path: len(file.data) for path, file in attempt.after.items() if named(path)},
        grades=tuple(
            Graded(time=given.time, grader=given.grader, grade=given.grade)
            for given in grades_of(db, attempt.id)
        ),
        notes=tuple(n.text for n in notes_of(db, plan.experiment) if n.attempt == attempt.id),
    )


def cut(text: str, limit: int | None) -> str:
    if limit is None or len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[-half:]}"


def _part(title: str, text: str) -> str:
    """Indented, so that nothing an agent wrote can pass for one of our headings."""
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


def trail_text(trail: Trail, limit: int | None = None) -> str:
    """With a `limit` on each part's characters, the system prompt is left out too."""
    transcript, usage = trail.transcript, trail.transcript.usage
    ending = " at ".join(filter(None, (transcript.ending, transcript.detail)))
    parts = [
        printable(f"Trial {trail.id}: task {trail.task}, {trail.arm}, repeat {trail.repeat}"),
        printable(
            f"{ending}; model {transcript.model}; turns {transcript.turns}; "
            f"tokens {usage.input_tokens:,} in, {usage.output_tokens:,} out"
        ),
    ]
    if transcript.system and limit is None:
        parts.append(_part("system", transcript.system))
    parts += [part for message in transcript.messages for part in said(message, limit)]
    if trail.patch:
        parts.append(_part("patch", cut(trail.patch, limit)))
    if trail.artifacts:
        sizes = (f"{path} ({size:,} bytes)" for path, size in trail.artifacts.items())
        parts.append(_part("artifacts", "\n".join(sizes)))
    parts += [_graded(given, limit) for given in trail.grades]
    return "\n".join([*parts, *(_part("note", text) for text in trail.notes)])
