"""The gate of every command: it passes, it fails, or it could not tell.

It passes only on a whole measurement of everything that it was asked about. So it reads each
skill's row as well as the mean, and whatever the run left out.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple, get_args

from upliftbench.analysis.edit import could_be_worse
from upliftbench.analysis.verdict import can_reach_verdict
from upliftbench.render.comparison import obstacles
from upliftbench.render.labels import labels
from upliftbench.render.plain import listed, one_line
from upliftbench.spec.card import Card
from upliftbench.spec.comparison import CardTable, TableRow, VersionComparison
from upliftbench.spec.experiment import Plan
from upliftbench.spec.protocol import (
    BASELINE,
    COST_WORDS,
    EDIT_WORDS,
    PLACEBO,
    TREATMENT,
    Verdict,
)
from upliftbench.spec.tier1 import Cost, CostRatio, LeftOut, SkillResult, Standing, Tier1, Unfit
from upliftbench.stats.betting import sequence_interval

# These say that there is no result. The other verdicts need one.
_NO_RESULT = {"invalid", "no-placebo", "not-activated"}
_RESULTS = set(get_args(Verdict)) - _NO_RESULT
# A few tasks give a wide interval, so a cost this far from its control's does not pass unconfirmed.
SUSPECT_RATIO = 2
_RESUME = "resume the run."
_MORE_REPEATS = "run it again with more --repeats."
_NO_TREATMENT = "the run has no treatment arm; add it to --arms"
_NO_RATIO = "it needs both arms' costs or tokens on two tasks, in a valid run with no early stop"


class Answer(IntEnum):
    """Its value is the exit code."""

    PASSES = 0
    FAILS = 1
    CANNOT_TELL = 2
    NEEDS_TRIALS = 3


class Ruling(NamedTuple):
    answer: Answer
    reason: str = ""
    next_step: str = ""


def _fails(reason: str) -> Ruling:
    return Ruling(Answer.FAILS, reason)


def _cannot_tell(reason: str) -> Ruling:
    return Ruling(Answer.CANNOT_TELL, f"cannot gate: {reason}")


def _needs_trials(reason: str, next_step: str) -> Ruling:
    return Ruling(Answer.NEEDS_TRIALS, reason, next_step)


def _named(names: Sequence[str]) -> str:
    return one_line(listed(names), None)


def _rows_of(run: Tier1) -> Sequence[SkillResult]:
    """A lone skill's row says the same as the mean, so it is not read again."""
    return run.skills if len(run.skills) > 1 else ()


def _skills_fail(
    verdicts: Sequence[tuple[str, str | None]], words: Collection[str]
) -> list[Ruling]:
    failed = [f"{name} ({verdict})" for name, verdict in verdicts if verdict in words]
    return [_fails(f"{len(failed):,} of the skills: {_named(failed)}")] if failed else []


def _edits_fail(verdicts: Sequence[tuple[str, str | None]], words: Collection[str]) -> list[Ruling]:
    """Name the skills that are worse or, if none is, those that are not shown safe."""
    if worse := _skills_fail(verdicts, {"worse"}):
        return worse
    return _skills_fail(verdicts, words)


def _left_out(left_out: Sequence[LeftOut]) -> Iterator[Ruling]:
    if left_out:
        more = f" ({len(left_out) - 1:,} more left out)" if left_out[1:] else ""
        yield _cannot_tell(f"{labels('en').left_out(left_out[0], with_fix=True)}{more}")


def _unfinished(run: Tier1) -> Iterator[Ruling]:
    if "partial" in run.flags:
        yield _needs_trials("some planned trials have not run", _RESUME)
    elif run.has_trials_to_retry:
        yield _needs_trials("some trials are lost", _RESUME)
    if "body-only" in run.flags:
        fix = "use one that does, or --exclude the skill's other files"
        yield _cannot_tell(f"the model takes no tools, so it met only SKILL.md; {fix}")
    if "shared-cap" in run.flags:
        yield _cannot_tell("reasoning used up the cap that it shared with the answer; run it anew")


def _is_too_small(run: Tier1, for_an_edit: bool) -> bool:
    """Whether the run would pass even if it had lost every block."""
    if run.screen or "partial" in run.flags:
        return False
    if run.sequence:
        planned = len(run.sequence.tasks) * run.sequence.repeats
        return sequence_interval([-1.0] * planned).high >= 0
    if for_an_edit:
        was_searched = run.edit and run.edit.search
        return not (was_searched or could_be_worse(max(1, run.n_tasks * run.repeats)))
    return not can_reach_verdict(run.n_tasks, run.repeats)


