"""Keep a workspace in a container of Podman or Docker. docs/security.md says how it is isolated.

The engine may be in a virtual machine, so only its `run` and `exec` and their streams are used.
"""

import io
import os
import subprocess
import tarfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import PurePosixPath

from upliftbench import clock
from upliftbench.spec.tree import File, Tree
from upliftbench.workspace.files import MAX_READ_BYTES, ToolError, as_listing, as_text
from upliftbench.workspace.guard import (
    MB,
    NO_ROOM,
    MachineFault,
    OverBound,
    may_have_hit_the_file_limit,
    most_threads,
)
from upliftbench.workspace.images import (
    ASKING_SECONDS,
    ask,
    defaults_of,
    engine,
    engine_problem,
    without_our_proxies,
)
from upliftbench.workspace.process import Bounds, Completed, SandboxError, output_tail, run_process
from upliftbench.workspace.readings import (
    DISK_FULL,
    READ_COUNTERS,
    READ_DISK,
    READ_SCHEDULE,
    Readings,
)
from upliftbench.workspace.sandbox import ENVIRONMENT
from upliftbench.workspace.trees import TreeTooLargeError, check_size
from upliftbench.workspace.trial import FIRST_ON_PATH, Conditions, Launch, Workspace

CONFINED = True
problem = engine_problem

_DISK_CHECK_SECONDS = 3
_STAMP = ".began"
_STARTED = "\x02"
_ENDED = "\x03ended\x03"
# This kills all but process 1, and prints what the kernel has counted.
_CLEAN_UP = (
    f"""kill -9 -1 2>/dev/null; {{ printf '{_ENDED}'; {READ_COUNTERS}; {READ_DISK}; }} >&2"""
)
# The first byte proves that the command started. An exit code cannot, for it may be the engine's.
_WRAPPER = rf"""printf '{_STARTED}' >&2; ulimit -c 0 -f $0; mkdir -p "$1"; cd "$1"; shift; "$@"
code=$?; {_CLEAN_UP}; exit $code"""
_READ = rf"""if [ -d "$0" ]; then echo folder; ls -Ap -- "$0"
elif [ -f "$0" ]; then wc -c <"$0" && head -c {MAX_READ_BYTES} <"$0"; else false; fi"""
_WRITE = """mkdir -p -- "$(dirname -- "$0")" && cat >"$0" """
_ALL = 'mkdir -p "$0" && tar -cf - -C "$0" .'
# An image's own folder may be a whole home, so only what the agent wrote there is kept.
_CHANGED = rf"""cd "$0" && find . -xdev \( -name '.?*' -o -name node_modules \) -prune -o -type f \
  -size -10000k -cnewer {FIRST_ON_PATH}/{_STAMP} -print | tar -cf - -T -"""


def _tree(archive: tarfile.TarFile) -> Tree:
    tree: dict[str, File] = {}
    size = 0
    for entry in archive:
        name = entry.name.removeprefix("./")
        size += entry.size
        check_size("the workspace", len(tree), size)
        if entry.isfile():
            stream = archive.extractfile(entry)
            assert stream
            tree[name] = File(stream.read(), "executable" if entry.mode & 0o100 else "file")
        elif entry.issym():
            tree[name] = File(os.fsencode(entry.linkname), "symlink")
        elif entry.islnk():
            same = tree.get(entry.linkname.removeprefix("./"))
            if same:
                tree[name] = same
        elif entry.isdir() and name != ".":
            tree[name] = File(b"", "folder")
    # A tree lists a folder only if it is empty.
    parents = {name.rpartition("/")[0] for name in tree}
    return {name: tree[name] for name in sorted(tree.keys() - parents)}


