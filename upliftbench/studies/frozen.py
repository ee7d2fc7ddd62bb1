"""harness/: a study's frozen tasks and settings. Every cohort runs under the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from upliftbench.authoring.new_taskset import NewTaskSet, write_taskset
from upliftbench.files.documents import read_document
from upliftbench.render.plain import counted
from upliftbench.runner.plan import model_of
from upliftbench.runner.wording import changed_texts, texts_met
from upliftbench.spec.base import Value, content_hash
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Experiment
from upliftbench.spec.model import public_model
from upliftbench.spec.options import (
    AGENT,
    CAPS,
    JUDGES,
    MODEL,
    RunOptions,
    checked_options,
    options_in,
)
from upliftbench.spec.protocol import NO_SANDBOX
from upliftbench.spec.tasks import Examples, LoadedTaskSet, TaskSet
from upliftbench.spec.tree import Tree, tree_digest
from upliftbench.tasks.lock import lock_of
from upliftbench.tasks.read import find_taskset, read_taskset
from upliftbench.workspace.trees import write_tree

SETTINGS_FILE = "study.json"
SMALL_TIER, SMALL_REPEATS = "small", 10
FROZEN_OPTIONS = tuple(
    name
    for name in options_in(MODEL, AGENT, CAPS, JUDGES, "select", "exclude", "split")
    if name not in ("model", "base_url", "judge_base_url", "use_login")
)
_FIX = "leave it as it was, or start another study with --out DIR"

Repeats = Mapping[str, int]
"""The repeats of each tier. The empty name stands for every tier that is not named."""


class Tier(Value):
    model: str
    repeats: int
    identity: str = Field(description="A hash of the model and its address, which may be private.")


class Settings(Value):
    format: Literal[1]
    tasks: str = Field(description="A hash of the tasks, their files and their graders.")
    tiers: dict[str, Tier]
    options: dict[str, Any]
    wording: dict[str, str] = Field({}, description="Our texts that were past their first version.")


@dataclass(frozen=True)
class FrozenStudy:
    """A study's settings and tasks. `tiers` holds the options that each tier runs with."""

    settings: Settings
    taskset: LoadedTaskSet
    tiers: Mapping[str, RunOptions]


def _tasks_hash(taskset: LoadedTaskSet) -> str:
    lock = lock_of(taskset)
    return content_hash([lock.graders, lock.tasks])


def _chosen(repeats: Repeats, usual: Repeats) -> Repeats:
    if unknown := repeats.keys() - {"", *usual}:
        raise InputError(f'--repeats names the size "{min(unknown)}"; use {", ".join(usual)}')
    return {tier: repeats.get(tier, repeats.get("", count)) for tier, count in usual.items()}


def _tier_options(
    options: RunOptions, models: Mapping[str, str], repeats: Mapping[str, int]
) -> dict[str, RunOptions]:
    if options.price and len(models) > 1:
        raise InputError(
            "--price is for one model; leave it out, and use models with listed prices"
        )
    for tier, model in models.items():
        if model.lower().endswith("latest"):
            raise InputError(f"{tier}={model} can change between cohorts; name a fixed version")
    given = options.model_dump(exclude_defaults=True)
    return {
        tier: checked_options({**given, "model": model, "repeats": repeats[tier]})
        for tier, model in models.items()
    }


def _settings(taskset: LoadedTaskSet, tiers: Mapping[str, RunOptions]) -> Settings:
    shared = next(iter(tiers.values()))
    return Settings(
        format=1,
        tasks=_tasks_hash(taskset),
        tiers={
            name: Tier(
                model=public_model(options.model or ""),
                repeats=options.repeats,
                identity=content_hash(model_of(options).identity)[:16],
            )
            for name, options in tiers.items()
        },
        options=shared.model_dump(mode="json", include={*FROZEN_OPTIONS}, exclude_defaults=True),
        wording=changed_texts(shared.harness),
    )


def new_study(options: RunOptions, models: Mapping[str, str], repeats: Repeats) -> FrozenStudy:
    if not (options.taskset and models):
        raise InputError("a new study needs --taskset PATH and --model SIZE=MODEL")
    taskset = read_taskset(options.taskset)
    # It is written out, so that a later release's default cannot change it.
    options = options.model_copy(update={"max_reasoning_tokens": options.reasoning_tokens})
    usual = {tier: SMALL_REPEATS if tier == SMALL_TIER else options.repeats for tier in models}
    tiers = _tier_options(options, models, _chosen(repeats, usual))
    return FrozenStudy(_settings(taskset, tiers), taskset, tiers)


