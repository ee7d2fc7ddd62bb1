import subprocess
from pathlib import Path

import pytest

from tests.authoring.commands import refused, taskset
from tests.support.agent_clis import need_sandbox
from tests.support.files import write
from tests.support.needs import program
from upliftbench.tasks import read_taskset

pytestmark = pytest.mark.system


@pytest.fixture
def commit():
    need_sandbox()
    git = [program("git"), "-C", "repo", "-c", "user.name=A", "-c", "user.email=a@example.com"]
    Path("repo").mkdir()
    subprocess.run([*git, "init", "-q"], check=True)

    def commit(message, files):
        write(Path("repo"), files)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "-q", "--no-gpg-sign", "-m", message], check=True)

    commit("Start", {"a.txt": "one", "src/calc.py": "def twice(x): return x"})
    return commit


def test_only_commits_whose_tests_go_from_red_to_green_become_tasks(commit, tmp_path):
    escape = f"touch {tmp_path}/escaped; "
    fix = {"a.txt": "two", "tests/test_a.sh": escape + "grep two a.txt"}
    commit("Say two\n\nOne was too few.\n\nSigned-off-by: A <a@example.com>", fix)
    commit("Always green", {"a.txt": "two!", "tests/test_b.sh": "true"})
    commit("Always red", {"a.txt": "two?", "tests/test_c.sh": "false"})
    commit("No tests", {"a.txt": "three"})
    done = taskset("mine", "repo", "--out", "out", "--command", "sh {tests}")
    mined = read_taskset("out")
    (loaded,) = mined.tasks
    assert mined.generated
    assert loaded.task.prompt.endswith("Say two\n\nOne was too few.")
    assert loaded.task.fixture.git == "../repo"
    assert (sorted(loaded.fixture), loaded.fixture["a.txt"].data) == (
        ["a.txt", "src/calc.py"],
        b"one",
    )
    assert "its tests pass before the change" in done.err
    assert "the commit itself scores 0" in done.err
    assert not (tmp_path / "escaped").exists()
    taskset("validate", "out")
    assert "already exists" in refused("mine", "repo", "--out", "out")


def test_python_tests_need_no_command(commit):
    test = "from calc import twice\ndef test_it(): assert twice(2) == 4"
    commit("Double", {"src/calc.py": "def twice(x): return 2 * x", "tests/test_calc.py": test})
    assert "Wrote 1 task" in taskset("mine", "repo").out


def test_finding_nothing_is_explained(commit):
    commit("No tests", {"a.txt": "two"})
    assert "found no task in 1 commit, of which 0 changed both" in refused("mine", "repo")
    assert "name a git repository" in refused("mine", "nowhere")
