"""Ablate a skill: screen its tasks, swap its sections for placebo prose, and report."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import starmap
from typing import Literal

import numpy as np

from upliftbench.ablation.stages import Stages
from upliftbench.analysis.pairing import interval_points, points
from upliftbench.analysis.stored import stored_card
from upliftbench.harnesses.prompts import FileReads
from upliftbench.placebo.twin import FileCount, partly_swapped
from upliftbench.planning import plan_for
from upliftbench.render.plain import one_line
from upliftbench.runner.base import Runner
from upliftbench.runner.loaded_skills import loaded_body
from upliftbench.runner.plan import invoked_by
from upliftbench.scope import Request
from upliftbench.skills.covers import covering, tasks_of
from upliftbench.skills.sections import Section, sections_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.ablation import Ablation, SectionEffect, SectionStatus
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Plan
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.options import MAX_TRIALS, RunOptions
from upliftbench.spec.protocol import PLACEBO, TOKENIZER, TREATMENT
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier1 import Flag, Tier1
from upliftbench.spec.tree import text_of
from upliftbench.stats.ablation import (
    SMALLEST_CHANGE,
    Ablated,
    Finding,
    ablate,
    least_trials,
    mean_gains,
    screen_repeats,
)
from upliftbench.stats.bootstrap import Floats
from upliftbench.store.plans import freeze
from upliftbench.store.trials import get_transcript

TRIALS_A_TASK = 20
LEAST_DEFAULT_TRIALS = 600
MOST_FILES = 6
SWAPPED = "swapped"
# The screen's other flags are about its verdict, which an ablation does not report.
_FLAGS = ("body-only", "no-sandbox", "many-capped", "generated-tasks", "judge-uncalibrated")

Unit = Section | str
"""A section of the body, or the path of a file that the agent read."""


@dataclass(frozen=True)
class Evidence:
    """An ablation's report, with what a trim needs besides. Tasks and units go by their places."""

    report: Ablation
    ablated: Ablated
    covers: list[list[int]]
    with_skill: Floats
    change: Floats


def _status(found: Finding) -> SectionStatus:
    if found.helps:
        return "mixed" if found.harms else "needed"
    return "harmful" if found.harms else "not-seen"


def name_of(unit: Unit) -> str:
    if isinstance(unit, str):
        return one_line(unit)
    title = f' "{one_line(unit.heading, 60)}"' if unit.heading else ""
    return f"the section{title} at line {unit.line}"


def _of_one_skill(runner: Runner, request: Request, options: RunOptions) -> tuple[RunOptions, Plan]:
    """Return options that name one skill, and their plan with all the tasks.

    Of several skills, the only one that has tasks needs no --select.
    """
    one_arm = options.model_copy(update={"arms": (TREATMENT,)})
    plan = plan_for(runner, request, one_arm, quietly=True)
    skills = plan.experiment.skills_of(TREATMENT)
    if len(skills) == 1:
        return options, plan
    tasks = [loaded.task for loaded in plan.experiment.taskset.tasks]
    tested = [skill.name for skill in skills if tasks_of(skill, tasks, is_alone=False)]
    if len(tested) != 1 or options.select:
        raise InputError(f"{options.skill} has {len(skills)} skills; choose one with --select")
    runner.say(f"Only {tested[0]} has tasks that can run, so it is the one that is ablated.")
    return _of_one_skill(runner, request, options.model_copy(update={"select": tuple(tested)}))


