"""Time `card` on 100,000 trials, and the audit of small cards: python benchmarks/card_speed.py"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from upliftbench.analysis.audit import audit
from upliftbench.analysis.summary import summarize
from upliftbench.files.trial_csv import trials_csv
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.records import TrialResult


def trials(n_tasks, repeats, score):
    return [
        TrialResult(f"task-{task}", arm, repeat, score(), turns=1, input_tokens=900, seconds=1.5)
        for task in range(n_tasks)
        for arm in ARMS
        for repeat in range(1, repeats + 1)
    ]


def pass_or_fail():
    return float(random.random() < 0.5)


def time_card(n_tasks, repeats, score):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trials.csv")
        path.write_text(trials_csv(trials(n_tasks, repeats, score)))
        command = [sys.executable, "-m", "upliftbench", "card", path, "--format", "json"]
        times = []
        for _ in range(5):
            start = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024
    spread = f"median of 5, from {min(times):.1f} to {max(times):.1f}"
    print(f"{n_tasks:,} tasks × {repeats:,}: {median(times):.1f} s ({spread}), {megabytes} MB")


def time_audits(count=100):
    results = trials(30, 3, pass_or_fail)
    run, start = summarize(results), time.process_time()
    for _ in range(count):
        assert not audit(run, results)
    print(f"An audit of 30 tasks × 3: {(time.process_time() - start) / count * 1000:.0f} ms of CPU")


if __name__ == "__main__":
    random.seed(0)
    time_card(3334, 10, pass_or_fail)
    time_card(10, 3334, random.random)
    time_card(33_334, 1, random.random)
    time_audits()
