"""Learn how long a skill is once it is loaded, so that its twin can be as long."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean

from upliftbench.harnesses.base import harness_for
from upliftbench.harnesses.placeholders import (
    NO_SHELL,
    CommandFailed,
    Surroundings,
    commands_in,
    filled_body,
    has_placeholders,
    install_plugins,
    plugin_root,
    surroundings_in,
)
from upliftbench.placebo.frontmatter import with_body
from upliftbench.skills.tokens import count_tokens
from upliftbench.spec.errors import InputError
from upliftbench.spec.experiment import Experiment, Payload
from upliftbench.spec.protocol import TREATMENT
from upliftbench.spec.skill import Skill
from upliftbench.spec.tasks import LoadedTask
from upliftbench.workspace.guard import OverBound
from upliftbench.workspace.sandbox import require_sandbox
from upliftbench.workspace.trial import SKILLS, STATE, SetupError, task_workspace

_A_HASH = "3f9a1c07be52d846" * 8
_WORDS_A_LINE = 12


def _tokens_of(output: str) -> int:
    """Count an output's tokens, with its hashes and numbers evened out since they vary by run."""
    even = re.sub(r"\b[0-9a-f]{7,128}\b", lambda found: _A_HASH[: len(found[0])], output)
    return count_tokens(re.sub(r" +\d\b|\b\d+\b", lambda found: "1" * len(found[0]), even))


def _plain_words(tokens: int) -> str:
    lines, rest = divmod(tokens, _WORDS_A_LINE + 1)
    whole_line = " ".join(["word"] * _WORDS_A_LINE) + "\n"
    return whole_line * lines + " ".join(["word"] * rest)


def _printed(
    skill: Skill, payload: Payload, loaded: LoadedTask, experiment: Experiment
) -> list[int]:
    """Run the skill's commands in one task's workspace, and count the tokens that each prints."""
    task, sandbox = loaded.task, experiment.setup.sandbox_name
    if "bash" not in task.offered_tools:
        return [count_tokens(NO_SHELL)] * commands_in(skill)
    require_sandbox(sandbox, f"{skill.name} runs commands as it loads")
    counts: list[int] = []

    def counting(run: Callable[[str], str], command: str) -> str:
        counts.append(_tokens_of(run(command)))
        return ""

    try:
        skills = experiment.payload_for(TREATMENT, task).skills or (skill,)
        with task_workspace(
            task, loaded.fixture, sandbox, threading.Event(), skills=skills
        ) as space:
            install_plugins(space, payload.plugins, skills)
            around = surroundings_in(
                space, experiment.setup.model.effort, payload.plugins, has_shell=True
            )
            assert around.run
            filled_body(skill, replace(around, run=partial(counting, around.run)))
    except SetupError as error:
        raise InputError(f'task "{task.id}": its {error}') from None
    except (CommandFailed, OverBound) as error:
        raise InputError(
            f'{skill.name} cannot load in task "{task.id}": {error}; give the task what the '
            "command needs, by `setup`, `stubs` or `network`, or end the command with `|| true`"
        ) from None
    return counts


def _mean_printed(skill: Skill, payload: Payload, experiment: Experiment) -> list[int]:
    """Return each command's tokens, averaged over the skill's tasks."""
    by_workspace: dict[str, list[int]] = {}
    rows = []
    for loaded in experiment.taskset.tasks:
        if len(payload.skills) > 1 and loaded.task.skill not in (None, *skill.aliases):
            continue
        unnamed = loaded.task.model_copy(update={"id": "", "prompt": "", "follow_ups": ()})
        key = replace(loaded, task=unnamed).visible_digest
        if key not in by_workspace:
            by_workspace[key] = _printed(skill, payload, loaded, experiment)
        rows.append(by_workspace[key])
    return [round(fmean(column)) for column in zip(*rows, strict=False)]


def loaded_body(skill: Skill, payload: Payload, experiment: Experiment) -> str:
    """Return a body that is as long as the one that the skill's agent reads, on average.

    `payload` is the arm that holds the skill.
    """
    setup = experiment.setup
    can = harness_for(setup.harness).CAPABILITIES
    is_forced = setup.activation == "forced"
    if not ((is_forced or can.fills_skills) and has_placeholders(skill)):
        return skill.body
    lengths = iter(_mean_printed(skill, payload, experiment) if commands_in(skill) else ())
    around = Surroundings(
        f"{STATE}/skills" if can.own_program and not is_forced else SKILLS,
        effort=setup.model.effort,
        run=lambda _: _plain_words(next(lengths, 0)),
        plugin_root=partial(plugin_root, SKILLS, payload.plugins),
    )
    return filled_body(skill, around)


def as_loaded(skill: Skill, payload: Payload, experiment: Experiment) -> Skill:
    body = loaded_body(skill, payload, experiment)
    return skill if body == skill.body else with_body(skill, body)
