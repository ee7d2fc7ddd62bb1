"""These are the public functions.

Each imports what it needs when it is called, so that `probe` stays light.
"""

from __future__ import annotations

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from upliftbench.spec.card import Card
from upliftbench.spec.errors import IncompleteRunError, InputError

if TYPE_CHECKING:
    from upliftbench.runner.base import Runner

StrPath = str | os.PathLike[str]
_log = logging.getLogger("upliftbench")


def probe(
    path: StrPath,
    *,
    only: Sequence[str] = (),
    budget: int | None = None,
    against: str | None = None,
    ignore: Sequence[str] = (),
    exclude: Sequence[str] = (),
    model: str | None = None,
    triggers: StrPath | None = None,
    **options: Any,
) -> Card:
    """Return the card of a skill, a plugin or a repository.

    With `model`, the behavioural probes run too, and `options` are as for `run`.
    """
    from upliftbench.probes.tier0 import StaticOptions, model_probes, static_card

    static = StaticOptions(_names(only), budget, against, _names(ignore), _names(exclude))
    names = model_probes(static.only, has_model=model is not None)
    if model is None and (triggers or options):
        option = next(iter(options), "triggers")
        raise InputError(f"{option} is for the probes that need a model")
    card = static_card(Path(path), static)
    if not names:
        return card
    from upliftbench.probes.behaviour.suite import Suite

    with _runner({"model": model, "exclude": static.exclude, **options}) as runner:
        return Suite(runner, Path(path), card, names, Path(triggers) if triggers else None).run()


def run(
    skill: StrPath | None = None,
    taskset: StrPath | None = None,
    model: str | None = None,
    **options: Any,
) -> Card:
    """Run an experiment, or resume it, and return its card.

    `options` are the flags of `upliftbench run`, such as `repeats=5` or `max_cost=2`. It never
    asks before spending. Progress goes to the logger "upliftbench".
    """
    from upliftbench.planning import plan_for
    from upliftbench.runner.batch import Batch
    from upliftbench.scope import NothingChanged
    from upliftbench.spec.options import OUTSIDE_THE_PLAN

    given = {"skill": skill, "taskset": taskset, "model": model, **options}
    changes = {name for name, value in given.items() if value is not None} - OUTSIDE_THE_PLAN
    if options.get("plan") and changes:
        raise InputError(f"plan runs exactly what was frozen; leave out {min(changes)}, or plan")
    with _runner(given) as runner:
        try:
            plan = plan_for(runner)
        except NothingChanged as nothing:
            runner.say(str(nothing))
            return nothing.card
        outcome = Batch(runner, {"run": plan}).run()["run"]
        card, _ = runner.report(outcome)
    if outcome.incomplete:
        raise IncompleteRunError(outcome.incomplete, card)
    return card


def load_card(source: StrPath, *, experiment: str | None = None) -> Card:
    """Return the card of a run database, a saved card, a trial CSV or another tool's results."""
    from upliftbench.analysis.sources import load_source

    return load_source(Path(source), experiment).card


def _runner(given: Mapping[str, object]) -> Runner:
    from upliftbench.runner.base import Runner
    from upliftbench.spec.options import FLAGS, checked_options

    from_variables = {}
    for name, flag in FLAGS.items():
        if flag.variable and os.environ.get(flag.variable):
            from_variables[name] = os.environ[flag.variable]
    chosen = {name: value for name, value in given.items() if value is not None}
    return Runner(checked_options(from_variables | chosen), _log.info, warn=_log.warning)


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
