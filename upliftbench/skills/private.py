"""Tell which files are private: key files, and those that git ignores.

Paths are POSIX, and a folder's ends with a slash.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from upliftbench.skills.git import GitError, git_bytes
from upliftbench.spec.skill import SKILL_FILE

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# The one list of key files, for skills and for tasks. docs/security.md repeats it.
_KEY_FILE = re.compile(
    r"""(?:^|/)(?:
        \.(?: env | ssh | aws | gnupg | kube | config/gcloud | config/gh ) (?:/|$)
      | (?: \.env[._-](?!(?:example|sample|template)$)[^/]* | \.envrc | \.dev\.vars
          | (?!(?:example|sample|template)\.)[^/]+\.env | \.claude/settings\.local\.json
          | [._]netrc | \.pypirc | \.git-credentials | \.pgpass | \.my\.cnf | \.s3cfg | \.boto
          | \.vault-token | \.dockercfg | \.docker/config\.json | \.credentials\.json
          | \.(?:cargo|gem|terraform\.d)/credentials[^/]* | \.codex/auth\.json
          | \.streamlit/secrets\.toml ) (?:/|$)
    )
    | \.(?: p12 | pfx | jks | keystore | ppk | kdbx | tfstate | tfstate\.backup )$
    | (?:^|/) id_(?:rsa|dsa|ecdsa|ed25519) (?:_[\w-]+)?$""",
    re.I | re.X,
)
# Certificates, public keys and Keynote's slides have these names too.
_KEY_UNLESS_PUBLIC = re.compile(r"\.(?:pem|key|p8)$", re.I)
_PUBLIC = re.compile(rb"-----BEGIN [A-Z ]*(?:CERTIFICATE|PUBLIC KEY|PARAMETERS)|\APK\x03\x04")
# Projects need these, and most hold only settings.
_KEY_IF_IT_HOLDS_ONE = re.compile(
    r"""(?:^|/)(?: \.npmrc | \.yarnrc(?:\.yml)? | [^/.]*[_-]key | [^/]*\.tfvars
        | (?: credentials | database | secrets? | token | auth | client_secret[^/]*
            | [^/]*service[_-]?account[^/]* ) \.(?:json|ya?ml|toml) )$""",
    re.I | re.X,
)
_CREDENTIAL = re.compile(
    rb"""PRIVATE\ KEY | ://[^/\s:]{1,200}:[^/\s]{1,200}@
    | (?: _auth | auth_?token | authIdent | password | secret | (?:private|api|access)[_-]?key
        | (?:access|refresh)[_-]?token ) ["']?[ ]*[=:][ ]*["']?[^\s"'${]""",
    re.I | re.X,
)
_MAY_BE_KEY = (_KEY_FILE, _KEY_UNLESS_PUBLIC, _KEY_IF_IT_HOLDS_ONE)
_MOST_NAMED = 5

Filter = Callable[[str, Callable[[str], bytes]], bool]
"""Whether a path is left out. It is also given a function that reads the file at a path."""


def _has_a_keys_name(path: str) -> bool:
    return any(names.search(path) for names in _MAY_BE_KEY)


def _is_key_file(path: str, read: Callable[[str], bytes]) -> bool:
    """A file is read only where the name leaves a doubt."""
    if _KEY_FILE.search(path):
        return True
    if _KEY_UNLESS_PUBLIC.search(path):
        data = read(path)
        return b"PRIVATE KEY" in data or not _PUBLIC.search(data)
    return bool(_KEY_IF_IT_HOLDS_ONE.search(path) and _CREDENTIAL.search(read(path)))


def left_out_line(paths: Sequence[str], fix: str = "--exclude '!PATH' brings one back") -> str:
    named = ", ".join(path if path.isprintable() else ascii(path) for path in paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        named += f" and {len(paths) - _MOST_NAMED:,} more"
    return f"left out, as key files or ignored by git: {named}; {fix}"


def _spec(lines: Sequence[str]) -> "GitIgnoreSpec":
    """Compile .gitignore lines. A line that cannot be read is skipped, as git skips it."""
    from pathspec import GitIgnoreSpec

    spec = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError, re.error):
            spec += GitIgnoreSpec.from_lines([line])
    return spec


def _folder_of(path: str) -> str:
    """Return the folder above `path`, with its closing slash. The root is the empty string."""
    return path[: path.rfind("/", 0, -1) + 1]


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = _folder_of(path)
        yield path


class BroughtBack:
    """The files that the `!` patterns among a user's exclusions bring back.

    With a `root`, a pattern starts there or at the folder of any skill below it.
    """

    def __init__(self, exclude: Sequence[str], root: Path | None = None) -> None:
        self._root = root
        self._patterns = [re.sub(r"^\./", "/", one[1:]) for one in exclude if one.startswith("!")]

    @cached_property
    def _all(self) -> "GitIgnoreSpec":
        return _spec(self._patterns)

    @cached_property
    def _for_keys(self) -> "GitIgnoreSpec":
        return _spec([one for one in self._patterns if _has_a_keys_name(one.rstrip("*"))])

    def _names(self, path: str) -> Iterator[str]:
        if not self._patterns:
            return
        yield path
        if self._root:
            for folder in _folders_above(path):
                if folder and (self._root / folder / SKILL_FILE).is_file():
                    yield path.removeprefix(folder)

    def has(self, path: str) -> bool:
        return any(self._all.match_file(name) for name in self._names(path))

    def has_key(self, path: str) -> bool:
        """Only a pattern that names a key file counts, so `!dist/` does not give dist/.env."""
        return any(self._for_keys.match_file(name) for name in self._names(path))

    def may_be_in(self, folder: str) -> bool:
        """Whether a pattern, such as `!dist/tool.js`, leads through this folder."""
        for name in self._names(folder):
            for pattern in self._patterns:
                pattern_folders = pattern.strip("/").split("/")[:-1]
                if "**" in pattern_folders:
                    return True
                folders = name.split("/")[:-1]
                is_short_enough = len(folders) <= len(pattern_folders)
                if is_short_enough and all(map(fnmatchcase, folders, pattern_folders)):
                    return True
        return False


def key_filter(exclude: Sequence[str], root: Path | None = None) -> Filter:
    """Return a filter that leaves out the key files that `exclude` does not bring back."""
    back = BroughtBack(exclude, root)

    def leaves_out(path: str, read: Callable[[str], bytes]) -> bool:
        if not _is_key_file(path, read) or back.has_key(path):
            return False
        return not (path.endswith("/") and back.may_be_in(path))

    return leaves_out


class _IgnoreFiles:
    """The .gitignore files as we read them ourselves, for a folder that git does not answer for.

    If they ignore what the user has named, the lines that do so are dropped and the rest hold.
    """

    def __init__(self, root: Path, checkout: Path | None, named: str | None) -> None:
        self._top = checkout or root
        self._prefix = "".join(f"{part}/" for part in root.relative_to(self._top).parts)
        self._named = named
        self._spared = ""
        self._spec_in = cache(self._read)
        # With no file named, any name shows whether the whole folder is ignored.
        if self.ignores(named or "any-name"):
            self._spared = self._prefix + (named or "any-name")
            self._spec_in.cache_clear()

    def _read(self, folder: str) -> "GitIgnoreSpec | None":
        lines: list[str] = []
        names = [".gitignore"] if folder else [".git/info/exclude", ".gitignore"]
        for name in names:
            file = self._top / folder / name
            if file.is_file():
                lines += file.read_text("utf-8-sig", "surrogateescape").splitlines()
        is_above = len(folder) < len(self._prefix)
        if self._spared and self._spared.startswith(folder) and (is_above or self._named):
            spared = self._spared.removeprefix(folder)
            lines = [line for line in lines if not _spec([line]).match_file(spared)]
        return _spec(lines) if lines else None

    def ignores(self, path: str) -> bool:
        path = self._prefix + path
        for folder in _folders_above(path):
            spec = self._spec_in(folder)
            if not spec:
                continue
            verdict = spec.check_file(path.removeprefix(folder)).include
            if verdict is not None:
                return verdict
        return False


def _composed(path: str) -> str:
    """On macOS, git and the disk may spell an accent differently."""
    return unicodedata.normalize("NFC", path)


def _ignore_rule(root: Path, named: str | None) -> Callable[[str], bool]:
    """Return a test of whether a path below `root` is ignored.

    Git is asked where it can be, since only git knows which files are tracked, and those stay.
    """
    checkout = next((at for at in (root, *root.parents) if os.path.lexists(at / ".git")), None)
    if checkout is None:
        return _IgnoreFiles(root, None, named).ignores
    try:
        listed = git_bytes(root, "ls-files", "-zoi", "--exclude-standard", "--directory")
    except GitError as error:
        ignores = _IgnoreFiles(root, checkout, named).ignores
        if "not superset" in str(error):  # Git says this when a folder above `root` is ignored.
            return ignores
        # Any file may be tracked. A key file is left out anyway, and is then searched for secrets.
        return lambda path: ignores(path) and not _KEY_FILE.search(path)
    ignored = set(_composed(os.fsdecode(listed)).split("\0")[:-1])
    if not ignored.isdisjoint({"./", named, *_folders_above(named or "")}):
        return _IgnoreFiles(root, checkout, named).ignores
    return lambda path: _composed(path) in ignored


class Ignored:
    """The files below `root` that git ignores, and that the user has not brought back.

    A submodule or another repository inside it has rules of its own. `named` is the file that the
    user means by this folder. It counts as not ignored, and so does the folder itself.
    """

    def __init__(self, root: Path, exclude: Sequence[str] = (), named: str = SKILL_FILE) -> None:
        self._root = root
        self._back = BroughtBack(exclude, root)
        rule = _ignore_rule(root, named if (root / named).is_file() else None)
        self._rules = {"": ("", rule)}
        self._folders = {"": False}

    def _rule_in(self, folder: str) -> tuple[str, Callable[[str], bool]]:
        """Return the root of the repository that holds the folder, and that repository's rule."""
        if folder not in self._rules:
            if os.path.lexists(f"{self._root}/{folder}.git"):
                self._rules[folder] = folder, _ignore_rule(self._root / folder, None)
            else:
                self._rules[folder] = self._rule_in(_folder_of(folder))
        return self._rules[folder]

    def _is_ignored(self, path: str) -> bool:
        folder = _folder_of(path)
        if folder not in self._folders:
            self._folders[folder] = self._is_ignored(folder)
        if self._folders[folder]:
            return True
        start, ignores = self._rule_in(folder)
        return ignores(path.removeprefix(start))

    def __contains__(self, path: str) -> bool:
        if not self._is_ignored(path) or self._back.has(path):
            return False
        return not (path.endswith("/") and self._back.may_be_in(path))
