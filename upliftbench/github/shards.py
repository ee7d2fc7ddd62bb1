"""For the dispatched workflow: list a folder's databases, in the form that `pool --db` takes."""

import sys
from pathlib import Path

from upliftbench.store.database import Database
from upliftbench.store.plans import experiments


def has_run(path: Path) -> bool:
    """Whether the shard ran. One that stopped at once, say for want of a key, has only a plan."""
    with Database(path) as db:
        return bool(experiments(db))


if __name__ == "__main__":
    print(*filter(has_run, sorted(Path(sys.argv[1]).glob("*.db"))), sep=",")
