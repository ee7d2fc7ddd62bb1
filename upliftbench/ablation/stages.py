"""Run an ablation. Each stage is a small plan, chosen from the stored trials of those before it.

So the same command makes the same plans again, and pays only from where it had stopped.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from upliftbench.ablation.trim import shorter, write_skill
from upliftbench.analysis.pairing import points
from upliftbench.analysis.stored import stored_card, stored_results
from upliftbench.placebo.twin import FileCount, partly_swapped
from upliftbench.planning import plan_for
from upliftbench.render.plain import one_line
from upliftbench.runner.batch import Batch, Runner
from upliftbench.runner.plan import invoked_by
from upliftbench.runner.wording import with_wording
from upliftbench.scope import Request
from upliftbench.skills.sections import Section, sections_of
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.ablation import Ablation, SectionEffect, SectionStatus, Trim
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Arm, Experiment, Payload, Plan, blocks
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.options import MAX_TRIALS
from upliftbench.spec.protocol import MAX_LOST_SHARE, PLACEBO, TOKENIZER, TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTask
from upliftbench.spec.tier1 import Edit, Flag
from upliftbench.spec.tree import text_of
from upliftbench.stats.ablation import (
    SMALLEST_CHANGE,
    ablate,
    least_trials,
    screen_repeats,
    tasks_to_search,
)
from upliftbench.stats.bootstrap import Floats
from upliftbench.store.ledger import spending
from upliftbench.store.plans import TAKES_TOOLS, freeze, get_fact, put_fact
from upliftbench.store.trials import get_transcript

TRIALS_A_TASK = 20
LEAST_DEFAULT_TRIALS = 600
MOST_FILES = 6
SWAPPED = "swapped"
ORIGINAL = "original"
_STATUS: dict[int, SectionStatus] = {1: "needed", -1: "harmful", 0: "not-seen"}
# The screen's other flags are about its verdict, which an ablation does not report.
_FLAGS = ("body-only", "no-sandbox", "many-capped", "generated-tasks", "judge-uncalibrated")


class WouldSpend(Exception):
    """A dry run ends here, with the most that is left to pay."""

    def __init__(self, estimate: Estimate) -> None:
        self.estimate = estimate


class Ablator:
    def __init__(
        self,
        runner: Runner,
        request: Request,
        budget: int | None,
        *,
        trims: bool,
        dry_run: bool = False,
    ) -> None:
        self._runner = runner
        self._dry_run = dry_run
        self._may_spend = False
        options = runner.options
        alone = options.model_copy(update={"arms": (TREATMENT,)})
        everything = plan_for(runner, request, alone)
        skills = everything.experiment.skills_of(TREATMENT)
        tasks = everything.experiment.tasks
        if len(skills) != 1:
            raise InputError(f"{options.skill} has {len(skills)} skills; choose one with --select")
        self.skill = skills[0]
        self.sections = sections_of(skills[0])
        if not self.sections:
            raise InputError(f"{self.skill.name} has no instructions to ablate; write some first")
        held_out = [one for one in tasks.values() if one.task.split == "held-out"]
        self._held_out = held_out if len(held_out) < len(tasks) else []
        screen = {"arms": (PLACEBO, TREATMENT), "split": "dev" if self._held_out else None}
        # The set that upliftbench.yaml names may be another skill's, and the file names it again.
        as_typed = options.model_copy(update={"taskset": None}) if request.configured else options
        base = plan_for(runner, request, options.model_copy(update=screen))
        self._base = invoked_by(base, Invocation.of("ablation", as_typed, trials=budget))
        self._tasks = self._base.experiment.taskset.tasks
        count = len(self._tasks)
        self._budget = budget or max(LEAST_DEFAULT_TRIALS, TRIALS_A_TASK * count)
        if not least_trials(count) <= self._budget <= MAX_TRIALS:
            limits = f"from {least_trials(count):,} to {MAX_TRIALS:,}"
            raise InputError(f"--trials is {self._budget:,}; on {count:,} tasks, give {limits}")
        self._trim_trials = 0
        if trims:
            self._trim_trials = 2 * options.repeats * len(self._held_out or self._tasks)
        self._files: list[str] = []
        self._arms: dict[tuple[bool, ...], tuple[Skill, FileCount]] = {}
        self._results: dict[str, list[TrialResult]] = {}
        self._announced: set[str] = set()

    def run(self) -> Ablation:
        self._base = self._on_its_server(self._base)
        db = self._runner.db
        base = self._base.experiment
        tasks = self._tasks
        screen = self._plan(base.arms, tasks, screen_repeats(len(tasks), self._budget))
        whole, none = self._scores(screen, "Screening the tasks", TREATMENT, PLACEBO)
        gains = whole - none
        pairs = (~np.isnan(gains)).sum(axis=1)
        change = np.nansum(gains, axis=1) / np.maximum(pairs, 1)
        self._files = self._files_read(self._results[base.id])
        units = [(one.heading, self.skill.main_name, one.line, one.text) for one in self.sections]
        units += [(path, path, 1, text_of(self.skill.files[path]) or "") for path in self._files]
        run = stored_card(db, freeze(db, screen))[0].tier1
        assert run and base.twin
        unfit: Literal["floor", "not-activated"] | None = None
        if run.verdict == "not-activated":
            unfit = "not-activated"
            change = np.zeros_like(change)
        elif run.is_at_floor:
            unfit = "floor"
        findings = ablate(len(units), change, self, self._budget)
        searched = tasks_to_search(len(units), change, self._budget)
        open_tasks = np.flatnonzero((np.abs(change) >= SMALLEST_CHANGE) | (pairs == 0))
        trials = [trial for results in self._results.values() for trial in results]
        counts = [count for _, count in self._arms.values()]
        raised: dict[Flag, bool] = {
            "model-changed": len({trial.model for trial in trials if trial.model}) > 1,
            "twin-unmatched": not (base.twin.matched and all(one.matched for one in counts)),
        }
        flags = [flag for flag in run.flags if flag in _FLAGS]
        flags += [flag for flag, is_raised in raised.items() if is_raised]
        gaps = [base.twin.worst_gap_pct, *(count.gap_pct for count in counts)]
        return Ablation(
            skill=self.skill.name,
            skill_digest=self.skill.digest,
            model=run.model,
            harness=base.setup.harness,
            taskset=base.taskset.name,
            n_tasks=len(tasks),
            changed_tasks=int((np.abs(change) >= SMALLEST_CHANGE).sum()),
            uplift_pp=run.uplift_pp,
            trials=len(trials),
            prompts=2 + len(self._arms),
            worst_gap_pct=round(max(gaps), 2),
            lost_tasks=tuple(sorted({trial.task for trial in trials if trial.status == "lost"})),
            unsearched_tasks=tuple(tasks[n].task.id for n in open_tasks if n not in searched),
            unfit=None if any(found.sign for found in findings) else unfit,
            cost_usd=None if run.cost_usd is None else self.spent,
            flags=tuple(flags),
            command=self._base.config.invocation.public_line or "",
            sections=tuple(
                SectionEffect(
                    heading=heading,
                    file=file,
                    line=line,
                    tokens=count_tokens(text),
                    status=_STATUS[found.sign],
                    effect_pp=points(found.effect),
                    tasks=tuple(tasks[index].task.id for index in found.tasks),
                    undecided=found.undecided,
                )
                for (heading, file, line, text), found in zip(units, findings, strict=True)
            ),
        )

    @property
    def spent(self) -> float:
        return round(sum(spending(self._runner.db, name).usd for name in self._results), 6)

    def trim(self, found: Ablation, folder: Path) -> Trim | None:
        """Write the shorter skill, and test it. Return None if there is nothing to take out."""
        db = self._runner.db
        options = self._runner.options
        short = shorter(self.skill, self.sections, found.sections, options)
        if not short:
            return None
        if not self._dry_run:
            write_skill(short.to_ship, folder)
            self._runner.say(f"Wrote the trimmed skill to {folder}")
        skills = {TREATMENT: short.to_test, ORIGINAL: self.skill}
        plan = self._plan(_arms(skills), self._held_out or self._tasks, options.repeats)
        edit = Edit(against=ORIGINAL, margin_pp=options.margin)
        plan = replace(plan, config=plan.config.model_copy(update={"edit": edit}))
        self._budget = 0
        self._scores(plan, "Testing the trimmed skill against the original")
        card, trials = stored_card(db, freeze(db, plan))
        if not (card.tier1 and card.tier1.edit):
            raise IncompleteRunError(
                "no task has a trial of both the trimmed skill and the original"
            )
        test = card.tier1.edit
        return Trim(
            tokens_before=count_tokens(self.skill.body),
            tokens_after=count_tokens(short.to_test.body),
            change_pp=test.difference_pp,
            ci95=test.ci95_these_tasks,
            verdict=test.verdict,
            test=test,
            trials=len(trials),
            held_out=bool(self._held_out),
            removed=short.removed,
            moved=short.moved,
            moved_to=short.moved_to,
            could_read="body-only" not in card.tier1.flags,
        )

    def masked(self, kept: Sequence[bool], tasks: Sequence[int], repeats: int) -> Floats:
        """Score the skill with only the parts that are `kept`.

        Each such version is a plan of its own, so that its trials follow each other and share a
        cached prefix.
        """
        chosen = [self._tasks[index] for index in tasks]
        plan = self._plan(_arms({SWAPPED: self._keeping(kept)}), chosen, repeats)
        return self._scores(plan, f"Searching, with version {len(self._arms)}", SWAPPED)[0]

    def paired(self, part: int, tasks: Sequence[int], repeats: int) -> Floats:
        names = [*map(_section_name, self.sections), *map(one_line, self._files)]
        without = self._keeping([index != part for index in range(len(names))])
        arms = _arms({TREATMENT: self.skill, SWAPPED: without})
        plan = self._plan(arms, [self._tasks[index] for index in tasks], repeats)
        whole, swapped = self._scores(plan, f"Confirming {names[part]}", *arms)
        return whole - swapped

    def _keeping(self, kept: Sequence[bool]) -> Skill:
        """Return the skill with placebo text in place of each section and file that is not kept."""
        key = tuple(kept)
        if key not in self._arms:
            base = self._base.experiment
            facts = self._runner.hosts.facts(base.setup.model)
            tokenizer = base.twin.tokenizer if base.twin else None
            # Another tokenizer would give other prose, and so new trials to pay for.
            if tokenizer not in (TOKENIZER, facts.tokenizer):
                fix = "check that its server is running, then run the same command again"
                raise InputError(f"the tokenizer of {tokenizer} does not answer; {fix}")
            texts = [(one.text, keep) for one, keep in zip(self.sections, kept, strict=False)]
            files = zip(self._files, kept[len(texts) :], strict=True)
            self._arms[key] = partly_swapped(
                self.skill,
                texts,
                {path: base.skills_of(PLACEBO)[0].files[path] for path, keep in files if not keep},
                count_tokens if tokenizer == TOKENIZER else facts.count,
            )
        return self._arms[key][0]

    def _files_read(self, screened: Sequence[TrialResult]) -> list[str]:
        texts = self._base.experiment.skills_of(PLACEBO)[0].resources
        if not texts:
            return []
        reads: Counter[str] = Counter()
        for trial in screened:
            if trial.arm == TREATMENT and trial.id:
                messages = get_transcript(self._runner.db, trial.id).messages
                asked = " ".join(call.arguments for one in messages for call in one.tool_calls)
                reads.update(path for path in texts if path in asked)
        return sorted(path for path, _ in reads.most_common(MOST_FILES))

    def _plan(self, arms: Mapping[str, Arm], tasks: Sequence[LoadedTask], repeats: int) -> Plan:
        base = self._base.experiment
        taskset = replace(base.taskset, tasks=tuple(tasks), locked=False)
        config = self._base.config.model_copy(update={"repeats": repeats})
        return self._on_its_server(
            Plan(with_wording(Experiment(base.setup, arms, taskset)), config)
        )

    def _on_its_server(self, plan: Plan) -> Plan:
        """Return the plan for the models that answer at its addresses.

        A batch would see to this, but a stage that is done never reaches one.
        """
        servers = self._runner.servers
        return servers.as_known(plan) if self._dry_run else servers.identified(plan)

    def _scores(self, plan: Plan, doing: str, *arms: str) -> list[Floats]:
        """Run a stage unless it is done, and give the scores of each arm by task and repeat.

        A stage is done once most of its trials count. Retrying the rest would change the plans
        that were chosen from it, and so pay for them again. That holds too when a later stage
        adds repeats to the same experiment, so it runs only those.
        """
        db = self._runner.db
        experiment = plan.experiment
        repeats = plan.config.repeats
        frozen = freeze(db, plan)
        planned = len(experiment.tasks) * len(experiment.arms) * repeats
        is_screen = experiment.id == self._base.experiment.id
        earlier = self._results.get(experiment.id, ())
        repeats_done = max((trial.repeat for trial in earlier), default=0)
        if plan.config.edit:
            # Nothing is chosen from the trim's test, so its lost trials can be tried again.
            may_lose = 0.0
        elif is_screen:
            may_lose = MAX_LOST_SHARE
        else:
            may_lose = 0.5

        def is_done() -> bool:
            results = [trial for trial in stored_results(db, frozen) if trial.repeat <= repeats]
            self._results[experiment.id] = results
            lost = sum(trial.status == "lost" for trial in results)
            return len(results) == planned and lost <= may_lose * planned

        if not is_done():
            trials = (trial for block in blocks(plan) for trial in block)
            new = [trial for trial in trials if trial.repeat > repeats_done]
            batch = Batch(
                self._runner, {0: plan}, sharing_cap=[*self._results], trials=new, warn=is_screen
            )
            self._before_spending(batch.estimates[0])
            if takes_tools := get_fact(db, self._base.experiment.id, TAKES_TOOLS):
                put_fact(db, experiment.id, TAKES_TOOLS, takes_tools)
            # A section is confirmed a few trials at a time, and announced only once.
            if doing not in self._announced:
                self._announced.add(doing)
                self._runner.say(doing)
            outcome = batch.run(confirm=False)[0]
            if not is_done() or outcome.halted:
                raise IncompleteRunError(outcome.incomplete or "some trials are missing")
        rows = {task: row for row, task in enumerate(experiment.tasks)}
        tables = {arm: np.full((len(rows), repeats), np.nan) for arm in experiment.arms}
        for trial in self._results[experiment.id]:
            if trial.score is not None:
                tables[trial.arm][rows[trial.task], trial.repeat - 1] = trial.score
        return [tables[arm] for arm in arms]

    def _before_spending(self, stage: Estimate) -> None:
        """Confirm the cost once, for all the trials that may be left, at the next stage's price."""
        if self._may_spend:
            return
        total = self._budget + self._trim_trials
        done = sum(map(len, self._results.values()))
        left = stage.trials_to_run
        if self._budget:
            left = max(total - done, left)
        times = left / stage.trials_to_run if stage.trials_to_run else 1
        counts = ("input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens")
        most = stage.model_copy(
            update={
                **{name: round(getattr(stage, name) * times) for name in counts},
                "trials": done + left,
                "trials_to_run": left,
                "cost_usd": None if stage.cost_usd is None else round(stage.cost_usd * times, 6),
            }
        )
        if self._dry_run:
            raise WouldSpend(most)
        self._runner.terminal.confirm([most])
        self._may_spend = True


def _section_name(section: Section) -> str:
    title = f' "{one_line(section.heading, 60)}"' if section.heading else ""
    return f"the section{title} at line {section.line}"


def _arms(skills: Mapping[str, Skill]) -> dict[str, Arm]:
    return {name: Arm(name, Payload((skill,))) for name, skill in skills.items()}
