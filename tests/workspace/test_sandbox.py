import os
import socket
import subprocess
import sys
import threading

import pytest

from tests.support.agent_clis import need_sandbox, skill, tree
from tests.support.needs import ROOT
from tests.support.processes import running_with, wait_until
from upliftbench.spec.errors import InputError
from upliftbench.workspace.process import MAX_OUTPUT_BYTES
from upliftbench.workspace.trial import SandboxError, SetupError, StoppedError, open_workspace

pytestmark = pytest.mark.system

both_ways = pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])


@pytest.fixture(autouse=True)
def _sandbox():
    need_sandbox()


def run(command, seconds=60, **options):
    with open_workspace({}, **options) as workspace:
        return workspace.run(command, seconds)


def test_the_users_files_and_this_package_are_out_of_sight(tmp_path):
    (tmp_path / "secret").write_text("x")
    paths = [tmp_path / "secret", ROOT / "pyproject.toml", "/etc/shadow", "/usr/bin/env"]
    done = run(f"for p in {' '.join(map(str, paths))}; do test -e $p && echo $p; done")
    assert done.output == "/usr/bin/env\n"
    done = run("python -uc 'import pytest; print(1); import upliftbench.spec'")
    assert done.output.startswith("1\n")
    assert "ModuleNotFoundError" in done.output


def test_only_the_workspace_home_and_tmp_can_be_written():
    places = "/workspace /tmp /home/agent / /usr/bin /etc /skills/tags /opt/bin /opt/runtime"
    done = run(f"for p in {places}; do touch $p/x 2>&- && echo $p; done", skills=[skill()])
    assert done.output.split() == ["/workspace", "/tmp", "/home/agent"]


@both_ways
def test_commands_get_none_of_the_users_variables(sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy")
    output = run("env", sandbox=sandbox).output
    assert "HOME=" in output
    assert "sk-dummy" not in output


@pytest.mark.parametrize("network", [True, False])
def test_there_is_no_network_unless_the_task_asks(network):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}", network=network)
    assert (done.code == 0) == network


@pytest.mark.parametrize(("rest", "seconds"), [("true", 60), ("tail -f /dev/null", 1)])
def test_no_process_outlives_its_command(rest, seconds):
    mark = f"901.{os.getpid()}"
    done = run(f"setsid nohup sleep {mark} >&- 2>&- & sleep 0.1; {rest}", seconds)
    assert done.timed_out == (rest != "true")
    wait_until(lambda: not running_with(mark), 10)


def test_long_output_keeps_its_start_and_end():
    done = run("seq 1000000; exit 3")
    assert (done.code, done.output[:2], done.output[-8:]) == (3, "1\n", "1000000\n")
    assert "bytes left out]" in done.output
    assert len(done.output) < MAX_OUTPUT_BYTES + 100


def test_a_stop_ends_a_command_without_a_result():
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    with pytest.raises(StoppedError):
        run("tail -f /dev/null", stop=stop)


def test_a_sandbox_that_cannot_start_is_not_a_failed_command():
    with open_workspace({}) as workspace, pytest.raises(SandboxError, match="cannot start"):
        (workspace.folder / "tmp").rmdir()
        workspace.run("true", 60)


@both_ways
def test_setup_makes_a_git_origin_and_stubs_come_first_on_path(sandbox):
    setup = "git init -q --bare ~/origin; git init -q; git add .; git commit -qm first\n"
    setup += "git remote add origin ~/origin"
    stubs = {"curl": 'echo "fetched $1"\r\n', "gh": "#!/usr/bin/env python\nprint(6 * 7)"}
    with open_workspace(tree({"a": "1"}), setup=setup, stubs=stubs, sandbox=sandbox) as space:
        done = space.run("git push -q origin main && curl page && gh", 60)
    assert (done.code, done.output) == (0, "fetched page\n42\n")


def test_setup_fails_at_its_first_failing_line():
    with pytest.raises(SetupError, match=r"setup exited 1: before$"):
        run("true", setup="echo before\nfalse\necho after")


def test_two_skills_of_one_name_are_refused():
    with pytest.raises(InputError, match="share a name"):
        run("true", skills=[skill(), skill()])


def test_locked_folders_and_pipes_are_kept_or_skipped_and_then_removed():
    with open_workspace({}) as workspace:
        workspace.run("mkdir a b; echo 1 > a/f; mkfifo p; ln -s /etc l; chmod 0 a/f a", 60)
        kinds = {name: file.kind for name, file in workspace.snapshot().items()}
        workspace.run("chmod 0 a", 60)
    assert kinds == {"a/f": "file", "b": "folder", "l": "symlink"}
    assert not workspace.folder.exists()


def test_nothing_is_left_even_after_a_kill(tmp_path):
    mark = f"902.{os.getpid()}"
    code = "from upliftbench.workspace.trial import *\n"
    code += f"with open_workspace({{}}) as w: w.run('sleep {mark}', 900)"
    child = subprocess.Popen([sys.executable, "-c", code], env=os.environ | {"TMPDIR": tmp_path})
    try:
        wait_until(lambda: running_with(f"sleep\0{mark}"))
    finally:
        child.kill()
        child.wait()
    wait_until(lambda: not running_with(mark) and not list(tmp_path.iterdir()), 10)
