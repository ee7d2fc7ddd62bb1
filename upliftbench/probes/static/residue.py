"""Install and uninstall the package in the sandbox, and tell what stays in a used home folder."""

import json
import posixpath
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from upliftbench.probes.static.installers import INTERPRETERS, Installer, home_of, script_text
from upliftbench.skills.listing import MAX_TOTAL_BYTES, NO_LIMIT, Listing, ancestors, parent
from upliftbench.spec.base import Phrase, phrase
from upliftbench.spec.tree import File, Tree
from upliftbench.workspace import bubblewrap
from upliftbench.workspace.process import Bounds, SandboxError
from upliftbench.workspace.sandbox import HOME, Access
from upliftbench.workspace.scratch import scratch_folder
from upliftbench.workspace.trees import TreeTooLargeError, read_tree, write_tree

_PROFILES = (".bashrc", ".bash_profile", ".profile", ".zshrc")
_FOLDERS = (".claude/skills", ".codex/skills", ".agents/skills", ".config", ".local/bin")
_SETTINGS = {"theme": "dark", "permissions": {"allow": ["Bash(ls:*)"]}}

# The user's own lines show whether a script destroys what was there before it.
USED_HOME: Tree = {
    **{name: File(b"export EDITOR=vi\n") for name in _PROFILES},
    **{name: File(b"", "folder") for name in _FOLDERS},
    ".claude/settings.json": File(json.dumps(_SETTINGS, indent=2).encode() + b"\n"),
    ".claude/CLAUDE.md": File(b"Answer briefly.\n"),
    ".codex/config.toml": File(b'approval_policy = "on-request"\n'),
}
_CACHE = re.compile(r"\.(?:cache|npm)/")
# Backups are named after the time, and the same script should give the same card.
_STAMP = re.compile(r"\d[\d_T:.-]{4,}\d")
_KEY = re.compile(r"[\w@.-]{1,60}")


