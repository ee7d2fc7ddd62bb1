"""What `taskset validate`, `coverage`, `calibrate` and `import` print."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from rich.cells import cell_len

from upliftbench.render.labels import labels
from upliftbench.render.plain import counted, json_text, listed, one_line, without_log_commands
from upliftbench.render.sections.coverage import names_of
from upliftbench.render.text import fit, wrap
from upliftbench.spec.protocol import LOW_HEADROOM
from upliftbench.spec.reports import EXAMPLE_KINDS, Calibration, Coverage, Group, Validation
from upliftbench.spec.tasks import Task


def _validation_lines(result: Validation) -> Iterator[str]:
    for task in result.tasks:
        where = f"{result.path}:{task.line}" if task.line else str(result.path)
        yield from (f'{where}: error: task "{task.id}": {text}' for text in task.errors)
        yield from (f'{where}: warning: task "{task.id}": {text}' for text in task.warnings)
    yield from (f"error: {text}" for text in result.errors)
    for kind in EXAMPLE_KINDS:
        if ids := [task.id for task in result.tasks if kind in task.missing_examples]:
            yield f"warning: no `examples.{kind}` to test the grader with in {listed(ids)}"
    if judged := sum(task.judged_checks for task in result.tasks):
        left_out = counted(judged, "judged check")
        yield f"note: validate calls no model, so the examples' scores leave out {left_out}."
    graded = counted(sum(len(task.scores) for task in result.tasks), "answer")
    passed = f"{len(result.tasks) - len(result.failed):,} of {counted(len(result.tasks), 'task')}"
    locked = ", locked" if result.locked else ""
    yield f"{result.name} {result.version}{locked}: {passed} valid, {graded} graded."


def validation_text(result: Validation) -> str:
    return "\n".join(one_line(line, None) for line in _validation_lines(result))


def validation_json(result: Validation) -> str:
    fields = asdict(result) | {"path": str(result.path), "passed": result.passed}
    return json_text(fields).removesuffix("\n")


def _coverage_lines(found: Coverage, width: int) -> Iterator[str]:
    sections = found.sections
    names = [one_line(name) for name in names_of(sections)]
    room = min(max(map(cell_len, ["Section", *names])), width // 2)
    yield f"{fit('Section', room)}  Tokens  Tasks"
    for name, section in zip(names, sections, strict=True):
        tasks = one_line(", ".join(section.tasks), None) or "none"
        first, *rest = wrap(tasks, max(width - room - 10, 20))
        yield f"{fit(name, room)}  {section.tokens:6,}  {first}"
        yield from (" " * (room + 10) + line for line in rest)
    untested = [section for section in sections if not section.tasks]
    lost, total = (sum(one.tokens for one in some) for some in (untested, sections))
    said = [
        f"No task covers {len(untested):,} of {counted(len(sections), 'section')}, with {lost:,} "
        f"of the {total:,} tokens."
        if untested
        else "Every section has a task."
    ]
    if ids := found.tasks_without_covers:
        said.append(
            f"`covers` names nothing in {counted(len(ids), 'task')}: {listed(ids)}. Fill it in, or "
            "add --model to have it proposed."
        )
    yield ""
    for sentence in said:
        yield from wrap(one_line(sentence, None), width)


def coverage_text(found: Coverage, width: int) -> str:
    return without_log_commands("\n".join(_coverage_lines(found, width)))


def coverage_json(found: Coverage) -> str:
    return json_text(found.model_dump(mode="json")).removesuffix("\n")


_WIDTH = 100
_MARKS = {
    "saturated": "Saturated: full marks every time, so they can show harm but no gain",
    "floor": "Floor: 0 every time; check that they can be solved, and that the grader is fair",
    "flaky": "Flaky: the score varies between repeats, so they need more repeats",
    "capped": "Capped: a trial hit a limit and scored 0; consider raising `limits`",
    "lost": "Lost: a trial met a fault and is left out; the same command tries it again",
}


def _table(groups: Sequence[tuple[str, Group]]) -> Iterator[str]:
    width = max(cell_len(name) for name, _ in groups)
    yield f"{'':{width}}  tasks  baseline  saturated  floor  flaky"
    for name, group in groups:
        score = "–" if group.mean_pct is None else f"{group.mean_pct:.1f}%"
        counts = f"{group.saturated:9}  {group.floor:5}  {group.flaky:5}"
        padding = " " * (width - cell_len(name))
        yield f"{name}{padding}  {group.n_tasks:5}  {score:>8}  {counts}"


def calibration_lines(result: Calibration) -> Iterator[str]:
    title = f"{result.taskset} {result.taskset_version} on {result.model}, with no skill"
    extent = counted(result.repeats, "repeat") if result.complete else "incomplete"
    yield one_line(f"{title} ({extent})")
    yield ""
    domains = [(one_line(name, 40), group) for name, group in result.domains.items()]
    yield from _table([*domains, ("all", result.overall)])
    if result.flags:
        t = labels("en")
        yield f"\n{t('flag.title')}"
        yield from (f"  {t(f'flag.{flag}')}" for flag in result.flags)
    for mark, meaning in _MARKS.items():
        if ids := [one_line(task.id) for task in result.tasks if getattr(task, mark)]:
            yield f"\n{meaning} ({len(ids)})"
            lines = textwrap.wrap(", ".join(ids), _WIDTH - 2, break_on_hyphens=False)
            yield from (f"  {line}" for line in lines)
    if (result.overall.mean_pct or 0) > 100 * LOW_HEADROOM:
        yield f"\nThe baseline is over {LOW_HEADROOM:.0%}, which leaves no room; add harder tasks."
    if result.complete and result.repeats == 1:
        yield "\nOne repeat cannot show which tasks are flaky; raise --repeats."


def set_aside(tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        for check in task.set_aside:
            what = "one check is set aside, since only the treatment could pass it"
            yield one_line(f'task "{task.id}": {what}: {one_line(check, 400)}', None)


def lacking(tasks: Sequence[Task]) -> Iterator[str]:
    for task in tasks:
        if task.lacks:
            yield one_line(f'task "{task.id}" lacks {"; ".join(task.lacks)}', None)


def import_report(tasks: Sequence[Task], notes: Sequence[str], path: Path) -> Iterator[str]:
    yield f"Imported {counted(len(tasks), 'task')} into {path}."
    yield from (f"  {line}" for line in (*set_aside(tasks), *lacking(tasks)))
    yield from (f"  note: {one_line(note)}" for note in notes)
    if blocked := sum(bool(task.lacks) for task in tasks):
        fix = "supply what is listed under `lacks` and delete that key, or delete the task"
        yield f"{counted(blocked, 'task')} cannot run yet: {fix}."
    yield f"Next: upliftbench taskset validate {path.parent}"
