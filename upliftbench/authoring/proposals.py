"""Validate a generated task before it is written anywhere."""

from collections.abc import Mapping, Sequence

from upliftbench.authoring.validate import TaskReport, check_task
from upliftbench.graders import GradingContext
from upliftbench.spec.tasks import Task, TaskSet
from upliftbench.spec.tree import Tree
from upliftbench.tasks.read import FILE_NAMES
from upliftbench.workspace.scratch import scratch_folder


def try_out(task: Task, folders: Mapping[str, Tree] = {}, skills: Sequence[str] = ()) -> TaskReport:
    """Its commands run in the sandbox, always."""
    with scratch_folder(folders) as root:
        taskset = TaskSet(name="proposal", tasks=(task,))
        return check_task(taskset, task, root / FILE_NAMES[0], GradingContext(), skills)