def _scores(run: Tier1, words: Collection[str], verdict: Verdict) -> Iterator[Ruling]:
    rows = _rows_of(run)
    yield from _skills_fail([(row.name, row.verdict) for row in rows], words)
    if verdict in words:
        yield _fails(f"the verdict is {verdict}")
    if _RESULTS.isdisjoint(words):
        return
    if "twin-unmatched" in run.flags:
        whose = _named([row.name for row in rows if row.verdict == "invalid"]) or "the skill"
        yield _cannot_tell(f"the twin of {whose} is not matched; `upliftbench placebo` shows where")
    if verdict == "no-placebo":
        yield _cannot_tell("the run has no placebo arm, so it has no uplift to judge")
    unloaded = [row.name for row in rows if row.verdict == "not-activated"]
    if unloaded or verdict == "not-activated":
        yield _cannot_tell(f"the agent never loaded {_named(unloaded) or 'the skill'}")
    at_floor = [row.name for row in run.skills if row.floor]
    if "partial" not in run.flags and (at_floor or (run.is_at_floor and not run.screen)):
        whose = _named(at_floor) or "the skill"
        yield _cannot_tell(f"every arm fails the tasks of {whose}; `upliftbench view` shows why")
    if "hurts" in words:
        if suspects := [row.name for row in run.skills if row.harm == "suspected"]:
            yield _needs_trials(f"it is not yet known whether {_named(suspects)} hurts", _RESUME)
        if _is_too_small(run, for_an_edit=False):
            yield _needs_trials("so few trials could show no harm", _MORE_REPEATS)


def _failing_standings(words: Collection[str]) -> set[Standing]:
    return {"worse", "not-shown-safe"} if "not-shown-safe" in words else {"worse"}


def _unfit(whose: str, why: Unfit | None) -> Iterator[Ruling]:
    # A run that lacks trials is reported as unfinished.
    if why not in (None, "partial", "invalid"):
        yield _cannot_tell(f"{whose} has no verdict ({why}); see the card")


def _edit(run: Tier1, words: Collection[str]) -> Iterator[Ruling]:
    edit = run.edit
    failing = _failing_standings(words)
    # A skill that is the same in both arms cannot be worse, but a change may break its tasks.
    same = {row.name for row in run.skills if not edit or row.name in edit.unedited}
    for row in run.skills:
        if row.name in same and row.always_fails and "partial" not in run.flags:
            yield _cannot_tell(f"{_named([row.name])} was not edited, but fails all of its tasks")
    if not edit:
        if not (run.unedited_since or {"partial", "lost-trials"}.intersection(run.flags)):
            yield _cannot_tell("there is no edit to judge; it needs a run with --against REF")
        return
    rows = [row for row in _rows_of(run) if row.name not in same]
    verdicts = [(row.name, row.edit.verdict if row.edit else None) for row in rows]
    if edit.broken and not rows:
        yield _fails(f"the edit is worse, since it broke {_named(edit.broken)}")
    yield from _edits_fail(verdicts, failing)
    if edit.verdict in failing:
        yield _fails(f"the edit is {edit.verdict}")
    yield from _unfit("the edit", edit.unfit or ("floor" if _is_all_floor(run) else None))
    for row in rows:
        if row.edit:
            yield from _unfit(f"the edit of {_named([row.name])}", row.edit.unfit)
        elif not {"partial", "lost-trials"}.intersection(run.flags):
            yield _cannot_tell("this card has no edit for each skill; give the run's database")
    if run.is_searching:
        yield _needs_trials("it is not yet known whether the edit broke a task", _RESUME)
    if edit.search and edit.search.undecided:
        more = f"give --trials {2 * edit.budget}." if edit.budget else _MORE_REPEATS
        yield _needs_trials(f"the trials ran out while {_named(edit.search.undecided)} lost", more)
    if _is_too_small(run, for_an_edit=True):
        yield _needs_trials("so few trials could show no loss", _MORE_REPEATS)


def _is_all_floor(run: Tier1) -> bool:
    return run.is_at_floor and not run.screen and "partial" not in run.flags


def _ratio(cost: Cost | None, word: str, run: Tier1) -> CostRatio | None:
    control = PLACEBO if PLACEBO in run.arms and not word.endswith(BASELINE) else BASELINE
    return cost.ratios.get(control) if cost else None