class Container(Workspace):
    """Commands run as the image's user, with its variables and its home."""

    def __init__(self, sandbox: str, conditions: Conditions) -> None:
        super().__init__(sandbox, conditions)
        if not conditions.image:
            raise SandboxError("a container needs an image; give --image")
        self.name = f"upliftbench-{uuid.uuid4().hex}"
        self._image = defaults_of(conditions.image)
        if conditions.in_image_folder and self._image.folder != "/":
            self.root = self._image.folder
        if self._image.home.strip("/"):
            self.home = self._image.home
        kept = {name: value for name, value in ENVIRONMENT.items() if name not in ("USER", "LANG")}
        self._env = kept | {"HOME": self.home, "PATH": f"{FIRST_ON_PATH}:{self._image.path}"}
        self._next_disk_check = clock.now() + _DISK_CHECK_SECONDS

    def _exec(self, env: Mapping[str, str] = {}, *, as_root: bool = False) -> list[str]:
        user = "0" if as_root else f"{self._image.user}:{self._image.group}"
        variables = (f"--env={name}={value}" for name, value in {**self._env, **env}.items())
        return ["exec", "--interactive", f"--user={user}", *variables, self.name]

    def _printed_by(self, script: str, *, as_root: bool = False) -> str:
        """Return what a script of ours prints. Raises SandboxError if the container is gone."""
        printed = ask(*self._exec(as_root=as_root), "bash", "-c", f"exec 2>&1; {script}; true")
        return printed.decode(errors="replace")

    def _file_tool(self, script: str, path: str, stdin: bytes = b"") -> bytes:
        """Run a file tool's script, and return its output.

        Raises ToolError if the script fails, and SandboxError if the engine does.
        """
        if "\0" in path:
            raise ToolError(f"{path!r}: not a valid path")
        whole = f"cd \"$1\"; {{ {script}; }} 2>&1 || printf '{_ENDED}'; cat >/dev/null"
        output = ask(*self._exec(), "bash", "-c", whole, path, self.root, stdin=stdin)
        if not output.endswith(_ENDED.encode()):
            return output
        said = output.removesuffix(_ENDED.encode())
        reason = output_tail(said).rpartition(": ")[2] or "No such file or directory"
        if NO_ROOM.search(reason) and Readings.parse(self._printed_by(READ_DISK)).disk_is_full:
            raise MachineFault(DISK_FULL)
        raise ToolError(f"{path}: {reason}")

    def read_file(self, path: str) -> str:
        first, _, rest = self._file_tool(_READ, path).partition(b"\n")
        if first == b"folder":
            return as_listing(sorted(os.fsdecode(rest).splitlines()))
        return as_text(path, rest, int(first))

    def write_file(self, path: str, content: str) -> None:
        self._file_tool(_WRITE, path, content.encode())

    def put(self, folder: str, files: Tree) -> None:
        self.put_all((folder, files))

    def put_all(self, *trees: tuple[str, Tree], emptied: bool = False) -> None:
        """Lay each tree over its folder, which may be anywhere in the container.

        With `emptied`, what those folders held is removed first.
        """
        entries: dict[PurePosixPath, File] = {}
        for folder, tree in trees:
            entries.setdefault(PurePosixPath(folder), File(b"", "folder"))
            for name, file in tree.items():
                for above in reversed(PurePosixPath(name).parents):
                    entries.setdefault(folder / above, File(b"", "folder"))
                entries[PurePosixPath(folder, name)] = file
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT) as archive:
            for path, file in entries.items():
                entry = tarfile.TarInfo(str(path).lstrip("/"))
                entry.uid, entry.gid = int(self._image.user), int(self._image.group)
                entry.mode = 0o644 if file.kind == "file" else 0o755
                if file.kind == "symlink":
                    entry.type, entry.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
                elif file.kind == "folder":
                    entry.type = tarfile.DIRTYPE
                else:
                    entry.size = len(file.data)
                archive.addfile(entry, io.BytesIO(file.data))
        script = 'rm -rf "$@" && tar -xmf - -C /'
        gone = [folder for folder, _ in trees] if emptied else []
        ask(*self._exec(as_root=True), "bash", "-c", script, "", *gone, stdin=packed.getvalue())

    def execute(self, argv: Sequence[str], bounds: Bounds, launch: Launch = Launch()) -> Completed:
        kilobytes = self.conditions.limits.disk_mb * MB // 1024 + 4
        # The engine carries the two streams apart, and would not keep their order.
        script = f"exec 2>&1; {_WRAPPER}" if isinstance(launch.stdin, bytes) else _WRAPPER
        wrapped = ["bash", "-c", script, str(kilobytes), self.root, *argv]
        began = clock.now()
        done = run_process(
            [engine(), *self._exec(launch.env), *wrapped],
            replace(bounds, look=lambda _: self._check_disk()),
            env=os.environ,
            stdin=launch.stdin,
        )
        late_after = clock.now() - began if bounds.ran_out_of_time(done) else None
        before, started, output = done.output.partition(_STARTED)
        if not started and not done.timed_out:
            raise SandboxError(f"the container cannot run commands ({output_tail(before)})")
        if _ENDED not in output:
            # Ending the engine's client ends nothing inside.
            clean_up = f'seen=$({READ_SCHEDULE}); {_CLEAN_UP}; echo "$seen"'
            output += self._printed_by(clean_up, as_root=True)
            if done.code < 0 and not done.timed_out:
                raise SandboxError(f"the engine was killed from outside, by signal {-done.code}")
        output, _, readings = output.rpartition(_ENDED)
        done = replace(done, output=output)
        self._check_disk(now=may_have_hit_the_file_limit(done))
        Readings.parse(readings).conclude(done, self.conditions.limits, late_after)
        return done

    def _check_disk(self, *, now: bool = False) -> None:
        if now or clock.now() >= self._next_disk_check:
            began = clock.now()
            most = self.conditions.limits.disk_mb
            size = ask("container", "inspect", "--size", "--format={{json .SizeRw}}", self.name)
            if size.strip().isdigit() and int(size) > most * MB:
                raise OverBound("disk_mb", most)
            took = clock.now() - began
            self._next_disk_check = clock.now() + max(_DISK_CHECK_SECONDS, 10 * took)

    @contextmanager
    def start_helper(self, *argv: str, as_root: bool = False) -> Iterator[subprocess.Popen[bytes]]:
        """Run a program of ours in the container, with pipes to its input and output."""
        command = [engine(), *self._exec(as_root=as_root), *argv]
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with suppress(BrokenPipeError), process:
            try:
                yield process
            finally:
                process.kill()

    def snapshot(self) -> Tree:
        if self.root == Workspace.root:
            return self._packed_by(_ALL)
        with suppress(TreeTooLargeError, SandboxError):
            return {**self.start, **self._packed_by(_CHANGED)}
        return self.start

    def _packed_by(self, script: str) -> Tree:
        with (
            self.start_helper("bash", "-c", script, self.root, as_root=True) as process,
            suppress(tarfile.TarError),
            tarfile.open(mode="r|", fileobj=process.stdout) as archive,
        ):
            tree = _tree(archive)
            process.communicate(timeout=ASKING_SECONDS)
            if not process.returncode:
                return tree
        raise SandboxError("the container's files could not be read")


