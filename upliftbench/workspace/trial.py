"""A workspace holds one trial's files and skills, and runs commands among them."""

import os
import re
import shutil
import stat
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from upliftbench.spec.base import as_utf8, content_hash
from upliftbench.spec.errors import InputError
from upliftbench.spec.limits import Limits
from upliftbench.spec.protocol import DEFAULT_SANDBOX
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import Task
from upliftbench.spec.tree import File, Tree
from upliftbench.workspace.bubblewrap import PATH
from upliftbench.workspace.files import FileTools, ToolError
from upliftbench.workspace.guard import Guard, OverBound
from upliftbench.workspace.process import (
    Bounds,
    Completed,
    Input,
    SandboxError,
    StoppedError,
    output_tail,
)
from upliftbench.workspace.sandbox import HOME, Access, sandbox_for
from upliftbench.workspace.scratch import scratch_folder
from upliftbench.workspace.trees import TreeTooLargeError, read_tree, write_tree

__all__ = [
    "SETUP_SECONDS",
    "SKILLS",
    "WORKSPACE",
    "Completed",
    "SandboxError",
    "SetupError",
    "StoppedError",
    "ToolError",
    "Workspace",
    "open_workspace",
    "skill_folder",
    "task_workspace",
]

WORKSPACE = "/workspace"
SKILLS = "/skills"
SETUP_SECONDS = 300
STATE = "/var/agent"
FIRST_ON_PATH = "/opt/bin"
_MAX_COMMAND_BYTES = 100_000
_GITCONFIG = b"[user]\nname = Agent\nemail = agent@example.com\n[init]\ndefaultBranch = main\n"


class SetupError(Exception):
    """The task's own `setup`, or the script of one of its examples, failed."""


def skill_folder(skill: Skill) -> str:
    """Return the name of the skill's folder below `skills_root`.

    It depends on the skill's name alone, which a twin shares.
    """
    safe = re.sub(r"[^\w.-]+", "-", skill.name).strip(".-")[:64]
    return safe if safe and safe == skill.name else f"{safe}_{content_hash(skill.name)[:6]}"


@dataclass(frozen=True)
class Conditions:
    """A task asks these of its workspace. Those from `image` on are for containers alone."""

    limits: Limits
    network: bool
    stop: threading.Event | None
    env: Mapping[str, str] = field(default_factory=dict)
    image: str | None = None
    user: str | None = None
    as_harbor: bool = False
    """The image's entrypoint is run, and commands start in `workdir` or the image's own folder."""
    workdir: str | None = None


@dataclass(frozen=True)
class Launch:
    """This says how a program is started, beyond its arguments.

    `shown` maps a path inside to a real one.
    """

    env: Mapping[str, str] = field(default_factory=dict)
    stdin: Input = b""
    descriptors: Sequence[int] = ()
    shown: Mapping[str, Path] = field(default_factory=dict)
    may_write: bool = True


