"""An evidence bundle: a run's figures, and the trials that say most about them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from upliftbench.analysis.stored import stored_card
from upliftbench.render import render
from upliftbench.render.markdown import escape, fenced
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.results import TrialResult
from upliftbench.spec.tier1 import TaskSummary
from upliftbench.store.database import Database
from upliftbench.store.notes import notes_of
from upliftbench.store.plans import FrozenPlan
from upliftbench.studies.trail import cut, trail_of, trail_text

BUNDLE_CHARACTERS = 60_000
MAX_TASKS = 8
PART_CHARACTERS = 600


def typical(trials: Iterable[TrialResult]) -> TrialResult | None:
    """The trial of median score, so that no excerpt is the best or the worst by choice."""
    counted = sorted((t for t in trials if t.status != "lost"), key=lambda t: (t.score, t.repeat))
    return counted[(len(counted) - 1) // 2] if counted else None


def _gain(task: TaskSummary) -> float:
    others = [mean for arm, mean in task.mean_pct.items() if arm != TREATMENT]
    return task.mean_pct.get(TREATMENT, 0) - max(others, default=0)


def _telling(tasks: Iterable[TaskSummary]) -> Iterator[TaskSummary]:
    """From both ends in turn: where the skill did worst, and where it did best."""
    ranked = sorted(tasks, key=lambda task: (_gain(task), max(task.mean_pct.values())))
    for turn in range(min(len(ranked), MAX_TASKS)):
        yield ranked.pop(-(turn % 2))


def bundle(db: Database, plan: FrozenPlan, characters: int = BUNDLE_CHARACTERS) -> str:
    """Markdown. Tasks are added while they fit, but the first always is."""
    card, trials = stored_card(db, plan)
    assert card.tier1
    by_cell = defaultdict(list)
    for trial in trials:
        by_cell[trial.task, trial.arm].append(trial)
    figures = render(Card(package=card.package, tier1=card.tier1), "text")
    parts = [f"# Evidence for experiment {plan.experiment}", fenced(figures.splitlines())]
    notes = [n for n in notes_of(db, plan.experiment) if n.kind == "note" and not n.attempt]
    parts += [f"Note: {escape(note.text)}" for note in notes]
    parts.append("Tasks where the skill did worst and best follow, with each arm's median trial.")
    room = characters - sum(map(len, parts))
    for number, task in enumerate(_telling(card.tier1.tasks)):
        shown = [typical(by_cell[task.id, arm]) for arm in card.tier1.arms]
        texts = [trail_text(trail_of(db, plan, t.id), PART_CHARACTERS) for t in shown if t and t.id]
        share = max(PART_CHARACTERS, characters // (3 * len(texts)))
        section = [f"## {escape(task.id)}", *(fenced(cut(x, share).splitlines()) for x in texts)]
        room -= sum(map(len, section))
        if room < 0 and number:
            break
        parts += section
    return "\n\n".join(parts)
