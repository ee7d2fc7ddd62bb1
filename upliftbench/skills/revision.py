"""A checkout as it was at a git revision: today's files, with those that differ put back.

Git says which files differ, and writes their old versions as a checkout would. So line ends,
modes, symlinks and ignored files are alike on both sides, however the checkout is set up.
"""

import dataclasses
import os
import posixpath
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, NamedTuple

from upliftbench.skills import listing as limits
from upliftbench.skills.git import GitError, git, git_bytes
from upliftbench.skills.listing import Listing, ancestors, join, list_package, parent, skip_rule
from upliftbench.skills.read import Survey, names_a_file, package_folder, survey_listing, survey_of
from upliftbench.spec.errors import InputError
from upliftbench.spec.skill import is_context_file
from upliftbench.spec.tree import File

_ABSENT, _SUBMODULE = "000000", "160000"
_MAX_LINK_STEPS = 40
_BRANCHES = ("refs/heads/", "refs/remotes/origin/")
_MAIN_NAMES = ("main", "master", "trunk")


class _Difference(NamedTuple):
    path: str
    """The path from the top of its repository. It may be a folder that is new as a whole."""
    old_mode: str = _ABSENT
    old_id: str = ""
    is_deleted: bool = False


def _commit_of(checkout: Path, ref: str) -> str:
    # A clone made for one branch often has the others only as the remote's.
    for name in (ref, f"origin/{ref}"):
        with suppress(GitError):
            return git(checkout, "rev-parse", "--verify", "--end-of-options", name + "^{commit}")
    if ref == "HEAD":  # Before a branch's first commit, all is new.
        return git(checkout, "hash-object", "-t", "tree", "--stdin")
    raise InputError(f"no such revision; {_how_to_fetch(checkout, 'name a branch, tag or commit')}")


def _how_to_fetch(checkout: Path, otherwise: str) -> str:
    if git(checkout, "rev-parse", "--is-shallow-repository") == "true":
        return "this clone is shallow: fetch it first, or check out with fetch-depth: 0"
    return otherwise


def _merge_base(checkout: Path, ref: str) -> str:
    commits = [_commit_of(checkout, ref)]
    if ref == "HEAD":
        return commits[0]
    # A local branch that was not pulled would make other people's merges look like ours.
    with suppress(GitError):
        commits.append(git(checkout, "show-ref", "--verify", "-s", f"refs/remotes/origin/{ref}"))
    try:
        return git(checkout, "merge-base", "HEAD", *commits)
    except GitError:
        fix = _how_to_fetch(checkout, "name the branch that this one was started from")
        raise InputError(f"it has no commit in common with HEAD; {fix}") from None


def _differences(repository: Path, commit: str, within: str) -> list[_Difference]:
    """List what differs in the working tree, including new files that git does not ignore."""
    raw = git(
        repository,
        *("--literal-pathspecs", "-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z"),
        *("--no-abbrev", "--no-renames", "--ignore-submodules=none", commit, "--", within),
    ).split("\0")
    found = {}
    for facts, path in zip(raw[0::2], raw[1::2], strict=False):
        old_mode, new_mode, old_id, *_ = facts.removeprefix(":").split()
        found[path] = _Difference(path, old_mode, old_id, is_deleted=new_mode == _ABSENT)
    new = git(repository, "--literal-pathspecs", "ls-files", "-zo", "--exclude-standard", within)
    for name in new.split("\0")[:-1]:
        path = name.removesuffix("/")
        found.setdefault(path, _Difference(path))
    return list(found.values())


def _write_old_files(repository: Path, files: Sequence[_Difference], out: Path) -> None:
    """Write the files' old versions through an index of our own, so the repository is unchanged."""
    rows = "".join(f"{file.old_mode} {file.old_id}\t{file.path}\0" for file in files)
    with TemporaryDirectory() as folder:
        index = Path(folder, "index")
        plain = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        fill = ("update-index", "-z", "--index-info")
        git_bytes(repository, *plain, *fill, stdin=rows.encode(), index=index)
        git_bytes(repository, *plain, "checkout-index", "-af", f"--prefix={out}/", index=index)


