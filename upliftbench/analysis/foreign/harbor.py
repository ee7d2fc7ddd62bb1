"""Harbor's job folders, which hold a result.json for each trial. Harbor itself knows no arms."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from upliftbench.analysis.foreign.cohort import UNKNOWN_ARM, Cohort
from upliftbench.files.documents import Document, read_document
from upliftbench.files.tables import shown
from upliftbench.spec.base import Value, phrase
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT
from upliftbench.spec.records import Status, TrialResult

# A job, a folder of jobs, or a folder of jobs for each arm.
RESULTS = ("*/result.json", "*/*/result.json", "*/*/*/result.json")
_ARMS = {
    BASELINE: r"\b(baseline|(without|no) ?skills?)\b",
    PLACEBO: r"\bplacebos?\b",
    TREATMENT: r"\b(treatment|with ?skills?)\b|^skills?$",
}
# These exceptions are the agent's own doing. After any other exception the trial is lost.
_ENDINGS: dict[str, Status] = {
    "AgentTimeoutError": "capped",
    "ContextWindowExceededError": "capped",
    "ContextLengthExceededError": "capped",
    "OutputTokenExceededError": "capped",
    "OutputLengthExceededError": "capped",
    "AgentSafetyRefusalError": "refused",
    "ContentPolicyViolationError": "refused",
}


class _Usage(Value):
    n_input_tokens: int | None = Field(None, ge=0)
    n_output_tokens: int | None = Field(None, ge=0)
    cost_usd: float | None = Field(None, ge=0)
    model_usage: dict[str, "_Usage"] | None = None

    @property
    def cost(self) -> float | None:
        """The cost, summed over the models if all of their costs are known.

        That sum follows the tokens, while the agent's own total may not.
        """
        by_model = [one.cost_usd for one in (self.model_usage or {}).values()]
        return _total(by_model) or self.cost_usd


class _Exception(Value):
    exception_type: str


class _Step(Value):
    agent_result: _Usage | None = None
    exception_info: _Exception | None = None


class _Model(Value):
    name: str


class _Agent(Value):
    name: str
    model_info: _Model | None = None


class _AgentConfig(Value):
    skills: tuple[str, ...] = ()


class _Config(Value):
    agent: _AgentConfig = _AgentConfig()


class _Verdict(Value):
    rewards: dict[str, float] | None = None


class _Result(_Step):
    task_name: str
    agent_info: _Agent
    config: _Config = _Config()
    verifier_result: _Verdict | None = None
    step_results: tuple[_Step, ...] | None = None
    started_at: str | None = None


class _Read(NamedTuple):
    """A trial as it was read. `label` tells one skill, or one placebo, from another."""

    result: _Result
    trial: TrialResult
    job: str
    label: str


def _total(values: Sequence[float | None]) -> float | None:
    return sum(filter(None, values)) if values and None not in values else None


def _reward(document: Document, rewards: dict[str, float], chosen: str | None) -> str:
    name = chosen or ("reward" if len(rewards) > 1 else next(iter(rewards)))
    if name not in rewards:
        listed = ", ".join(map(shown, list(rewards)[:10]))
        problem = f"no reward is named {shown(name)}; name the score with --outcome: {listed}"
    elif not 0 <= rewards[name] <= 1:
        problem = f"the reward {shown(name)} is not from 0 to 1; name another with --outcome"
    else:
        return name
    raise document.error(("verifier_result", "rewards"), problem)


def _trial(document: Document, result: _Result, outcome: str | None) -> TrialResult:
    rewards = dict(result.verifier_result.rewards or {}) if result.verifier_result else {}
    score = rewards.pop(_reward(document, rewards, outcome)) if rewards else None
    steps = (result, *(result.step_results or ()))
    exceptions = [step.exception_info.exception_type for step in steps if step.exception_info]
    status: Status = "lost" if score is None else "graded"
    if any(name not in _ENDINGS for name in exceptions):
        status, score = "lost", None
    elif exceptions:
        status, score = _ENDINGS[exceptions[0]], 0.0
    if result.agent_result:  # A trial's own usage already includes that of its steps.
        usages = [result.agent_result]
    else:
        usages = [step.agent_result for step in steps if step.agent_result]
    read = _total([one.n_input_tokens for one in usages])
    written = _total([one.n_output_tokens for one in usages])
    return TrialResult(
        result.task_name,
        UNKNOWN_ARM,
        0,
        score,
        status,
        input_tokens=None if read is None else int(read),
        output_tokens=None if written is None else int(written),
        outcomes=rewards,
        cost_usd=_total([one.cost for one in usages]),
    )


def _named_arms(folder: Path, jobs: Sequence[str], task: str) -> Iterator[tuple[str, str]]:
    """Yield each arm that the jobs' names hold as whole words, with the piece that names it.

    skill-NAME is a treatment, for any NAME.
    """
    pieces = [piece for job in jobs for piece in job.split("__")]
    for piece in pieces:
        if piece in task.split("__"):
            continue
        words = re.sub(r"[\W_]+", " ", piece.casefold())
        arms = [arm for arm, pattern in _ARMS.items() if re.search(pattern, words)]
        if words.startswith("skill "):
            arms = [TREATMENT]
        if len(arms) > 1:
            problem = f"{shown(piece)} names both {arms[0]} and {arms[1]}; rename it for one arm"
            raise InputError.at(folder, None, problem)
        yield from ((arm, piece) for arm in arms)


def _read(folder: Path, outcome: str | None) -> Iterator[_Read]:
    for path in sorted(found for pattern in RESULTS for found in folder.glob(pattern)):
        # An agent may write a file of this name too, below its trial's folder.
        above = path.parents[1 : len(path.relative_to(folder).parts)]
        if any((one / "agent").is_dir() and (one / "result.json").exists() for one in above):
            continue
        document = read_document(path)
        if isinstance(document.data, dict) and {"task_name", "trial_name"} & document.data.keys():
            result = document.validate(_Result)
            jobs = path.relative_to(folder).parts[:-2]
            arm, label = next(_named_arms(folder, jobs, result.task_name), (UNKNOWN_ARM, ""))
            trial = replace(_trial(document, result, outcome), arm=arm)
            yield _Read(result, trial, "/".join(jobs), label)


def _by_its_skills(one: _Read) -> _Read:
    label = "+".join(sorted(Path(skill).name for skill in one.result.config.agent.skills))
    if not label:
        arm = BASELINE
    elif PLACEBO in label.casefold():
        arm = PLACEBO
    else:
        arm = TREATMENT
    return one._replace(trial=replace(one.trial, arm=arm), label=label)


def _numbered(found: Sequence[_Read]) -> Iterator[TrialResult]:
    repeats: Counter[tuple[str, str]] = Counter()
    for one in sorted(found, key=lambda x: (x.trial.status == "lost", x.result.started_at or "")):
        key = (one.trial.task, one.trial.arm)
        repeats[key] += 1
        yield replace(one.trial, repeat=repeats[key])


def _cohorts(folder: Path, found: Sequence[_Read], unread: Sequence[str]) -> Iterator[Cohort]:
    """Split one agent and model's trials into a cohort for each skill. All share the controls."""

    def labels(arm: str) -> list[str]:
        return sorted({one.label for one in found if one.trial.arm == arm})

    placebos = labels(PLACEBO)
    if len(placebos) > 1:
        names = " and ".join(map(shown, placebos[:2]))
        fix = "put this skill's placebo in a folder named placebo, and move the others out"
        raise InputError.at(folder, None, f"holds several placebos, {names}; {fix}")
    agent = found[0].result.agent_info
    skills = labels(TREATMENT)
    for label in skills or [""]:
        own = [one for one in found if one.trial.arm != TREATMENT or one.label == label]
        caveats = [phrase("caveat.harbor")]
        if placebos:
            caveats.append(phrase("caveat.not-our-twin"))
        if unread:
            caveats.append(phrase("caveat.jobs-in-no-arm", paths=", ".join(unread[:10])))
        if len({one.trial.arm for one in own}) == 1:
            caveats.append(phrase("caveat.one-job"))
        yield Cohort(
            label if len(skills) > 1 else folder.resolve().name,
            list(_numbered(own)),
            model=agent.model_info.name if agent.model_info else None,
            date=max(one.result.started_at or "" for one in own)[:10] or None,
            harness=agent.name,
            caveats=caveats,
        )


def read_jobs(folder: Path, outcome: str | None = None) -> list[Cohort]:
    """Arms come from the folders' names or, if none names one, from the skills that each had."""
    found = list(_read(folder, outcome))
    unread = []
    if named := [one for one in found if one.trial.arm != UNKNOWN_ARM]:
        unread = sorted({one.job or "." for one in found if one.trial.arm == UNKNOWN_ARM})
        found = named
    elif any(one.result.config.agent.skills for one in found):
        found = list(map(_by_its_skills, found))
    groups: dict[_Agent, list[_Read]] = {}
    for one in found:
        groups.setdefault(one.result.agent_info, []).append(one)
    return [cohort for group in groups.values() for cohort in _cohorts(folder, group, unread)]
