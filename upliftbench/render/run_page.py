"""Draw the page of `view`, on which an author reads a run."""

import base64
import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from upliftbench.render.figures import UNKNOWN, percent, with_interval
from upliftbench.render.highlight import Highlighter
from upliftbench.render.html import fill
from upliftbench.render.labels import Labels, labels
from upliftbench.render.plain import html_for_a_log
from upliftbench.render.sections import lead_of, setting
from upliftbench.render.sections.coverage import cause_in_words, names_of, shaded_sections
from upliftbench.render.sections.package import verdict_of_skill
from upliftbench.render.sections.result import arm_labels
from upliftbench.render.view import Tone
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.reports import SeenRun, TaskTrials, Version
from upliftbench.spec.tier1 import SkillResult, Tier1

MAX_PROMPTS = 100
# These two lines only repeat the one above them, and a diff has little room above the answers.
_FILE_NAMES = re.compile(r"^(diff --git .*\n)--- .*\n\+\+\+ .*\n", re.MULTILINE)
_FILTERS = ("worse", "fails", "better", "flaky", "ungraded")
_FILTERS_OF_LOADING = ("loaded", "not-loaded")


class Prompt(NamedTuple):
    number: int
    arm: str
    skill: str


class Point(NamedTuple):
    """One version in the history. `x` is its place along the plot, in percent."""

    x: float
    score: float
    verdict: str
    tone: Tone
    cells: list[str]
    is_shown: bool


def _prompts(tasks: Iterable[TaskTrials]) -> dict[str, Prompt]:
    """Number the distinct system prompts, each under the first arm and skill that had it."""
    prompts: dict[str, Prompt] = {}
    for task in tasks:
        for arm, trials in task.arms.items():
            for trial in trials:
                if trial.system and len(prompts) < MAX_PROMPTS:
                    prompts.setdefault(trial.system, Prompt(len(prompts) + 1, arm, task.skill))
    return prompts


def _verdict(row: SkillResult, t: Labels) -> str:
    if row.edit:
        return t(f"standing.{row.edit.verdict or 'ungated'}")
    return verdict_of_skill(row, t)


def _has_further_trials(run: Tier1) -> bool:
    search = run.edit.search if run.edit else None
    return bool(search and search.trials) or any(row.fresh_trials for row in run.skills)


def _covered(run: Tier1) -> dict[str, list[tuple[int, str]]]:
    """Give each task the number and the name of the sections that it covers."""
    covered = defaultdict(list)
    for number, (name, section) in enumerate(
        zip(names_of(run.sections), run.sections, strict=True)
    ):
        for task in section.tasks:
            covered[task].append((number, name))
    return covered


def _history(versions: Sequence[Version], shown: str | None, t: Labels) -> Iterator[Point]:
    """A run with no score yet has no point, which would read as a fall to 0."""
    scored = []
    for version in versions:
        run = version.card.tier1
        treated = run.arms.get(TREATMENT) if run else None
        if run and treated and treated.mean_pct is not None:
            scored.append((version, run, treated.mean_pct))
    for place, (version, run, score) in enumerate(scored):
        lead = lead_of(version.card, t)
        uplift = with_interval(run.uplift_pp, run.leading_interval)
        when = version.time[:16].replace("T", " ")
        cells = [when, version.commit or UNKNOWN, percent(score), uplift, version.experiment]
        x = 100 * (place + 0.5) / len(scored)
        yield Point(x, score, lead.word, lead.tone, cells, version.experiment == shown)


def draw_run(seen: SeenRun, lang: str = "en") -> str:
    """The page's one script only filters and moves about, and holds no trial's text."""
    card, run = seen.card, seen.card.tier1
    assert run
    t = labels(lang)
    script = (files("upliftbench.render") / "templates/view.js").read_text("utf-8")
    counts = Counter(kind for task in seen.tasks for kind in task.kinds)
    has_loading = any(counts[kind] for kind in _FILTERS_OF_LOADING)
    kinds = _FILTERS + _FILTERS_OF_LOADING if has_loading else _FILTERS
    history = list(_history(seen.versions, run.experiment, t))
    shaded = shaded_sections(run.sections, seen.texts, t).rows
    page = fill(
        "view.html",
        t=t,
        name=card.package.name,
        run=run,
        lead=lead_of(card, t),
        subtitle=" · ".join(setting(card, t)),
        arms=arm_labels(run, t),
        tasks=seen.tasks,
        has_further_trials=_has_further_trials(run),
        groups=[(x, list(own)) for x, own in groupby(seen.tasks, lambda task: task.skill)],
        verdicts={row.name: _verdict(row, t) for row in run.skills},
        filters={kind: counts[kind] for kind in kinds},
        causes={task: cause_in_words(cause, run, t) for task, cause in run.causes.items()},
        covered=_covered(run),
        sections=list(zip(run.sections, shaded, strict=True)),
        with_trials={task.id: task for task in seen.tasks},
        diffs={name: _FILE_NAMES.sub(r"\1", diff) for name, diff in seen.diffs.items()},
        history=history if len(history) > 1 else [],
        prompts=_prompts(seen.tasks),
        colour=Highlighter(),
        script=Markup(script),
        digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return html_for_a_log(page)
