"""The protocol's constants and vocabulary. protocol/README.md defines what they mean."""

from pathlib import Path
from typing import Final, Literal, cast

PROTOCOL_VERSION: Final = "2.2.0"
REPOSITORY: Final = "https://github.com/upliftbench/upliftbench"
CONFIG: Final = Path("upliftbench.yaml")

BASELINE: Final = "baseline"
PLACEBO: Final = "placebo"
TREATMENT: Final = "treatment"
ARMS: Final = (BASELINE, PLACEBO, TREATMENT)

TOKENIZER: Final = "o200k_base"
TWIN_TOLERANCE: Final = 0.02
DEFAULT_REPEATS: Final = 3
DEFAULT_REASONING_TOKENS: Final = 25_000
DEFAULT_MARGIN: Final = 5.0
DEFAULT_BUDGET: Final = 10_000
CONTAINER: Final = "container"
DEFAULT_IMAGE: Final = "docker.io/library/python:3.13"
DEFAULT_SANDBOX: Final = "bubblewrap"
NO_SANDBOX: Final = "none"

MAX_LOST_SHARE: Final = 0.10
NO_EFFECT_BAND: Final = 0.05
LOW_HEADROOM: Final = 0.95
FLOOR: Final = 0.05
FAILING_BELOW: Final = 0.5
# A few blocks may all fail by chance. A gate gives up on a skill only after this many have.
BLOCKS_AT_THE_FLOOR: Final = 18
MIN_TASKS: Final = 30
MIN_RANKED_REPEATS: Final = 3
MIN_KAPPA: Final = 0.6
MIN_KAPPA_SAMPLES: Final = 30

# The words of --fail-on that are not verdicts of the uplift. "dearer" and "cheaper" read the cost
# against the placebo or, in a run with no placebo, against the baseline.
COST_WORDS: Final = ("dearer", "cheaper", "dearer-than-baseline")
EDIT_WORDS: Final = ("worse", "not-shown-safe")

Activation = Literal["forced", "auto", "told"]
Kind = Literal["run", "check", "probe", "calibration", "study", "ablation"]
Role = Literal["baseline", "placebo", "treatment", "variant"]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
GradeLetter = Literal["A", "B", "C"]
CostVerdict = Literal["cheaper", "dearer", "inconclusive"]
Severity = Literal["error", "warning", "note"]
Verdict = Literal[
    "invalid",
    "no-placebo",
    "not-activated",
    "placebo-harm",
    "helps",
    "hurts",
    "no-effect",
    "inconclusive",
]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def major(version: str) -> int:
    return _numbers(version)[0]


def judges_each_skill(version: str) -> bool:
    """Whether this version of the protocol judges each skill of a package on its own.

    Before version 2.1, a package's edit was judged by its mean, and its twins as one.
    """
    return _numbers(version) >= (2, 1)


def looks_for_broken_tasks(version: str) -> bool:
    """Whether this version of the protocol calls no edit safe while a task may be broken."""
    return _numbers(version) >= (2, 2)


def role_of(arm: str) -> Role:
    return cast(Role, arm) if arm in ARMS else "variant"