def stored_study(
    folder: Path, options: RunOptions, models: Mapping[str, str], repeats: Repeats
) -> FrozenStudy:
    """Read a frozen study. Options that are given must agree with it; the rest come from it."""
    stored = read_document(folder / SETTINGS_FILE).validate(Settings)
    unconfined = stored.options.get("no_sandbox") or stored.options.get("sandbox") == NO_SANDBOX
    if unconfined and options.sandbox_name != NO_SANDBOX:
        raise InputError(f"{folder}: this study runs without a sandbox; allow it with --no-sandbox")
    taskset = read_taskset(folder, with_key_files=True)
    others = [read_taskset(options.taskset)] if options.taskset else []
    if any(_tasks_hash(tasks) != stored.tasks for tasks in (taskset, *others)):
        raise InputError(f"{folder}: the tasks or graders differ from the study's; {_FIX}")
    frozen = {name: value for name, value in stored.options.items() if name in FROZEN_OPTIONS}
    merged = checked_options(frozen | options.model_dump(exclude_defaults=True))
    if unknown := models.keys() - stored.tiers.keys():
        raise InputError(f'{folder}: the study has no size "{min(unknown)}"; {_FIX}')
    tiers = _tier_options(
        merged,
        {name: models.get(name, tier.model) for name, tier in stored.tiers.items()},
        _chosen(repeats, {name: tier.repeats for name, tier in stored.tiers.items()}),
    )
    _refuse_changes(folder, stored, _settings(taskset, tiers))
    return FrozenStudy(stored, taskset, tiers)


def _refuse_changes(folder: Path, stored: Settings, asked: Settings) -> None:
    for name in FROZEN_OPTIONS:
        was = stored.options.get(name)
        if was != asked.options.get(name):
            flag = name.replace("_", "-")
            value = "not given" if was is None else was
            raise InputError(f"{folder}: --{flag} was {value} in this study; {_FIX}")
    for name, tier in stored.tiers.items():
        if (tier.identity, tier.repeats) != (asked.tiers[name].identity, asked.tiers[name].repeats):
            repeats = counted(tier.repeats, "repeat")
            was = f"{tier.model} with {repeats}, at the same --base-url as before"
            raise InputError(f"{folder}: the {name} model is {was}; {_FIX}")


def require_same_terms(folder: Path, stored: Settings, experiment: Experiment) -> None:
    """Refuse a cohort that would meet other caps or prompts than the earlier cohorts met."""
    fix = "start another study with --out DIR"
    if "max_reasoning_tokens" not in stored.options and not experiment.setup.has_shared_cap:
        raise InputError(f"{folder}: this study had one cap for reasoning and answer; {fix}")
    today = changed_texts(experiment.setup.harness)
    if any(today.get(name) != stored.wording.get(name) for name in texts_met(experiment)):
        raise InputError(f"{folder}: our prompts have changed since this study began; {fix}")


def write_study(study: FrozenStudy, source: str | Path, folder: Path) -> None:
    """Freeze the study's tasks and settings in `folder`. `source` is its original task set."""
    root = find_taskset(source).parent
    tasks = []
    folders: dict[str, Tree] = {}
    for loaded in study.taskset.tasks:
        fixture = None
        if loaded.task.fixture or loaded.task.files:
            fixture = f"start/{tree_digest(loaded.fixture)[:12]}"
            folders[fixture] = loaded.fixture
        for path, tree in loaded.files.items():
            if Path(path).is_absolute() or ".." in Path(path).parts:
                raise InputError(f'task "{loaded.task.id}" names {path}; move it into {root}')
            inner = Path(path).parent if (root / path).is_file() else Path(path)
            folders["."] = {
                **folders.get(".", {}),
                **{(inner / name).as_posix(): file for name, file in tree.items()},
            }
        kept: dict[str, object] = {
            "fixture": fixture,
            "files": {},
            "exclude": (),
            "examples": Examples(),
        }
        tasks.append(loaded.task.model_copy(update=kept))
    ran = study.taskset
    taskset = TaskSet(
        name=ran.name, version=ran.version, generated=ran.generated, tasks=tuple(tasks)
    )
    write_tree(folders.pop(".", {}), folder)
    write_taskset(
        NewTaskSet(taskset, folders, ("Frozen by `upliftbench study`. Do not edit.",)), folder
    )
    (folder / SETTINGS_FILE).write_text(study.settings.model_dump_json(indent=2) + "\n", "utf-8")
