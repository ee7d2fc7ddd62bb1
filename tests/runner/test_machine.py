"""A failure of the machine or a server is never the agent's zero."""

import itertools
import json
import os
import shutil
import subprocess
import threading
from contextlib import ExitStack, chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.agent_clis import need_sandbox
from tests.support.cli import COMMAND, cli, invoke
from tests.support.files import write, write_skill
from tests.support.needs import program
from tests.support.processes import wait_until
from tests.support.runs import (
    BODY,
    ONE_CALL,
    RULE,
    counted,
    figures,
    reader,
    run,
    setup,
    transcripts,
)
from tests.support.stand_in import Error, Say, StandIn, tool
from upliftbench import IncompleteRunError, InputError, load_card
from upliftbench.workspace.guard import MachineFault
from upliftbench.workspace.trial import open_workspace

pytestmark = pytest.mark.system

WRITTEN = {"kind": "tests", "command": "cp word.txt copy.txt && grep -q heliotrope copy.txt"}
# For a new process: Anthropic's SDK takes seconds to import, and "openai" is first tried for tools.
QUICK = "google"
HTML_413 = Error(413, body=b"<html><h1>413 Request Entity Too Large</h1></html>")


@pytest.fixture(autouse=True)
def _sandboxed():
    need_sandbox()


def shell_tasks(count, **fields):
    return setup(count, **{"tools": ["bash"], "grader": WRITTEN, **fields})


def worker(call, first="ls"):
    """Looks around, writes what it knows, and ends."""
    steps = [first, f"echo '{reader(call)}' > word.txt"]
    done = len(call.tool_results)
    return tool("bash", command=steps[done]) if done < len(steps) else "Done."


def test_a_full_disk_loses_trials_and_grades_until_there_is_room(tmp_path):
    small, flags = tmp_path / "small", shell_tasks(2)
    small.mkdir()

    def fill():
        with suppress(OSError):
            Path(f"/proc/{process.pid}/root{small}/filler").write_bytes(bytes(9_000_000))

    def script(call):
        Path(f"/proc/{process.pid}/root{small}/filler").unlink(missing_ok=True)
        # Before the command that writes the answer, or before the grading.
        if RULE in call.system and len(call.tool_results) == 1 + ("0?" in call.prompt):
            fill()
            threading.Timer(
                1, Path(f"/proc/{process.pid}/root{small}/filler").unlink, [True]
            ).start()
        return worker(call)

    mounted = f'mount -t tmpfs -o size=8m none {small} && exec "$@"'
    with StandIn(script) as server:
        words = ["run", *flags, *server.flags(QUICK), "--repeats=1", "--concurrency=1"]
        command = [program("unshare"), "-rm", "sh", "-c", mounted, "sh", *COMMAND, *words]
        process = subprocess.Popen(command, env={**os.environ, "TMPDIR": str(small)})
        assert process.wait() == 3
        assert not [row for row in counted() if row[1] == "treatment" and row[3] == 0]
        server.script = worker
        assert run(server, QUICK, repeats=1).uplift_pp == 100


@pytest.mark.parametrize("no_sandbox", [False, True])
@pytest.mark.parametrize(
    ("command", "limit", "flag"),
    [
        ("yes > $TMPDIR/tmp/log || yes > log", {"disk_mb": 20}, "--max-disk-mb"),
        ("for n in $(seq 9); do yes | head -c 5M > $n; done", {"disk_mb": 20}, "--max-disk-mb"),
        (
            "python -c 'x = b\"x\" * 10**8; input()' < <(sleep 60)",
            {"memory_mb": 60},
            "--max-memory-mb",
        ),
        ("for n in $(seq 40); do sleep 60 & done; wait", {"processes": 20}, "--max-processes"),
    ],
)
def test_a_trial_that_passes_its_bound_suffers_alone(command, limit, flag, no_sandbox):
    shell_tasks(3, limits=limit)
    with StandIn(lambda call: worker(call, command if "0?" in call.prompt else "ls")) as server:
        result = run(server, "anthropic", **ONE_CALL, no_sandbox=no_sandbox)
    assert ([row[3] for row in counted()], result.caps) == ([None, 1, 1], {flag: 1})


