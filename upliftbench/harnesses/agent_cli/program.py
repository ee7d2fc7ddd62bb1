"""Find an agent's program, check it, and run it in a workspace."""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import DEFAULT_SANDBOX, NO_SANDBOX
from upliftbench.workspace.process import Bounds, Completed, SandboxError, output_tail
from upliftbench.workspace.sandbox import sandbox_problem
from upliftbench.workspace.trial import Launch, Workspace, open_workspace

_INSTALLED = Path("/opt/agent")
_CHECK_SECONDS = 60


@dataclass(frozen=True)
class Installation:
    """`root` is all that the sandbox is shown: the executable, or a folder that holds it."""

    executable: Path
    root: Path


@dataclass(frozen=True)
class Program:
    """This describes an agent's program, and how to install it.

    `flags` pairs each subcommand with the flags of ours that its --help must list.
    """

    name: str
    package: str
    tested_version: str
    flags: tuple[tuple[tuple[str, ...], tuple[str, ...]], ...]
    locate: Callable[[Path], Installation] = lambda path: Installation(path, path)
    needs: tuple[tuple[str, str], ...] = ()
    """It runs these other commands. Each is paired with the package that has it."""

    @property
    def install(self) -> str:
        if not self.package:
            return "its own installer"
        return f"npm install -g {self.package}@{self.tested_version}"

    def find(self) -> Installation:
        path = shutil.which(self.name)
        if not path:
            raise InputError(f"`{self.name}` is not on PATH; install it with: {self.install}")
        return self.locate(Path(path).resolve())

    def version(self, sandbox: str, image: str | None = None) -> str:
        """Return its version. Raises an InputError unless it starts and still has our flags."""
        return _checked_version(self, None if image else self.find(), sandbox, image)

    def run(
        self,
        workspace: Workspace,
        arguments: Sequence[str],
        bounds: Bounds,
        launch: Launch = Launch(),
        launcher: Sequence[str] = (),
    ) -> Completed:
        """Run the program in the workspace.

        A container's image holds the program. Any other sandbox is shown this machine's copy.
        """
        path = self.name
        if not workspace.conditions.image:
            found = self.find()
            path = str(found.executable)
            if workspace.sandboxed:
                launch = replace(launch, shown={str(_INSTALLED / found.root.name): found.root})
                path = str(_INSTALLED / found.executable.relative_to(found.root.parent))
        return workspace.execute([*launcher, path, *arguments], bounds, launch)

    def diagnose(self) -> tuple[bool, str]:
        try:
            version = self.version(NO_SANDBOX if sandbox_problem() else DEFAULT_SANDBOX)
        except InputError as error:
            return False, str(error)
        tested = "" if version == self.tested_version else f" (tested with {self.tested_version})"
        return True, f"{self.name} {version}{tested}"


@cache
def _checked_version(
    program: Program, installed: Installation | None, sandbox: str, image: str | None
) -> str:
    with open_workspace({}, sandbox=sandbox, image=image) as workspace:

        def ask(*arguments: str) -> str:
            try:
                bounds = Bounds(_CHECK_SECONDS, output_bytes=200_000)
                done = program.run(workspace, arguments, bounds)
            except SandboxError as error:
                done = Completed(1, str(error))
            said = output_tail(done.output)
            if done.code and not installed:
                fix = f"add Node and `RUN {program.install}` to its Dockerfile"
                raise InputError(f"the image does not start {program.name} ({said}); {fix}")
            if done.code and installed:
                where = " in the sandbox" if workspace.sandboxed else ""
                raise InputError(
                    f"{installed.executable} does not start{where} ({said}); put the program "
                    "itself on PATH, not a version manager's shim, or install it with: "
                    f"{program.install}"
                )
            return done.output

        for needed, package in program.needs:
            if workspace.run(f"command -v {needed}", _CHECK_SECONDS).code:
                where = "in the image" if image else f"with: sudo apt-get install {package}"
                raise InputError(f"{program.name} needs `{needed}`; install {package} {where}")
        if not program.package:  # We know none of its flags, not even --version.
            return "unknown"
        found = re.search(r"\d+\.\d+\.\d+(?:[-+][\w.]*\w)?", ask("--version").strip())
        version = found[0] if found else "unknown"
        for command, flags in program.flags:
            listed = set(re.findall(r"--[\w-]+", ask(*command, "--help")))
            if gone := [flag for flag in flags if flag not in listed]:
                raise InputError(
                    f"{program.name} {version} has no {', '.join(gone)}; "
                    f"install a version that has: {program.install}"
                )
    return version
