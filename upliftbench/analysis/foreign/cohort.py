"""Trials from a file that belong in one card."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from upliftbench.analysis.design import Design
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
    def is_worth_a_csv(self) -> bool:
        """Whether the trials are a run of ours, or set the skill against another arm."""
        arms = {result.arm for result in self.results}
        return bool(self.facts.design.experiment) or (TREATMENT in arms and len(arms) > 1)

    @property
    def design(self) -> Design:
        facts = self.facts
        saved = self.facts.design
        order = None
        if saved.experiment and saved.stop_early_repeats:
            order = plan_order(saved.experiment, facts.planned_tasks, saved.stop_early_repeats)
        return Design(
            activation=self.activation,
            domains=self.domains,
            partial=facts.ending in ("unfinished", "stopped-early"),
            twin=saved.unmatched_twin,
            stop_early_order=order,
            edit=saved.edit,
            skills=Skills(facts.skills, saved.screen),
            flags=saved.flags,
        )

    def card(self) -> Card:
        saved = self.facts.design
        described: dict[str, object] = {
            "experiment": saved.experiment,
            "unedited_since": saved.unedited_since,
            "left_out": saved.left_out,
            "model": self.model or self.tier,
            "date": self.date,
            "harness": self.harness,
            "judge": JudgeSummary(models=(self.judge,)) if self.judge else None,
            **as_caveats(self.caveats),
        }
        run = summarize(self.results, self.design).model_copy(update=described)
        return Card(package=PackageInfo(name=self.name, commit=self.revision), tier1=run)
