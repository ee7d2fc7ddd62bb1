"""`upliftbench runs materialize`: put stored files back on disk."""

from pathlib import Path

import click

from upliftbench.cli.options import experiment_option, require_empty, say
from upliftbench.cli.runs import db_option
from upliftbench.spec.errors import InputError
from upliftbench.spec.tree import Tree
from upliftbench.store.database import Database
from upliftbench.store.plans import FrozenPlan, latest_plan, thaw
from upliftbench.store.trials import find_attempt, get_attempt
from upliftbench.workspace.trees import write_tree
from upliftbench.workspace.trial import skill_folder


def _skills(db: Database, plan: FrozenPlan, arm: str) -> Tree:
    skills = thaw(db, plan).experiment.skills_of(arm)
    if not skills:
        known = ", ".join(name for name, frozen in plan.arms.items() if frozen)
        raise InputError(f'the arm "{arm}" has no skill in this experiment; use one of: {known}')
    if len(skills) == 1:
        return skills[0].files
    tree = {}
    for skill in skills:
        for path, file in skill.files.items():
            tree[f"{skill_folder(skill)}/{path}"] = file
    return tree


@click.command("materialize")
@click.argument("trial", required=False)
@click.option("--arm", metavar="NAME", help="Instead of a trial: this arm's frozen skill.")
@click.option(
    "--out", required=True, type=click.Path(path_type=Path), metavar="DIR", help="New or empty."
)
@db_option
@experiment_option
def command(
    trial: str | None, arm: str | None, out: Path, db: Path, experiment: str | None
) -> None:
    """Restore a trial's final workspace, or an arm's frozen skill, byte for byte.

    \b
    Examples:
      upliftbench runs materialize 9f3c --out workspace
      upliftbench runs materialize --arm treatment --out skill-as-run
    """
    if (trial is None) == (arm is None):
        raise InputError("give a trial's id for its workspace, or --arm NAME for a frozen skill")
    require_empty(out)
    with Database(db) as store:
        if arm:
            tree = _skills(store, latest_plan(store, experiment), arm)
        else:
            attempt, _ = find_attempt(store, trial or "")
            tree = get_attempt(store, attempt).after
    write_tree(tree, out)
    say(f"Files written to {out}: {len(tree):,}.")