def test_on_a_small_disk_one_file_leaves_room_for_the_other_trials():
    shell_tasks(3)
    usage = shutil.disk_usage(".")._replace(free=10_000_000)
    with (
        StandIn(lambda c: worker(c, "yes > /tmp/log" if "0?" in c.prompt else "ls")) as server,
        mock.patch("shutil.disk_usage", return_value=usage),
        pytest.raises(IncompleteRunError, match=r"the task t0; .*--max-disk-mb"),
    ):
        run(server, "anthropic", **ONE_CALL)
    assert [row[3] for row in counted()] == [1, 1]


@pytest.mark.parametrize(
    ("free", "last"), [(10 * 10**6, "true"), (10**9, "true"), (10**9, "false")]
)
def test_a_log_of_a_full_disk_is_graded_on_a_small_disk(free, last):
    shell_tasks(1)
    log = f"echo 'No space left on device. File too large.'; {last}"
    with (
        StandIn(lambda call: worker(call, log)) as server,
        mock.patch("shutil.disk_usage", return_value=shutil.disk_usage(".")._replace(free=free)),
    ):
        run(server, "anthropic", **ONE_CALL)
    assert [row[3] for row in counted()] == [1]


def test_a_disk_that_was_full_only_until_the_command_cleaned_up_loses_the_trial(tmp_path):
    (small := tmp_path / "small").mkdir()
    fill = "for n in 1 2 3 4; do head -c 3M /dev/zero > /tmp/$n || break; done; rm /tmp/?; false"
    mounted = f'mount -t tmpfs -o size=8m none {small} && exec "$@"'
    with StandIn(lambda call: worker(call, fill)) as server:
        words = [*shell_tasks(1), *server.flags(QUICK), "--repeats=1", "--arms=treatment"]
        command = [program("unshare"), "-rm", "sh", "-c", mounted, "sh", *COMMAND, "run", *words]
        subprocess.run(command, env={**os.environ, "TMPDIR": str(small)})
    assert {(one.ending, "is full" in one.detail) for one in transcripts()} == {("fault", True)}


@pytest.fixture
def _kills_for_memory(monkeypatch):
    """The machine's counter rises all the time."""
    monkeypatch.setattr("upliftbench.workspace.guard._oom_kills", itertools.count().__next__)


@pytest.mark.usefixtures("_kills_for_memory")
@pytest.mark.parametrize("command", ["sleep 0.5; grep absent /etc/passwd", "echo Killed; false"])
def test_a_kill_for_memory_elsewhere_on_the_machine_is_not_this_commands(command):
    shell_tasks(1, grader={"kind": "tests", "command": f"grep -q heliotrope word.txt; {command}"})
    with StandIn(lambda call: worker(call, command)) as server:
        run(server, "anthropic", **ONE_CALL)
    assert ([one.ending for one in transcripts()], counted()[0][3]) == (["finished"], 0)


@pytest.mark.usefixtures("_kills_for_memory")
@pytest.mark.parametrize("rest", ["", "; echo next", " 2>&- | cat; sleep 1; false"])
def test_a_process_that_the_kernel_kills_for_memory_loses_the_trial(rest):
    hog = "import os, time; x = b'x' * 150_000_000; time.sleep(2); os.kill(os.getpid(), 9)"
    with open_workspace({}) as space, pytest.raises(MachineFault, match="out of memory"):
        space.run(f'python -c "{hog}"{rest}', 60)


def test_a_process_that_the_agent_kills_is_its_own_doing(monkeypatch):
    monkeypatch.setattr("upliftbench.workspace.guard._oom_kills", lambda: 0)
    with open_workspace({}) as space:
        assert space.run("kill -9 $$", 60).code == 137


