"""Trim a skill: decide what may go, search for a cut that holds, and write it only if one does."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from upliftbench.ablation.ablator import Ablator, Evidence
from upliftbench.ablation.shorter import Shorter, as_shipped, shorter, write_skill
from upliftbench.ablation.stages import Stages
from upliftbench.analysis.broken import most_pairs
from upliftbench.analysis.edit import Versions
from upliftbench.runner.base import Runner
from upliftbench.skills.sections import Section
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.ablation import Ablation, Fate, Trim
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.records import TrialResult
from upliftbench.spec.skill import Skill
from upliftbench.spec.tier1 import Edit, EditResult, Tier1
from upliftbench.spec.tree import text_of
from upliftbench.stats.bootstrap import Floats
from upliftbench.stats.trim import Cut, LastTest, trim, why_kept

ORIGINAL = "original"
# The search's arm has a name of its own, so that the last test can share no trial with it.
PROPOSED = "proposed"
LEAST_TRIALS = 600


def most_trials_of_the_last_test(tasks: int, repeats: int) -> int:
    chosen = most_pairs(Edit(against=ORIGINAL, margin_pp=0), [[""] * tasks], repeats)
    return 2 * (tasks * repeats + chosen)


def trim_budget(tasks: int, repeats: int) -> int:
    return max(LEAST_TRIALS, 2 * most_trials_of_the_last_test(tasks, repeats))


def lost_tasks(run: Tier1) -> list[str] | None:
    """Return None if a trim passed its last test, or else the tasks to mend, the worst first."""
    edit = run.edit
    if not (edit and edit.search and edit.verdict):
        return []
    if edit.verdict != "worse" and not edit.search.undecided:
        return None
    followed = [task.id for task in (*edit.search.broken, *edit.search.suspects)]
    return followed or [task.id for task in run.failing_tasks if task.gain_over(edit.against) < 0]


def _leads_to(text: str, path: str) -> bool:
    return path.rpartition("/")[2] in text


def _linking(skill: Skill, sections: Sequence[Section], files: Sequence[str]) -> Iterator[int]:
    """Yield the sections that name one of these files, a file that leads to it, or its folder."""
    wanted = list(files)
    for path in wanted:  # it grows as the links are followed back
        for other, file in skill.resources.items():
            if other not in wanted and _leads_to(text_of(file) or "", path):
                wanted.append(other)
        folder = path.rpartition("/")[0]
        naming = [n for n, section in enumerate(sections) if _leads_to(section.text, path)]
        if not naming and folder:
            naming = [n for n, section in enumerate(sections) if f"{folder}/" in section.text]
        yield from naming


def _procedures(sections: Sequence[Section]) -> list[list[int]]:
    """Group the sections that hold the steps of one procedure. Any other is a group of one."""
    groups: list[list[int]] = []
    for place, section in enumerate(sections):
        if not (groups and section.continues):
            groups.append([])
        groups[-1].append(place)
    return groups


class Trimmer:
    def __init__(self, runner: Runner, ablator: Ablator, stages: Stages, found: Evidence) -> None:
        self._runner = runner
        self._ablator = ablator
        self._stages = stages
        self._found = found
        self._shipped = as_shipped(ablator.skill, runner.options)
        self._edit = Edit(against=ORIGINAL, margin_pp=runner.options.margin)
        self._versions: dict[Cut, Shorter | None] = {}
        self._last: tuple[Shorter, Tier1, list[TrialResult]] | None = None
        self._fates: dict[int, Fate] = {}
        self._harmful: set[int] = set()
        self._groups = self._what_may_go()

    def _what_may_go(self) -> list[Cut]:
        """Return the groups that may be cut, and note why each other unit stays."""
        ablator, findings = self._ablator, self._found.ablated.findings
        fates = self._fates
        fates |= why_kept(findings, self._found.covers, self._found.with_skill, ablator.has_map)
        files = {n: unit for n, unit in enumerate(ablator.units) if isinstance(unit, str)}
        in_use = [path for n, path in files.items() if fates.get(n) in ("needed", "undecided")]
        for place in _linking(ablator.skill, ablator.sections, in_use):
            fates.setdefault(place, "link")
        groups = [[place] for place in files if findings[place].harms]
        may_go = []
        for group in _procedures(ablator.sections) + groups:
            if fates.keys().isdisjoint(group):
                may_go.append(frozenset(group))
                # A harmful step cannot be deleted alone, so it moves with its procedure.
                if len(group) == 1 and findings[group[0]].harms:
                    self._harmful.add(group[0])
            else:
                for place in group:
                    fates.setdefault(place, "procedure")
        return may_go

    def _shorter(self, cut: Cut) -> Shorter | None:
        if cut not in self._versions:
            ablator = self._ablator
            removed = cut & self._harmful
            self._versions[cut] = shorter(
                ablator.skill, self._shipped, ablator.units, cut - removed, removed
            )
        return self._versions[cut]

    def paired(self, cut: Cut, tasks: Sequence[int]) -> Floats:
        ablator = self._ablator
        if not (short := self._shorter(cut)):
            return np.zeros(len(tasks))
        versions = {ORIGINAL: ablator.skill, PROPOSED: short.to_test}
        plan = self._stages.plan(versions, ablator.tasks, 1)
        doing = f"Trying a body of {count_tokens(short.to_test.body):,} tokens"
        return self._stages.pairs(plan, ablator.ids(tasks), doing)

    def last_test(self, cut: Cut) -> LastTest:
        ablator = self._ablator
        if not (short := self._shorter(cut)):
            return LastTest(holds=False, lost=(), trials=0)
        versions = {TREATMENT: short.to_test, ORIGINAL: ablator.skill}
        plan = self._stages.plan(versions, ablator.all_tasks, self._runner.options.repeats)
        doing = f"Testing a body of {count_tokens(short.to_test.body):,} tokens on all the tasks"
        run, trials = self._stages.edit(plan, self._edit, doing)
        self._last = short, run, trials
        lost = lost_tasks(run)
        places = {one.task.id: place for place, one in enumerate(ablator.tasks)}
        # A held-out task that chose what to put back would be held out no longer.
        may_mend = lost and lost[0] in places
        to_mend = [places[task] for task in lost or () if may_mend and task in places]
        return LastTest(lost is None, to_mend, len(trials))

    def run(self, folder: Path, *, writes: bool) -> Ablation:
        found, stages = self._found, self._stages
        before = len(stages.trials)
        size = len(self._ablator.all_tasks), self._runner.options.repeats
        stages.most_trials = before + trim_budget(*size)
        proposed = frozenset[int]().union(*self._groups)
        update: dict[str, object] = {"no_trim": "nothing-to-cut"}
        restored: dict[int, int] = {}
        if self._shorter(proposed):
            limits = trim_budget(*size), most_trials_of_the_last_test(*size)
            cut, restored = trim(self._groups, found.change, found.ablated.leads, self, *limits)
            self._fates |= dict.fromkeys(restored, "restored")
            short = self._shorter(cut)
            if short:
                self._fates |= dict.fromkeys(short.moved, "moved")
                self._fates |= dict.fromkeys(short.removed, "removed")
                if writes:
                    write_skill(short.to_ship, folder)
                    self._runner.say(f"Wrote the trimmed skill to {folder}")
            trials = len(stages.trials) - before
            update = {
                "no_trim": None if short else "no-cut-holds",
                "trim": self._result(restored, trials, written=bool(short)),
                "trim_trials": trials,
            }
        report = found.report
        needed_by = {part: self._ablator.tasks[task].task.id for part, task in restored.items()}
        update["sections"] = tuple(
            section.model_copy(
                update={
                    "in_trim": self._fates.get(place, "kept"),
                    "restored_for": needed_by.get(place),
                }
            )
            for place, section in enumerate(report.sections)
        )
        if report.cost_usd is not None:
            update["cost_usd"] = stages.spent
        return report.model_copy(update=update)

    def _result(self, restored: Iterable[int], trials: int, *, written: bool) -> Trim | None:
        if not self._last:
            return None
        short, run, results = self._last
        test = run.edit
        assert test
        held_out = self._on_held_out_tasks(test, results)
        return Trim(
            written=written,
            tokens_before=count_tokens(self._ablator.skill.body),
            tokens_after=count_tokens(short.to_test.body),
            change_pp=test.difference_pp,
            ci95=test.ci95_these_tasks,
            verdict=test.verdict,
            test=test,
            trials=trials,
            held_out=held_out is not None,
            held_out_test=held_out,
            removed=len(short.removed),
            moved=len(short.moved),
            restored=tuple(self._found.report.sections[n].heading for n in sorted(restored)),
            moved_to=short.moved_to,
            could_read="body-only" not in run.flags,
        )

    def _on_held_out_tasks(
        self, test: EditResult, results: Sequence[TrialResult]
    ) -> EditResult | None:
        searched = {one.task.id for one in self._ablator.tasks}
        own = [trial for trial in results if trial.task not in searched and trial.stake is None]
        by_arm = {
            arm: [trial for trial in own if trial.arm == arm] for arm in (TREATMENT, ORIGINAL)
        }
        versions = Versions.of(by_arm, ORIGINAL)
        if not versions.pairs:
            return None
        broken = tuple(task for task in test.broken if task not in searched)
        verdict = "worse" if broken else versions.verdict(test.margin_pp / 100)
        return versions.result(self._edit, verdict, versions.why_no_loss_could_show, broken)
