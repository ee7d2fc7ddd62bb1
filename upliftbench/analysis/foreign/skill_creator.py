"""What Anthropic's skill-creator writes: benchmark.json, and a grading.json for each run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import AliasChoices, Field, NonNegativeFloat, NonNegativeInt, model_validator

from upliftbench.analysis.foreign.cohort import UNKNOWN_ARM, Cohort
from upliftbench.files.documents import Document, Location, read_document
from upliftbench.spec.base import Value, phrase
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.records import TrialResult

HARNESS = "skill-creator"
CONFIGURATIONS = {
    **dict.fromkeys(("with_skill", "new_skill", TREATMENT), TREATMENT),
    **dict.fromkeys(("without_skill", "no_skill", BASELINE), BASELINE),
    "old_skill": "old_skill",
    PLACEBO: PLACEBO,
}
SHARE_OF_CHECKS = phrase("caveat.share-of-checks")


class _Result(Value):
    pass_rate: float | None = Field(ge=0, le=1)
    total: int | None = None
    time_seconds: float | None = Field(None, ge=0)
    tokens: float | None = Field(None, ge=0)


class _Run(Value):
    eval_id: int | str
    configuration: str
    run_number: int = 1
    result: _Result


class _Metadata(Value):
    skill_name: str | None = None
    executor_model: str | None = None
    timestamp: str | None = None
    runs_per_configuration: int | None = None


class _Benchmark(Value):
    metadata: _Metadata = _Metadata()
    runs: list[_Run] = Field(min_length=1)


def _either(*names: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*names))


class _Eval(Value):
    """Models write this shape by hand, so its keys vary."""

    task: int | str = Field(validation_alias=AliasChoices("eval_id", "id", "eval_name", "name"))
    run_number: int | None = None
    pass_rate: float | None = Field(None, ge=0, le=1)
    passed: NonNegativeInt | None = _either("passed", "pass_count")
    total: NonNegativeInt | None = _either("total", "total_count")
    seconds: NonNegativeFloat | None = _either("time_seconds", "duration_seconds")
    duration_ms: NonNegativeFloat = 0
    tokens: NonNegativeFloat | None = _either("tokens", "total_tokens")

    @model_validator(mode="after")
    def _has_a_score(self) -> Self:
        counted = self.passed is not None and self.total is not None and self.passed <= self.total
        if not (counted or "pass_rate" in self.model_fields_set):
            raise ValueError("this eval has no score; add pass_rate, or passed and total")
        return self

    @property
    def result(self) -> _Result:
        share = self.passed / self.total if self.passed is not None and self.total else None
        return _Result(
            pass_rate=self.pass_rate if "pass_rate" in self.model_fields_set else share,
            total=self.total,
            time_seconds=self.seconds or self.duration_ms / 1000,
            tokens=self.tokens,
        )


class _Configuration(Value):
    name: str
    evals: list[_Eval] = Field([], validation_alias=AliasChoices("evals", "runs"))


class _Configurations(_Metadata):
    metadata: _Metadata | None = None
    configurations: list[_Configuration]


class _Expectation(Value):
    passed: bool


class _Grading(Value):
    expectations: list[_Expectation] = Field(
        validation_alias=AliasChoices("expectations", "assertion_results")
    )


def _filled_in(text: str | None) -> str | None:
    """The tool leaves placeholders such as <model-name>."""
    return None if not text or text.startswith("<") else text


def _arm(configuration: str) -> str:
    return CONFIGURATIONS.get(configuration.casefold().replace("-", "_"), configuration)


def is_an_arm(configuration: str) -> bool:
    return _arm(configuration) in CONFIGURATIONS.values()


def _trial(run: _Run) -> TrialResult:
    # The tool writes 0 for what it did not measure, and for a run that has no checks.
    result = run.result
    score = None if result.total == 0 else result.pass_rate
    return TrialResult(
        task=f"eval-{run.eval_id}" if isinstance(run.eval_id, int) else run.eval_id,
        arm=_arm(run.configuration),
        repeat=run.run_number,
        score=score,
        status="lost" if score is None else "graded",
        seconds=result.time_seconds or None,
        outcomes={"tokens": result.tokens} if result.tokens else {},
    )


def read_benchmark(document: Document, name: str) -> list[Cohort]:
    benchmark = document.validate(_Benchmark)
    runs: dict[Location, _Run] = {("runs", n): run for n, run in enumerate(benchmark.runs)}
    return _cohorts(document, runs, benchmark.metadata, name)


def _lists_evals(configuration: object) -> bool:
    if not isinstance(configuration, dict):
        return False
    evals = configuration.get("evals", configuration.get("runs"))
    return isinstance(evals, list) and len(evals) > 0


def read_configurations(document: Document, name: str) -> list[Cohort]:
    """Read the kind of benchmark.json that lists its evals under each configuration."""
    listed = document.data.get("configurations")
    if not isinstance(listed, list) or not any(map(_lists_evals, listed)):
        fix = "give the folder that holds the grading.json files"
        raise document.error(
            (), f"holds only means, and an interval needs each eval's score; {fix}"
        )
    benchmark = document.validate(_Configurations)
    runs: dict[Location, _Run] = {}
    repeats: Counter[tuple[str, int | str]] = Counter()
    for index, configuration in enumerate(benchmark.configurations):
        for number, one in enumerate(configuration.evals):
            repeats[configuration.name, one.task] += 1
            repeat = repeats[configuration.name, one.task]
            runs["configurations", index, "evals", number] = _Run(
                eval_id=one.task,
                configuration=configuration.name,
                run_number=repeat if one.run_number is None else one.run_number,
                result=one.result,
            )
    return _cohorts(document, runs, benchmark.metadata or benchmark, name)


def _cohorts(
    document: Document, runs: dict[Location, _Run], about: _Metadata, name: str
) -> list[Cohort]:
    trials: dict[tuple[str, str, int], TrialResult] = {}
    for where, run in runs.items():
        trial = _trial(run)
        if trials.setdefault((trial.task, trial.arm, trial.repeat), trial) is not trial:
            problem = "an earlier run has this eval_id, configuration and run_number; renumber it"
            raise document.error(where, problem)
    if not any(arm in ARMS for _, arm, _ in trials):
        problem = "no configuration is with_skill or without_skill; rename them"
        raise document.error((*next(iter(runs)), "configuration"), problem)
    caveats = [SHARE_OF_CHECKS]
    most = max(Counter((task, arm) for task, arm, _ in trials).values())
    claimed = about.runs_per_configuration
    if claimed and claimed > most:
        caveats.append(phrase("caveat.fewer-runs", claimed=claimed, most=most))
    cohort = Cohort(
        _filled_in(about.skill_name) or name,
        list(trials.values()),
        model=_filled_in(about.executor_model),
        date=about.timestamp and about.timestamp[:10],
        harness=HARNESS,
        caveats=caveats,
    )
    return [cohort]


def _graded(path: Path) -> TrialResult:
    """Only the path, TASK/CONFIGURATION[/RUN]/grading.json, gives the task and the arm."""
    passed = [check.passed for check in read_document(path).validate(_Grading).expectations]
    score = sum(passed) / len(passed) if passed else None
    task, arm = path.absolute().parent.name, UNKNOWN_ARM
    for folder in path.absolute().parents[:2]:
        if is_an_arm(folder.name):
            task, arm = folder.parent.name, _arm(folder.name)
    return TrialResult(task, arm, 1, score, "lost" if score is None else "graded")


def read_gradings(paths: Sequence[Path], name: str, unread: Sequence[str] = ()) -> list[Cohort]:
    repeats: Counter[tuple[str, str]] = Counter()
    trials = []
    for trial in map(_graded, sorted(paths)):
        repeats[trial.task, trial.arm] += 1
        trials.append(replace(trial, repeat=repeats[trial.task, trial.arm]))
    caveats = [SHARE_OF_CHECKS]
    if len(paths) > 1:
        unread = list(unread)
        for path, trial in zip(sorted(paths), trials, strict=True):
            if trial.arm == UNKNOWN_ARM:
                unread.append("/".join(path.parts[-3:]))
    if unread:
        caveats.append(phrase("caveat.in-no-arm", paths=", ".join(unread[:10])))
    if len({trial.arm for trial in trials}) == 1:
        caveats.append(phrase("caveat.one-arm"))
    return [Cohort(name, trials, harness=HARNESS, caveats=caveats)]