class Workspace(ABC):
    """A workspace's paths are as the agent's commands see them.

    `start` is what the agent finds in `root`.
    """

    root = WORKSPACE
    skills_root = SKILLS
    home = HOME
    state = STATE
    skills_in_prompt = SKILLS
    sandboxed = True
    start: Tree

    def __init__(self, sandbox: str, conditions: Conditions) -> None:
        self.sandbox = sandbox
        self.conditions = conditions
        self.stop = conditions.stop

    @abstractmethod
    def read_file(self, path: str) -> str:
        """Return a file's text, or a folder's listing."""

    @abstractmethod
    def write_file(self, path: str, content: str) -> None: ...

    @abstractmethod
    def put(self, folder: str, files: Tree) -> None:
        """Lay files over `root`, `skills_root`, `home` or `state`."""

    @abstractmethod
    def execute(self, argv: Sequence[str], bounds: Bounds, launch: Launch = Launch()) -> Completed:
        """Run a program within the trial's limits. Raises OverBound if it passes one."""

    @abstractmethod
    def snapshot(self) -> Tree:
        """Return the files in `root`. Raises TreeTooLargeError past the limits of a tree."""

    def run(self, command: str, seconds: float) -> Completed:
        """Run a shell command. Raises SandboxError if the sandbox fails or the run stops."""
        data = as_utf8(command)
        if b"\0" in data or len(data) > _MAX_COMMAND_BYTES:
            return Completed(126, f"a command has no NUL and at most {_MAX_COMMAND_BYTES:,} bytes")
        return self.execute(self._shell(data.decode()), Bounds(seconds, stop=self.stop))

    def after_lines(self, lines: str, name: str) -> Tree:
        """Run a task's own shell lines, which must all succeed, and return the files in `root`."""
        try:
            done = self.run(f"set -e\n{lines}", SETUP_SECONDS)
            files = self.snapshot()
        except (OverBound, TreeTooLargeError) as error:
            raise SetupError(f"{name} passed a limit ({error})") from None
        if done.code or done.timed_out:
            how = f"ran for {SETUP_SECONDS} s" if done.timed_out else f"exited {done.code}"
            raise SetupError(f"{name} {how}: {output_tail(done.output)}")
        return files

    def _shell(self, script: str) -> list[str]:
        return ["bash", "-c", script]


class LocalWorkspace(Workspace):
    """This workspace lies in a real `folder` of this machine."""

    def __init__(self, folder: Path, sandbox: str, conditions: Conditions) -> None:
        super().__init__(sandbox, conditions)
        self.folder = folder
        self.sandboxed = sandbox_for(sandbox).CONFINED
        work = folder / "workspace"
        skills = folder / "skills"
        home = folder / "home"
        state = folder / "agent"
        mounts = {WORKSPACE: work, SKILLS: skills}
        own = conditions.env
        if self.sandboxed:
            self.access = Access(
                writable={
                    WORKSPACE: work,
                    HOME: home,
                    STATE: state,
                    "/tmp": folder / "tmp",
                    "/dev/shm": folder / "shm",
                },
                readable={SKILLS: skills, FIRST_ON_PATH: folder / "bin"},
                env={**own, "PATH": f"{FIRST_ON_PATH}:{own.get('PATH', PATH)}"},
                cwd=WORKSPACE,
                network=conditions.network,
            )
            mounts |= self.access.writable
        else:
            self.root = work.as_posix()
            self.skills_root = skills.as_posix()
            self.home = home.as_posix()
            self.state = state.as_posix()
            # A path that differs from trial to trial would keep the prompt out of the cache.
            self.skills_in_prompt = "../skills"
            usual = own.get("PATH", os.environ.get("PATH", ""))
            path = [folder / "bin", Path(sys.executable).parent, usual]
            env = {"HOME": self.home, "TMPDIR": str(folder / "tmp"), **own}
            env["PATH"] = os.pathsep.join(map(str, path))
            self.access = Access(env=env, cwd=self.root, network=True)
            mounts = {self.root: work, self.skills_root: skills, **mounts}
        self._real = {self.root: work, self.skills_root: skills, self.home: home, self.state: state}
        self._files = FileTools(mounts, read_only=[skills], cwd=WORKSPACE)

    def read_file(self, path: str) -> str:
        return self._files.read(path)

    def write_file(self, path: str, content: str) -> None:
        self._files.write(path, content)

    def put(self, folder: str, files: Tree) -> None:
        real = self._real[folder]
        # The agent may have left a link where a file is to go.
        for name, file in files.items():
            path = real / name
            if file.kind != "folder" and path.parent.resolve().is_relative_to(real):
                path.unlink(missing_ok=True)
        write_tree(files, real)

    def execute(self, argv: Sequence[str], bounds: Bounds, launch: Launch = Launch()) -> Completed:
        self._reopen()
        access = self.access
        writable = dict(access.writable)
        readable = {**access.readable, **launch.shown}
        if self.sandboxed and not launch.may_write:
            readable[WORKSPACE] = writable.pop(WORKSPACE)
        env = {**access.env, **launch.env}
        access = replace(access, writable=writable, readable=readable, env=env)
        guard = Guard(self.folder, self.conditions.limits)
        argv = guard.wrap(argv, sandboxed=self.sandboxed)
        bounds = replace(bounds, look=guard.look)
        done = sandbox_for(self.sandbox).run(access, argv, bounds, launch.stdin, launch.descriptors)
        guard.conclude(done, out_of_time=bounds.ran_out_of_time(done))
        return done

    def _shell(self, script: str) -> list[str]:
        mode = self._reopen()
        # A shell that was already in the folder would stay there, whatever its mode.
        if not mode & stat.S_IXUSR:
            script = f"chmod {mode:o} .; {script}"
        if self.sandboxed:
            return ["bash", "-c", script]
        return [shutil.which("bash") or "bash", "-c", script]

    def _reopen(self) -> int:
        """Restore a working folder that the agent locked or removed. Return the mode it left."""
        work = self.folder / "workspace"
        if work.is_symlink() or not work.is_dir():
            work.unlink(missing_ok=True)
            work.mkdir()
        mode = stat.S_IMODE(work.stat().st_mode)
        work.chmod(mode | stat.S_IXUSR)
        return mode

    def snapshot(self) -> Tree:
        self._reopen()
        return read_tree(self.folder / "workspace", unlock=True)


