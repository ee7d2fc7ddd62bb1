"""Run a command under bubblewrap. docs/security.md says how it is isolated."""

import os
import shutil
import site
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from upliftbench.spec.tree import File, Tree
from upliftbench.workspace.process import Bounds, Completed, Input, SandboxError, run_process
from upliftbench.workspace.sandbox import ENVIRONMENT, HOME, Access
from upliftbench.workspace.scratch import lasting_folder

RUNTIME = "/opt/runtime"
PATH = f"{RUNTIME}/bin:/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
USER_ID = "1000"

# This leaves out /usr/src, where containers keep the project, and most of /etc, which holds
# credentials.
_SYSTEM = (
    "bin",
    "sbin",
    "lib*",
    "nix/store",
    "usr/bin",
    "usr/sbin",
    "usr/lib*",
    "usr/share",
    "usr/include",
    "usr/local/bin",
    "usr/local/sbin",
    "usr/local/lib*",
    "usr/local/share",
    "usr/local/include",
    "usr/local/go",
    "etc/alternatives",
    "etc/ld.so.*",
    "etc/fonts",
    "etc/ssl/certs",
    "etc/ssl/cert.pem",
    "etc/ssl/openssl.cnf",
    "etc/pki/tls/certs",
    "etc/pki/ca-trust",
    "etc/ca-certificates",
    "etc/java*",
    "etc/python3*",
    "etc/mime.types",
    "etc/os-release",
    "etc/protocols",
    "etc/services",
)
_ETC = {
    "passwd": f"agent:x:{USER_ID}:{USER_ID}::{HOME}:/bin/bash\n",
    "group": f"agent:x:{USER_ID}:\n",
    "hosts": "127.0.0.1 localhost sandbox\n",
}
_SITE = f"lib/python{sysconfig.get_python_version()}/site-packages"


def _launchers(folder: Path) -> Iterator[tuple[str, File]]:
    """Yield the environment's own commands, such as pytest, pointed at the Python inside."""
    for path in folder.glob("*"):
        if path.is_file() and path.stat().st_size < 2_000 and os.access(path, os.R_OK):
            first, _, rest = path.read_bytes().partition(b"\n")
            if first.startswith(b"#!") and b"python" in first and b"upliftbench" not in rest:
                script = f"#!{RUNTIME}/bin/python\n".encode() + rest
                yield f"bin/{path.name}", File(script, "executable")


def _runtime(python: Path) -> Tree:
    """Make a virtual environment for a fixed path, as the real one is in a home or a checkout."""
    link = File(os.fsencode(python), "symlink")
    return {
        **dict(_launchers(Path(sysconfig.get_path("scripts")))),
        "pyvenv.cfg": File(
            f"home = {python.parent}\ninclude-system-site-packages = false".encode()
        ),
        "bin/python": link,
        "bin/python3": link,
        _SITE: File(b"", "folder"),
    }


def _private() -> set[Path]:
    """Return the folders that must be hidden if they lie inside a system folder."""
    ours = Path(__file__).resolve().parents[1]
    sites = {*site.getsitepackages([sys.prefix, sys.base_prefix]), str(ours.parent)}
    private = {Path.home(), Path.cwd()}
    for folder in sites:
        private.update(path.resolve() for path in Path(folder).glob("upliftbench*"))
    is_checkout = (ours.parent / "pyproject.toml").exists()
    if is_checkout:
        private.add(ours.parent)
    return {path for path in private if path.is_dir()}


def _is_below(path: Path, folders: Collection[Path]) -> bool:
    return any(parent in folders for parent in path.parents)


