"""Run one cohort of a study, and write the study's folder."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from upliftbench.analysis.stored import stored_results
from upliftbench.files.writing import require_writable
from upliftbench.render.save import slug, write_file
from upliftbench.runner.arms import chosen_skills
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.batch import Batch
from upliftbench.runner.plan import invoked_by, make_plan
from upliftbench.skills.private import left_out_line
from upliftbench.skills.read import package_folder, read_package
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.options import RunOptions
from upliftbench.spec.protocol import Activation
from upliftbench.spec.records import TrialResult
from upliftbench.spec.skill import Package
from upliftbench.store.trials import grades_of
from upliftbench.studies.data import ARM_NAMES, Record, data_csv, read_records, record
from upliftbench.studies.excerpts import evidence_page
from upliftbench.studies.frozen import (
    SETTINGS_FILE,
    Repeats,
    new_study,
    require_same_terms,
    stored_study,
    write_study,
)
from upliftbench.studies.report import LeadMetric, Report, require_measurable

HOME = "skill-analysis"
REVISION_LENGTH = 12
ACTIVATIONS: tuple[Activation, ...] = ("auto", "told")


@dataclass(frozen=True)
class StudyRequest:
    """What a user asks of a study. `models` names the model of each tier."""

    skill: Path
    models: Mapping[str, str]
    repeats: Repeats
    out: Path | None = None
    lead: LeadMetric = "correctness"


class _Part(NamedTuple):
    tier: str
    activation: Activation

    def __str__(self) -> str:
        return f"{self.tier}, {self.activation}"


class Study(ExitStack):
    """Each tier runs two experiments: the agent discovers the skill, or is told to use it."""

    def __init__(
        self,
        request: StudyRequest,
        options: RunOptions,
        open_runner: Callable[[RunOptions], Runner],
    ) -> None:
        super().__init__()
        self._request, self._taskset = request, options.taskset
        package = read_package(request.skill, (*options.exclude, f"{HOME}/"))
        self._name = package.name
        self.folder = request.out or Path(HOME, slug(self._name, limit=64))
        require_writable(self.folder, "give --out another folder")
        self._frozen = self.folder / "harness"
        self._sources = {"skill": request.skill, "taskset": self._frozen}  # for its cards' command
        if (self._frozen / SETTINGS_FILE).is_file():
            self._study = stored_study(self._frozen, options, request.models, request.repeats)
        elif self.folder.exists() and any(self.folder.iterdir()):
            raise InputError.at(self.folder, None, "holds other files; give --out a new folder")
        else:
            self._study = new_study(options, request.models, request.repeats)
        require_measurable(request.lead, self._study.taskset)
        shared = next(iter(self._study.tiers.values()))
        hidden = {"exclude": (*shared.exclude, *self._own_files())}
        self._skills = chosen_skills(request.skill, shared.model_copy(update=hidden))
        self._digest = Package(self._name, self._skills).digest
        self.revision = self._digest[:REVISION_LENGTH]
        self._records = read_records(self.folder / "data.csv")
        self._runner = self.enter_context(open_runner(shared))
        if package.private:
            self._runner.say(f"note: {left_out_line(package.private)}")
        self._plans = self._cohort_plans()
        # For a tier that turns out to take no tools. What they spent before counts toward the cap.
        parts = dict.fromkeys(_Part(part.tier, "forced") for part in self._plans)
        self._forced = {part: self._plan(*part) for part in parts}
        spent = [plan.experiment.id for plan in self._forced.values()]
        self.batch = Batch(self._runner, self._plans, sharing_cap=spent)

    def _own_files(self) -> list[str]:
        """Return the study's own folders to exclude, since it may be kept inside its skill."""
        skill, folder = package_folder(self._request.skill).resolve(), self.folder.resolve()
        inside = [f"/{folder.relative_to(skill).as_posix()}/"] if skill in folder.parents else []
        return [f"{HOME}/", *inside]

    def _cohort_plans(self) -> dict[_Part, Plan]:
        """Plan the cohort's runs. There are none if the study already has it with no lost trial."""
        scores = [row["score"] for row in self._records if row["skill_rev"] == self.revision]
        if scores and all(scores):
            self._runner.say(f"The study already has the cohort {self.revision}.")
            return {}
        parts = (_Part(tier, when) for tier in self._study.tiers for when in ACTIVATIONS)
        plans = {part: self._plan(*part) for part in parts}
        if len({plan.experiment.id for plan in plans.values()}) < len(plans):
            raise InputError("two sizes name the same model; give each size its own")
        for plan in plans.values():
            require_same_terms(self._frozen, self._study.settings, plan.experiment)
        return plans

    def _plan(self, tier: str, activation: Activation) -> Plan:
        arms = tuple(arm for when, arm in ARM_NAMES if when == activation)
        options = self._study.tiers[tier].model_copy(
            update={"activation": activation, "arms": arms, **self._sources}
        )
        about = Card(package=PackageInfo(name=self._name, digest=self._digest))
        plan = make_plan(options, self._runner, self._skills, self._study.taskset, about)
        if plan.experiment.twin and not plan.experiment.twin.matched:
            fix = "`upliftbench placebo` shows the file to leave out with --exclude"
            raise InputError(f"the skill's twin is not within 2% of its tokens; {fix}")
        # The study's README says how to run it again.
        return invoked_by(plan, Invocation(kind="study"))

    def run(self) -> tuple[Report, str | None]:
        """Run the cohort. Return its report and, if some trials are still lost, the reason."""
        self.batch.confirm()
        if self._taskset and not (self._frozen / SETTINGS_FILE).is_file():
            write_study(self._study, self._taskset, self._frozen)
        lost = self._add_cohort() if self._plans else None
        data = self.folder / "data.csv"
        report = Report(self._name, self.revision, data, self._study, self._request.lead)
        write_file(self.folder / "README.md", report.markdown())
        return report, lost

    def _add_cohort(self) -> str | None:
        outcomes = self.batch.run(confirm=False, need_tools=False)
        trials = self._trials(outcomes)
        tiers = dict.fromkeys(part.tier for part, one in outcomes.items() if one.no_tools)
        for tier in tiers:
            self._runner.warn(
                f"warning: the {tier} model cannot take tools, so its skill is forced"
            )
        forced = {part: self._forced[part] for part in self._forced if part.tier in tiers}
        spent = [plan.experiment.id for plan in self._plans.values()]
        forced_batch = Batch(self._runner, forced, sharing_cap=spent, warn=False)
        trials |= self._trials(forced_batch.run(confirm=False))
        cohort: list[Record] = []
        for (tier, activation), results in trials.items():
            for trial in results:
                cells = record(trial, activation, self._method(trial))
                cohort.append({"skill_rev": self.revision, "model": tier, **cells})
        earlier = [row for row in self._records if row["skill_rev"] != self.revision]
        write_file(
            self.folder / "evidence.md", evidence_page(self._runner.db, self.revision, trials)
        )
        write_file(self.folder / "data.csv", data_csv([*earlier, *cohort]))
        lost = sum(row["score"] is None for row in cohort)
        return f"{lost} trials were lost" if lost else None

    def _trials(
        self, outcomes: Mapping[_Part, Outcome]
    ) -> dict[tuple[str, Activation], list[TrialResult]]:
        """Return each part's trials. A cohort may hold lost trials, but none that never ran."""
        trials: dict[tuple[str, Activation], list[TrialResult]] = {}
        for part, outcome in outcomes.items():
            if outcome.halted:
                raise IncompleteRunError(outcome.incomplete or "")
            if not outcome.no_tools:
                results = stored_results(self._runner.db, outcome.plan)
                trials[part] = [t for t in results if t.repeat <= outcome.plan.config.repeats]
        return trials

    def _method(self, trial: TrialResult) -> str | None:
        grades = grades_of(self._runner.db, trial.id or "")
        return grades[-1].grade.method if grades else None
