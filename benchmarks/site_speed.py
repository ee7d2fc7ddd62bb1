"""Time `upliftbench site` on 1,000 made-up cards, each with 30 tasks and a trial CSV.

Run: python benchmarks/site_speed.py
"""

import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from upliftbench.analysis.design import Design
from upliftbench.analysis.summary import summarize
from upliftbench.files.trial_csv import trials_csv
from upliftbench.render.plain import card_json
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.protocol import ARMS
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier0 import SkillCost, SkillTokens, Tier0

CARDS = 1000
TARGET_SECONDS = 10


def write_results(folder: Path) -> None:
    chance = random.Random(0).random
    trials = [
        TrialResult(f"task-{task}", arm, repeat, float(chance() < rate), input_tokens=900, turns=1)
        for task in range(30)
        for arm, rate in zip(ARMS, (0.3, 0.3, 0.6), strict=True)
        for repeat in (1, 2, 3)
    ]
    run, table = summarize(trials, Design(activation="forced")), trials_csv(trials)
    tokens = SkillTokens(catalog=30, activation=800, resources=0)
    static = Tier0(skills=(SkillCost(name="skill", path=".", tokens=tokens),))
    setting = {"taskset": "made-up", "taskset_digest": "0", "harness": "builtin", "grade": "A"}
    for number in range(CARDS):
        varied = {"model": f"model-{number % 10}", "taskset_locked": number % 4 > 0}
        tier1 = run.model_copy(update=setting | varied)
        card = Card(package=PackageInfo(name=f"skill-{number}"), tier0=static, tier1=tier1)
        (folder / f"skill-{number}.json").write_text(card_json(card), "utf-8")
        (folder / f"skill-{number}.csv").write_text(table, "utf-8")


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "results").mkdir()
        write_results(Path(scratch) / "results")
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "upliftbench", "site"], cwd=scratch, check=True)
        seconds = time.perf_counter() - start
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"{CARDS:,} cards: {seconds:.1f} s (target {TARGET_SECONDS} s), "
        f"{used.ru_utime + used.ru_stime:.1f} s of CPU, {used.ru_maxrss / 1024:.0f} MB at the peak"
    )
    return 0 if seconds <= TARGET_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
