"""From a run database to a card."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from upliftbench.analysis.broken import TaskSearch
from upliftbench.analysis.causes import causes_of, unread_files
from upliftbench.analysis.design import Design
from upliftbench.analysis.early_stopping import plan_order
from upliftbench.analysis.failed_command import failed_command_caveats
from upliftbench.analysis.judging import judged
from upliftbench.analysis.package import Skills, planned_repeats
from upliftbench.analysis.pairing import without_chosen
from upliftbench.analysis.reasons import answers_of, reasons_of
from upliftbench.analysis.summary import summarize
from upliftbench.render.labels import as_caveats
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.card import Card
from upliftbench.spec.checks import CONVENTIONS, GOAL
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Trial
from upliftbench.spec.model import without_folders
from upliftbench.spec.protocol import ARMS, BASELINE, PLACEBO, TREATMENT, judges_each_skill
from upliftbench.spec.records import Status, TrialResult
from upliftbench.spec.tasks import Task
from upliftbench.spec.tier1 import SHARED_TASKS, Flag, JudgeSummary, Screen
from upliftbench.spec.transcript import Transcript
from upliftbench.store.database import Database
from upliftbench.store.ledger import Spending, spending
from upliftbench.store.plans import SCREENED, TAKES_TOOLS, UNPRICED, FrozenPlan, get_fact
from upliftbench.store.reuse import reused_trials
from upliftbench.store.second_tries import tasks_graded_again, tasks_run_again
from upliftbench.store.servers import servers_of
from upliftbench.store.trials import (
    AttemptRow,
    GradeRow,
    attempt_rows,
    bets_of,
    current_grades,
    get_transcript,
)
from upliftbench.tasks.agreement import names_hash

REASONING_FLAG = "--max-reasoning-tokens"
MOST_NAMED = 10


class NothingToReport(InputError):
    pass


def _list_price(plan: FrozenPlan) -> tuple[float, float] | None:
    model = plan.setup.model
    if model.provider == "local":
        return None
    if model.price:
        return model.price if any(model.price) else None
    from upliftbench.models.prices import price_of  # slow to import

    price = price_of(model)
    return price.per_million if price else None


def _results(
    db: Database, plan: FrozenPlan, rows: Sequence[AttemptRow], grades: Mapping[str, GradeRow]
) -> list[TrialResult]:
    stakes = {bet.repeat: bet.stake for bet in bets_of(db, plan.experiment)}
    attempts: defaultdict[tuple[str, int, str], list[AttemptRow]] = defaultdict(list)
    for row in rows:
        attempts[row.task, row.repeat, row.arm].append(row)
    on_demand = plan.setup.activation != "forced"
    results = []
    price = _list_price(plan)
    for _, tries in sorted(attempts.items()):
        row = tries[-1]
        faults = []
        for attempt in tries:  # at most one is not a fault
            if attempt.ending != "fault":
                row = attempt
            faults += attempt.faults.split()
        score: float | None = None
        status: Status = "lost"
        outcomes: dict[str, float] = {}
        if row.ending == "capped" or row.ending == "refused":
            score = 0.0
            status = row.ending
        elif row.ending == "finished":
            grade = grades.get(row.id)
            if grade is None:
                continue  # stopped before grading: not lost, only not done
            score = grade.score
            status = "lost" if score is None else "graded"
            faults += ["grader-fault"] * grade.faults
            outcomes = {} if grade.outcomes == "{}" else json.loads(grade.outcomes)
        counted = row.first_prompt_tokens is not None
        helped = row.needed_human_help
        cost = None
        if price:
            cost = (row.input_tokens * price[0] + row.output_tokens * price[1]) / 1e6
        results.append(
            TrialResult(
                task=row.task,
                arm=row.arm,
                repeat=row.repeat,
                score=score,
                status=status,
                activated=bool(row.activated) if on_demand else None,
                turns=row.turns,
                input_tokens=row.input_tokens if counted else None,
                output_tokens=row.output_tokens if counted else None,
                seconds=row.seconds,
                first_prompt_tokens=row.first_prompt_tokens,
                faults=tuple(faults),
                model=row.model,
                id=row.id,
                needed_human_help=None if helped is None else bool(helped),
                outcomes=outcomes,
                cost_usd=round(cost, 10) if cost and counted else None,
                stake=stakes.get(row.repeat),
            )
        )
    return results


def stored_results(
    db: Database, plan: FrozenPlan, *, with_chosen: bool = False
) -> list[TrialResult]:
    """Return the trials of the plan's experiment, however many repeats this plan asked for."""
    grades = current_grades(db, plan.experiment, plan.graders)
    results = _results(db, plan, attempt_rows(db, plan.experiment), grades)
    return results if with_chosen else without_chosen(results)


