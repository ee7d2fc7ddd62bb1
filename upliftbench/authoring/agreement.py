"""Measure how well judges agree with reference labels, and record it beside the task set."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from upliftbench.authoring.validate import folder_of
from upliftbench.files.tables import TRUTH, Row, as_it_looks, read_rows
from upliftbench.graders import GradingContext, Submission
from upliftbench.graders.tool_calls import example_calls
from upliftbench.models.names import parse_second_model
from upliftbench.runner.ask import Asker
from upliftbench.runner.base import Runner
from upliftbench.runner.executors import ThreadExecutor, as_they_end
from upliftbench.runner.grader_tests import after_example
from upliftbench.runner.plan import judges_of, model_of, with_judges_price
from upliftbench.runner.sandboxes import choose_sandbox, with_images
from upliftbench.runner.trial import GradeJob
from upliftbench.spec.checks import JudgeCheck
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.model import ModelSpec
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import CONTAINER, MAX_LOST_SHARE
from upliftbench.spec.tasks import Example, LoadedTask, LoadedTaskSet
from upliftbench.spec.tier1 import JudgeSummary
from upliftbench.spec.tree import Tree, tree_digest
from upliftbench.stats.classical import cohens_kappa
from upliftbench.tasks import find_taskset, read_taskset
from upliftbench.tasks.agreement import (
    Agreement,
    agreement_path,
    judged_tasks,
    judging_hash,
    names_hash,
    read_agreement,
    short_hash,
    write_agreement,
)
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.trial import SetupError

COLUMNS = ("task", "answer", "label")
PASS_MARK = 0.5


def passes(score: float) -> bool:
    return round(score, 9) > PASS_MARK


@dataclass(frozen=True)
class Labelled:
    """An answer with its reference label. `name` tells the user where to find it."""

    name: str
    submission: Submission
    passes: bool

    @cached_property
    def key(self) -> str:
        work = self.submission
        seen = [work.answer, tree_digest(work.workspace), *(call.arguments for call in work.calls)]
        return short_hash([judging_hash(work.task.task), *seen])


def _judged_part(loaded: LoadedTask) -> LoadedTask:
    """Keep only the task's judged checks, since the others would inflate the agreement."""
    checks = [check for check in loaded.task.grader if isinstance(check, JudgeCheck)]
    if not any(check.weight for check in checks):
        checks = [check.model_copy(update={"weight": 1}) for check in checks]
    return replace(loaded, task=loaded.task.model_copy(update={"grader": tuple(checks)}))


def _files_of(loaded: LoadedTask, example: Example, root: Path) -> Tree:
    context = GradingContext()
    if example.script and not loaded.task.verifier:
        context = GradingContext(sandbox=choose_sandbox(None, [loaded.task]))
        require_sandbox(context.sandbox, "an example's script runs commands")
        if context.sandbox == CONTAINER:
            (loaded,) = with_images([loaded], None, lambda _: None)
    try:
        return after_example(loaded, loaded.fixture, example, folder_of(example, root), context)
    except SetupError as error:
        raise InputError(f'task "{loaded.task.id}": its {error}') from None


def _from_examples(tasks: dict[str, LoadedTask], root: Path) -> Iterator[Labelled]:
    for name, loaded in tasks.items():
        for kind, examples in loaded.task.examples:
            for number, example in enumerate(examples, 1):
                # An empty answer fails with no call, so it says nothing of the judge.
                if example.answer.strip() or example.files or example.folder or example.script:
                    where = f"{name}, {kind} {number}" if len(examples) > 1 else f"{name}, {kind}"
                    files = _files_of(loaded, example, root)
                    calls = example_calls(example) if example.commands or example.script else ()
                    submission = Submission(loaded, example.answer, files, calls)
                    yield Labelled(where, submission, kind != "wrong")


def _label(row: Row) -> bool:
    fix = "write pass or fail, or a score from 0 to 1"
    truth = TRUTH.get(row.text("label").casefold())
    score = row.number("label", fix) if truth is None else float(truth)
    if score is None or not 0 <= score <= 1:
        raise row.bad("label", fix)
    return passes(score)


def _from_csv(tasks: dict[str, LoadedTask], path: Path) -> Iterator[Labelled]:
    spellings = {as_it_looks(name).casefold(): loaded for name, loaded in tasks.items()}
    for row in read_rows(path, COLUMNS):
        name = row.text("task")
        loaded = tasks.get(name) or spellings.get(as_it_looks(name).casefold())
        if loaded is None:
            raise row.bad("task", f"name a task that has a judge, such as {next(iter(tasks))}")
        if not (answer := row.text("answer")):
            raise row.bad("answer", "give the answer's text, or remove the row")
        where = f"{loaded.task.id}, line {row.line}"
        yield Labelled(where, Submission(loaded, answer, loaded.fixture), _label(row))


def labelled_answers(taskset: LoadedTaskSet, file: Path, labels: Path | None) -> list[Labelled]:
    """Read the answers from `labels`, or else from the examples in the task set's `file`."""
    tasks = {t.task.id: _judged_part(t) for t in taskset.tasks if t.task.needs_judge}
    if not tasks:
        raise InputError.at(file, None, "no task has a rubric or recall check, so none has a judge")
    answers: dict[str, Labelled] = {}
    found = _from_csv(tasks, labels) if labels else _from_examples(tasks, file.parent)
    for answer in found:
        first = answers.setdefault(answer.key, answer)
        if first is not answer:
            problem = f'"{answer.name}" is the same answer as "{first.name}"; remove one'
            raise InputError.at(labels or file, None, problem)
    if len({answer.passes for answer in answers.values()}) < 2:
        fix = "add rows" if labels else "add solution and wrong examples, or give --labels"
        problem = f"agreement needs answers that pass and answers that fail; {fix}"
        raise InputError.at(labels or file, None, problem)
    return list(answers.values())


