"""Decide whether a failure is the agent's, for every harness and grader.

A trial scores 0 only on evidence that the agent caused the failure. Any other failure loses it.
"""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from upliftbench.models.faults import Fault, Halt, PromptTooLong, Stopped
from upliftbench.spec.errors import InputError, TaskError
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.transcript import FULL_CONTEXT, Ending
from upliftbench.spec.tree import Tree
from upliftbench.workspace.guard import MachineFault, OverBound
from upliftbench.workspace.process import SandboxError, StoppedError
from upliftbench.workspace.trees import TreeTooLargeError

# Our count of a prompt is rough, and the server's includes tools and a template.
NEAR_CONTEXT = 0.5


class Ended(Exception):
    """The agent did not finish. `again` asks for a new attempt now, rather than on resume."""

    def __init__(self, ending: Ending, detail: str, *, again: bool = False) -> None:
        super().__init__(detail)
        self.ending, self.again = ending, again


def ending_of(error: Exception, turns: int = 0) -> Ended:
    """How an error ends an attempt or a check. One that concerns the run or task is raised."""
    match error:
        case Ended():
            return error
        case OverBound():
            return Ended("capped", str(error))
        case TreeTooLargeError():
            return Ended("capped", "the workspace's size")
        case PromptTooLong(context=context):
            is_near = context is not None and error.tokens >= NEAR_CONTEXT * context
            if turns:
                return Ended("capped", FULL_CONTEXT) if is_near else Ended("fault", str(error))
            # The agent had no part in the first prompt.
            raise error if is_near else TaskError(str(error))
        case StoppedError():
            raise Stopped from None
        case Stopped() | Halt() | InputError():
            raise error
        case Fault() | SandboxError():
            return Ended("fault", str(error), again=isinstance(error, MachineFault))
    return Ended("fault", f"{type(error).__name__}: {error}")


_NAME = r"([\w@.+-]+)"
# How shells, make, env, Python, Node and npx say that a program is not there.
_NO_PROGRAM = re.compile(
    rf"(?:\bline \d+|: \d+|\b(?:ba|da|z)?sh): (?:exec: |eval: )?{_NAME}: (?:command )?not found"
    rf"|\b(?:make(?:\[\d+\])?|env|xargs): ['‘]?{_NAME}['’]?: (?:No such file|Command not found)"
    rf"|failed to run command ['‘]{_NAME}['’]: No such file"
    rf"|child_exception_type.*\nFileNotFoundError: .*: '{_NAME}'"
    rf"|\bpython[\d.]*: No module named {_NAME}"
    rf"|\bspawn(?:Sync)? {_NAME} ENOENT"
    rf"|npm (?:error|ERR!) .*request to https?://[^/ ]+/\S*?{_NAME} failed"
)
_NO_MODULE = re.compile(rf"No module named '(\w+)'|Cannot find (?:module|package) '{_NAME}")
_CANNOT_START = re.compile(
    rf"\./(?:\S*/)?{_NAME}: (?:Permission denied|cannot execute|\S+ bad interpreter|not found)"
)
# No task asks the agent to write one of these, though it may ask to do without a library.
_TOOLS = re.compile(
    r"pytest\w*|hypothesis|nose2|tox|coverage|mypy|ruff|flake8|pylint|uvx?|node|np[mx]|pnpm|yarn"
    r"|bun|deno|jest|vitest|mocha|chai|ts[cx]|typescript|eslint|playwright|make|cmake|gcc|g\+\+|go"
    r"|cargo|rustc|javac?|mvn|gradle|dotnet|ruby|rspec|php|phpunit|bats|shellcheck|git|docker"
)
_LIBRARIES = re.compile(
    r"numpy|pandas|yaml|requests|openpyxl|docx|pptx|pypdf|PIL|bs4|lxml|jsonschema"
)
_RUN_BY = {"Makefile": "make", "package.json": "npm|npx|pnpm|yarn"}


def _names(pattern: re.Pattern[str], output: str) -> Iterator[str]:
    return (found[found.lastindex or 0] for found in pattern.finditer(output))


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text))


def _text_of(files: Tree) -> str:
    return "\n".join(file.data.decode(errors="replace") for file in files.values())


def missing_tool(
    output: str, command: str, files: Tree, task: LoadedTask, work: Tree
) -> str | None:
    """The program or module that failed tests lacked, if it was not for the agent to supply.

    `command` and `files` are the check's. Such a lack would fail every answer in every arm.
    """
    if task.reference:
        return None  # the run has seen it pass these tests on this machine
    own = {PurePosixPath(name).name for name in files}
    if script := next((name for name in _names(_CANNOT_START, output) if name in own), None):
        return f"{script} to be executable, and its interpreter"
    programs, modules = list(_names(_NO_PROGRAM, output)), list(_names(_NO_MODULE, output))
    if not (programs or modules):
        return None
    prompt = task.task.prompt
    # A script of the fixture belongs to the tests if they run it, and the task is not about it.
    scripts = {
        path: file
        for path, file in task.fixture.items()
        if (path in command or (path in _RUN_BY and re.search(_RUN_BY[path], command)))
        and PurePosixPath(path).name not in prompt
    }
    # If the agent changed no file, it cannot have caused what is missing.
    tests, untouched = f"{command}\n{_text_of({**scripts, **files})}", work == task.fixture
    written = {part.removesuffix(".py") for path in work for part in path.split("/")}
    for name in programs + modules:
        top, is_named = name.partition(".")[0], _mentions(tests, name)
        is_the_task = top in written or _mentions(prompt, top)
        is_known = _TOOLS.fullmatch(name) or (_LIBRARIES.fullmatch(name) and not is_the_task)
        if is_known and (is_named or untouched):
            return name
        if name in programs and is_named and not is_the_task:
            return name
    return None