def _is_partial(plan: FrozenPlan, results: Sequence[TrialResult]) -> bool:
    sizes = Counter((result.task, result.repeat) for result in results)
    whole = Counter(task for (task, _), size in sizes.items() if size == len(plan.arms))
    short = any(whole[task] < plan.config.repeats for task in plan.graders)
    # Pooled runs that reused one baseline have it once, so further blocks may lack that arm.
    compared = Counter((t.task, t.repeat) for t in results if t.arm != BASELINE)
    return short or any(compared[block] < len(plan.arms.keys() - {BASELINE}) for block in sizes)


def _same_as_treatment(plan: FrozenPlan) -> list[str]:
    trees = {
        arm: [part.tree for part in skills] + [part.tree for part in plan.plugins.get(arm, ())]
        for arm, skills in plan.arms.items()
    }
    return [arm for arm in trees if arm not in ARMS and trees[arm] == trees.get(TREATMENT)]


def _flags(db: Database, plan: FrozenPlan, redone: bool) -> list[Flag]:
    raised: dict[Flag, bool] = {
        "body-only": get_fact(db, plan.experiment, TAKES_TOOLS) == "no",
        "no-sandbox": not plan.setup.sandboxed,
        "redone": redone,
        "generated-tasks": plan.generated,
        "own-words": plan.config.own_words and not plan.config.demo,
        "demo": plan.config.demo,
    }
    return [flag for flag, is_raised in raised.items() if is_raised]


def _flag_of_cap(transcript: Transcript, shared_cap: bool) -> str | None:
    """Return the flag that would lift the cap. There is none for a full context or workspace."""
    cap = transcript.cap
    if cap and cap.kind == "output_tokens" and _was_spent_on_reasoning(transcript, shared_cap):
        return REASONING_FLAG
    return cap.flag if cap else None


def _was_spent_on_reasoning(transcript: Transcript, shared_cap: bool) -> bool:
    if transcript.capped_before_answering:
        return True
    # A tool call that was cut short is stored without its arguments, so it cannot be counted.
    if not shared_cap or transcript.messages[-1].tool_calls:
        return False
    replies = (message for message in transcript.messages if message.role == "assistant")
    shown = sum(count_tokens(reply.text + str(reply.tool_calls)) for reply in replies)
    return shown < transcript.usage.output_tokens / 3


def _caps_hit(
    db: Database, plan: FrozenPlan, results: Sequence[TrialResult]
) -> list[tuple[str, str]]:
    """List the arm of each capped trial that a flag would help, with that flag."""
    found = []
    for trial in results:
        if trial.status == "capped":
            transcript = get_transcript(db, trial.id or "")
            if flag := _flag_of_cap(transcript, plan.setup.has_shared_cap):
                found.append((trial.arm, flag))
    return found


def task_caveats(tasks: Sequence[Task]) -> list[Phrase]:
    counts = {
        "setup": sum(bool(task.setup) for task in tasks),
        "network": sum(task.network for task in tasks),
        "set-aside": sum(len(task.set_aside) for task in tasks),
    }
    caveats = [phrase(f"caveat.{what}", n=count) for what, count in counts.items() if count]
    stubs = sorted({name for task in tasks for name in task.stubs})
    if stubs:
        caveats.append(phrase("caveat.stubs", names=", ".join(stubs)))
    return caveats


def named_tasks(tasks: Iterable[str]) -> Phrase:
    ids = sorted(set(tasks))
    names = ", ".join(ids[:MOST_NAMED])
    more = len(ids) - MOST_NAMED
    if more > 0:
        return phrase("caveat.tasks-and-more", names=names, more=more)
    return phrase("caveat.tasks", names=names, n=len(ids))