@pytest.mark.parametrize(
    ("error", "reported", "ending"),
    [
        (HTML_413, 30, "fault"),
        (Error(400, "maximum context length is 8192 tokens"), 30, "fault"),
        (Error(400, "Too long", "context_length_exceeded"), 30, "fault"),
        (Error(400, "maximum context length is 8192 tokens"), 7900, "capped"),
    ],
)
def test_the_context_is_full_only_when_the_prompt_is_near_its_size(error, reported, ending):
    setup(1, tools=["read_file"])
    look = Say(calls=(("read_file", {"path": "."}),), input_tokens=reported)
    with (
        StandIn(lambda c: error if c.tool_results else look) as server,
        suppress(IncompleteRunError),
    ):
        run(server, "anthropic", **ONE_CALL)
    assert [transcript.ending for transcript in transcripts()] == [ending]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (
            {"grader": {"kind": "tests", "command": "bash run.sh", "files": "g"}},
            "need no-such-runner",
        ),
        ({"grader": {"kind": "tests", "command": "bash run.sh"}, "fixture": "g"}, "no-such-runner"),
        ({"examples": {"solution": {"folder": "g"}}}, "reference solution scores 0"),
    ],
)
def test_a_grader_that_cannot_work_here_is_found_before_anything_is_spent(fields, words):
    write(Path("g"), {"run.sh": "no-such-runner -q", "word.txt": "marigold"})
    shell_tasks(3, **fields)
    with StandIn(worker) as server, pytest.raises(InputError, match=words):
        run(server)
    assert not server.calls


def test_what_the_skills_scripts_lack_is_named_before_anything_is_spent():
    flags = shell_tasks(1)
    files = {
        "requirements.txt": "# Ours\nno-such-package>=2\nJinja2\ncolorama; os_name == 'nt'\n",
        "scripts/a.py": "import json\nimport b\nimport click\nfrom no_such_module import x\n",
        "scripts/b.py": "",
        "scripts/c.rb": "#!/usr/bin/env no-such-language\n",
    }
    write_skill(Path("releases"), BODY, files)
    with StandIn(worker) as server:
        log = cli("run", *flags, *server.flags(), "--dry-run").err
    assert "`setup`: no-such-package, no_such_module, no-such-language\n" in log


@pytest.mark.parametrize("slip", ["chmod -R 644 .", "chmod 0 . ~ /tmp"])
def test_an_agent_that_locks_its_folder_gets_a_tool_error_and_a_grade(slip):
    def script(call):
        steps = [slip, "ls", "chmod 755 /workspace; echo heliotrope > /workspace/word.txt"]
        done = len(call.tool_results)
        return tool("bash", command=steps[done]) if done < 3 else "Done."

    shell_tasks(1)
    with StandIn(script) as server:
        assert run(server, "anthropic", **ONE_CALL).arms["treatment"].mean_pct == 100
    assert "Permission denied" in server.calls[-1].tool_results[1]


def test_an_agent_that_removes_its_folder_is_graded():
    shell_tasks(1)
    with StandIn(lambda c: "Done." if c.tool_results else worker(c, 'rmdir "$PWD"')) as server:
        assert run(server, "anthropic", **ONE_CALL, no_sandbox=True).arms["treatment"].mean_pct == 0