_SECONDS_BETWEEN_SAVES = 2


@dataclass(frozen=True)
class Measurement:
    record: Path
    summary: JudgeSummary
    scored: Sequence[tuple[Labelled, float]]
    faults: Sequence[str]


def _judges(options: RunOptions) -> tuple[ModelSpec, ...]:
    """Choose the same judges, addresses and keys that `run` would take from these flags."""
    if options.model:
        return judges_of(options, model_of(options))
    if not options.judge:
        raise InputError("no judge given; add --judge MODEL, as you would to `upliftbench run`")
    url = options.judge_base_url or options.base_url
    first = model_of(options.model_copy(update={"model": options.judge[0], "base_url": url}))
    others = (parse_second_model(name, first, options.judge_base_url) for name in options.judge[1:])
    return tuple(dict.fromkeys(with_judges_price(judge, options) for judge in (first, *others)))


class _Record:
    """The scores that some judges have given so far, which are saved as they come."""

    def __init__(
        self, file: Path, judges: Sequence[ModelSpec], account: str, runner: Runner
    ) -> None:
        self._file = file
        self._judges = judges
        self._account = account
        self._runner = runner
        self._on_loopback = [judge for judge in judges if judge.is_on_loopback]
        self.asker = Asker(runner, account)
        known = read_agreement(file, judges)
        addresses = names_hash(judge.base_url or "" for judge in self._on_loopback)
        has_moved = known.served_by and addresses != known.addresses
        if has_moved and known.served_by != self._served_by():
            runner.say("Another model answers as the judge, so the stored scores are not used.")
            known = Agreement()
        self.known = known.model_copy(update={"addresses": addresses})
        self.scores = dict(known.scores)

    def _served_by(self) -> str | None:
        connection = self.asker.services.connection
        servers = self._runner.servers
        return names_hash(
            servers.name_at(judge, self._account, connection(judge).answering)
            for judge in self._on_loopback
        )

    def add(self, key: str, score: float) -> None:
        self.scores[key] = round(score, 6)
        if not self.known.served_by:
            self.known = self.known.model_copy(update={"served_by": self._served_by()})

    def save(self, **measured: object) -> None:
        record = self.known.model_copy(update={"scores": self.scores, **measured})
        write_agreement(self._file, self._judges, record)


def _score_all(
    answers: Sequence[Labelled], judges: Sequence[ModelSpec], record: _Record, runner: Runner
) -> list[str]:
    """Score the answers that the record lacks, and return the faults of those that got none."""
    left = [answer for answer in answers if answer.key not in record.scores]
    if not left:
        return []
    asker = record.asker
    faults = []
    # Refuse a missing key or price before anything is written.
    for judge in judges:
        asker.caller(judge)
    # Refuse a folder that cannot be written before anything is spent.
    record.save()
    jobs = {n: GradeJob(answer.submission, tuple(judges)) for n, answer in enumerate(left)}
    grades = as_they_end(ThreadExecutor(asker.services), jobs, runner.concurrency(*judges))
    saved = time.monotonic()
    try:
        for done, (index, result) in enumerate(grades, 1):
            answer = left[index]
            if result.score is None:
                faults.append(f"{answer.name}: {result.fault}")
            else:
                record.add(answer.key, result.score)
            if time.monotonic() - saved > _SECONDS_BETWEEN_SAVES or done == len(left):
                record.save()
                saved = time.monotonic()
                cost = f", ${asker.ledger.spent:.2f}" if asker.ledger.spent else ""
                runner.say(f"{done}/{len(left)} answers{cost}")
    finally:
        record.save()
    return sorted(faults)


def measure_agreement(source: str | Path, labels: Path | None, runner: Runner) -> Measurement:
    """Compare the judges with the labels. Answers that they have scored are not sent again."""
    file = find_taskset(source)
    judges = _judges(runner.options)
    taskset = read_taskset(file)
    answers = labelled_answers(taskset, file, labels)
    account = short_hash([[one.key for one in answers], [judge.identity for judge in judges]])
    record = _Record(file, judges, account, runner)
    faults = _score_all(answers, judges, record, runner)
    scores = record.scores
    scored = [(answer, scores[answer.key]) for answer in answers if answer.key in scores]
    truth = [answer.passes for answer, _ in scored]
    # The answers that a judge cannot grade may be the hard ones, so dropping many flatters it.
    if len(faults) > MAX_LOST_SHARE * len(answers) or len(set(truth)) < 2:
        raise IncompleteRunError(
            f"{len(faults)} of {len(answers)} answers got no verdict, such as {faults[0]}"
        )
    summary = JudgeSummary(
        models=tuple(judge.id for judge in judges),
        kappa=cohens_kappa(truth, [passes(score) for _, score in scored]),
        samples=len(scored),
    )
    labels_name = labels.name if labels else None
    record.save(summary=summary, labels=labels_name, tasks=judged_tasks(taskset))
    return Measurement(agreement_path(file), summary, scored, faults)
