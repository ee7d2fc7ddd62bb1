"""Each task's scores, the largest gain first."""

from collections.abc import Iterator

from upliftbench.render.figures import percent, signed
from upliftbench.render.labels import Labels
from upliftbench.render.sections.arms import in_order
from upliftbench.render.view import Dots, Section, Sentence, Table
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.tier1 import TaskSummary


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1) or not run.tasks:
        return
    arms = {name: t.arm(name) for name in in_order(run)}
    control, gain = (PLACEBO, "tasks.uplift") if PLACEBO in arms else (BASELINE, "uplift.raw_gain")

    def difference(task: TaskSummary) -> float | None:
        scores = task.mean_pct
        return scores[TREATMENT] - scores[control] if {TREATMENT, control} <= set(scores) else None

    def row(task: TaskSummary) -> list[str]:
        marks = [t(f"tasks.{mark}") for mark in ("flaky", "saturated") if getattr(task, mark)]
        scores = (percent(task.mean_pct.get(arm), 0) for arm in arms)
        return [" · ".join([task.id, *marks]), *scores, signed(difference(task), 0)]

    tasks = sorted(run.tasks, key=lambda task: -(difference(task) or 0))
    plotted = {name: label for name, label in arms.items() if name in ARMS}
    plot = Dots(plotted, [(task.id, task.mean_pct) for task in tasks])
    table = Table([t("tasks.task"), *arms.values(), t(gain)], [row(task) for task in tasks])
    flaky, saturated = sum(x.flaky for x in tasks), sum(x.saturated for x in tasks)
    counts = Sentence(t("tasks.counts", flaky=flaky, saturated=saturated), quiet=True)
    yield Section("task-plot", t("tasks.title"), [plot], "page")
    yield Section("task-table", t("tasks.table"), [table, counts], "page")
