"""How fast `upliftbench probe` is: beside `placebo scan`, on 3,500 skills, and on ten times more.

Exits 1 if a target is missed. Run:

    git clone --depth 1 https://github.com/anthropics/skills /tmp/anthropics-skills
    python -m venv /tmp/placebo && /tmp/placebo/bin/pip install placebo-cli
    python benchmarks/probe_speed.py /tmp/anthropics-skills /tmp/placebo/bin/placebo
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROBE = [sys.executable, "-m", "upliftbench", "probe"]
SKILLS = 3_500
MAX_RATIO, MAX_SECONDS, MAX_MEGABYTES, MAX_GROWTH = 1.0, 15, 500, 10
WORDS = (
    "check the release branch before you tag it and ask its owner when a build fails twice on "
    "one platform then write what changed for each customer report with `git log` or 42 tests"
)


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:6.2f} s wall {self.cpu:6.2f} s CPU {self.megabytes:5.0f} MB"


def measure(command: list[str], scratch: Path) -> Cost:
    """Both tools get a bytecode cache, as they have once installed with pip."""
    env = {"PATH": os.environ["PATH"], "HOME": str(scratch), "LANG": "C.UTF-8"}
    env["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{' '.join(command)} exited with {process.returncode}")
    megabytes = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)
    return Cost(wall, usage.ru_utime + usage.ru_stime, megabytes)


def median(costs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def write_skills(folder: Path, count: int) -> Path:
    """All differ, so none is set aside. Each has a body of about 1,500 tokens and a reference."""
    rng, words = random.Random(0), WORDS.split()

    def prose(paragraphs: int) -> str:
        lines = (" ".join(rng.choices(words, k=40)).capitalize() for _ in range(paragraphs))
        return "".join(f"## Step {n}\n\n{line}.\n\n" for n, line in enumerate(lines))

    for n in range(count):
        skill = folder / "skills" / f"skill-{n}"
        (skill / "references").mkdir(parents=True)
        description = " ".join(rng.choices(words[:20], k=40))
        head = f"---\nname: skill-{n}\ndescription: {description}\nmetadata:\n  owner: team-{n}\n"
        body = f"{prose(30)}See [the details](references/details.md).\n"
        (skill / "SKILL.md").write_text(f"{head}---\n\n{body}")
        (skill / "references" / "details.md").write_text(prose(5))
    return folder


def meets(what: str, figure: float, limit: float) -> bool:
    print(f"  {what}: {figure:.2f}, at most {limit}: {'met' if figure <= limit else 'MISSED'}")
    return figure <= limit


def beside_placebo(package: str, placebo: str, rounds: int, scratch: Path) -> bool:
    commands = [*PROBE, package], [placebo, "scan", package]
    # They take turns, and the first round only warms the caches.
    runs = [[measure(command, scratch) for command in commands] for _ in range(rounds + 1)][1:]
    ours, theirs = (median(list(costs)) for costs in zip(*runs, strict=True))
    print(f"upliftbench probe {ours}\nplacebo scan      {theirs}  (medians of {rounds})")
    first = sum(probe.wall < scan.wall for probe, scan in runs)
    print(f"  probe was the quicker in {first} of {rounds} rounds")
    print(f"  ratio of CPU time: {ours.cpu / theirs.cpu:.2f}")
    return meets("ratio of wall time", ours.wall / theirs.wall, MAX_RATIO)


def at_scale(scratch: Path) -> bool:
    costs = []
    for count in (SKILLS // 10, SKILLS):
        folder = write_skills(scratch / str(count), count)
        costs.append(measure([*PROBE, str(folder)], scratch))
        print(f"{count:>5,} skills      {costs[-1]}")
    small, large = costs
    results = [
        meets("seconds", large.wall, MAX_SECONDS),
        meets("megabytes", large.megabytes, MAX_MEGABYTES),
        meets("growth in time", large.wall / small.wall, MAX_GROWTH),
        meets("growth in memory", large.megabytes / small.megabytes, MAX_GROWTH),
    ]
    return all(results)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("package", help="a checkout of anthropics/skills")
    parser.add_argument("placebo", help="placebo-cli's program")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        beside = beside_placebo(options.package, options.placebo, options.rounds, Path(scratch))
        return 0 if at_scale(Path(scratch)) and beside else 1


if __name__ == "__main__":
    sys.exit(main())