class Ablator:
    """Ablates one skill on its dev tasks. Making an Ablator only plans, and calls no model."""

    def __init__(self, runner: Runner, request: Request, budget: int | None) -> None:
        self._runner = runner
        self._loaded: dict[int, str] = {}
        options, everything = _of_one_skill(runner, request, runner.options)
        (self.skill,) = everything.experiment.skills_of(TREATMENT)
        self.sections = sections_of(self.skill)
        if not self.sections:
            raise InputError(f"{self.skill.name} has no instructions to ablate; write some first")
        self.has_map = bool(everything.config.sections)
        self.all_tasks = everything.experiment.taskset.tasks
        has_dev_tasks = any(one.task.split == "dev" for one in self.all_tasks)
        screen = {"arms": (PLACEBO, TREATMENT), "split": "dev" if has_dev_tasks else options.split}
        # The recorded command leaves out the set that upliftbench.yaml will supply again.
        as_typed = options.model_copy(update={"taskset": None}) if request.configured else options
        base = plan_for(runner, request, options.model_copy(update=screen))
        self.base = invoked_by(base, Invocation.of("ablation", as_typed, trials=budget))
        self.tasks = self.base.experiment.taskset.tasks
        count = len(self.tasks)
        self.budget = budget or max(LEAST_DEFAULT_TRIALS, TRIALS_A_TASK * count)
        if not least_trials(count) <= self.budget <= MAX_TRIALS:
            limits = f"from {least_trials(count):,} to {MAX_TRIALS:,}"
            raise InputError(f"--trials is {self.budget:,}; on {count:,} tasks, give {limits}")
        self.units: list[Unit] = [*self.sections]
        self._versions: dict[tuple[bool, ...], tuple[Skill, FileCount]] = {}
        self._paired_plans: dict[int | None, Plan] = {}

    def text_of(self, unit: Unit) -> str:
        if isinstance(unit, str):
            return text_of(self.skill.files[unit]) or ""
        return unit.text

    def ids(self, places: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.tasks[place].task.id for place in places)

    def run(self, stages: Stages) -> Evidence:
        self._stages = stages
        db = self._runner.db
        repeats = screen_repeats(len(self.tasks), self.budget)
        screen = replace(
            stages.base, config=stages.base.config.model_copy(update={"repeats": repeats})
        )
        scores = stages.scores(screen, "Screening the tasks")
        gains = scores[TREATMENT] - scores[PLACEBO]
        never_scored = np.flatnonzero(np.isnan(gains).all(axis=1)).tolist()
        self.units += self._files_read()
        run = stored_card(db, freeze(db, screen))[0].tier1
        assert run
        if run.verdict == "not-activated":
            gains = np.zeros_like(gains)
        places = {one.task.id: place for place, one in enumerate(self.tasks)}
        tasks = [one.task for one in self.tasks]
        covers = [[places[id] for id in covering(self.skill, x, tasks)] for x in self.units]
        ablated = ablate(covers, gains, self, self.budget)
        ablated = ablated._replace(unsearched=sorted([*ablated.unsearched, *never_scored]))
        change = mean_gains(gains)
        report = self._report(run, ablated, int((np.abs(change) >= SMALLEST_CHANGE).sum()))
        return Evidence(report, ablated, covers, mean_gains(scores[TREATMENT]), change)

    def _report(self, screen: Tier1, ablated: Ablated, changed: int) -> Ablation:
        base = self._stages.base.experiment
        assert base.twin
        unfit: Literal["floor", "not-activated"] | None = None
        if screen.verdict == "not-activated":
            unfit = "not-activated"
        elif screen.is_at_floor and not any(x.helps or x.harms for x in ablated.findings):
            unfit = "floor"
        trials = self._stages.trials
        counts = [count for _, count in self._versions.values()]
        raised: dict[Flag, bool] = {
            "model-changed": len({trial.model for trial in trials if trial.model}) > 1,
            "twin-unmatched": not (base.twin.matched and all(one.matched for one in counts)),
        }
        flags = [flag for flag in screen.flags if flag in _FLAGS]
        flags += [flag for flag, is_raised in raised.items() if is_raised]
        gaps = [base.twin.worst_gap_pct, *(count.gap_pct for count in counts)]
        return Ablation(
            skill=self.skill.name,
            skill_digest=self.skill.digest,
            model=screen.model,
            harness=base.setup.harness,
            taskset=base.taskset.name,
            n_tasks=len(self.tasks),
            held_out_tasks=len(self.all_tasks) - len(self.tasks),
            changed_tasks=changed,
            uplift_pp=screen.uplift_pp,
            uplift_ci95_these_tasks=screen.ci95_these_tasks,
            trials=len(trials),
            prompts=2 + len(self._versions),
            worst_gap_pct=round(max(gaps), 2),
            lost_tasks=tuple(sorted({trial.task for trial in trials if trial.status == "lost"})),
            unexplained_tasks=self.ids(ablated.unexplained),
            unsearched_tasks=self.ids(ablated.unsearched),
            unfit=unfit,
            cost_usd=None if screen.cost_usd is None else self._stages.spent,
            flags=tuple(flags),
            command=self.base.config.invocation.public_line or "",
            sections=tuple(starmap(self._effect, enumerate(ablated.findings))),
        )

    def _effect(self, place: int, found: Finding) -> SectionEffect:
        unit = self.units[place]
        interval = found.interval
        return SectionEffect(
            heading=unit if isinstance(unit, str) else unit.heading,
            file=unit if isinstance(unit, str) else self.skill.main_name,
            line=1 if isinstance(unit, str) else unit.line,
            tokens=count_tokens(self.text_of(unit)),
            status=_status(found),
            effect_pp=None if found.effect is None else points(found.effect),
            ci95_these_tasks=interval_points(interval) if interval else None,
            tasks=self.ids(sorted({*found.helps, *found.harms})),
            helps=self.ids(found.helps),
            harms=self.ids(found.harms),
            undecided=found.undecided,
            tried=any(not kept[place] for kept in self._versions),
        )

    def masked(self, kept: Sequence[bool], tasks: Sequence[int], repeats: int) -> Floats:
        """Each version is a plan of its own, so that its trials share a cached prefix."""
        chosen = [self.tasks[place] for place in tasks]
        plan = self._stages.plan({SWAPPED: self._keeping(kept)}, chosen, repeats)
        return self._stages.scores(plan, f"Searching, with version {len(self._versions)}")[SWAPPED]

    def paired(self, part: int | None, tasks: Sequence[int]) -> Floats:
        if part not in self._paired_plans:
            if part is None:
                without = self._stages.base.experiment.skills_of(PLACEBO)[0]
            else:
                without = self._keeping([place != part for place in range(len(self.units))])
            versions = {TREATMENT: self.skill, SWAPPED: without}
            self._paired_plans[part] = self._stages.plan(versions, self.tasks, 1)
        doing = "Screening some tasks again"
        if part is not None:
            doing = f"Confirming {name_of(self.units[part])}"
        return self._stages.pairs(self._paired_plans[part], self.ids(tasks), doing)

    def _keeping(self, kept: Sequence[bool]) -> Skill:
        """Return the skill with placebo text in place of each section and file that is not kept."""
        key = tuple(kept)
        if key not in self._versions:
            base = self._stages.base.experiment
            facts = self._runner.hosts.facts(base.setup.model)
            tokenizer = base.twin.tokenizer if base.twin else None
            # Another tokenizer would give other prose, and so new trials to pay for.
            if tokenizer not in (TOKENIZER, facts.tokenizer):
                fix = "check that its server is running, then run the same command again"
                raise InputError(f"the tokenizer of {tokenizer} does not answer; {fix}")
            units = list(zip(self.units, kept, strict=True))
            twins = base.skills_of(PLACEBO)[0].files
            # A section that is swapped gives way to as much as the agent would have read of it.
            texts = [
                (unit.text if keep else self._as_loaded(unit), keep)
                for unit, keep in units
                if isinstance(unit, Section)
            ]
            self._versions[key] = partly_swapped(
                self.skill,
                texts,
                {unit: twins[unit] for unit, keep in units if isinstance(unit, str) and not keep},
                count_tokens if tokenizer == TOKENIZER else facts.count,
            )
        return self._versions[key][0]

    def _as_loaded(self, section: Section) -> str:
        if section.line not in self._loaded:
            base = self._stages.base.experiment
            alone = replace(self.skill, body=section.text)
            self._loaded[section.line] = loaded_body(alone, base.arms[TREATMENT].payload, base)
        return self._loaded[section.line]

    def _files_read(self) -> list[str]:
        """Return the files that the screen's trials read most, of those that have a twin."""
        texts = self._stages.base.experiment.skills_of(PLACEBO)[0].resources
        paths = [path for path in self.skill.resources if path in texts]
        files = FileReads(self.skill)
        reads: Counter[str] = Counter()
        for trial in self._stages.trials:
            if paths and trial.arm == TREATMENT and trial.id:
                transcript = get_transcript(self._runner.db, trial.id)
                reads.update(path for path in paths if files.was_read(path, transcript))
        return sorted(sorted(reads, key=lambda path: (-reads[path], path))[:MOST_FILES])
