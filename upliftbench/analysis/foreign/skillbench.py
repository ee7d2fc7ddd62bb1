"""Read the results.json of pm-claude-skills' SkillBench.

It holds a judge's scores from 1 to 5, without the skill ("bare") and with it ("skilled").
"""

from collections import Counter
from collections.abc import Iterator

from pydantic import Field

from upliftbench.analysis.foreign.cohort import Cohort
from upliftbench.files.documents import Document
from upliftbench.spec.base import Value, phrase
from upliftbench.spec.protocol import BASELINE, TREATMENT
from upliftbench.spec.records import TrialResult

RATING = "rating (1 to 5)"


class _Task(Value):
    task: str
    domain: str | None = None
    bare: float | None = Field(ge=1, le=5)
    skilled: float | None = Field(ge=1, le=5)


class _Run(Value):
    model: str
    date: str | None = None
    judge: str | None = None
    tasks: list[_Task] = Field(min_length=1)


class _Results(Value):
    runs: list[_Run] = Field(min_length=1)


def _trials(run: _Run) -> Iterator[TrialResult]:
    repeats: Counter[str] = Counter()
    for row in run.tasks:
        repeats[row.task] += 1
        for arm, rating in ((BASELINE, row.bare), (TREATMENT, row.skilled)):
            key = row.task, arm, repeats[row.task]
            if rating is None:
                yield TrialResult(*key, None, "lost")
            else:
                yield TrialResult(*key, (rating - 1) / 4, outcomes={RATING: rating})


def read_skillbench(document: Document, name: str) -> list[Cohort]:
    return [
        Cohort(
            name,
            list(_trials(run)),
            model=run.model,
            date=run.date,
            harness="SkillBench",
            judge=run.judge,
            domains={row.task: row.domain for row in run.tasks if row.domain},
            caveats=[phrase("caveat.ratings")],
        )
        for run in document.validate(_Results).runs
    ]