def _cost(whose: str, ratio: CostRatio | None, word: str) -> Iterator[Ruling]:
    verdict = word.partition("-")[0]
    if ratio is None or ratio.ci95 is None:
        yield _cannot_tell(f"there is no cost ratio with an interval{whose}; {_NO_RATIO}")
    elif ratio.verdict == verdict:
        yield _fails(f"the cost{whose} is {verdict}, at a ratio of {ratio.ratio:.2f}")
    elif (ratio.ratio if verdict == "dearer" else 1 / ratio.ratio) >= SUSPECT_RATIO:
        yield _cannot_tell(
            f"the cost{whose} seems {verdict}, at a ratio of {ratio.ratio:.2f}, but too few tasks "
            "show it; add tasks"
        )


def _of_card(card: Card, words: Collection[str], row: TableRow | None = None) -> Iterator[Ruling]:
    """In a table, the card's `row` has its verdicts, corrected for the number of rows."""
    if not (run := card.tier1):
        yield _cannot_tell("this card has no verdict; --fail-on needs a measured run")
        return
    yield from _left_out(run.left_out)
    if TREATMENT not in run.arms:
        yield _cannot_tell(_NO_TREATMENT)
    yield from _unfinished(run)
    if set(words).intersection(get_args(Verdict)):
        yield from _scores(run, words, row.verdict if row else run.leading_verdict)
        if row and run.sequence:
            yield _cannot_tell("a run with --stop-early has no verdict in a table; give it alone")
    for word in COST_WORDS:
        if word in words:
            for skill in _rows_of(run):
                yield from _cost(f" of {_named([skill.name])}", _ratio(skill.cost, word, run), word)
            yield from _cost("", row.cost if row else _ratio(run.cost, word, run), word)
    if set(words).intersection(EDIT_WORDS):
        yield from _edit(run, words)


def _of_comparison(change: VersionComparison, words: Collection[str]) -> Iterator[Ruling]:
    yield from _left_out(change.left_out)
    if change.verdict is None:
        reasons = one_line(" ".join(obstacles(change, labels("en"))))
        yield _cannot_tell(f"{reasons} Finish both runs with the same settings.")
        return
    if change.only_old:
        yield _cannot_tell(f"the new run lacks {change.only_old:,} of the old one's tasks")
    if "dearer" in words:
        yield from _cost("", change.cost, "dearer")
        for row in change.skills:
            yield from _cost(f" of {_named([row.name])}", row.cost, "dearer")
    if not set(words).intersection(EDIT_WORDS):
        return
    verdicts = [(row.name, row.verdict) for row in change.skills]
    failing = _failing_standings(words)
    yield from _edits_fail(verdicts, failing)
    if change.verdict in failing:
        yield _fails(f"the new version is {change.verdict}")
    for row in change.skills:
        yield from _unfit(f"the edit of {_named([row.name])}", row.unfit)
    doubtful = [row.name for row in change.skills if row.needs_trials]
    if doubtful or change.needs_trials:
        reason = f"these trials cannot tell whether {_named(doubtful) or 'the skill'} got worse"
        yield _needs_trials(reason, "run both with more --repeats, or use `run --against REF`.")


def gate(result: Card | CardTable | VersionComparison, words: Collection[str]) -> Ruling:
    """`words` are those of --fail-on. A failure that is shown stands, whatever else is missing."""
    if not words:
        return Ruling(Answer.PASSES)
    if isinstance(result, Card):
        rulings = list(_of_card(result, words))
    elif isinstance(result, CardTable):
        rulings = [
            ruling._replace(reason=f"{ruling.reason} (in {one_line(row.label)})")
            for card, row in zip(result.cards, result.rows, strict=True)
            for ruling in _of_card(card, words, row)
        ]
    else:
        rulings = list(_of_comparison(result, words))
    return min(rulings, key=lambda ruling: ruling.answer, default=Ruling(Answer.PASSES))


def _of_plan(plan: Plan, words: Collection[str]) -> Iterator[Ruling]:
    config = plan.config
    arms = plan.experiment.arms
    yield from _left_out(config.left_out)
    if TREATMENT not in arms:
        yield _cannot_tell(_NO_TREATMENT)
    if PLACEBO not in arms and not _RESULTS.isdisjoint(words) and "no-placebo" not in words:
        yield _cannot_tell("the run has no placebo arm, so it has no uplift; add it to --arms")
    if set(words).intersection(COST_WORDS):
        skills = [loaded.task.skill for loaded in plan.experiment.tasks.values()]
        if config.stop_early or 1 in Counter(skills).values():
            yield _cannot_tell(
                "the cost needs two tasks or more of each skill, and no --stop-early"
            )


def gate_before_running(plan: Plan, words: Collection[str]) -> Ruling:
    """Whether the gate could ever pass. If it could not, nothing need be spent."""
    passes = Ruling(Answer.PASSES)
    return next(_of_plan(plan, words), passes) if words else passes
