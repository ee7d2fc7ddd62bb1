"""What a plan will do, cost and detect, in sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from upliftbench.render.figures import number
from upliftbench.render.labels import labels
from upliftbench.render.plain import counted, listed, one_line
from upliftbench.render.sections.checking import section_name
from upliftbench.spec.estimate import Estimate, Power
from upliftbench.spec.experiment import PlanConfig


def power_sentences(power: Power, lang: str = "en") -> list[str]:
    t = labels(lang)

    def size(points: float | None) -> str:
        return t("power.none") if points is None else t("card.points", value=number(points, 1))

    scope = t("power.these" if power.these_tasks else "power.like_these")
    key = "power.undetectable" if power.detectable_pp is None else "power.detectable"
    sizes = {"tasks": size(power.twice_the_tasks_pp), "repeats": size(power.twice_the_repeats_pp)}
    return [
        t(key, size=size(power.detectable_pp), scope=scope),
        t(f"power.{power.advice}", headroom=number(power.headroom_pp, 1), **sizes),
        t(f"power.{power.rests_on}", n=power.earlier_tasks),
    ]


MAX_FILES_LISTED, MAX_FILES_OF_A_PACKAGE = 50, 10


def cost_in_words(estimates: Sequence[Estimate]) -> str:
    costs = [estimate.cost_usd for estimate in estimates]
    if None in costs:
        return "unknown, since no price is listed; give --price IN,OUT"
    total = sum(filter(None, costs))
    if not total:
        return "free"
    return "under $0.01" if 0 < total < 0.01 else f"about ${total:,.2f}"


def time_in_words(estimate: Estimate) -> str:
    """The time rests on a guess at the answers' length, so the words give that guess."""
    minutes = counted(estimate.writing_minutes or 0, "minute")
    each = round(estimate.output_tokens / max(estimate.trials_to_run, 1))
    written = f"{counted(estimate.trials_to_run, 'answer')} of {counted(each, 'token')}"
    return f"about {minutes} on two CPU cores, if it writes {written}"


def _listed(title: str, paths: Sequence[str]) -> Iterator[str]:
    if paths:
        yield title
        yield from (f"  - {one_line(path)}" for path in paths[:MAX_FILES_LISTED])
    if len(paths) > MAX_FILES_LISTED:
        yield f"  - and {len(paths) - MAX_FILES_LISTED:,} more; --format json lists all"


def estimate_lines(estimate: Estimate) -> Iterator[str]:
    e = estimate
    basis = "from earlier trials" if e.from_earlier_trials else "the output is a guess"
    yield f"Plan {e.plan} (experiment {e.experiment}) on {e.model}"
    tasks, arms = counted(e.tasks, "task"), counted(len(e.arms), "arm")
    shape = f"{tasks} × {arms} × {counted(e.repeats, 'repeat')}"
    reused = f", {e.trials_reused:,} reused from earlier runs" if e.trials_reused else ""
    yield f"Trials  {e.trials:,} ({shape}), {e.trials_to_run:,} still to run{reused}"
    yield f"Arms    {', '.join(e.arms)}"
    yield f"Tokens  about {e.input_tokens:,} in and {e.output_tokens:,} out ({basis})"
    if e.cached_tokens or e.reasoning_tokens:
        yield f"        of which {e.cached_tokens:,} cached and {e.reasoning_tokens:,} reasoning"
    yield f"Cost    {cost_in_words([e])}"
    if e.writing_minutes:
        yield f"Time    {time_in_words(e)}"
    if e.trials_to_follow_up:
        yield f"Edit    tasks that seem broken get up to {e.trials_to_follow_up:,} more trials"
    if e.skills > 1:
        yield f"Skills  {e.skills:,}; one that seems to hurt gets trials beyond this estimate"
        if len(e.visible) + len(e.hidden) > MAX_FILES_OF_A_PACKAGE:
            yield (
                f"Files   the agent can see {len(e.visible):,}, and {len(e.hidden):,} are hidden; "
                "--format json lists them"
            )
            return
    yield from _listed("Of the skill's files, the agent can see:", e.visible)
    yield from _listed("Hidden from it:", e.hidden)


def check_lines(estimate: Estimate, config: PlanConfig) -> Iterator[str]:
    """Yield the lines that the dry run of a check prints."""
    e = estimate
    t = labels("en")
    assert config.edit
    yield f"Plan {e.plan} (experiment {e.experiment}) on {e.model}"
    yield one_line(f"Against {config.edit.against}, on {counted(e.tasks, 'task')}")
    yield f"Trials  at most {e.trials:,}, of which {e.trials_to_run:,} are still to run"
    yield f"Cost    {cost_in_words([e])}" + (", if it uses them all" if e.cost_usd else "")
    if e.writing_minutes:
        yield f"Time    {time_in_words(e)}"
    changes = []
    for section in config.changes:
        name = section_name(section, t, with_skill=e.skills > 1)
        if section.tasks is not None:
            name += f", covered by {listed(section.tasks) or 'no task'}"
        changes.append(name)
    yield from _listed("Changed:", changes)
    yield from _listed("New, with nothing to compare:", config.new_skills)
    yield from _listed("Not measured, so it cannot pass:", [*map(t.left_out, config.left_out)])


def plan_lines(estimates: Mapping[Any, Estimate]) -> Iterator[str]:
    """Yield the lines that a dry run of several plans prints."""
    for name, e in estimates.items():
        yield f"{name}: {e.trials_to_run:,} of {e.trials:,} trials to run; {cost_in_words([e])}"
    yield f"Cost: {cost_in_words(list(estimates.values()))}"
