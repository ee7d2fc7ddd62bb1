"""The text that a plugin's hooks add to every conversation, found without running them."""

import posixpath
import re
from collections.abc import Iterator

from upliftbench.skills.listing import Listing, join, parent
from upliftbench.skills.plugins import Hook
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.tree import text_of

_MAX_SCRIPTS = 10
_COMMENT = re.compile(r"^[ \t]*(?:#|//|REM\b).*", re.M)
_WORD = re.compile(r"[\w./-]+")
_TEXT_FILE = re.compile(r"\.(?:md|markdown|txt)$", re.I)
_SCRIPT = re.compile(r"(?:^|/)[^./]+$|\.(?:sh|bash|cmd|py|[cm]?[jt]s)$")
_HEREDOC = re.compile(r"""^[ \t]*cat[ \t]+<<-?[ \t]*['"]?(\w+)['"]?[ \t]*$""", re.M)
_PRINTED = re.compile(
    r"""(?:^|[;&])[ \t]*(?:echo|printf|print\(|console\.log\()[ \t]*(?:-[en][ \t]+)?
    (?:'([^']{0,50000})'|"((?:[^"\\]|\\.){0,50000})"|([^\s'"$-][^\n;&|>]*))
    [ \t)]*(?=$|[;]|&&)""",
    re.M | re.X,
)


def named_files(listing: Listing, script: str, folders: tuple[str, ...]) -> Iterator[str]:
    """Yield the package's files that a script names.

    Variables are unknown, so a path's end is tried from each folder that it may start in.
    """
    for word in dict.fromkeys(_WORD.findall(_COMMENT.sub("", script))):
        parts = word.split("/")[-8:]
        ends = filter(None, ("/".join(parts[start:]) for start in range(len(parts))))
        paths = (posixpath.normpath(join(folder, end)) for end in ends for folder in folders)
        if path := next(filter(None, map(listing.follow, paths)), None):
            yield path


def _literals(script: str) -> Iterator[str]:
    at = 0
    while heredoc := _HEREDOC.search(script, at):
        end = script.find(f"\n{heredoc[1]}", heredoc.end())
        at = len(script) if end < 0 else end
        yield script[heredoc.end() : at].strip()
    yield from ("".join(printed) for printed in _PRINTED.findall(script))


def _added_text(listing: Listing, plugin: str, command: str) -> Iterator[str]:
    """Yield what the command and its scripts print as typed, and the documents that they name."""
    scripts = [(join(plugin, "hooks"), command)]
    seen = set()
    # The list grows as scripts name other scripts.
    for folder, script in scripts:
        yield from _literals(script)
        folders = (folder, plugin, join(plugin, "skills"))
        for path in named_files(listing, script, folders):
            if path in seen:
                continue
            seen.add(path)
            if _TEXT_FILE.search(path):
                yield text_of(listing.read(path)) or ""
            elif _SCRIPT.search(path) and len(scripts) <= _MAX_SCRIPTS:
                scripts.append((parent(path), text_of(listing.read(path)) or ""))


def added_tokens(listing: Listing, plugin: str, hook: Hook) -> int:
    return sum(map(count_tokens, _added_text(listing, plugin, hook.command)))
