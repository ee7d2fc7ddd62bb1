"""A calibration as lines of text."""

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len

from upliftbench.authoring.calibrate import Calibration, Group
from upliftbench.authoring.wording import counted
from upliftbench.render.plain import one_line
from upliftbench.spec.protocol import LOW_HEADROOM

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
    for name, g in groups:
        score = "–" if g.mean_pct is None else f"{g.mean_pct:.1f}%"
        counts = f"{g.n_tasks:5}  {score:>8}  {g.saturated:9}  {g.floor:5}  {g.flaky:5}"
        yield f"{name}{' ' * (width - cell_len(name))}  {counts}"


def calibration_lines(result: Calibration) -> Iterator[str]:
    title = f"{result.taskset} {result.taskset_version} on {result.model}, with no skill"
    extent = counted(result.repeats, "repeat") if result.complete else "incomplete"
    yield one_line(f"{title} ({extent})")
    yield ""
    domains = [(one_line(name, 40), group) for name, group in result.domains.items()]
    yield from _table([*domains, ("all", result.overall)])
    for mark, meaning in _MARKS.items():
        if ids := [one_line(task.id) for task in result.tasks if getattr(task, mark)]:
            yield f"\n{meaning} ({len(ids)})"
            lines = textwrap.wrap(", ".join(ids), _WIDTH - 2, break_on_hyphens=False)
            yield from (f"  {line}" for line in lines)
    if (result.overall.mean_pct or 0) > 100 * LOW_HEADROOM:
        yield f"\nThe baseline is over {LOW_HEADROOM:.0%}, which leaves no room; add harder tasks."
    if result.complete and result.repeats == 1:
        yield "\nOne repeat cannot show which tasks are flaky; raise --repeats."
