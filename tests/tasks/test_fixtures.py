from pathlib import Path

import pytest

from tests.support.cli import cli
from tests.support.files import commit, git, write
from tests.support.runs import reader, setup, write_tasks
from tests.support.stand_in import StandIn
from upliftbench.spec.errors import InputError
from upliftbench.spec.tasks import GitFixture
from upliftbench.spec.tree import File
from upliftbench.tasks import read_taskset
from upliftbench.tasks.fixtures import read_fixture
from upliftbench.workspace.trees import MAX_TREE_BYTES

FILES = {"src/é.py": "1\r\n", "run.sh": "true", ".env.example": "", "build/out": "", "a.log": ""}
SECRETS = {".env": "x", "src/.env.local": "x", ".ssh/id_rsa": "x", ".netrc": "x"}
EXCLUDE = ("build/", "*.log")
EXPECTED = {
    ".env.example": File(b""),
    "link": File(b"../outside", "symlink"),
    "run.sh": File(b"true", "executable"),
    "src/é.py": File(b"1\r\n"),
}


@pytest.fixture
def repository(tmp_path):
    folder = write(tmp_path / "repo", FILES | SECRETS)
    (folder / "run.sh").chmod(0o755)
    (folder / "link").symlink_to("../outside")
    git(folder, "init", "-q")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "first")
    git(folder, "tag", "v1")
    return folder


def test_a_folder_comes_without_secrets_history_or_excluded_files(repository):
    assert read_fixture(repository.parent, "repo", EXCLUDE) == EXPECTED


def test_a_pattern_can_bring_a_file_back(repository):
    assert ".env" in read_fixture(repository.parent, "repo", ["!.env"])


@pytest.mark.parametrize("remote", [False, True])
def test_a_commit_gives_its_own_files_and_nothing_later(repository, remote):
    first = git(repository, "rev-parse", "HEAD")
    write(repository, {"run.sh": "the solution"})
    git(repository, "commit", "-qam", "second")
    for revision in (first, first[:8], "v1"):
        fixture = GitFixture(git=repository.as_uri() if remote else "repo", commit=revision)
        assert read_fixture(repository.parent, fixture, EXCLUDE) == EXPECTED


def test_an_unknown_commit_is_named(repository):
    with pytest.raises(InputError, match='repo: cannot read commit "--all"'):
        read_fixture(repository.parent, GitFixture(git="repo", commit="--all"))


def test_a_fixture_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "sparse").open("wb") as stream:
        stream.truncate(MAX_TREE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit"):
        read_fixture(tmp_path, ".")


def test_an_exclusion_may_start_with_a_dot_and_a_slash(tmp_path):
    write(tmp_path / "start", {"key.txt": "42", "docs/key.txt": "", "a.txt": ""})
    assert read_fixture(tmp_path, "start", ["./key.txt"]).keys() == {"docs/key.txt", "a.txt"}


def test_a_malformed_exclusion_is_named(tmp_path):
    with pytest.raises(InputError, match="is not a valid pattern"):
        read_fixture(tmp_path, ".", ["secret\\"])


def test_key_files_are_named_and_come_back_in_all_of_a_tasks_folders():
    grader = {"kind": "tests", "command": "true", "files": "checks"}
    fields = {"fixture": "start", "grader": grader}
    write(Path(), dict.fromkeys(("start/a.key", "start/.ssh/config", "checks/a.key"), "x"))
    with StandIn(reader) as server:
        said = cli("run", *setup(1, **fields), *server.flags(), "--dry-run").err
    assert "as key files: checks/a.key, start/.ssh/, start/a.key;" in said
    (task,) = read_taskset(write_tasks(1, **fields, exclude=["!a.key", "!.ssh/config"])).tasks
    assert (*task.fixture, *task.files["checks"]) == (".ssh/config", "a.key", "a.key")


def test_a_commit_that_holds_the_task_set_is_refused():
    grader = {"kind": "tests", "command": "true", "files": "../tests"}
    fields = {"name": "evals/taskset.yaml", "fixture": {"git": "..", "commit": "HEAD"}}
    write_tasks(1, **fields, grader=grader)
    commit(write(Path(), {"tests/test_a.py": ""}))
    with pytest.raises(InputError, match=r'shows the agent "taskset\.yaml"'):
        read_taskset("evals")
    write_tasks(1, **fields, grader=grader, exclude="evals/")
    assert read_taskset("evals").tasks[0].fixture.keys() == {"tests/test_a.py"}
