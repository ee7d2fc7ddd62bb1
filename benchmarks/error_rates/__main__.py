"""Print a simulation's tables: python -m benchmarks.error_rates [NAME]...

Exits 1 if protocol/methods.md lacks a row, since its figures are then out of date.
"""

import sys
from importlib import import_module
from pathlib import Path

METHODS = Path(__file__).parents[2] / "protocol" / "methods.md"
# These are in the order of the sections of protocol/methods.md.
SIMULATIONS = (
    "coverage",
    "graded",
    "cost",
    "stopping",
    "power",
    "gate",
    "ablation",
    "trim",
    "package",
    "check",
    "edits",
    "models",
)

published = METHODS.read_text("utf-8").splitlines()
missing = []
for name in sys.argv[1:] or SIMULATIONS:
    if name not in SIMULATIONS:
        sys.exit(f'there is no simulation "{name}"; use {", ".join(SIMULATIONS)}')
    for header, *rows in import_module(f"benchmarks.error_rates.{name}").tables():
        for row in (header, ["---"] * len(header), *rows):
            line = f"| {' | '.join(map(str, row))} |"
            print(line)
            if line not in published:
                missing.append(line)
        print(flush=True)
if missing:
    sys.exit("\n".join(["protocol/methods.md lacks these rows:", *missing]))
