"""Find out which of the programs and packages that a skill names are in the sandbox."""

import re
import sys
import threading
from pathlib import Path

from upliftbench.runner.sandboxes import Say, choose_sandbox, with_images
from upliftbench.spec.protocol import CONTAINER
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTask, Task
from upliftbench.spec.tree import text_of
from upliftbench.tasks.read import load_taskset, parse_taskset
from upliftbench.workspace.sandbox import sandbox_problem
from upliftbench.workspace.trial import task_workspace

MOST_NAMES = 30
_USUAL_PROGRAMS = ("git", "python", "node", "make", "gcc", "jq")
_USUAL_PACKAGES = ("pytest", "yaml")
_SHELL_BLOCK = re.compile(r"```(?:(?:ba|z)?sh|shell|console)\n(.*?)```", re.DOTALL)
_PROGRAM = re.compile(r"^(?:\$ )?([a-z][a-z0-9_-]+) ", re.MULTILINE)
_IMPORT = re.compile(
    r"^(?:import|from) ([A-Za-z][A-Za-z0-9_]*)(?:$|[.,]| as | import )", re.MULTILINE
)
_SECONDS = 60
_LOOK = Task(id="look", prompt="Look.", tools=("bash",))


def _named(skill: Skill) -> tuple[list[str], list[str]]:
    text = "\n".join(text_of(file) or "" for file in skill.files.values()).replace("\r\n", "\n")
    programs = [name for block in _SHELL_BLOCK.findall(text) for name in _PROGRAM.findall(block)]
    own = {part.removesuffix(".py") for path in skill.files for part in path.split("/")}
    packages = [x for x in _IMPORT.findall(text) if x not in own | sys.stdlib_module_names]
    return (
        list(dict.fromkeys([*_USUAL_PROGRAMS, *programs]))[:MOST_NAMES],
        list(dict.fromkeys([*_USUAL_PACKAGES, *packages]))[:MOST_NAMES],
    )


def image_of(file: Path, say: Say) -> str | None:
    """Return the digest of the image that a task set gives to all its tasks, if it gives one."""
    if not file.is_file():
        return None
    taskset = parse_taskset(file)[0]
    if not (taskset.image or taskset.dockerfile):
        return None
    task = _LOOK.model_copy(update={"image": taskset.image, "dockerfile": taskset.dockerfile})
    choose_sandbox(None, [task])  # which refuses a machine that has no containers
    with_it = taskset.model_copy(update={"tasks": (*taskset.tasks, task)})
    return with_images(load_taskset(with_it, file.parent).tasks[-1:], None, say)[0].task.image_id


def in_the_sandbox(skill: Skill, image: str | None, say: Say) -> list[str] | None:
    """List the skill's programs and packages, and some usual ones, that the sandbox has.

    Return None if there is no sandbox.
    """
    loaded = LoadedTask(_LOOK.model_copy(update={"image": image, "image_id": image}))
    sandbox = choose_sandbox(None, [loaded.task])
    if sandbox_problem(sandbox):
        return None
    if sandbox == CONTAINER:
        (loaded,) = with_images([loaded], None, say)
    programs, packages = _named(skill)
    # The patterns above let only plain words into these commands.
    find = f"from importlib.util import find_spec; print(*filter(find_spec, {packages}))"
    with task_workspace(loaded.task, {}, sandbox, threading.Event()) as workspace:
        paths = workspace.run(f"command -v {' '.join(programs)}", _SECONDS).output.split()
        importable = workspace.run(f'python -c "{find}"', _SECONDS).output.split()
    found = {path.rpartition("/")[2] for path in paths if "/" in path}
    present = [name for name in programs if name in found]
    return present + [f"{name} (Python)" for name in packages if name in importable]
