"""What the runner costs beside the bare SDK, and how fast a large run becomes a card.

    python -m benchmarks.runner_speed [--inspect PYTHON]

PYTHON is an interpreter that has inspect-ai and openai installed. The model is a stand-in on
loopback, in this process; every client is a process of its own. Start-up is taken out by
subtracting a small run from a large one.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from contextlib import chdir
from tempfile import TemporaryDirectory

from tests.support.runs import DB, reader, run, setup
from tests.support.stand_in import StandIn
from upliftbench.spec.experiment import Trial
from upliftbench.spec.records import Attempt, Grade, GradeRecord
from upliftbench.spec.transcript import Transcript
from upliftbench.store.database import Database
from upliftbench.store.plans import latest_plan
from upliftbench.store.trials import add_attempt, add_grade

TASKS, CONCURRENCY = 40, 32
SDK = """
import sys, openai, concurrent.futures as futures
client = openai.OpenAI(base_url=sys.argv[1], api_key="none")
def call(n):
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": f"q{n}"}])
with futures.ThreadPoolExecutor(32) as pool:
    list(pool.map(call, range(int(sys.argv[2]))))
"""
INSPECT = """
import sys
from inspect_ai import Task, dataset, eval, scorer
samples = [dataset.Sample(input=f"q{n}", target="x") for n in range(int(sys.argv[2]))]
(log,) = eval(
    Task(dataset=samples, scorer=scorer.includes()), model="openai-api/local/m", display="none",
    model_base_url=sys.argv[1], max_connections=32,
)
assert log.status == "success", log.error
"""


def measure(command):
    """Run the command, and return its CPU seconds, wall seconds and peak MB."""
    began = time.perf_counter()
    env = {**os.environ, "LOCAL_API_KEY": "none"}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    _, status, usage = os.wait4(subprocess.Popen(command, env=env, **quiet).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - began, usage.ru_maxrss / 1024


def clients(server, inspect):
    def ours(trials):
        flags = [*setup(TASKS), *server.flags(), "--price", "1,1", "--max-cost", "1000"]
        flags += ["--repeats", trials // (3 * TASKS), "--concurrency", CONCURRENCY]
        flags += ["--db", f"{time.time_ns()}.db"]
        return [sys.executable, "-m", "upliftbench", "run", *map(str, flags)]

    def script(python, text):
        return lambda trials: [python, "-c", text, server.url(), str(trials)]

    named = {"bare SDK": script(sys.executable, SDK), "UpliftBench": ours}
    if inspect:
        named["Inspect AI"] = script(inspect, INSPECT)
    return named


def per_trial(command, small=120, large=1560):
    measure(command(small))
    few, many = measure(command(small)), measure(command(large))
    return [(b - a) / (large - small) for a, b in zip(few[:2], many[:2], strict=True)]


def large_card(server, tasks=1000, repeats=34):
    setup(tasks)
    run(server, repeats=1, concurrency=CONCURRENCY)
    dice = random.Random(0)
    with Database(DB) as db, db.transaction():
        plan = latest_plan(db)
        for task, grader in plan.graders.items():
            for repeat in range(2, repeats + 1):
                for arm in plan.arms:
                    transcript = Transcript(ending="finished", turns=1, first_prompt_tokens=99)
                    attempt = Attempt(Trial(task, arm, repeat), transcript)
                    add_attempt(db, plan.experiment, "made-up", attempt)
                    add_grade(db, GradeRecord(attempt.id, grader, Grade(score=dice.randint(0, 1))))
    _, wall, megabytes = measure([sys.executable, "-m", "upliftbench", "card", str(DB)])
    print(f"card of {3 * tasks * repeats:,} trials: {wall:.1f} s, {megabytes:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inspect", metavar="PYTHON")
    inspect = parser.parse_args().inspect
    with TemporaryDirectory() as scratch, chdir(scratch), StandIn(reader) as server:
        for name, command in clients(server, inspect).items():
            print(f"{name}: {1000 * per_trial(command)[0]:.1f} ms of CPU a trial")
        server.delay = 0.2
        sdk, ours = (1 / per_trial(command)[1] for command in clients(server, None).values())
        print(f"200 ms replies: {ours:.0f} trials/s, {ours / sdk:.0%} of the SDK's {sdk:.0f}")
        server.delay = 0
        large_card(server)


if __name__ == "__main__":
    main()
