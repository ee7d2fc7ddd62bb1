import json
from pathlib import Path

import pytest

from tests.authoring.commands import refused, taskset
from tests.support.files import write
from upliftbench.spec.checks import ExactCheck
from upliftbench.spec.errors import InputError
from upliftbench.tasks import read_taskset

TASKS = """\
name: notes
version: 1.0.0
tasks:
  - id: tag
    prompt: |
      Which tag?
      Be brief.
    grader: {kind: exact, contains: rel-3}
  - id: fix
    prompt: Fix it.
    fixture: start
    grader: {kind: tests, command: sh check.sh, files: checks}
"""
FILES = {"taskset.yaml": TASKS, "start/run.sh": "a\nb\n", "checks/check.sh": "exit 1\n"}
# Written by the first release. It must go on matching.
FORMAT_1 = {
    "format": 1,
    "name": "notes",
    "version": "1.0.0",
    "graders": {"exact": 1, "tests": 1},
    "tasks": {
        "tag": "f71fc52fcde896891cdf77d45d9e4b3fc96f5e0312efe80b0c3af43c3a356dc4",
        "fix": "3c6806457fb32fae855010ed2dc09df0b13893e08ca3653c159045af2a013099",
    },
}


@pytest.fixture
def folder():
    folder = write(Path("set"), FILES)
    assert not read_taskset(folder).locked
    taskset("lock", folder)
    return folder


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_format_1_lock_still_matches():
    assert read_taskset(write(Path("set"), FILES | {"taskset.lock": json.dumps(FORMAT_1)})).locked


def test_a_lock_from_when_fewer_key_files_were_known_keeps_its_files():
    hashes = {"fix": "6561d5ef926cadeb4ee68c00dc355bbfef2a17f6b485481ca4803c79fab5470d"}
    lock = json.dumps(FORMAT_1 | {"tasks": FORMAT_1["tasks"] | hashes})
    keys = {"start/server.key": "k", "checks/client.pem": "k"}
    env = {"start/.env.sample": "A=", "start/.env": "A=1"}
    folder = write(Path("set"), FILES | keys | env | {"taskset.lock": lock})
    read = read_taskset(folder)
    assert read.locked and read.tasks[1].fixture.keys() == {"run.sh", "server.key"}
    assert (read.locked_keys, read.key_files) == (tuple(sorted(keys)), ("start/.env",))
    assert "already locked" in taskset("lock", folder).out
    write(folder, {"start/server.key": "another"})
    with pytest.raises(InputError, match='task "fix" was changed'):
        read_taskset(folder)
    edit(folder / "taskset.yaml", "1.0.0", "1.1.0")
    assert read_taskset(folder).tasks[1].fixture.keys() == {"run.sh", ".env.sample"}


def test_locking_twice_changes_nothing(folder):
    assert "already locked" in taskset("lock", folder).out
    assert read_taskset(folder).locked


@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("taskset.yaml", "Which tag", "What tag", '"tag" was changed'),
        ("taskset.yaml", "rel-3", "rel-4", '"tag" was changed'),
        ("taskset.yaml", "id: tag", "id: label", '"label" was added, task "tag" was removed'),
        ("taskset.yaml", "id: tag", "id: tag\n    split: held-out", '"tag" was changed'),
        ("taskset.yaml", "tasks:", "limits: {turns: 2}\ntasks:", '"fix" was changed'),
        ("start/run.sh", "a", "c", '"fix" was changed'),
        ("checks/check.sh", "1", "0", '"fix" was changed'),
    ],
)
def test_a_change_under_the_same_version_is_refused(folder, file, old, new, named):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=f"{named}.*raise `version`"):
        read_taskset(folder)
    assert named in refused("lock", folder)


def test_a_new_version_runs_unlocked_until_it_is_locked(folder):
    edit(folder / "taskset.yaml", "rel-3", "rel-4")
    edit(folder / "taskset.yaml", "1.0.0", "1.0.1")
    assert not read_taskset(folder).locked
    taskset("lock", folder)
    assert read_taskset(folder).locked


def test_examples_comments_and_spelt_out_defaults_are_no_change(folder):
    more = "rel-3, weight: 1}  # why\n    examples: {solution: rel-3}\n    network: false"
    edit(folder / "taskset.yaml", "rel-3}", more)
    assert read_taskset(folder).locked


def test_a_lock_and_the_digest_survive_a_windows_checkout():
    folder = write(Path("set"), FILES)
    (folder / "start/run.sh").chmod(0o755)
    (folder / "start/link").symlink_to("run.sh")
    (folder / "start/empty").mkdir()
    taskset("lock", folder)
    before = read_taskset(folder)
    (folder / "start/link").unlink()
    (folder / "start/link").write_text("run.sh")
    (folder / "start/empty").rmdir()
    for path in filter(Path.is_file, folder.rglob("*")):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
        path.chmod(0o644)
    after = read_taskset(folder)
    assert after.locked and after.digest == before.digest
    assert after.tasks[1].visible_digest != before.tasks[1].visible_digest


def test_a_newer_grader_unlocks_a_set_but_it_still_opens(folder, monkeypatch):
    monkeypatch.setattr(ExactCheck, "version", 2)
    assert not read_taskset(folder).locked
    assert "other grader versions" in refused("lock", folder)


def test_a_damaged_lock_is_named(folder):
    (folder / "taskset.lock").write_text("<<<<<<< HEAD")
    with pytest.raises(InputError, match=r"taskset\.lock: not a lock"):
        read_taskset(folder)
