"""Find the commit that a change starts from, in a checkout that is usually shallow."""

import re
from pathlib import Path

from upliftbench.github.job import Event
from upliftbench.skills.git import GitError, git

# A push that creates a branch comes "from" a hash of zeros.
_COMMIT = re.compile(r"(?!0+$)[0-9a-f]{7,64}")


def _git(folder: Path, *arguments: str) -> str | None:
    """None if git fails, or is missing: actions/checkout then downloads files with no history."""
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def base_commit(event: Event, folder: Path) -> str | None:
    """A pull request is checked out merged into its branch, which may be ahead of the event's
    base. Comparing with the merge's own parent keeps other people's changes out."""
    header = (_git(folder, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    parents: list[str] = re.findall(r"^parent (\w+)$", header, re.MULTILINE)
    if parents[1:] == [event.head]:
        return parents[0]
    return event.base if _COMMIT.fullmatch(event.base or "") else None


def fetch_commit(commit: str, folder: Path) -> bool:
    """Whether the commit is there now."""
    if _git(folder, "cat-file", "-e", f"{commit}^{{commit}}") is not None:
        return True
    # A depth would cut a full clone's history for the job's later steps.
    depth = ["--depth=1"] * (_git(folder, "rev-parse", "--is-shallow-repository") == "true")
    return _git(folder, "fetch", "--no-tags", *depth, "origin", commit) is not None
