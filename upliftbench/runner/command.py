"""The command that runs an experiment again, fit to publish."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from upliftbench.spec.options import OUTSIDE_THE_PLAN, RunOptions

# Addresses are private to their owner.
_LEFT_OUT = {*OUTSIDE_THE_PLAN, "base_url", "judge_base_url"}


def public_path(path: str | Path) -> str:
    """Names no folder outside the working one."""
    full = Path(path).resolve()
    return full.relative_to(Path.cwd()).as_posix() if full.is_relative_to(Path.cwd()) else full.name


def public_model(name: str) -> str:
    return f"local:{Path(name.partition(':')[2]).name}" if name.lower().endswith(".gguf") else name


def command_line(command: Sequence[str], options: RunOptions) -> str:
    words = ["upliftbench", *command]
    for name, value in options.model_dump(exclude_defaults=True, exclude=_LEFT_OUT).items():
        flag = f"--{name.replace('_', '-')}"
        if name in ("skill", "taskset"):
            value = public_path(value)
        elif name == "variant":
            value = tuple(f"{label}={public_path(path)}" for label, path in value.items())
        elif name == "arms":
            value = ",".join(value)
        for item in value if isinstance(value, tuple) else (value,):
            words += [flag] if item is True else [flag, public_model(str(item))]
    return shlex.join(words)
