"""A used home folder, and how one differs from it afterwards. Contents are never quoted."""

import json
import re
from collections import Counter
from collections.abc import Iterator

from upliftbench.skills.listing import ancestors
from upliftbench.spec.tree import File, Tree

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
    """Each plain value, after its first two keys. An emptied list or object leaves nothing."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*keys, key if _KEY.fullmatch(key) else "*"))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, keys)
    else:
        yield ".".join(keys[:2]), repr((keys, value))


def _settings_changes(before: bytes, after: bytes) -> Iterator[str]:
    try:
        old, new = (Counter(_leaves(json.loads(data))) for data in (before, after))
    except (ValueError, RecursionError):
        yield "is no longer valid JSON"
        return
    for key in dict.fromkeys(key for key, _ in new - old):
        yield f"keeps the {'hook' if key.startswith('hooks.') else 'setting'} {key}"
    if old - new:
        yield "lost settings that the user had"


def _line_changes(before: bytes, after: bytes) -> Iterator[str]:
    old, new = (Counter(filter(bytes.strip, data.splitlines())) for data in (before, after))
    if added := (new - old).total():
        yield f"keeps {added:,} added line{'s' * (added > 1)}"
    if old - new:
        yield "lost lines that the user had"


def _new_files(before: Tree, after: Tree) -> Iterator[str]:
    """Those in a new folder are told as one."""
    known = {*before, *(folder for path in before for folder in ancestors(path))}
    groups: dict[str, list[str]] = {}
    for path, file in after.items():
        if path not in before and file.kind != "folder" and not _CACHE.match(path):
            new = [at for at in (path, *ancestors(path)) if at not in known]
            groups.setdefault(new[-1] if new else path, []).append(path)
    for top, paths in groups.items():
        if len(paths) > 1:
            yield f"~/{top}/ stays, with {len(paths):,} files"
        else:
            yield f"~/{paths[0]} stays"


def differences(before: Tree, after: Tree) -> list[str]:
    found = []
    for path, file in before.items():
        if file.kind == "folder" or after.get(path) == file:
            continue
        if path not in after:
            found.append(f"~/{path}, which the user had, is deleted")
            continue
        compare = _settings_changes if path.endswith(".json") else _line_changes
        found += [f"~/{path} {change}" for change in compare(file.data, after[path].data)]
    found += [_STAMP.sub("*", line) for line in _new_files(before, after)]
    return [line.encode(errors="replace").decode() for line in dict.fromkeys(found)]
