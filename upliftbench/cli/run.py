"""`upliftbench run`: measure a skill against its placebo."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

import click

from upliftbench.analysis.gate import gate, gate_before_running
from upliftbench.analysis.sources import MAX_CARDS, Source
from upliftbench.cli.options import (
    Output,
    card_output,
    dry_run_option,
    exit_code,
    fail_on_option,
    full_option,
    gate_card,
    joined_lines,
    say,
    words_that_apply,
    yes_option,
)
from upliftbench.cli.run_options import Grouped, models_option, run_options, typed
from upliftbench.cli.running import configured_tasks, open_runner, show_outcome
from upliftbench.cli.selection import print_table, require_words_for_a_table
from upliftbench.models.names import parse_model
from upliftbench.models.prices import price_of
from upliftbench.planning import plan_for
from upliftbench.render.estimate import check_lines, cost_in_words, estimate_lines, power_sentences
from upliftbench.render.plain import json_text
from upliftbench.runner.batch import Batch
from upliftbench.runner.estimate import power_of
from upliftbench.scope import NothingChanged, Request
from upliftbench.spec.base import content_hash
from upliftbench.spec.errors import IncompleteRunError, InputError
from upliftbench.spec.estimate import Estimate
from upliftbench.spec.experiment import Plan
from upliftbench.spec.model import public_model
from upliftbench.spec.options import DEFAULT_DB, FLAGS, OUTSIDE_THE_PLAN, RunOptions
from upliftbench.spec.protocol import EDIT_WORDS


@click.command("run", cls=Grouped)
@run_options(*(name for name in FLAGS if name != "model"))
@models_option
@dry_run_option
@yes_option
@fail_on_option
@full_option
@card_output
def command(
    options: RunOptions,
    model: tuple[str, ...],
    dry_run: bool,
    yes: bool,
    fail_on: tuple[str, ...],
    output: Output,
) -> int:
    """Measure a skill against its placebo. The same command again resumes the run.

    \b
    Examples:
      upliftbench run --skill skills/release-notes --taskset tasks --model local:3B
      upliftbench run --skill skills/release-notes --taskset tasks --model local:3B --against HEAD
      upliftbench run --skill . --model local:3B --changed main --fail-on worse
      upliftbench run --skill . --model openai:OLD --model openai:NEW --max-cost 5
    """
    if options.plan:
        _refuse_changes_to_the_plan()
    models = [name for name in dict.fromkeys(model) if name]
    if len(models) > 1 and not options.plan:
        fail_on = words_that_apply(fail_on, has_edit=False)
        return _run_each(_for_each_model(options, models), options, dry_run, yes, fail_on, output)
    if models:
        options = options.model_copy(update={"model": models[0]})
    if options.changed and not options.against and set(fail_on).intersection(EDIT_WORDS):
        options = options.model_copy(update={"against": options.changed})
    if not options.plan:
        fail_on = words_that_apply(fail_on, has_edit=bool(options.against))
    with open_runner(options, yes) as runner:
        try:
            plan = plan_for(runner, Request(fail_on, configured_tasks(options)), dry_run=dry_run)
        except NothingChanged as nothing:
            say(str(nothing))
            if output.format == "json":
                click.echo(nothing.card.model_dump_json(indent=2))
            return 0
        has_edit = bool(plan.config.edit or plan.config.unedited_since)
        fail_on = words_that_apply(fail_on, has_edit)
        exit_code(gate_before_running(plan, fail_on))
        batch = Batch(runner, {"run": plan})
        if dry_run:
            estimate = batch.estimates["run"]
            estimate = estimate.model_copy(update={"power": power_of(runner.db, plan)})
            click.echo(_dry_run(estimate, plan, options, output))
            return 0
        card = show_outcome(runner, batch.run()["run"], output)
    return gate_card(card, fail_on)


def _for_each_model(options: RunOptions, models: Sequence[str]) -> dict[str, RunOptions]:
    """Return the options of each model's run, by the model's name."""
    for name in ("against", "changed", "shard"):
        if name in options.model_fields_set:
            raise InputError(f"--{name} takes one --model; make one run for each")
    if len(models) > MAX_CARDS:
        raise InputError(f"a table holds at most {MAX_CARDS} models; give fewer")
    specs = {name: parse_model(name, options.base_url) for name in models}
    if options.base_url and len({spec.provider for spec in specs.values()} - {"local"}) > 1:
        raise InputError(
            "--base-url would get the keys of several providers; set each one's own variable, "
            "such as OPENAI_BASE_URL"
        )
    if len({content_hash(spec.identity) for spec in specs.values()}) < len(specs):
        raise InputError("two of the --model names are the same model; keep one of them")
    each = {}
    for name, spec in specs.items():
        own: dict[str, object] = {"model": name}
        # One price cannot be right for all, so a model that has a listed price keeps it.
        if options.price and price_of(spec):
            own["price"] = None
        each[public_model(name)] = options.model_copy(update=own)
    if len(each) < len(specs):
        raise InputError("two of the --model files have the same name; rename one of them")
    return each


def _run_each(
    each: Mapping[str, RunOptions],
    options: RunOptions,
    dry_run: bool,
    yes: bool,
    fail_on: tuple[str, ...],
    output: Output,
) -> int:
    """Run several models under one cap, and print one table."""
    require_words_for_a_table(fail_on)
    with open_runner(options, yes) as runner:
        request = Request(fail_on, configured_tasks(options))
        plans = {name: plan_for(runner, request, own) for name, own in each.items()}
        for plan in plans.values():
            exit_code(gate_before_running(plan, fail_on))
        batch = Batch(runner, plans)
        if dry_run:
            click.echo(_dry_run_of_each(list(batch.estimates.values()), output))
            return 0
        outcomes = batch.run()
        found = []
        for outcome in outcomes.values():
            with suppress(IncompleteRunError):  # it has no result yet
                found.append(Source(*runner.report(outcome)))
    unfinished = [f"{name}: {one.incomplete}" for name, one in outcomes.items() if one.incomplete]
    table = print_table(found, output) if found else None
    if unfinished or not table:
        raise IncompleteRunError("; ".join(unfinished))
    return exit_code(gate(table, fail_on))


def _dry_run_of_each(estimates: Sequence[Estimate], output: Output) -> str:
    if output.format == "json":
        return json_text([estimate.model_dump(mode="json") for estimate in estimates]).rstrip()
    lines = [line for estimate in estimates for line in (*estimate_lines(estimate), "")]
    lines.append(f"All {len(estimates)} models: {cost_in_words(estimates)}")
    return joined_lines(lines, output.format)


def _refuse_changes_to_the_plan() -> None:
    for name in FLAGS:
        if name not in OUTSIDE_THE_PLAN and typed(name):
            flag = name.replace("_", "-")
            raise InputError(f"--plan runs exactly what was frozen; leave out --{flag}, or --plan")


def _dry_run(estimate: Estimate, plan: Plan, options: RunOptions, output: Output) -> str:
    if output.format == "json":
        return estimate.model_dump_json(indent=2)
    words = ["upliftbench", "run", "--plan", estimate.plan]
    if options.db != DEFAULT_DB:
        words += ["--db", str(options.db)]
    if options.max_cost is not None:
        words += ["--max-cost", f"{options.max_cost:g}"]
    if options.shard != (1, 1):
        shard, shards = options.shard
        words += ["--shard", f"{shard}/{shards}"]
    if options.flex:
        words.append("--flex")
    is_a_check = plan.config.kind == "check"
    lines = list(check_lines(estimate, plan.config) if is_a_check else estimate_lines(estimate))
    # The power is that of all tasks together, and a package's verdicts are for each skill.
    if estimate.power and estimate.skills <= 1 and not is_a_check:
        lines += power_sentences(estimate.power, output.lang)
    lines.append(f"To run exactly this: {shlex.join(words)}")
    return joined_lines(lines, output.format)
