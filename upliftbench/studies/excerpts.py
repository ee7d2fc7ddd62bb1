"""evidence.md: what each arm did on the hardest scenario, word for word."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from upliftbench.analysis.pairing import mean
from upliftbench.render.trial import said
from upliftbench.spec.protocol import BASELINE, Activation
from upliftbench.spec.records import TrialResult
from upliftbench.spec.transcript import Transcript
from upliftbench.store.database import Database
from upliftbench.store.trials import get_attempt
from upliftbench.studies.data import ARM_NAMES
from upliftbench.studies.evidence import typical
from upliftbench.studies.report import code_block, fill

Trials = Mapping[tuple[str, Activation], Sequence[TrialResult]]
PART_CHARACTERS = 800
FIRST_AND_LAST = 4


def _hardest(trials: Trials) -> str | None:
    """Return the task that scores lowest with no skill. Ties go to the lowest over all arms."""
    baseline = defaultdict(list)
    all_arms = defaultdict(list)
    for results in trials.values():
        for trial in results:
            if trial.score is not None:
                all_arms[trial.task].append(trial.score)
                if trial.arm == BASELINE:
                    baseline[trial.task].append(trial.score)
    return min(
        baseline, key=lambda task: (mean(baseline[task]), mean(all_arms[task])), default=None
    )


def _excerpt(transcript: Transcript) -> list[str]:
    """Tool results are left out: they hold the skill's own text."""
    spoken = [message for message in transcript.messages if message.role != "tool"]
    parts = [part for message in spoken for part in said(message, PART_CHARACTERS)]
    if len(parts) > 2 * FIRST_AND_LAST:
        parts[FIRST_AND_LAST:-FIRST_AND_LAST] = [
            f"[{len(parts) - 2 * FIRST_AND_LAST} steps left out]"
        ]
    return parts


def evidence_page(db: Database, revision: str, trials: Trials) -> str:
    scenario = _hardest(trials)
    tiers = defaultdict(list)
    for (tier, activation), results in trials.items():
        for (arm_activation, arm), name in ARM_NAMES.items():
            if arm_activation != activation:
                continue
            trial = typical(one for one in results if one.task == scenario and one.arm == arm)
            if trial and trial.id:
                text = code_block(_excerpt(get_attempt(db, trial.id).transcript))
                tiers[tier].append((name, trial, text))
    return fill("evidence.md.jinja", revision=revision, scenario=scenario, tiers=tiers)
