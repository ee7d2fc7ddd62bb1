import shutil
from unittest import mock

import pytest

from tests.support.agent_clis import need_sandbox, tree
from upliftbench.graders import GradingContext, Submission, grade
from upliftbench.spec.tasks import LoadedTask, Task
from upliftbench.spec.tree import File

pytestmark = pytest.mark.system


def graded(
    command, workspace=None, hidden=None, sandboxed=True, seconds=60, answer="it's 42", **task
):
    need_sandbox()
    check = {"kind": "tests", "command": command, "files": "hidden", "seconds": seconds}
    loaded = LoadedTask(
        Task(id="t", prompt="p", grader=check, **task), files={"hidden": tree(hidden or {})}
    )
    submission = Submission(loaded, answer, tree(workspace or {}))
    return grade(submission, GradingContext(sandbox="bubblewrap" if sandboxed else "none"))


@pytest.mark.parametrize(("value", "score"), [(42, 1), (41, 0)])
def test_hidden_tests_replace_the_agents_own(value, score):
    workspace = {"app.py": f"X = {value}", "test_app.py": "def test_x(): pass"}
    hidden = {"test_app.py": "import app\ndef test_x(): assert app.X == 42"}
    result = graded("pytest -q", workspace, hidden)
    assert result.score == score
    assert ("1 passed" if score else "1 failed") in result.checks[0].log


def test_a_link_left_by_the_agent_does_not_divert_the_hidden_files(tmp_path):
    workspace = {"checks": File(bytes(tmp_path), "symlink")}
    assert graded("sh checks/run.sh", workspace, {"checks/run.sh": "exit 0"}).score == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("sandboxed", [True, False])
def test_the_command_gets_the_answer_and_the_stubs(sandboxed):
    command = 'grep -q "$(oracle)" "$ANSWER_FILE"'
    assert graded(command, sandboxed=sandboxed, stubs={"oracle": "echo 42"}).score == 1
    assert graded(command, sandboxed=sandboxed, stubs={"oracle": "echo 43"}).score == 0


def test_a_last_line_of_json_gives_partial_credit_outcomes_and_method():
    result = graded("""echo '{"score": 0.5, "method": "regex", "edits": 3}'; exit 1""")
    assert (result.score, result.method, result.outcomes) == (0.5, "regex", {"edits": 3})


def test_failed_tests_cannot_print_their_way_to_full_marks():
    assert graded("""echo '{"score": 1}'; exit 1""").score == 0


def test_tests_that_hang_fail():
    result = graded("tail -f /dev/null", seconds=0.3)
    assert (result.score, result.checks[0].log.strip()) == (0, "[stopped after 0.3 s]")


@pytest.mark.parametrize(
    ("command", "fault"),
    [("""echo '{"score": 87}'""", "from 0 to 1"), ("no-such-runner -q", "need no-such-runner")],
)
def test_a_broken_grader_is_a_fault_not_a_zero(command, fault):
    result = graded(command)
    assert result.score is None
    assert fault in result.fault


def test_a_script_that_the_agent_never_wrote_is_a_zero():
    assert graded("./build.sh").score == 0


@pytest.mark.parametrize(
    "script",
    [
        "no-such-runner -q",
        "sh -c 'no-such-runner -q'",
        "env CI=1 no-such-runner",
        "timeout 5 no-such-runner",
        "python -m no_such_runner",
        "python -c 'import subprocess; subprocess.run([\"no-such-runner\"])'",
        "python -c 'import nose2'",
        """no-such-runner; echo '{"score": 0}'""",
        "./helper.sh",
    ],
)
def test_a_missing_runner_is_a_fault_however_it_is_wrapped(script):
    result = graded("bash run.sh", hidden={"run.sh": script, "helper.sh": "true"})
    assert (result.score, bool(result.lacks)) == (None, True)


@pytest.mark.parametrize(
    ("command", "workspace"),
    [
        ("bash build.sh", {"build.sh": "no-such-program"}),
        ("python app.py", {"app.py": "import nose2"}),
        ("python -c 'import app'", {}),
        ("python -m wc.cli", {"wc/__init__.py": ""}),
        ("trap 'kill 0' EXIT; sleep 5 & exit 1", {}),
        ("echo 'config: not found'; exit 1", {}),
    ],
)
def test_what_the_agents_own_work_lacks_is_a_zero(command, workspace):
    assert graded(command, workspace).score == 0


def test_code_under_test_that_passes_a_bound_is_a_zero():
    result = graded("sh app.sh", {"app.sh": "yes > log"}, limits={"disk_mb": 5})
    assert (result.score, result.checks[0].log) == (0, "stopped at the cap of 5 MB of disk")


def test_with_a_reference_solution_what_an_answer_lacks_is_its_own():
    assert graded("greet World", examples={"solution": "hi"}).score == 0


def test_a_temporary_file_that_a_small_disk_cuts_short_is_a_fault():
    with mock.patch("shutil.disk_usage", return_value=shutil.disk_usage(".")._replace(free=2**21)):
        code = "import tempfile; tempfile.TemporaryFile().write(bytes(3_000_000))"
        assert graded(f"python -c '{code}'").score is None


NO_GIT = "bash: line 1: git: command not found"
NO_NOSE = "No module named 'nose2'"


@pytest.mark.parametrize(
    ("command", "workspace"),
    [
        ("git --version; cat log; exit 1", {"log": NO_GIT}),
        ("echo 'nose2 is optional'; cat log; exit 1", {"log": NO_NOSE}),
        ("python app.py # or nose2", {"app.py": f'raise SystemExit("{NO_NOSE}")'}),
        ("git --version && bash build.sh", {"build.sh": "PATH=/nowhere; git status"}),
    ],
)
def test_words_of_a_missing_tool_that_come_from_the_agents_work_are_a_zero(command, workspace):
    assert graded(command, workspace).score == 0


def test_an_answer_that_quotes_a_missing_tool_is_a_zero():
    assert graded('cat "$ANSWER_FILE"; exit 1', answer=f"The log says: {NO_NOSE}").score == 0


def test_a_tool_is_still_missing_when_the_agent_has_said_so_too():
    assert graded("python -c 'import nose2'", {"log": NO_NOSE}, answer=NO_NOSE).lacks == "nose2"
