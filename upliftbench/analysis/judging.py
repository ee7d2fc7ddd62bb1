"""How far a card's scores can be trusted: its grade, and what is known of its judges."""

import re
from collections.abc import Sequence
from statistics import fmean

from upliftbench.spec.checks import JUDGE_DISAGREEMENT, JUDGE_SCORE
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.protocol import MIN_KAPPA, MIN_KAPPA_SAMPLES, GradeLetter
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tasks import Task
from upliftbench.spec.tier1 import Flag, JudgeSummary

# A ceiling: this share of the answers got at least this score.
CEILING_SHARE = 0.9
CEILING_SCORE = 0.9

# For makers whose models go by several names, or whose name seldom comes first in an id.
_FAMILIES = {
    "claude": r"claude|sonnet|opus|haiku",
    "gpt": r"gpt|codex|(^|/)o\d",
    "gemini": r"gemini|gemma",
    "llama": r"(?<!o)llama",
    "qwen": r"qwen|qwq",
    "mistral": r"(mis|mix|minis|codes|devs|magis)tral",
    "smollm": r"smollm",
}


def family(model: ModelSpec) -> str:
    """Guess a model's family from its id, since one address can serve the models of many makers."""
    name = model.id.lower()
    for known, pattern in _FAMILIES.items():
        if re.search(pattern, name):
            return known
    first_word = re.match(r"[a-z]+", name.rpartition("/")[2])
    return first_word[0] if first_word else name


def _outcomes(results: Sequence[TrialResult], name: str) -> list[float]:
    return [result.outcomes[name] for result in results if name in result.outcomes]


def grade_of(agreement: JudgeSummary | None) -> GradeLetter | None:
    """Return the grade that the judges' agreement earns, or None while they are uncalibrated."""
    if agreement is None or agreement.kappa is None or agreement.samples < MIN_KAPPA_SAMPLES:
        return None
    return "B" if agreement.kappa >= MIN_KAPPA else "C"


def judged(
    tasks: Sequence[Task],
    model: ModelSpec,
    judges: Sequence[ModelSpec],
    agreement: JudgeSummary | None,
    results: Sequence[TrialResult],
) -> tuple[GradeLetter, JudgeSummary | None, list[Flag]]:
    if not any(task.needs_judge for task in tasks):
        is_judged = any(check.judged for task in tasks for check in task.grader)
        return ("B" if is_judged else "A"), None, []
    scores = _outcomes(results, JUDGE_SCORE)
    ranges = _outcomes(results, JUDGE_DISAGREEMENT)
    at_the_top = fmean(score >= CEILING_SCORE for score in scores) if scores else 0
    grade = grade_of(agreement)
    raised: dict[Flag, bool] = {
        "judge-uncalibrated": grade is None,
        "judge-same-family": family(model) in map(family, judges),
        "judge-ceiling": at_the_top >= CEILING_SHARE,
    }
    summary = JudgeSummary(
        models=tuple(judge.id for judge in judges),
        kappa=agreement.kappa if agreement else None,
        samples=agreement.samples if agreement else 0,
        disagreement=round(fmean(ranges), 4) if ranges else None,
    )
    return grade or "B", summary, [flag for flag, is_raised in raised.items() if is_raised]
