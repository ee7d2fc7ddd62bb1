"""For the benchmark workflow: print what npm and apt must install for a frozen plan's harness."""

import sys
from pathlib import Path

from upliftbench.plugins import HARNESSES
from upliftbench.spec.protocol import CONTAINER
from upliftbench.store.database import Database
from upliftbench.store.plans import plan_by_id


def packages(db: Path, plan: str) -> tuple[str, str]:
    with Database(db, create=False) as stored:
        setup = plan_by_id(stored, plan).setup
    program = getattr(HARNESSES.load(setup.harness), "program", None)
    if not (program and program.package) or setup.sandbox_name == CONTAINER:
        return "", ""
    system = " ".join(package for _, package in program.needs)
    return f"{program.package}@{program.tested_version}", system


if __name__ == "__main__":
    npm, apt = packages(Path(sys.argv[1]), sys.argv[2])
    print(f"npm={npm}\napt={apt}")
