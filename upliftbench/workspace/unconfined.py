"""For --no-sandbox, run a command as the user, with their programs but not their variables."""

import os
from collections.abc import Sequence
from pathlib import Path

from upliftbench.workspace.process import Bounds, Completed, Input, run_process
from upliftbench.workspace.sandbox import ENVIRONMENT, Access

CONFINED = False


def problem() -> None:
    """Running unconfined needs nothing of this machine."""


def run(
    access: Access,
    argv: Sequence[str],
    bounds: Bounds,
    stdin: Input = b"",
    descriptors: Sequence[int] = (),
) -> Completed:
    kept = {name: os.environ[name] for name in ("SYSTEMROOT", "PATHEXT") if name in os.environ}
    env = {**ENVIRONMENT, **kept, **access.env}
    cwd = Path(access.cwd)
    return run_process(argv, bounds, env=env, cwd=cwd, stdin=stdin, descriptors=descriptors)