@contextmanager
def _local(sandbox: str, trees: Mapping[str, Tree], conditions: Conditions) -> Iterator[Workspace]:
    with scratch_folder({"tmp": {}, "shm": {}, **trees}) as folder:
        yield LocalWorkspace(folder, sandbox, conditions)


def _stub(script: str) -> File:
    script = script.replace("\r\n", "\n")
    text = script if script.startswith("#!") else f"#!/usr/bin/env bash\n{script}\n"
    return File(text.encode(), "executable")


@contextmanager
def open_workspace(
    files: Tree,
    *,
    skills: Sequence[Skill] = (),
    setup: str | None = None,
    stubs: Mapping[str, str] = {},
    network: bool = False,
    limits: Limits | None = None,
    sandbox: str = DEFAULT_SANDBOX,
    stop: threading.Event | None = None,
    env: Mapping[str, str] = {},
    image: str | None = None,
    user: str | None = None,
    as_harbor: bool = False,
    workdir: str | None = None,
) -> Iterator[Workspace]:
    if len(set(map(skill_folder, skills))) < len(skills):
        names = ", ".join(skill.name for skill in skills)
        raise InputError(f"two of these skills share a name: {names}; rename one, or use --select")
    skill_files = {}
    for skill in skills:
        for name, file in skill.files.items():
            skill_files[f"{skill_folder(skill)}/{name}"] = file
    trees: dict[str, Tree] = {
        "workspace": files,
        "skills": skill_files,
        "agent": {},
        "home": {".gitconfig": File(_GITCONFIG)},
        "bin": {name: _stub(script) for name, script in stubs.items()},
    }
    conditions = Conditions(limits or Limits(), network, stop, env, image, user, as_harbor, workdir)
    opened = getattr(sandbox_for(sandbox), "workspace", _local)
    with opened(sandbox, trees, conditions) as workspace:
        workspace.start = files
        if setup:
            workspace.start = workspace.after_lines(setup, "setup")
        yield workspace


def task_workspace(
    task: Task,
    files: Tree,
    sandbox: str,
    stop: threading.Event,
    *,
    skills: Sequence[Skill] = (),
    with_setup: bool = True,
) -> AbstractContextManager[Workspace]:
    return open_workspace(
        files,
        skills=skills,
        setup=task.setup if with_setup else None,
        stubs=task.stubs,
        network=task.network,
        limits=task.limits,
        sandbox=sandbox,
        stop=stop,
        env=task.env,
        image=task.image_id,
        user=task.user,
        as_harbor=task.verifier is not None,
        workdir=task.workdir,
    )