@cache
def system_mounts() -> tuple[str, ...]:
    """Return the arguments that show a sandbox the system's programs and libraries."""
    python = Path(sys.executable).resolve()
    base = Path(sys.base_prefix)
    etc = {name: File(text.encode()) for name, text in _ETC.items()}
    runtime = dict(_runtime(python))
    # Version managers keep Node in the user's home. It is one self-contained file.
    node = Path(shutil.which("node") or "/usr/bin/node").resolve()
    node_is_elsewhere = node.name == "node" and not node.is_relative_to("/usr")
    if node_is_elsewhere:
        runtime["bin/node"] = File(b"")
    folder = lasting_folder({"runtime": runtime, "etc": etc})

    shown = [path for pattern in _SYSTEM for path in sorted(Path("/").glob(pattern))]
    shown.append(python)
    for prefix in (base, base.resolve()):
        shown += [prefix / "lib", prefix / "lib64"]
    binds = {path: path.resolve() for path in shown if path.exists()}
    # A path below another is there already, and may be a link that cannot be mounted on.
    binds = {path: real for path, real in binds.items() if not _is_below(path, binds)}
    binds |= {Path("/etc", name): folder / "etc" / name for name in etc}
    binds[Path(RUNTIME)] = folder / "runtime"
    packages = Path(sysconfig.get_path("purelib"))
    if packages.is_dir():
        binds[Path(RUNTIME, _SITE)] = packages.resolve()
    if node_is_elsewhere:
        binds[Path(RUNTIME, "bin/node")] = node

    arguments = []
    for inside, real in binds.items():
        arguments += ["--ro-bind", str(real), str(inside)]
    hidden = set()
    for private in _private():
        for inside, real in binds.items():
            if real in private.parents:
                hidden.add(inside / private.relative_to(real))
    for path in sorted(hidden):
        if not _is_below(path, hidden):
            arguments += ["--tmpfs", str(path), "--remount-ro", str(path)]
    return tuple(arguments)


CONFINED = True
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--uid", USER_ID, "--gid", USER_ID, "--cap-drop", "ALL"),
    *("--hostname", "sandbox", "--die-with-parent", "--new-session", "--as-pid-1"),
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"),
)
# When process 1 ends, the kernel kills all the others. Its first byte proves that the sandbox
# started, which an exit code cannot: bubblewrap fails with 1, and so do tests.
_STARTED = "\x02"
_INIT = ("/bin/sh", "-c", r'printf "\002" >&2; "$@"; exit $?', "sh")


def _arguments(access: Access) -> list[str]:
    arguments = [*_ISOLATION, *system_mounts()]
    if access.network:
        arguments.append("--share-net")
        for name in ("/etc/resolv.conf", "/etc/hosts"):
            arguments += ["--ro-bind-try", name, name]
    mounts = [(inside, "--bind", real) for inside, real in access.writable.items()]
    mounts += [(inside, "--ro-bind", real) for inside, real in access.readable.items()]
    for inside, flag, real in sorted(mounts):
        arguments += [flag, str(real), inside]
    for name, value in {"PATH": PATH, **ENVIRONMENT, **access.env}.items():
        arguments += ["--setenv", name, value]
    return [*arguments, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", access.cwd]


def run(
    access: Access,
    argv: Sequence[str],
    bounds: Bounds,
    stdin: Input = b"",
    descriptors: Sequence[int] = (),
) -> Completed:
    bwrap = shutil.which("bwrap")
    if not bwrap:
        raise SandboxError(_not_installed())
    command = [bwrap, *_arguments(access), "--", *_INIT, *argv]
    done = run_process(command, bounds, env={}, stdin=stdin, descriptors=descriptors)
    before, started, output = done.output.partition(_STARTED)
    if not started and not done.timed_out:
        raise SandboxError(f"bubblewrap cannot start ({' '.join(before.split())})")
    if done.code < 0 and not done.timed_out:
        raise SandboxError(f"the sandbox was killed from outside, by signal {-done.code}")
    return replace(done, output=output)


def _not_installed() -> str:
    if sys.platform != "linux":
        return "the sandbox, bubblewrap, runs only on Linux"
    return "bubblewrap is not installed; install it with: sudo apt-get install bubblewrap"


@cache
def problem() -> str | None:
    if not shutil.which("bwrap"):
        return _not_installed()
    try:
        run(Access(), ["true"], Bounds(30))
    except SandboxError as error:
        return f"{error}; it needs user namespaces, see docs/security.md"
    return None