def _history_caveats(
    results: Sequence[TrialResult],
    grades: Mapping[str, GradeRow],
    redone: set[str],
    regraded: set[str],
    reused: Mapping[Trial, str],
) -> Iterator[Phrase]:
    if lost := [trial.task for trial in results if trial.status == "lost"]:
        yield phrase("caveat.lost", tasks=named_tasks(lost))
    if redone:
        yield phrase("caveat.redone", tasks=named_tasks(redone))
    if regraded:
        yield phrase("caveat.regraded", tasks=named_tasks(regraded))
    graded = (trial for trial in results if trial.status == "graded")
    revisions = {(trial.task, grades[trial.id or ""].revision) for trial in graded}
    if len(revisions) > len({task for task, _ in revisions}):
        yield phrase("caveat.mixed-grades")
    baselines = [trial for trial in reused if trial.arm == BASELINE]
    apart = any(reused.get(replace(trial, arm=TREATMENT)) != reused[trial] for trial in baselines)
    if apart and any(trial.arm == TREATMENT for trial in results):
        yield phrase("caveat.reused-baseline")


def _has_a_whole_block(trials: Iterable[TrialResult], arms: int) -> bool:
    block_sizes = Counter((trial.task, trial.repeat) for trial in trials)
    return arms in block_sizes.values()


def has_result(db: Database, plan: FrozenPlan) -> bool:
    core = plan.arms.keys() & set(ARMS)
    scored = (t for t in stored_results(db, plan) if t.status != "lost" and t.arm in core)
    return _has_a_whole_block(scored, len(core))


def _commonest(values: Counter[str | None]) -> str | None:
    return next((value for value, _ in values.most_common() if value), None)


def skills_of(db: Database, plan: FrozenPlan, results: Sequence[TrialResult]) -> Skills:
    """Group a run's tasks by the skill that each one tests.

    An early stop reads all tasks as one, and so has no verdict for a part of them.
    """
    config = plan.config
    tasks: dict[str, list[str]] = {}
    if plan.kind not in ("run", "check") or config.stop_early:
        return Skills(tasks)
    names_by_alias = {
        alias: skill.name or alias
        for skill in plan.arms.get(TREATMENT, ())
        for alias in (skill.path.rpartition("/")[2], skill.name)
    }
    for frozen in plan.tasks:
        name = frozen.task.skill or SHARED_TASKS
        tasks.setdefault(names_by_alias.get(name) or name, []).append(frozen.task.id)
    is_screened = config.gated or get_fact(db, plan.experiment, SCREENED)
    if tasks.keys() == {SHARED_TASKS}:
        skills = plan.arms.get(TREATMENT, ())
        own_name = skills[0].name if len(skills) == 1 else None
        tasks = {own_name or SHARED_TASKS: tasks[SHARED_TASKS]} if is_screened else {}
    elif not judges_each_skill(config.protocol):
        tasks.pop(SHARED_TASKS, None)
    has_control = TREATMENT in plan.arms and (PLACEBO in plan.arms or config.edit)
    if not has_control or (len(tasks) < 2 and not is_screened):
        return Skills(tasks)
    planned = Skills(tasks, Screen(repeats=config.repeats, skills=len(tasks)))
    repeats = planned_repeats(results, planned, plan.arms)
    return Skills(tasks, Screen(repeats=repeats, skills=len(tasks)))


def _agreement(db: Database, plan: FrozenPlan) -> JudgeSummary | None:
    """Return the judges' agreement with reference labels.

    Return None if it was measured on another model that answered under a judge's name.
    """
    config = plan.config
    servers = []
    for judge in config.judges:
        servers += servers_of(db, plan.experiment, "judge", judge)
    graded_by = names_hash(server.name for server in servers if server.own)
    if graded_by and config.agreement_served_by not in (None, graded_by):
        return None
    return config.agreement


def _whole_cost(db: Database, plan: FrozenPlan, spent: Spending) -> float | None:
    """Return what the run has cost, or None if some calls were made with no known price."""
    models = filter(None, (plan.setup.model, plan.setup.counterpart, *plan.config.judges))
    is_free = all(model.provider == "local" or model.price == (0, 0) for model in models)
    if is_free or (spent.calls and not get_fact(db, plan.experiment, UNPRICED)):
        return round(spent.usd, 6)
    return None