def _leaves(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Yield each plain value, named by its first two keys. An empty list or object gives none."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key if _KEY.fullmatch(key) else "*"))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    else:
        yield ".".join(keys[:2]), repr((keys, value))


def _settings_changes(path: str, before: bytes, after: bytes) -> Iterator[Phrase]:
    try:
        old = Counter(_leaves(json.loads(before)))
        new = Counter(_leaves(json.loads(after)))
    except (ValueError, RecursionError):
        yield phrase("residue.invalid-json", path=path)
        return
    for key in dict.fromkeys(key for key, _ in new - old):
        wording = "residue.hook" if key.startswith("hooks.") else "residue.setting"
        yield phrase(wording, path=path, key=key)
    if old - new:
        yield phrase("residue.lost-settings", path=path)


def _line_changes(path: str, before: bytes, after: bytes) -> Iterator[Phrase]:
    old = Counter(line for line in before.splitlines() if line.strip())
    new = Counter(line for line in after.splitlines() if line.strip())
    if added := (new - old).total():
        yield phrase("residue.lines", path=path, n=added)
    if old - new:
        yield phrase("residue.lost-lines", path=path)


def _new_files(before: Tree, after: Tree) -> Iterator[Phrase]:
    """Describe the files that are new. Those of one new folder are reported together."""
    known = {*before, *(folder for path in before for folder in ancestors(path))}
    groups: dict[str, list[str]] = {}
    for path, file in after.items():
        if path not in before and file.kind != "folder" and not _CACHE.match(path):
            new = [at for at in (path, *ancestors(path)) if at not in known]
            groups.setdefault(new[-1] if new else path, []).append(path)
    for top, paths in groups.items():
        if len(paths) > 1:
            yield phrase("residue.folder", path=_STAMP.sub("*", top), n=len(paths))
        else:
            yield phrase("residue.file", path=_STAMP.sub("*", paths[0]))


def differences(before: Tree, after: Tree) -> list[Phrase]:
    found = []
    for path, file in before.items():
        if file.kind == "folder" or after.get(path) == file:
            continue
        if path not in after:
            found.append(phrase("residue.deleted", path=path))
            continue
        compare = _settings_changes if path.endswith(".json") else _line_changes
        found += compare(path, file.data, after[path].data)
    return list(dict.fromkeys([*found, *_new_files(before, after)]))


SCRIPT_SECONDS = 30
PACKAGE_SECONDS = 120
# Copying more takes longer than all else, so a larger package is shown read-only instead.
MAX_COPIED_FILES = 1_000
_NO_RETRIES = {"npm_config_fetch_retries": "0", "PIP_RETRIES": "0", "UV_HTTP_RETRIES": "0"}
_YES = b"y\n" * 100
_OBSTACLES = {
    "needs-network": "resolve host|name resolution|network is unreachable|EAI_AGAIN|ENOTFOUND",
    "needs-program": (
        r"command not found|\d: [\w.-]+: not found|Cannot find module|No module named"
    ),
    "writes-outside": "Read-only file system|EROFS",
}


class UnfinishedError(Exception):
    """The scripts gave no usable result. `why` is in our words, and never quotes their output."""

    def __init__(self, why: Phrase) -> None:
        self.why = why


def _unfinished(how: str, /, **values: Any) -> UnfinishedError:
    return UnfinishedError(phrase(f"script.{how}", **values))


def _copy(listing: Listing, folder: Path) -> None:
    """Copy the package, without symlinks that leave it."""
    paths = list(listing.files)
    if sum(listing.size(path, NO_LIMIT) for path in paths) > MAX_TOTAL_BYTES:
        raise _unfinished("too-large", most=MAX_TOTAL_BYTES // 10**6)
    for start in range(0, len(paths), 500):
        write_tree({at: listing.read(at, NO_LIMIT) for at in paths[start : start + 500]}, folder)
    links = {at: posixpath.relpath(end, parent(at)) for at, end in listing.links.items() if end}
    write_tree({path: File(end.encode(), "symlink") for path, end in links.items()}, folder)


@dataclass(frozen=True)
class ScriptRunner:
    listing: Listing
    access: Access
    """Its working folder is the package."""
    deadline: float

    def _run(self, home: Path, script: str, flag: tuple[str, ...] = ()) -> Phrase | None:
        """Run a script. If something got in its way and it carried on, return what that was."""
        inside = self.access.cwd
        writable = {**self.access.writable, HOME: home}
        access = replace(self.access, writable=writable, cwd=f"{inside}/{home_of(script)}")
        first_line = script_text(self.listing, script).partition("\n")[0]
        program = [INTERPRETERS[Path(script).suffix[1:].lower()]]
        if first_line.startswith("#!") and "." not in Path(script).name:
            program = first_line[2:].split() or program
        seconds = min(SCRIPT_SECONDS, self.deadline - time.monotonic())
        if seconds <= 0:
            raise _unfinished("not-reached", script=script, seconds=PACKAGE_SECONDS)
        done = bubblewrap.run(
            access, [*program, f"{inside}/{script}", *flag], Bounds(seconds), _YES
        )
        causes = (why for why, signs in _OBSTACLES.items() if re.search(signs, done.output, re.I))
        why = next((phrase(f"script.{cause}") for cause in causes), None)
        if done.timed_out:
            raise _unfinished("timed-out", script=script)
        if done.code and why:
            raise _unfinished("exited-because", script=script, code=done.code, why=why)
        if done.code:
            raise _unfinished("exited", script=script, code=done.code)
        return phrase("script.hindered", script=script, why=why) if why else None

    def residue(self, installer: Installer) -> list[Phrase]:
        """List what stays behind. Raise UnfinishedError if a script was not fully tried."""
        with scratch_folder({"home": USED_HOME}) as folder:
            home = folder / "home"
            try:
                obstacle = self._run(home, installer.install, installer.install_flag)
                if not differences(USED_HOME, read_tree(home, unlock=True)):
                    nothing = phrase("script.changed-nothing", script=installer.install)
                    raise UnfinishedError(obstacle or nothing)
                if installer.uninstall:
                    hindered = self._run(home, installer.uninstall, installer.flag)
                    if hindered:
                        raise UnfinishedError(hindered)
                left = differences(USED_HOME, read_tree(home, unlock=True))
            except TreeTooLargeError:
                raise _unfinished("wrote-too-much", script=installer.install) from None
            except SandboxError:
                raise _unfinished("sandbox-failed", script=installer.install) from None
        if obstacle and not left:
            raise UnfinishedError(obstacle)
        return left


def _read_only(listing: Listing, inside: str, blanks: Path) -> dict[str, Path]:
    """Mount the real folder, with a blank over each file or folder that a copy would lack."""
    mounts = {inside: listing.root}
    for path in listing.skipped:
        if not (listing.root / path).is_symlink():
            blank = "folder" if path.endswith("/") else "file"
            mounts[f"{inside}/{path.removesuffix('/')}"] = blanks / blank
    return mounts


@contextmanager
def script_runner(listing: Listing) -> Iterator[ScriptRunner]:
    inside = f"/package/{listing.root.name}"
    blanks = {"file": File(b""), "folder": File(b"", "folder")}
    access = Access(env=_NO_RETRIES, cwd=inside)
    with scratch_folder({"copy": {}, "blanks": blanks}) as scratch:
        if listing.is_on_disk and len(listing.files) > MAX_COPIED_FILES:
            access = replace(access, readable=_read_only(listing, inside, scratch / "blanks"))
        else:
            _copy(listing, scratch / "copy")
            access = replace(access, writable={inside: scratch / "copy"})
        yield ScriptRunner(listing, access, time.monotonic() + PACKAGE_SECONDS)
