"""Say why each failing task failed, from its transcripts and with no model call."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import get_args

from upliftbench.analysis.failed_command import failures_in
from upliftbench.harnesses.prompts import FileReads
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.sections import Cause, CauseKind, CoveredSection
from upliftbench.spec.tier1 import Tier1
from upliftbench.spec.transcript import Transcript
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, skills_measured
from upliftbench.store.trials import get_transcript

TRIALS_READ = 10


def _name(section: CoveredSection) -> str:
    return section.heading or section.file


def _command_that_failed(transcripts: Iterable[Transcript | None]) -> str | None:
    """Return the command that failed alike in all of these trials. One trial shows no pattern."""
    failures = [{x.kind: x for x in failures_in(one)} if one else {} for one in transcripts]
    for kind, failure in failures[0].items():
        if len(failures) > 1 and all(kind in other for other in failures):
            return failure.command
    return None


def _cause_of_trial(
    trial: TrialResult,
    transcript: Transcript | None,
    command: str | None,
    covered: Sequence[CoveredSection],
    files_of: Callable[[str], FileReads],
) -> Cause:
    """Give the first cause that applies. A trial that was cut in its first turn loaded nothing."""
    ending = None
    if trial.status == "refused":
        ending = Cause(kind="refused")
    elif trial.status == "capped":
        cap = transcript.cap if transcript else None
        ending = Cause(kind="cap", names=(cap.flag or cap.kind,) if cap else ())
    if ending and (trial.turns or 0) <= 1:
        return ending
    if trial.activated is False:
        return Cause(kind="not-loaded")
    files = [section for section in covered if section.line is None]
    if unread := [
        one.file
        for one in files
        if not (transcript and files_of(one.skill).was_read(one.file, transcript))
    ]:
        return Cause(kind="file-unread", names=tuple(unread))
    if command:
        return Cause(kind="command-failed", names=(command,))
    if ending:
        return ending
    if covered:
        return Cause(kind="not-followed", names=tuple(dict.fromkeys(map(_name, covered))))
    return Cause(kind="uncovered")


def _transcript_of(db: Database, trial: TrialResult) -> Transcript | None:
    """A graded trial of one turn used no tool, so its transcript has no more to say."""
    tells_more = (trial.turns or 0) > 1 or trial.status == "capped"
    return get_transcript(db, trial.id) if trial.id and tells_more else None


def _files_by_skill(db: Database, plan: FrozenPlan) -> Callable[[str], FileReads]:
    return cache(lambda name: FileReads(skills_measured(db, plan, [name])[0]))


def unread_files(
    db: Database, plan: FrozenPlan, results: Sequence[TrialResult]
) -> Iterator[tuple[str, str]]:
    """Yield the skill and the path of each covered file that its tasks' trials did not read."""
    files = [one for one in plan.config.sections if one.line is None and one.tasks]
    if not files:
        return
    files_of = _files_by_skill(db, plan)
    treated: defaultdict[str, list[TrialResult]] = defaultdict(list)
    for trial in results:
        if trial.arm == TREATMENT:
            treated[trial.task].append(trial)
    for one in files:
        trials = (trial for task in one.tasks for trial in treated[task][:TRIALS_READ])
        transcripts = filter(None, (_transcript_of(db, trial) for trial in trials))
        if not any(files_of(one.skill).was_read(one.file, seen) for seen in transcripts):
            yield one.skill, one.file


def causes_of(
    db: Database, plan: FrozenPlan, run: Tier1, results: Sequence[TrialResult]
) -> dict[str, Cause]:
    """Return the commonest cause of each failing task's failed trials."""
    covered: defaultdict[str, list[CoveredSection]] = defaultdict(list)
    for section in plan.config.sections:
        for task in section.tasks:
            covered[task].append(section)
    failed: defaultdict[str, list[TrialResult]] = defaultdict(list)
    for trial in results:
        if trial.arm == TREATMENT and trial.score is not None and trial.score < 1:
            failed[trial.task].append(trial)
    files_of = _files_by_skill(db, plan)
    order: Sequence[CauseKind] = get_args(CauseKind)
    causes = {}
    # A broken task may have passed its planned trials, and failed only the chosen ones.
    for task in dict.fromkeys((*(summary.id for summary in run.failing_tasks), *run.broken_tasks)):
        if trials := failed[task][:TRIALS_READ]:
            transcripts = [_transcript_of(db, trial) for trial in trials]
            command = _command_that_failed(transcripts)
            counts = Counter(
                _cause_of_trial(trial, transcript, command, covered[task], files_of)
                for trial, transcript in zip(trials, transcripts, strict=True)
            )
            causes[task] = min(counts, key=lambda one: (-counts[one], order.index(one.kind)))
    return causes