def stored_card(db: Database, plan: FrozenPlan) -> tuple[Card, list[TrialResult]]:
    rows = attempt_rows(db, plan.experiment)
    grades = current_grades(db, plan.experiment, plan.graders)
    everything = _results(db, plan, rows, grades)
    skills = skills_of(db, plan, without_chosen(everything))
    results = skills.screened(without_chosen(everything))
    if not _has_a_whole_block(results, len(plan.arms)):
        raise NothingToReport(f"{db.path}: no task has been run in every arm yet; resume the run")

    setup = plan.setup
    config = plan.config
    tasks = [frozen.task for frozen in plan.tasks]
    spent = spending(db, plan.experiment)
    reused = reused_trials(db, plan.experiment)
    redone = tasks_run_again(db, plan.experiment)
    regraded = tasks_graded_again(db, plan)
    caps = _caps_hit(db, plan, results)
    agreement = _agreement(db, plan)
    grade, judge, judge_flags = judged(tasks, setup.model, config.judges, agreement, results)
    order = plan_order(plan.experiment, plan.graders, config.repeats) if config.stop_early else None
    design = Design(
        protocol=config.protocol,
        arms=list(plan.arms),
        twin=plan.twins.get(PLACEBO),
        activation=setup.activation,
        partial=_is_partial(plan, results),
        domains={task.id: task.domain for task in tasks if task.domain},
        named_checks={
            name: [task.id for task in tasks if any(check.name == name for check in task.grader)]
            for name in (GOAL, CONVENTIONS)
        },
        stop_early_order=order,
        same_as_treatment=_same_as_treatment(plan),
        edit=config.edit,
        skills=skills,
        sections=config.sections,
        unread_files=set(unread_files(db, plan, results)),
        flags=[*_flags(db, plan, redone=bool(redone or regraded)), *judge_flags],
        out_of_reasoning=Counter(arm for arm, flag in caps if flag == REASONING_FLAG),
        shared_cap=setup.has_shared_cap,
        cost_usd=_whole_cost(db, plan, spent),
        reused=len(reused),
    )
    measured = summarize(everything, design)

    caveats = [*config.caveats, *task_caveats(tasks)]
    caveats += _history_caveats(results, grades, redone, regraded, reused)
    caveats += failed_command_caveats(db, measured, results)
    if reserved := spent.unsettled_usd:
        caveats.append(phrase("caveat.reserved", usd=round(reserved, 4)))
    versions = sorted({row.harness_version for row in rows if row.harness_version})
    described: dict[str, object] = {
        "experiment": plan.experiment,
        "date": max(row.time for row in rows)[:10],
        "model": _commonest(Counter(row.model for row in rows)) or without_folders(setup.model.id),
        "harness": setup.harness,
        "harness_version": ", ".join(versions) or None,
        "taskset": plan.taskset,
        "taskset_version": plan.taskset_version,
        "taskset_digest": plan.taskset_digest,
        "taskset_locked": plan.locked,
        "taskset_url": config.taskset_url,
        "list_price": _list_price(plan),
        "grade": grade,
        "judge": judge,
        "caps": dict(Counter(flag for _, flag in caps).most_common()),
        "held_out": tuple(task.id for task in tasks if task.split == "held-out"),
        "causes": causes_of(db, plan, measured, everything),
        "reasons": reasons_of(db, plan, measured, results),
        **as_caveats(caveats),
        "command": config.invocation.public_line,
        "kind": config.kind,
        "left_out": config.left_out,
        "unedited_since": config.unedited_since,
        "changes": config.changes,
        "new_skills": config.new_skills,
        "answers": tuple(answers_of(db, plan, measured, everything)),
    }
    edit = measured.edit
    if edit and edit.budget and edit.verdict not in (None, "worse") and not measured.is_searching:
        described["would_catch"] = tuple(TaskSearch(everything, edit, skills.tasks).would_catch())
    tier1 = measured.model_copy(update=described)
    card = Card(protocol=config.protocol, package=config.package, tier0=config.tier0, tier1=tier1)
    return card, everything