@dataclass
class Revision:
    """An earlier revision of the checkout at `top`.

    `old` is a scratch folder that stands for `top`, and holds the old versions of changed files.
    """

    top: Path
    old: Path
    commit: str
    differing: set[str] = field(default_factory=set)
    """The changed paths, from the top. One that `old` lacks is new, and so is all below it."""
    deleted: set[str] = field(default_factory=set)
    _restored: set[str] = field(default_factory=set)

    def read_differences(self, repository: str, commit: str, within: str = ".") -> None:
        """`repository` is "." or a submodule's path."""
        checkout = self.top / repository
        files = []
        for one in _differences(checkout, commit, within):
            path = join(repository, one.path)
            if one.old_mode == _SUBMODULE and (self.top / path / ".git").exists():
                self.read_differences(path, one.old_id)
                continue
            self.differing.add(path)
            if one.is_deleted:
                self.deleted.add(path)
            if one.old_mode not in (_ABSENT, _SUBMODULE):
                files.append(one)
        if files:
            _write_old_files(checkout, files, self.old / repository)

    @cached_property
    def _holding_a_difference(self) -> set[str]:
        return {above for path in self.differing for above in ancestors(path)}

    def _differs(self, path: str) -> bool:
        return not self.differing.isdisjoint((path, *ancestors(path)))

    def _names(self, place: Path) -> set[str]:
        """Return the place's paths from the top: as it is spelt, and with its symlinks followed.

        A path that lies outside the checkout is left out.
        """
        forms = (Path(os.path.abspath(place)), place.resolve())  # noqa: PTH100 (keeps symlinks)
        inside = (form for form in forms if form.is_relative_to(self.top))
        return {form.relative_to(self.top).as_posix() for form in inside}

    def touches(self, *places: Path) -> bool:
        """Whether one of these files differs, or anything in one of these folders."""
        names = (name for place in places for name in self._names(place))
        return any(name in self._holding_a_difference or self._differs(name) for name in names)

    @cached_property
    def _tracked(self) -> set[str]:
        return set(git(self.top, "ls-files", "-z", "--recurse-submodules").split("\0"))

    def is_ignored(self, file: Path) -> bool:
        """Whether git keeps no history of the file, so that its changes cannot be seen."""
        names = self._names(file)
        return not any(name in self._tracked or self._differs(name) for name in names)

    def not_checked_out(self) -> list[str]:
        """The changed submodules and skills that a partial checkout has left off the disk."""
        missing = []
        for path in sorted(self.differing - self.deleted):
            place = self.top / path
            if not os.path.lexists(place):
                skills = (at for at in ancestors(path) if join(at, "SKILL.md") in self._tracked)
                if innermost := next(skills, None):
                    missing.append(innermost)
            elif not place.is_symlink() and place.is_dir() and not any(place.iterdir()):
                missing.append(path)
        return list(dict.fromkeys(missing))

    def as_it_was(self, place: Path) -> Path:
        """Where `restore` puts a file or folder. One that is outside the checkout stays put."""
        full = place.parent.resolve() / place.name if place.name != ".." else place.resolve()
        return self.old / full.relative_to(self.top) if full.is_relative_to(self.top) else place

    def restore(self, places: Iterable[Path]) -> None:
        """Make these files and folders whole in `old`, by copying in what has not changed."""
        is_skipped = skip_rule(())
        pending = [name for place in places for name in self._names(place)]
        pending += [join(above, ".gitignore") for name in pending for above in ancestors(name)]
        while pending:
            path = pending.pop()
            links = [above for above in ancestors(path) if (self.top / above).is_symlink()]
            if links:
                path = links[-1]  # the outermost
            if path in self._restored or self._differs(path):
                continue
            self._restored.add(path)
            source, copy = self.top / path, self.old / path
            if source.is_dir() and not source.is_symlink():
                copy.mkdir(parents=True, exist_ok=True)
                inside = (join(path, entry.name) for entry in source.iterdir())
                pending += (name for name in inside if not is_skipped(name))
            elif source.is_file() or source.is_symlink():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, copy, follow_symlinks=False)

    def survey(self, path: Path, exclude: Sequence[str] = ()) -> Survey:
        """Survey the package as it was. It has no skills if its folder did not exist."""
        return survey_of(path, self.listing(_folder(path), exclude), exclude)

    def listing(self, folder: Path, exclude: Sequence[str]) -> Listing:
        now = _listing_now(folder, exclude)
        inner = folder.relative_to(self.top).as_posix()
        is_skipped = skip_rule(exclude)
        old_root = self.old / inner

        @cache
        def skipped_above(folder: str) -> str | None:
            """Return the outermost folder that is not entered: this one, one above it, or None."""
            if folder == ".":
                return None
            if outer := skipped_above(parent(folder)):
                return outer
            return f"{folder}/" if is_skipped(f"{folder}/") else None

        def unchanged(paths: Iterable[str]) -> set[str]:
            return {
                path for path in paths if not self._differs(join(inner, path.removesuffix("/")))
            }

        files, links, skipped = unchanged(now.files), unchanged(now.links), unchanged(now.skipped)
        old = set()
        for full in self.differing:
            path = full.removeprefix(f"{inner}/")
            if not limits.is_within(full, inner) or not _is_a_file(old_root / path):
                continue
            if skipped_folder := skipped_above(parent(path)):
                skipped.add(skipped_folder)
            elif is_skipped(path):
                skipped.add(path)
            else:
                old.add(path)
                if (old_root / path).is_symlink():
                    links.add(path)
                else:
                    files.add(path)
        if len(files) + len(links) > limits.MAX_FILES:
            raise limits.too_many_files(now.root)
        ends = now.links
        if links != ends.keys() or links & old:
            roots = {path: old_root if path in old else now.root for path in links}
            targets = {path: (root / path).readlink().as_posix() for path, root in roots.items()}
            ends = {path: _link_end(path, targets) for path in links}
        paths = (path.removesuffix("/") for path in (*files, *links, *skipped))
        folders = {".", *(above for path in paths for above in ancestors(path))}
        fields = {one.name: getattr(now, one.name) for one in dataclasses.fields(now)}
        fields |= {"files": frozenset(files), "folders": frozenset(folders), "links": ends}
        fields["skipped"] = frozenset(skipped)
        old_files = Listing(old_root, frozenset(old), frozenset(), {}, frozenset())
        return _EarlierListing(**fields, old=old_files, revision=self)


