"""Time to set up a 100-file workspace and start its sandbox.

Run: python benchmarks/workspace_speed.py [IMAGE]

With an image that this machine has, the sandbox is a container.
"""

import sys
import time
from statistics import median, quantiles

from upliftbench.skills.read import parse_skill
from upliftbench.spec.tree import File
from upliftbench.workspace.sandbox import sandbox_problem
from upliftbench.workspace.trial import open_workspace

FILES, FILE_BYTES, TRIALS = 100, 4_000, 50
SKILL = b"---\nname: releases\ndescription: How releases are tagged.\n---\nTag them."


def main() -> int:
    image = sys.argv[1] if len(sys.argv) > 1 else None
    sandbox = "container" if image else "bubblewrap"
    if problem := sandbox_problem(sandbox):
        print(problem)
        return 2
    fixture = {f"src/{n % 10}/{n}.py": File(b"#" * FILE_BYTES) for n in range(FILES)}
    skills = [parse_skill({"SKILL.md": File(SKILL)}, "releases")]
    set_up, whole = [], []
    trials = TRIALS // 5 if image else TRIALS
    for _ in range(trials):
        start = time.perf_counter()
        with open_workspace(fixture, skills=skills, sandbox=sandbox, image=image) as workspace:
            done = workspace.run("test -f src/9/99.py", 30)
            set_up.append(1000 * (time.perf_counter() - start))
            if done.code or workspace.snapshot() != fixture:
                print("the workspace is not the fixture")
                return 1
        whole.append(1000 * (time.perf_counter() - start))
    print(f"{FILES} files of {FILE_BYTES:,} bytes, {trials} trials")
    for name, times in (("set-up and one command", set_up), ("with snapshot and removal", whole)):
        print(f"{name:27}median {median(times):5.1f} ms, p95 {quantiles(times, n=20)[-1]:5.1f} ms")
    return 0


if __name__ == "__main__":
    sys.exit(main())
