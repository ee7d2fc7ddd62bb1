"""A stored plan with other graders or judges. What the agent saw stays as it was."""

from dataclasses import replace

from upliftbench.runner.planning import judges_of
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.options import RunOptions
from upliftbench.spec.tasks import LoadedTask, LoadedTaskSet
from upliftbench.tasks.agreement import find_agreement
from upliftbench.tasks.read import find_taskset, read_taskset


def _with_graders_of(ran: LoadedTaskSet, edited: LoadedTaskSet) -> LoadedTaskSet:
    by_id = {loaded.task.id: loaded for loaded in edited.tasks}

    def regraded(old: LoadedTask) -> LoadedTask:
        new = by_id.get(old.task.id)
        # The run's caps may have come from flags.
        new = new and replace(new, task=new.task.model_copy(update={"limits": old.task.limits}))
        if new is None or new.visible_digest != old.visible_digest:
            raise InputError(
                f'task "{old.task.id}" is not in {edited.name} as the agent saw it; '
                "regrade takes changes to graders alone, so use `run` for this one"
            )
        return new

    merged = replace(edited, tasks=tuple(map(regraded, ran.tasks)))
    return replace(merged, locked=edited.locked and merged.digest == edited.digest)


def regrading_plan(plan: Plan, options: RunOptions) -> Plan:
    taskset, terms = plan.experiment.taskset, plan.terms
    if options.taskset:
        taskset = _with_graders_of(taskset, read_taskset(options.taskset))
    judges = terms.judges
    if options.judge or not judges:
        judges = judges_of(options, plan.experiment.setup.model)
    judges = judges if any(loaded.task.needs_judge for loaded in taskset.tasks) else ()
    agreement = terms.agreement if judges == terms.judges else None
    if options.taskset:
        agreement = find_agreement(find_taskset(options.taskset), taskset, judges)
    changed: dict[str, object] = {"judges": judges, "agreement": agreement}
    if judges != terms.judges:
        changed["command"] = None  # it names the earlier judges
    return Plan(replace(plan.experiment, taskset=taskset), terms.model_copy(update=changed))
