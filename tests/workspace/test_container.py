"""The container sandbox keeps bubblewrap's promises, with a real podman."""

import json
import os
import socket
import subprocess
import sys
import threading
import uuid
from contextlib import nullcontext

import pytest

from tests.support.agent_clis import skill, tree
from tests.support.containers import BASE, crowded, is_left, podman, use_containers
from tests.support.processes import running_with, wait_until
from upliftbench.spec.limits import Limits
from upliftbench.spec.tree import File
from upliftbench.workspace.guard import MachineFault, OverBound
from upliftbench.workspace.images import built
from upliftbench.workspace.process import Completed
from upliftbench.workspace.readings import Readings
from upliftbench.workspace.trial import SandboxError, StoppedError, ToolError, open_workspace

pytestmark = pytest.mark.system


@pytest.fixture(autouse=True)
def _containers(monkeypatch):
    use_containers(monkeypatch)


def opened(files=None, image=BASE, **options):
    return open_workspace(tree(files or {}), sandbox="container", image=image, **options)


def test_no_file_variable_or_network_of_the_host_gets_in(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-dummy")
    monkeypatch.setenv("https_proxy", "http://me:sk-dummy@127.0.0.1:9")
    (tmp_path / "secret").write_text("x")
    with socket.create_server(("127.0.0.1", 0)) as server, opened() as space:
        assert "sk-dummy" not in space.run("env; cat /proc/1/environ", 60).output
        assert space.run(f"test -e {tmp_path}/secret", 60).code == 1
        assert space.run(f"echo > /dev/tcp/127.0.0.1/{server.getsockname()[1]}", 60).code == 1
        assert space.run("ls /sys/class/net", 60).output == "lo\n"
    assert not is_left(space.name)


PROXY = "http://me:sk-dummy@127.0.0.1:9"
SHOW_ENVIRONMENT = "env; cat /proc/1/environ; cat /built"


def engine_that_adds(monkeypatch, folder, **flags):
    """Podman, with flags before ours. They yield to ours, as Docker's own settings do."""
    cases = "".join(f'{verb}) shift; set -- {verb} {x} "$@";; ' for verb, x in flags.items())
    script = f'#!/bin/sh\ncase $1 in {cases}esac\nexec {os.environ["UPLIFT_ENGINE"]} "$@"\n'
    (folder / "engine").write_text(script)
    (folder / "engine").chmod(0o755)
    monkeypatch.setenv("UPLIFT_ENGINE", str(folder / "engine"))


def image_that_keeps_its_builds_variables(more=""):
    dockerfile = f"FROM {BASE}\n{more}\nRUN env > /built # {uuid.uuid4()}"
    return built("Dockerfile", tree({"Dockerfile": dockerfile}), print)


@pytest.mark.parametrize("source", ["variables", "config.json"])
def test_a_proxys_password_enters_no_container_and_no_build(source, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "harmless.example")
    if source == "variables":
        for name in ("https_proxy", "HTTPS_PROXY", "ftp_proxy"):
            monkeypatch.setenv(name, PROXY)
        engine_that_adds(monkeypatch, tmp_path, build="--network=none")
    else:
        config = {"proxies": {"default": {"httpsProxy": PROXY, "allProxy": PROXY}}}
        (tmp_path / "config.json").write_text(json.dumps(config))
        monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
        run, build = (
            f"--{x}=HTTPS_PROXY={PROXY} --{x}=all_proxy={PROXY}" for x in ("env", "build-arg")
        )
        engine_that_adds(monkeypatch, tmp_path, run=run, build=f"--network=none {build}")
    image = image_that_keeps_its_builds_variables("ENV http_proxy=http://own.example")
    with opened(image=image) as space:
        seen = space.run(SHOW_ENVIRONMENT, 60).output
        assert "sk-dummy" not in seen
        assert "no_proxy=harmless.example" in space.read_file("/built")
        assert space.run("echo $http_proxy $no_proxy", 60).output == "http://own.example\n"


def test_words_of_a_full_disk_are_no_fault_while_the_disk_has_room():
    with opened({"log": "No space left on device"}) as space:
        assert space.run("cat log; echo 1 > /dev/full", 60).code == 1
        with pytest.raises(ToolError, match="No such file"):
            space.read_file("No space left on device.txt")
        with pytest.raises(ToolError, match="No space left"):
            space.write_file("/dev/full", "x")


@pytest.mark.parametrize(
    "use",
    [
        lambda space: space.run("cat /dev/zero > /var/agent/big 2>&-; true", 60),
        lambda space: space.run("cat /dev/zero > /var/agent/big; rm /var/agent/big", 60),
        lambda space: space.write_file("/var/agent/big", "x" * 3_000_000),
    ],
    ids=["in silence", "for a moment", "by a file tool"],
)
def test_a_disk_that_is_full_is_the_machines_fault(use, tmp_path, monkeypatch):
    engine_that_adds(monkeypatch, tmp_path, run="--tmpfs=/var/agent:size=2m")
    with opened() as space, pytest.raises(MachineFault, match="disk is full"):
        use(space)


OWN = "memory.max 49999872"
OWN_V1 = "memory.limit_in_bytes 49999872\nmemory.oom_control oom_kill 1"


@pytest.mark.parametrize(
    ("printed", "raised"),
    [
        (f"{OWN}\nmemory.events oom 1\nmemory.events oom_kill 1", OverBound),
        (f"{OWN}\nmemory.events oom 0\nmemory.events oom_kill 1", MachineFault),
        (f"{OWN_V1}\nmemory.max_usage_in_bytes 49999872", OverBound),
        (f"{OWN_V1}\nmemory.max_usage_in_bytes 20000000", MachineFault),
        ("memory.max max\nmemory.events oom 1\nmemory.events oom_kill 1", None),
        ("pids.max 38000\npids.events max 3", None),
    ],
)
def test_only_a_containers_own_counters_blame_anyone(printed, raised):
    with pytest.raises(raised) if raised else nullcontext():
        Readings.parse(printed).conclude(Completed(137, ""), Limits(memory_mb=50), None)


def test_a_command_that_times_out_in_the_queue_for_a_processor_is_the_machines_fault():
    with opened() as space:
        assert space.run("sleep 60", 5).timed_out
        with crowded() as mark, pytest.raises(MachineFault, match="busy machine"):
            space.run(f"bash -c 'while :; do :; done' {mark}", 6)


def test_files_go_in_and_come_out_whole_for_a_user_who_is_not_root():
    image = built("Dockerfile", tree({"Dockerfile": f"FROM {BASE}\nUSER 1234:1234"}), print)
    files = {"a/run": File(b"echo ran", "executable"), "b": File(b"a/run", "symlink")}
    files |= {"empty": File(b"", "folder"), "数据 1.bin": File(b"\0\xff")}
    stubs = {"deploy": "echo stubbed"}
    with opened(files, image, skills=[skill()], stubs=stubs, setup="echo 1 > made") as space:
        assert space.start == files | {"made": File(b"1\n")}
        done = space.run(
            "./b; deploy; id -u; ln made a/same; mkfifo pipe; chmod 0 made; exit 3", 60
        )
        assert (done.code, done.output) == (3, "ran\nstubbed\n1234\n")
        space.write_file("new/it's.txt", "héllo")
        assert space.read_file("/workspace/new/it's.txt") == "héllo"
        assert space.read_file("a") == "run\nsame"
        assert "word heron" in space.read_file("/skills/tags/SKILL.md")
        for path, why in {"absent": "No such file", "数据 1.bin": "a binary file"}.items():
            with pytest.raises(ToolError, match=why):
                space.read_file(path)
        with pytest.raises(ToolError, match="Permission denied"):
            space.write_file("/usr/bin/new", "x" * 300_000)
        after = space.snapshot()
    assert after.keys() - space.start.keys() == {"a/same", "new/it's.txt"}
    assert after["a/same"] == after["made"] == File(b"1\n")


def test_a_server_outlives_its_command_even_if_it_goes_on_printing():
    mark = f"903.{os.getpid()}"
    server = f"while echo a line; do echo x >> beats; sleep 0.05; done & sleep {mark} &"
    with opened() as space:
        done = space.run(f"echo started; {server}", 60)
        assert (done.output.startswith("started\n"), done.code, done.timed_out) == (True, 0, False)
        assert space.run("tail -f /dev/null", 1).timed_out
        waiting = "rm beats; until [ -e beats ]; do sleep 0.05; done"
        assert space.run(f"{waiting}; {waiting}", 30) == Completed(0, "")
        assert "beats" in space.snapshot()
        assert running_with(f"sleep\0{mark}")
    wait_until(lambda: not running_with(f"sleep\0{mark}"), 10)


def test_a_command_that_runs_out_of_time_or_kills_our_shell_takes_its_processes_along():
    mark = f"905.{os.getpid()}"
    with opened() as space:
        for rest, seconds in (("tail -f /dev/null", 2), ("kill -9 $PPID", 60)):
            done = space.run(f"echo begun; set -m; sleep {mark} & sleep 0.1; {rest}", seconds)
            assert (done.timed_out, done.output[:6]) == (seconds == 2, "begun\n")
            wait_until(lambda: not running_with(f"sleep\0{mark}"), 10)


@pytest.mark.parametrize(
    ("command", "limits", "cap"),
    [
        ("tail /dev/zero", {"memory_mb": 50}, "50 MB of memory"),
        ("cat /dev/zero > /tmp/log", {"disk_mb": 20}, "20 MB of disk"),
        ("for n in $(seq 30); do seq 200000 > $n; done; sleep 30", {"disk_mb": 20}, "of disk"),
        ("sh -c 'while sleep 30 & do :; done'", {"processes": 10}, "10 processes"),
    ],
)
def test_a_command_that_passes_a_bound_is_capped(command, limits, cap):
    if "memory_mb" in limits or "processes" in limits:
        known = podman("info", "--format={{.Host.CgroupControllers}}").stdout
        if not {"memory", "pids"} <= set(known.strip("[]\n").split()):
            pytest.skip("this user's containers have no cgroups")
    with opened(limits=Limits(**limits)) as space, pytest.raises(OverBound, match=cap):
        space.run(command, 20)


def test_a_stop_or_a_container_that_is_gone_is_not_a_failed_command():
    stop = threading.Event()
    with opened(stop=stop) as space:
        threading.Timer(0.3, podman, ["kill", space.name]).start()
        with pytest.raises(SandboxError):
            space.run("sleep 60", 60)
        for use in (space.snapshot, lambda: space.read_file(".")):
            with pytest.raises(SandboxError):
                use()
        stop.set()
        with pytest.raises(StoppedError):
            space.run("true", 60)


def test_nothing_is_left_even_after_a_kill():
    mark = f"904.{os.getpid()}"
    code = "from upliftbench.workspace.trial import *\n"
    code += f"with open_workspace({{}}, sandbox='container', image='{BASE}') as w:\n"
    code += f"  print(w.name, flush=True); w.run('sleep {mark}', 900)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as child:
        try:
            name = child.stdout.readline().strip()
            wait_until(lambda: running_with(f"sleep\0{mark}"))
            assert is_left(name)
        finally:
            child.kill()
    wait_until(lambda: not running_with(mark) and not is_left(name), 30)
