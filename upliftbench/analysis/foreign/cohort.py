"""Trials from a file that belong in one card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from upliftbench.analysis.early_stopping import plan_order
from upliftbench.analysis.package import Skills
from upliftbench.analysis.summary import summarize
from upliftbench.files.run_columns import UNKNOWN_RUN, RunFacts
from upliftbench.render.labels import as_caveats
from upliftbench.spec.base import Phrase
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.protocol import TREATMENT, Activation
from upliftbench.spec.records import TrialResult
from upliftbench.spec.tier1 import JudgeSummary

UNKNOWN_ARM = "unknown"


@dataclass(frozen=True)
class Cohort:
    name: str
    results: Sequence[TrialResult]
    model: str | None = None
    tier: str | None = None
    revision: str | None = None
    activation: Activation | None = None
    date: str | None = None
    harness: str | None = None
    judge: str | None = None
    domains: Mapping[str, str] = field(default_factory=dict)
    caveats: Sequence[Phrase] = ()
    facts: RunFacts = UNKNOWN_RUN

    @property
    def has_two_arms(self) -> bool:
        """Whether the trials can be saved as a trial CSV."""
        arms = {result.arm for result in self.results}
        return TREATMENT in arms and len(arms) > 1

    def card(self) -> Card:
        facts, design = self.facts, self.facts.design
        order = None
        if design.experiment and design.stop_early_repeats:
            order = plan_order(design.experiment, facts.planned_tasks, design.stop_early_repeats)
        run = summarize(
            self.results,
            activation=self.activation,
            domains=self.domains,
            partial=facts.ending in ("unfinished", "stopped-early"),
            twin=design.unmatched_twin,
            stop_early_order=order,
            edit=design.edit,
            skills=Skills(facts.skills, design.screen),
        )
        described: dict[str, object] = {
            "experiment": design.experiment,
            "flags": (*run.flags, *(flag for flag in design.flags if flag not in run.flags)),
            "unedited_since": design.unedited_since,
            "left_out": design.left_out,
            "model": self.model or self.tier,
            "date": self.date,
            "harness": self.harness,
            "judge": JudgeSummary(models=(self.judge,)) if self.judge else None,
            **as_caveats(self.caveats),
        }
        if run.edit and "shared-cap" in design.flags:
            described["edit"] = run.edit.model_copy(update={"verdict": None, "unfit": "shared-cap"})
        package = PackageInfo(name=self.name, commit=self.revision)
        return Card(package=package, tier1=run.model_copy(update=described))
