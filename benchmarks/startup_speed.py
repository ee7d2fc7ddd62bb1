"""How long three commands take when there is next to nothing to do. Run:

python benchmarks/startup_speed.py
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import upliftbench

ROUNDS = 9
COMMANDS = (
    "--help",
    "probe skill",
    "run --skill skill --taskset house-rules --model openai:gpt-5 --dry-run",
)


def seconds(command: str, folder: Path) -> float:
    shutil.rmtree(folder / ".uplift", ignore_errors=True)
    words = [sys.executable, "-m", "upliftbench", *command.split()]
    start = time.perf_counter()
    subprocess.run(words, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        shutil.copytree(Path(upliftbench.__file__).parent / "bundled/house-rules", folder / "skill")
        for command in COMMANDS:
            seconds(command, folder)  # this fills the bytecode cache
            median = statistics.median(seconds(command, folder) for _ in range(ROUNDS))
            print(f"{median:.2f} s  upliftbench {command}")
