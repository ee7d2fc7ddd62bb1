import json
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.cli import COMMAND, cli
from tests.support.files import write_skill
from tests.support.needs import ROOT
from tests.support.runs import BODY, DB, counted, figures, query, reader, run, setup, write_tasks
from tests.support.stand_in import Error, StandIn
from upliftbench import load_card

pytestmark = pytest.mark.slow

# Forks one run for each line that it reads, so that fifty runs pay for the imports once.
FORKER = """
import os, sys, upliftbench.cli
from tests.support.forking import preload
preload()
for _ in sys.stdin:
    if not (pid := os.fork()):
        os.dup2(2, 1)
        upliftbench.cli.main()
    print(pid, flush=True)
    sys.stdin.readline()
    os.waitpid(pid, 0)
    print("gone", flush=True)
"""


def start(*args, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
    return subprocess.Popen([*COMMAND, *args], text=True, **pipes, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_a_finished_run_makes_no_call_and_more_repeats_extend_it():
    setup()
    with StandIn(reader) as server:
        first = run(server)
        assert run(server, concurrency=2) == first
        assert len(server.calls) == 54
        longer = run(server, repeats=4)
    assert (len(server.calls), longer.repeats, longer.experiment) == (72, 4, first.experiment)


@pytest.mark.parametrize(
    "command",
    [
        ["run", "--skill=releases", "--taskset=tasks.yaml"],
        ["run", "--skill=releases", "--taskset=tasks.yaml", "--stop-early", "--repeats=8"],
        ["taskset", "calibrate", "tasks.yaml"],
        ["probe", "releases", "--only=negative-transfer", "--repeats=1"],
    ],
)
def test_a_command_that_finished_after_faults_makes_no_more_calls(command):
    setup()
    with StandIn(lambda call: reader(call) if call.number % 7 else Error(500)) as server:
        flags = [*command, *server.flags(), "--retries=0", "--concurrency=1"]
        codes = [cli(*flags, code=None).code]
        while codes[-1] == 3:
            codes.append(cli(*flags, code=None).code)
        paid = len(server.calls)
        cli(*flags)
    assert (codes[0], len(server.calls)) == (3, paid)


def test_what_the_agent_sees_makes_a_new_experiment():
    setup(1)
    with StandIn(reader) as server:
        settings = [{}, {"temperature": 0.5}, {"effort": "low"}, {"max_output_tokens": 99}]
        runs = [run(server, repeats=1, **setting) for setting in settings]
        write_skill(Path("releases"), BODY + " Then rest.")
        runs.append(run(server, repeats=1))
        write_tasks(1, prompt="Which codeword?")
        runs.append(run(server, repeats=1))
    assert len({result.experiment for result in runs}) == 6
    assert {result.arms["treatment"].trials for result in runs} == {1}
    assert load_card(DB).tier1 == runs[-1]
    assert load_card(DB, experiment=runs[1].experiment).tier1 == runs[1]


def test_a_new_grader_or_port_is_the_same_experiment():
    setup()
    with StandIn(reader) as server:
        first = run(server)
    write_tasks(grader={"kind": "exact", "contains": "cannot"})
    with StandIn(reader) as server:
        second = run(server)
    assert len(server.calls) == 1  # which shows that the same model answers
    assert (second.experiment, second.uplift_pp) == (first.experiment, -100)
    assert query("SELECT count(*) FROM grades") == [(108,)]


def test_grading_alone_is_not_announced_as_new_trials():
    flags = setup()
    with StandIn(reader) as server:
        run(server, repeats=1)
        assert "grading is left" not in cli("run", *flags, *server.flags()).err
        write_tasks(grader={"kind": "exact", "contains": "cannot"})
        assert "grading is left" in cli("run", *flags, *server.flags()).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_what_was_paid_for_and_says_how_to_go_on(number):
    with StandIn(reader, delay=0.1) as server:
        process = start("run", *setup(), *server.flags(), "--concurrency", "2")
        wait_for(lambda: len(server.calls) > 6)
        process.send_signal(number)
        _, log = process.communicate(timeout=60)
        assert (process.returncode, "run it again to go on" in log) == (130, True), log
        server.delay = 0
        assert run(server).uplift_pp == 100
    assert len(server.calls) == 54


def test_fifty_kills_lose_and_double_nothing():
    dice, stored = random.Random(4), set()
    with StandIn(reader, delay=0.004) as server:
        tasks = setup(60, name="tasks.json")  # which is quicker to read fifty times than YAML
        flags = [*tasks, *server.flags(), "--repeats", "10", "--concurrency", "3"]
        with subprocess.Popen(
            [sys.executable, "-c", FORKER, "run", *flags, "--price", "1,1"],
            env=os.environ | {"PYTHONPATH": str(ROOT)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        ) as forker:
            for kill in range(50):
                target = len(server.calls) + dice.randint(1, 12) * (kill % 5 > 0)
                print(file=forker.stdin, flush=True)
                pid = int(forker.stdout.readline())
                wait_for(lambda target=target: len(server.calls) >= target)
                time.sleep(dice.uniform(0, 0.01 if kill % 5 else 0.4))
                os.kill(pid, signal.SIGKILL)
                print(file=forker.stdin, flush=True)
                assert forker.stdout.readline() == "gone\n"
                if kill:
                    now = set(query("SELECT id FROM attempts"))
                    assert stored <= now
                    stored = now
        result = run(server, taskset="tasks.json", repeats=10, price=(1, 1))
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert len(counted()) == len(set(counted())) == 1800
    assert (result.uplift_pp, result.flags) == (100, ())
    # Only a call in flight at a kill is made again, and each of those stays charged.
    assert len(server.calls) <= 1800 + 50 * 3
    assert query("SELECT count(*) FROM charges")[0][0] >= len(server.calls)


def test_two_runs_on_one_database_pay_once():
    second_has_started = threading.Event()
    with StandIn(lambda call: second_has_started.wait(120) and reader(call)) as server:
        flags = ["run", *setup(), *server.flags(), "--format", "json"]
        first = start(*flags)
        wait_for(lambda: server.calls)
        second = start(*flags)
        assert any("Another process" in line for line in second.stderr)
        second_has_started.set()
        cards = [json.loads(process.communicate(timeout=120)[0]) for process in (first, second)]
    assert cards[0] == cards[1]
    assert len(server.calls) == 54


def test_a_full_disk_is_named_and_the_run_resumes():
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))

    with StandIn(reader) as server:
        process = start("run", *setup(30), *server.flags(), preexec_fn=small_disk)
        _, log = process.communicate(timeout=120)
        assert (process.returncode, "disk may be full" in log) == (2, True), log
        assert "Traceback" not in log
        assert 0 < len(counted()) < 270
        cli("card", DB)
        assert figures(run(server)) == figures(run(server, db="fresh.db"))
