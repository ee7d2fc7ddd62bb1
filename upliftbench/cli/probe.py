"""`upliftbench probe`: what a package costs, what is wrong with its shape, and how it behaves."""

import functools
import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from upliftbench.cli import EXIT_GATE_FAILED
from upliftbench.cli.options import (
    CommaList,
    Command,
    Output,
    card_output,
    dry_run_option,
    emit,
    say,
    yes_option,
)
from upliftbench.cli.run_options import given_options, run_flags, typed
from upliftbench.probes.gate import fails, gates_new_findings, unchecked
from upliftbench.probes.tier0 import (
    STATIC_PROBES,
    StaticOptions,
    installed_card,
    model_probes,
    static_card,
)
from upliftbench.skills.git import place_in_checkout
from upliftbench.skills.read import names_a_file
from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.options import AGENT, MODEL, PACE
from upliftbench.spec.protocol import DEFAULT_BUDGET
from upliftbench.spec.tier0 import GATES

if TYPE_CHECKING:
    from upliftbench.probes.behaviour.suite import Suite


def _names(values: Sequence[str]) -> tuple[str, ...]:
    return tuple(",".join(values).lower().replace(",", " ").split())


class _Gates(CommaList):
    choices = GATES


def static_options(command: Command) -> Command:
    """Add the static probes' flags, which the command receives as `static` and `fail_on`."""

    @click.option(
        "--only", multiple=True, metavar="A,B", help=f"Only these, such as {STATIC_PROBES[0]}."
    )
    @click.option(
        "--budget",
        type=click.IntRange(min=1),
        metavar="TOKENS",
        help=f"The most that an agent should have to read of one skill ({DEFAULT_BUDGET}).",
    )
    @click.option(
        "--fail-on",
        type=_Gates(GATES),
        default=(),
        metavar=f"[{'|'.join(GATES)}]",
        help="Exit 1 on a finding at least this severe. With new-, only findings that the change "
        "brings count. Exit 2 if something could not be checked.",
    )
    @click.option(
        "--ignore",
        multiple=True,
        metavar="RULE[:PLACE]",
        help="Turn a rule off: everywhere, or for one skill or glob. Repeatable.",
    )
    @click.option("--exclude", multiple=True, metavar="GLOB", help="Leave these out. Repeatable.")
    @functools.wraps(command)
    def with_static(*args: Any, **values: Any) -> Any:
        static = StaticOptions(
            only=_names(values.pop("only")),
            budget=values.pop("budget"),
            ignore_rules=values.pop("ignore"),
            exclude=values.pop("exclude"),
        )
        return command(*args, static=static, **values)

    return with_static


def _print_plans(suite: "Suite", output: Output) -> None:
    from upliftbench.render.estimate import plan_lines

    estimates = suite.batch.estimates
    if output.format == "json":
        plans = {name: estimate.model_dump() for name, estimate in estimates.items()}
        click.echo(json.dumps({"probes": plans, "undrafted": suite.undrafted}, indent=2))
        return
    click.echo("\n".join(plan_lines(estimates)))
    if suite.undrafted:
        click.echo(f"A model first drafts {suite.undrafted} requests, in a few short calls.")


def _output(command: Command) -> Command:
    return card_output(command, "sarif")


def _folder(path: Path) -> str:
    """Return the folder from the top of the repository, as code scanning wants it."""
    folder = path.parent if names_a_file(path) else path
    return place_in_checkout(folder) or Path(os.path.relpath(folder)).as_posix()


def _gate(card: Card, fail_on: tuple[str, ...], path: Path, static: StaticOptions) -> int:
    if fails(card, fail_on):
        return EXIT_GATE_FAILED
    if reason := next(unchecked(card, fail_on, path, static), None):
        raise InputError(f"cannot gate: {reason}")
    return 0


def _probe_installed(static: StaticOptions, fail_on: tuple[str, ...], output: Output) -> int:
    for name in ("path", "against", "model", "save", "only", "exclude", "budget", "dry_run"):
        if typed(name):
            flag = "PATH" if name == "path" else f"--{name.replace('_', '-')}"
            raise InputError(f"--installed reads the agents' own folders; leave out {flag}")
    card = installed_card(static.ignore_rules)
    emit(card, replace(output, save=None))
    if fails(card, fail_on):
        return EXIT_GATE_FAILED
    if gates_new_findings(fail_on):
        fix = "give --fail-on error or warning, or --fail-on= for no gate"
        raise InputError(f"cannot gate: installed skills have no earlier revision; {fix}")
    return 0


@click.command("probe")
@click.argument("path", type=click.Path(path_type=Path), default=".")
@static_options
@click.option("--against", metavar="REF", help="Lead with what changed since this git revision.")
@click.option(
    "--installed",
    is_flag=True,
    help="In place of PATH, probe the skills and plugins installed for your agents.",
)
@_output
@click.option(
    "--triggers",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Queries that should and should not load the skill. By default, a model drafts them.",
)
@click.option(
    "--taskset",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The task set that drafted requests are kept with. By default, the skill's own.",
)
@run_flags(
    MODEL,
    AGENT,
    PACE,
    "select",
    "variant",
    "repeats",
    "judge",
    "judge_base_url",
    "max_output_tokens",
)
@dry_run_option
@yes_option
def command(
    path: Path,
    static: StaticOptions,
    fail_on: tuple[str, ...],
    against: str | None,
    installed: bool,
    output: Output,
    triggers: Path | None,
    taskset: Path | None,
    dry_run: bool,
    yes: bool,
    **flags: Any,
) -> int:
    """Count the tokens and check the shape of a skill, plugin, repository or AGENTS.md. Free.

    With --model, also probe triggers, constraints, injection and negative transfer. For
    --fail-on, a flagged probe is a warning.

    \b
    Examples:
      upliftbench probe . --against main --fail-on new-warning
      upliftbench probe --installed
      upliftbench probe skills/release-notes --model local:3B --only trigger-precision
    """
    if installed:
        return _probe_installed(static, fail_on, output)
    # A model in a variable or upliftbench.yaml must not make a free command cost money.
    names = model_probes(static.only, has_model=typed("model"))
    if not names and any(map(typed, ("triggers", "variant", "dry_run"))):
        raise InputError(
            "--triggers, --variant and --dry-run are for the probes that need a --model"
        )
    # With the gate in upliftbench.yaml, a free card is still printed before it is refused.
    if gates_new_findings(fail_on) and not against and (names or typed("fail_on")):
        raise InputError(f"fail-on {','.join(fail_on)} judges a change, so it needs --against REF")
    static = replace(static, against=against, run_scripts=not dry_run)
    card = static_card(path, static, say)
    where: dict[str, Any] = {"folder": _folder(path)} if output.format == "sarif" else {}
    if names:
        from upliftbench.cli.running import open_runner
        from upliftbench.probes.behaviour.suite import Suite

        if taskset and typed("taskset") and not taskset.exists():
            raise InputError.at(taskset, None, "does not exist; give --taskset a folder")
        if not typed("variant"):  # in upliftbench.yaml, it is meant for `run`
            del flags["variant"]
        with open_runner(given_options({**flags, "exclude": static.exclude}), yes) as runner:
            suite = Suite(runner, path, card, names, triggers, taskset)
            if dry_run:
                _print_plans(suite, output)
                return 0
            try:
                card = suite.run()
            except IncompleteRunError as error:
                if error.card:
                    emit(error.card, output, **where)
                raise
    emit(card, output, **where)
    return _gate(card, fail_on, path, static)