@contextmanager
def workspace(
    sandbox: str, trees: Mapping[str, Tree], conditions: Conditions
) -> Iterator[Container]:
    container = Container(sandbox, conditions)
    limits = conditions.limits
    flags = [
        "--rm",
        "--interactive",
        "--pull=never",
        f"--name={container.name}",
        "--user=0",
        "--hostname=sandbox",
        "--no-healthcheck",
        "--security-opt=no-new-privileges",
        f"--memory={limits.memory_mb * MB}",
        f"--memory-swap={limits.memory_mb * MB}",
        f"--pids-limit={most_threads(limits)}",
    ]
    if not conditions.network:
        flags.append("--network=none")
    flags += without_our_proxies(str(conditions.image))
    # Its input closes when we die, however that comes, and the engine then removes it.
    first = ["--entrypoint=bash", str(conditions.image), "-c", f"echo '{_STARTED}'; read _"]
    with subprocess.Popen(
        [engine(), "run", *flags, *first],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdin and process.stdout
        said = b""
        while True:
            line = process.stdout.readline()
            if _STARTED.encode() in line:
                break
            if not line:
                raise SandboxError(f"the container cannot start ({output_tail(said)})")
            said += line
        try:
            container.put_all(
                (container.home, trees["home"]),
                (container.root, trees["workspace"]),
                (container.skills_root, trees["skills"]),
                (container.state, trees["agent"]),
                (FIRST_ON_PATH, {**trees["bin"], _STAMP: File(b"")}),
            )
            yield container
        finally:
            process.stdin.close()
            try:
                process.wait(ASKING_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
                ask("rm", "--force", container.name)