@dataclass(frozen=True, kw_only=True)
class _EarlierListing(Listing):
    old: Listing
    """The files that have changed since. All others are read where they are today."""
    revision: Revision
    is_on_disk: ClassVar[bool] = False

    def exists_outside(self, path: str) -> bool:
        top, end = self.revision.top, Path(os.path.normpath(f"{self.root}/{path}"))
        if top not in end.parents:
            return super().exists_outside(path)
        try:
            git(top, "cat-file", "-e", f"{self.revision.commit}:{end.relative_to(top).as_posix()}")
        except (GitError, ValueError):
            return False
        return True

    def of_repository(self, exclude: Sequence[str]) -> Listing:
        return self.revision.listing(self.revision.top, exclude)

    def _size(self, path: str) -> int:
        return self.old._size(path) if path in self.old.files else super()._size(path)

    def _read(self, path: str) -> File:
        return self.old._read(path) if path in self.old.files else super()._read(path)


def _is_a_file(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _link_end(path: str, targets: Mapping[str, str]) -> str | None:
    """Follow symlinks as os.path.realpath does. None means that the path leads outside."""
    at = "."
    pending = path.split("/")[::-1]
    steps = 0
    while pending:
        part = pending.pop()
        if part == ".." and at == ".":
            return None
        at = posixpath.normpath(join(at, part))
        if at in targets and steps < _MAX_LINK_STEPS:
            if targets[at].startswith("/"):
                return None
            steps += 1
            pending += targets[at].split("/")[::-1]
            at = parent(at)
    return at


def _nearest_that_exists(folder: Path) -> Path:
    return next(above for above in (folder, *folder.parents) if above.is_dir())


def _folder(path: Path) -> Path:
    """The package's folder, which need not exist, since the change may have deleted it."""
    if path.exists():
        return package_folder(path).resolve()
    return (path.parent if names_a_file(path) else path).resolve()


def _listing_now(folder: Path, exclude: Sequence[str]) -> Listing:
    if folder.exists():
        return list_package(folder, exclude)
    return Listing(folder, frozenset(), frozenset({"."}), {}, frozenset())


def survey_now(path: Path, exclude: Sequence[str] = ()) -> Survey:
    """Survey the package as it is now. A folder that a change has deleted has no skills."""
    listing = _listing_now(_folder(path), exclude)
    return survey_of(path, listing, exclude) if listing.root.exists() else survey_listing(listing)


def usual_base(path: Path) -> str:
    """Name the branch that this work will be merged into or, on that branch, the last commit."""
    if target := os.environ.get("GITHUB_BASE_REF"):
        return target
    folder = _folder(path)
    checkout = _nearest_that_exists(folder)
    try:
        current = git(checkout, "branch", "--show-current")
        listed = git(checkout, "for-each-ref", "--format=%(refname) %(symref)", *_BRANCHES)
    except GitError as error:
        problem = str(error).removeprefix("fatal: ")
        raise InputError(f"{problem}; the old version comes from git, so commit it first") from None
    leads_to = dict(line.split(" ") for line in listed.splitlines())
    branches = set(map(_branch_name, leads_to))
    remote_default = _branch_name(leads_to.get("refs/remotes/origin/HEAD", ""))
    names = [remote_default, *_MAIN_NAMES]
    if remote_default == current:  # A clone of a checkout takes whatever branch that was on.
        names = [*_MAIN_NAMES, remote_default]
    main = next((name for name in names if name in branches), None)
    if main and main != current:
        return main
    # A clone of one branch shows no other, so its last commit would pass for the old version.
    if main or (current and leads_to.keys() <= {f"refs/heads/{current}"}):
        return "HEAD"
    fix = _how_to_fetch(checkout, "give --against BRANCH, or --against HEAD for the last commit")
    raise InputError(f"this checkout has no main branch to compare with; {fix}")


def _branch_name(ref: str) -> str:
    for prefix in _BRANCHES:
        ref = ref.removeprefix(prefix)
    return ref


@contextmanager
def open_revision(
    path: Path,
    ref: str,
    *,
    flag: str = "--against",
    merge_base: bool = False,
    package_only: bool = False,
) -> Iterator[Revision]:
    """Open a revision of the checkout that holds `path`. `flag` is for messages."""
    folder = _folder(path)
    checkout = _nearest_that_exists(folder)
    with TemporaryDirectory(prefix="ub-") as scratch:
        try:
            top = Path(git(checkout, "rev-parse", "--show-toplevel")).resolve()
            commit = _merge_base(top, ref) if merge_base else _commit_of(top, ref)
            revision = Revision(top, Path(scratch).resolve() / (top.name or "top"), commit)
            revision.old.mkdir()
            # Git then answers in the scratch folder as it does in the checkout.
            history = git(top, "rev-parse", "--absolute-git-dir")
            (revision.old / ".git").write_text(f"gitdir: {history}\n", "utf-8")
            within = folder.relative_to(top).as_posix() if package_only else "."
            revision.read_differences(".", commit, within)
        except GitError as error:
            problem = str(error).removeprefix("fatal: ")
            fix = "it needs a git checkout that holds that revision"
            raise InputError(f"{flag} {ref}: {problem}; {fix}") from None
        except InputError as error:
            raise InputError(f"{flag} {ref}: {error}") from None
        yield revision


@contextmanager
def survey_at(path: Path, ref: str, exclude: Sequence[str] = ()) -> Iterator[Survey]:
    """Survey the package as it was at `ref`. Its files can be read until the block ends."""
    # A context file may import files from anywhere in its repository.
    with open_revision(path, ref, package_only=not is_context_file(path.name)) as revision:
        try:
            yield revision.survey(path, exclude)
        except InputError as error:
            raise InputError(f"--against {ref}: {error}") from None
