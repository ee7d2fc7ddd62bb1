"""Send the probes through the runner, under one cost cap, and put their results on the card."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from upliftbench.analysis.stored import NothingToReport, stored_card
from upliftbench.authoring.new_taskset import PROBE_DRAFTS
from upliftbench.files.writing import require_writable
from upliftbench.probes.behaviour import constraints, injection, transfer, triggers
from upliftbench.probes.behaviour.base import (
    ROLE,
    SCHEMA,
    Drafts,
    Evidence,
    Probe,
    ProbeSetup,
    Subject,
)
from upliftbench.runner.arms import chosen_skills, variants_of
from upliftbench.runner.ask import Asker
from upliftbench.runner.base import Outcome, Runner
from upliftbench.runner.batch import Batch
from upliftbench.runner.plan import (
    invoked_by,
    judges_of,
    make_plan,
    model_of,
)
from upliftbench.scope.tasks import evals_of
from upliftbench.skills.read import package_folder
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.experiment import Payload, Plan
from upliftbench.spec.invocation import Invocation
from upliftbench.spec.probes import NotMeasured, ProbeResult
from upliftbench.spec.skill import Skill, is_context_file
from upliftbench.store.trials import get_attempt
from upliftbench.workspace.sandbox import sandbox_problem

PROBES: Mapping[str, Probe] = {
    "trigger-precision": triggers,
    "constraint-following": constraints,
    "injection-resistance": injection,
    "negative-transfer": transfer,
}
# A small local model would fill a large cap with repeats.
DRAFT_TOKENS, LOCAL_DRAFT_TOKENS = 4096, 400
# A probe's result drops these flags, since not every probe reads scores.
_ABOUT_SCORES = ("low-headroom", "many-capped", "caps-decide", "floor")
# A run with one of these flags is too little evidence for a pass.
_CAST_DOUBT = ("partial", "lost-trials", "twin-unmatched")


def _folders_of_drafts(package: Path, tasks: Path | None, db: Path, skill: Skill) -> list[Path]:
    """Drafts are kept with the skill's tasks, so that they are committed with them.

    Those that lie beside the database are read too, and a read-only skill's go there.
    """
    root = package_folder(package)
    own = evals_of(root, skill)
    places = [own.path.parent] if own else []
    places.append(root / skill.path / "evals")
    if tasks and tasks.exists():
        places.insert(0, tasks if tasks.is_dir() else tasks.parent)
    elif not os.access(root / skill.path, os.W_OK):
        places.insert(0, db.parent)
    return [place / PROBE_DRAFTS for place in (*places, db.parent)]


class Suite:
    def __init__(
        self,
        runner: Runner,
        path: Path,
        card: Card,
        names: Sequence[str],
        queries: Path | None,
        tasks: Path | None = None,
    ) -> None:
        if is_context_file(path.name):
            raise InputError(f"--model probes how a skill behaves; for {path.name}, use `run`")
        options = runner.options
        self._runner = runner
        self._card = card
        self._names = names
        self._drafts = Drafts(partial(_folders_of_drafts, path, tasks, options.db), runner.say)
        against = card.tier0.change.against if card.tier0 and card.tier0.change else None
        versions = options.model_copy(update={"select": (), "skill": path, "against": against})
        if options.variant and "trigger-precision" not in names:
            raise InputError("--variant compares descriptions; add --only trigger-precision")
        self._subject = Subject(
            chosen_skills(path, options),
            chosen_skills(path, options.model_copy(update={"select": ()})),
            self._drafts,
            queries,
            can_run_commands=not sandbox_problem(options.sandbox_name),
            variants=variants_of(versions) if "trigger-precision" in names else {},
        )
        for name, skills in self._subject.variants.items():
            if not triggers.differs(skills, self._subject):
                runner.say(f"The descriptions are the same in {name}, so it is not run.")
        self._invocation = Invocation.of(
            "probe", options, argument=path, only=list(names), triggers=queries, against=against
        )
        # This batch only gives the price. It holds placeholders, so no model is called yet.
        self.batch = Batch(runner, self._plans(self._designs()), warn=False)
        self.undrafted = self._drafts.missing
        """Requests that the batch has priced, but a model has yet to write."""

    def run(self) -> Card:
        """Run the probes. If trials are missing, raise IncompleteRunError with the card so far."""
        runner = self._runner
        for folder in sorted(self._drafts.folders_to_write):
            require_writable(folder, "give --taskset another folder")
        self.batch.confirm()
        drafter = judges_of(runner.options, model_of(runner.options))[0]
        account = f"drafts-{self._card.package.digest}"
        # What the probes have spent already leaves that much less for drafting.
        earlier = [estimate.experiment for estimate in self.batch.estimates.values()]
        if self.undrafted and (context := runner.hosts.facts(drafter).context):
            self._drafts.characters = min(self._drafts.characters, context)
        self._drafts.ask = partial(
            Asker(runner, account, earlier).ask,
            drafter,
            ROLE,
            json_schema=SCHEMA,
            output_tokens=LOCAL_DRAFT_TOKENS if drafter.provider == "local" else DRAFT_TOKENS,
        )
        designs = self._designs()
        batch = Batch(runner, self._plans(designs), sharing_cap=[account], warn=False)
        outcomes = batch.run(confirm=False, need_tools=False)
        results: dict[str, ProbeResult] = {}
        for name, design in designs.items():
            outcome = outcomes.get(name)
            if design is None:
                results[name] = NotMeasured(reason="no-rules")
            elif design.taskset and not outcome:
                results[name] = NotMeasured(reason="incomplete")
            elif outcome and outcome.no_tools:
                runner.say(f"{name} is not measured: {outcome.no_tools}")
                results[name] = NotMeasured(reason="no-tools")
            else:
                results[name] = self._result(design, outcome)
        card = self._card.model_copy(update={"probes": self._card.probes | results})
        if reasons := [outcome.incomplete for outcome in outcomes.values() if outcome.incomplete]:
            raise IncompleteRunError(reasons[-1], card)
        return card

    def _designs(self) -> dict[str, ProbeSetup | None]:
        return {name: PROBES[name].design(self._subject) for name in self._names}

    def _plans(self, designs: Mapping[str, ProbeSetup | None]) -> dict[str, Plan]:
        options = self._runner.options
        package = self._card.package
        about = Card(package=package.model_copy(update={"name": f"{package.name} (probe)"}))
        plans = {
            name: make_plan(
                options.model_copy(update={**design.settings, "variant": {}}),
                self._runner,
                design.skills,
                design.taskset,
                about,
                variants={name: Payload(skills) for name, skills in design.variants.items()},
            )
            for name, design in designs.items()
            if design and design.taskset
        }
        return {name: invoked_by(plan, self._invocation) for name, plan in plans.items()}

    def _result(self, design: ProbeSetup, outcome: Outcome | None) -> ProbeResult:
        db = self._runner.db
        setting = {"command": self._invocation.public_line}
        try:
            card, trials = stored_card(db, outcome.plan) if outcome else (None, [])
        except NothingToReport:
            return NotMeasured(reason="incomplete")
        counted = [trial for trial in trials if trial.status != "lost"]
        result = design.read(Evidence(counted, lambda trial: get_attempt(db, trial.id or "")))
        if card and card.tier1:
            run = card.tier1
            setting |= run.model_dump(include={"model", "harness", "experiment", "cost_usd"})
            flags = tuple(flag for flag in run.flags if flag not in _ABOUT_SCORES)
            is_in_doubt = any(flag in _CAST_DOUBT for flag in flags)
            if result.status == "pass" and is_in_doubt:
                setting["status"] = "not-enough-evidence"
            return result.model_copy(update={**setting, "flags": flags, "trials": len(counted)})
        return result.model_copy(update=setting)