@pytest.mark.parametrize("stuck", ["harnesses.builtin.Toolbox.run", "graders.calls.score"])
def test_work_that_never_ends_is_lost_at_its_deadline(stuck, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(f"upliftbench.{stuck}", lambda *_: release.wait())
    for name in (
        "runner.trial.SLACK_SECONDS",
        "runner.trial.SETUP_SECONDS",
        "graders.SLACK_SECONDS",
    ):
        monkeypatch.setattr(f"upliftbench.{name}", 0.2)
    setup(1, tools=["bash"], grader={"kind": "calls"})
    with StandIn(worker) as server, pytest.raises(IncompleteRunError, match="no end after"):
        run(server, "anthropic", **ONE_CALL, max_seconds=3)
    release.set()


@pytest.mark.parametrize("failure", ["request", "grader", "setup"])
def test_tasks_that_keep_failing_are_named_and_the_rest_finish(failure):
    setup(40)
    bad = {"t3", "t17", "t25", "t39"}
    taskset = json.loads(Path("tasks.yaml").read_text())
    faulty = {"grader": {"grader": {"kind": "tests", "command": "echo '{\"score\": 7}'"}}}
    faulty["setup"] = {"setup": "false"}
    for task in taskset["tasks"]:
        task |= (
            {"prompt": f"Longest: {task['prompt']}", **faulty.get(failure, {})}
            if task["id"] in bad
            else {}
        )
    Path("tasks.yaml").write_text(json.dumps(taskset))

    def script(call):
        return Error(400) if failure == "request" and "Longest" in call.prompt else reader(call)

    with StandIn(script) as server:
        # Twelve trials fail, which is more than may be lost in a row.
        given = {"price": (0, 1000), "max_output_tokens": 20, "repeats": 1}
        with pytest.raises(IncompleteRunError, match="--max-cost"):
            run(server, "anthropic", **given, max_cost=0.5)
        for _ in range(2):
            with pytest.raises(IncompleteRunError, match="the tasks t17, t25, t3, t39;") as raised:
                run(server, "anthropic", **given)
    result = raised.value.card.tier1
    assert {(arm.trials, arm.errors) for arm in result.arms.values()} == {(36, 4)}
    assert "t17, t25, t3, t39" in invoke("card", ".uplift/runs.db")


def test_a_fault_that_hits_everything_stops_the_run():
    setup(60)
    with (
        StandIn(lambda call: Error(500) if call.number > 6 else reader(call)) as server,
        pytest.raises(IncompleteRunError, match="in a row were lost"),
    ):
        run(server, retries=0)
    assert len(server.calls) < 60


def kill_the_next_sandbox():
    def kill():
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                if "sleep 60.3" in " ".join(child.cmdline()):
                    child.kill()
                    return True
        return False

    threading.Thread(target=wait_until, args=[kill], daemon=True).start()
    return tool("bash", command="sleep 60.3")


REPLIES = {
    "server error": Error(500),
    "throttled": Error(429),
    "rejected": Error(400),
    "proxy": HTML_413,
    "false context": Error(400, "prompt is too long: 300000 tokens > 200000 maximum"),
    "malformed": b"<html>",
    "nothing": {"content": []},
    "spent quota": Error(402),
    "bad key": Error(401),
}
FULL = shutil.disk_usage("/")._replace(free=0)
PATCHES = {
    "full disk": ("shutil.disk_usage", {"return_value": FULL}),
    "no files": ("tempfile.TemporaryFile", {"side_effect": OSError(24, "Too many open files")}),
    "no sandbox": ("shutil.which", {"return_value": None}),
}


@pytest.fixture(scope="module")
def without_faults(tmp_path_factory):
    need_sandbox()
    with chdir(tmp_path_factory.mktemp("clean")), StandIn(worker) as server:
        shell_tasks(1)
        return figures(run(server, "anthropic", repeats=1))


@pytest.mark.parametrize("kind", [*REPLIES, *PATCHES, "killed"])
@given(arm=st.sampled_from(["baseline", "placebo", "treatment"]), turn=st.integers(0, 2))
@settings(max_examples=3)
def test_any_fault_in_one_arm_and_a_resume_give_the_figures_of_no_fault(
    without_faults, kind, arm, turn
):
    patches = ExitStack()

    def script(call):
        patches.close()
        own = (
            "treatment"
            if RULE in call.system
            else "placebo"
            if "<skill" in call.system
            else "baseline"
        )
        if (own, len(call.tool_results)) != (arm, turn):
            return worker(call)
        if kind in PATCHES:  # until the next call: so in a command, or in the grading
            patches.enter_context(mock.patch(PATCHES[kind][0], **PATCHES[kind][1]))
            return worker(call)
        return REPLIES.get(kind) or kill_the_next_sandbox()

    with TemporaryDirectory() as folder, chdir(folder), StandIn(script) as server:
        shell_tasks(1)
        with patches, pytest.raises((IncompleteRunError, InputError)):
            run(server, "anthropic", repeats=1, retries=0, concurrency=1)
        server.script = worker
        run(server, "anthropic", repeats=1)
        assert figures(load_card(".uplift/runs.db").tier1) == without_faults


def test_a_workspace_that_is_too_large_to_store_is_not_scored_as_a_failure(monkeypatch):
    monkeypatch.setattr("upliftbench.workspace.trees.MAX_TREE_BYTES", 5000)
    setup(1, tools=["write_file"])
    install = tool("write_file", path="node_modules/a.js", content="x" * 6000)
    with (
        StandIn(lambda call: "heliotrope" if call.tool_results else install) as server,
        pytest.raises(IncompleteRunError, match="too large to store"),
    ):
        run(server, **ONE_CALL)
    assert counted() == []
