"""Talk to Podman or Docker, and build, pull and inspect the images that tasks run in."""

import os
import shutil
import subprocess
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from upliftbench.spec.base import content_hash
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import Tree, tree_digest
from upliftbench.workspace.process import SandboxError, output_tail
from upliftbench.workspace.scratch import scratch_folder

ENGINE_VARIABLE = "UPLIFT_ENGINE"
ASKING_SECONDS, BUILD_SECONDS = 120, 3600


def _run(argv: list[str], stdin: bytes, seconds: float) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(argv, input=stdin, capture_output=True, timeout=seconds)
    except (OSError, subprocess.TimeoutExpired):
        raise SandboxError(f"`{argv[0]} {argv[1]}` gave no answer") from None


@cache
def _engine_or_problem(chosen: str | None) -> tuple[str | None, str]:
    names = [chosen] if chosen else ["podman", "docker"]
    problem = f"{' or '.join(names)} is not installed"
    for name in reversed(names):
        problem = f"{name} does not answer; start it" if shutil.which(name) else problem
    for path in filter(None, map(shutil.which, names)):
        try:
            if not _run([path, "version"], b"", 30).returncode:
                return path, ""
        except SandboxError:
            continue
    return None, problem


def engine_problem() -> str | None:
    return _engine_or_problem(os.environ.get(ENGINE_VARIABLE))[1] or None


def engine() -> str:
    path, problem = _engine_or_problem(os.environ.get(ENGINE_VARIABLE))
    if not path:
        raise SandboxError(problem)
    return path


def ask(*arguments: str, stdin: bytes = b"", seconds: float = ASKING_SECONDS) -> bytes:
    done = _run([engine(), *arguments], stdin, seconds)
    if done.returncode:
        raise SandboxError(f"`{arguments[0]}` failed: {output_tail(done.stdout + done.stderr)}")
    return done.stdout


def id_of(image: str) -> str | None:
    """The digest of an image that this machine has."""
    try:
        found = ask("image", "inspect", "--format={{.Id}}", "--", image)
    except SandboxError:
        return None
    return f"sha256:{found.decode().strip().removeprefix('sha256:')}"


def pulled(name: str, say: Callable[[str], None]) -> str:
    if not (found := id_of(name)):
        say(f"Pulling the image {name}")
        try:
            ask("pull", "--quiet", "--", name, seconds=BUILD_SECONDS)
        except SandboxError as error:
            raise InputError(f"cannot get the image {name} ({error}); check its name") from None
    return found or str(id_of(name))


def built(dockerfile: str, context: Tree, say: Callable[[str], None]) -> str:
    """Its tag is a hash of its files, so it is built once."""
    name = dockerfile.rpartition("/")[2]
    tag = f"localhost/upliftbench:{content_hash([name, tree_digest(context)])[:24]}"
    if not (found := id_of(tag)):
        say(f"Building the image of {dockerfile}")
        with scratch_folder({"context": context}) as scratch:
            folder = scratch / "context"
            flags = ("--force-rm", f"--tag={tag}", f"--file={folder / name}")
            try:
                ask("build", *flags, str(folder), seconds=BUILD_SECONDS)
            except SandboxError as error:
                raise InputError(
                    f"{dockerfile}: {error}; fix the Dockerfile, and run again"
                ) from None
    return found or str(id_of(tag))


def _run_in_image(image: str, script: str, *flags: str) -> list[str]:
    flags += ("--rm", "--pull=never", "--network=none", "--entrypoint=bash")
    try:
        return ask("run", *flags, image, "-c", script).decode(errors="replace").split("\0")
    except SandboxError as error:
        raise InputError(f"the image cannot run ({error}); it needs bash and tar") from None


class Defaults(NamedTuple):
    """What an image gives its commands."""

    user: str
    group: str
    home: str
    folder: str
    path: str


@cache
def defaults_of(image: str) -> Defaults:
    script = r'type tar >/dev/null && printf "%s\0" $UID "${GROUPS[0]}" "$HOME" "$PWD" "$PATH"'
    return Defaults(*_run_in_image(image, script)[:5])


def files_called(image: str, names: Collection[str]) -> dict[str, str]:
    """The text of each such file in the image, by its path."""
    wanted = " -o ".join(f"-iname {name}" for name in names)
    script = rf"""find / -xdev -type f -size -1000k \( {wanted} \) 2>/dev/null |
        while read -r f; do printf '%s\0%s\0' "$f" "$(<"$f")"; done"""
    found = _run_in_image(image, script, "--user=0")
    return dict(zip(found[::2], found[1::2], strict=False))
