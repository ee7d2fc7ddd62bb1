"""The job that we run in: its GITHUB_* variables, its output files, and its change's base."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import AliasChoices, AliasPath, Field, ValidationError

from upliftbench.render.plain import one_line
from upliftbench.skills.git import GitError, git
from upliftbench.spec.base import Value
from upliftbench.spec.errors import InputError


class Event(Value):
    """The few fields that we need of any event's payload."""

    pull_request: int | None = Field(None, validation_alias=AliasPath("pull_request", "number"))
    head: str | None = Field(None, validation_alias=AliasPath("pull_request", "head", "sha"))
    head_repository: str | None = Field(
        None, validation_alias=AliasPath("pull_request", "head", "repo", "full_name")
    )
    base: str | None = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("pull_request", "base", "sha"), AliasPath("merge_group", "base_sha"), "before"
        ),
    )


@dataclass(frozen=True)
class Job:
    event: Event
    repository: str
    api_url: str
    workspace: Path
    url: str | None
    """The run's page, which shows the summary."""

    @property
    def from_fork(self) -> bool:
        """Whether the change comes from a fork, which has no name if it was deleted."""
        return (self.event.head_repository or "").lower() != self.repository.lower()

    def locate(self, path: Path) -> str:
        """Give a path as the repository knows it."""
        return Path(os.path.relpath(path.resolve(), self.workspace)).as_posix()


def _read_event(path: str | None) -> Event:
    if not path:
        return Event()
    try:
        return Event.model_validate_json(Path(path).read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        problem = error.errors()[0]["msg"]
        raise InputError.at(
            path, None, f"not a GitHub event ({problem}); check GITHUB_EVENT_PATH"
        ) from None


def current_job() -> Job:
    if not (repository := os.environ.get("GITHUB_REPOSITORY")):
        raise InputError(
            "GITHUB_REPOSITORY is not set; pr-comment runs in GitHub Actions. To see the same "
            "card here, run: upliftbench probe . --against main --format markdown"
        )
    server = os.environ.get("GITHUB_SERVER_URL") or "https://github.com"
    run = os.environ.get("GITHUB_RUN_ID")
    return Job(
        event=_read_event(os.environ.get("GITHUB_EVENT_PATH")),
        repository=repository,
        api_url=(os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/"),
        workspace=Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve(),
        url=f"{server}/{repository}/actions/runs/{run}" if run else None,
    )


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)


def write_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown)


def write_outputs(outputs: Mapping[str, object]) -> None:
    lines = (f"{name}={one_line(str(value), None)}\n" for name, value in outputs.items())
    _append("GITHUB_OUTPUT", "".join(lines))


# A push that creates a branch comes "from" a hash of zeros.
_COMMIT = re.compile(r"(?!0+$)[0-9a-f]{7,64}")


def _git(folder: Path, *arguments: str) -> str | None:
    """Run git, and return None if it fails or is missing.

    Where git is missing, actions/checkout downloads the files with no history.
    """
    try:
        return git(folder, *arguments)
    except GitError:
        return None


def _parents_of_head(folder: Path) -> list[str]:
    # A shallow clone hides a merge's parents from every other command.
    header = (_git(folder, "cat-file", "commit", "HEAD") or "").partition("\n\n")[0]
    return re.findall(r"^parent (\w+)$", header, re.MULTILINE)


def is_checked_out(commit: str, folder: Path) -> bool:
    """Whether HEAD is this commit, or has it as a parent, as the merge of a pull request does."""
    return _git(folder, "rev-parse", "HEAD") == commit or commit in _parents_of_head(folder)


def base_commit(event: Event, folder: Path) -> str | None:
    """Choose the commit to compare with.

    A pull request is checked out merged into its branch, which may be ahead of the event's base.
    Comparing with the merge's own parent keeps other people's changes out.
    """
    parents = _parents_of_head(folder)
    if len(parents) == 2 and parents[1] == event.head:
        return parents[0]
    return event.base if _COMMIT.fullmatch(event.base or "") else None


def fetch_commit(commit: str, folder: Path) -> bool:
    """Fetch the commit if it is missing, and return whether it is there now."""
    if _git(folder, "cat-file", "-e", f"{commit}^{{commit}}") is not None:
        return True
    # A depth would cut a full clone's history for the job's later steps.
    is_shallow = _git(folder, "rev-parse", "--is-shallow-repository") == "true"
    depth = ["--depth=1"] if is_shallow else []
    return _git(folder, "fetch", "--no-tags", *depth, "origin", commit) is not None
