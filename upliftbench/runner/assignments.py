"""What the agent is given in a trial. The tools depend on the task and activation, not the arm."""

from upliftbench.harnesses.base import Assignment
from upliftbench.spec.experiment import Experiment
from upliftbench.spec.tasks import Task


def tools_for(experiment: Experiment, task: Task, *, body_only: bool = False) -> tuple[str, ...]:
    if body_only:
        return ()
    tools: list[str] = list(task.offered_tools)
    if experiment.setup.activation != "forced":
        tools.insert(0, "load_skill")
    skills = (skill for arm in experiment.arms for skill in experiment.skills_for(arm, task))
    if any(len(skill.files) > 1 for skill in skills):
        tools.append("read_file")
    return tuple(dict.fromkeys(tools))


def assignment_for(
    experiment: Experiment, task: Task, arm: str, *, body_only: bool = False
) -> Assignment:
    tools = tools_for(experiment, task, body_only=body_only)
    skills = experiment.skills_for(arm, task)
    return Assignment(experiment.setup, skills, tools, task.limits, task.network)
