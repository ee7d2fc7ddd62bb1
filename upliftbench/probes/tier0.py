"""Tier 0: run the static probes, and make their card."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from upliftbench.probes.static.change import change_between
from upliftbench.probes.static.cost import skill_cost
from upliftbench.probes.static.rules import RULES
from upliftbench.skills.git import origin
from upliftbench.skills.read import Survey, no_skills, survey
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import InputError
from upliftbench.spec.protocol import DEFAULT_BUDGET
from upliftbench.spec.tier0 import SetAside, Tier0

STATIC_PROBES = ("static-cost", "skill-shape", "uninstall-clean")


@dataclass(frozen=True)
class StaticOptions:
    only: Sequence[str] = ()
    """The probes to run; all of them when empty."""
    budget: int = DEFAULT_BUDGET
    against: str | None = None
    """A git revision. The card then says what changed since."""
    ignore_rules: Sequence[str] = ()
    exclude: Sequence[str] = ()
    run_scripts: bool = True
    """Whether install scripts may run. They only ever run in the sandbox."""


def _check_names(kind: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            choices = ", ".join(get_close_matches(name, known, n=1) or known)
            raise InputError(f'unknown {kind} "{name}"; use {choices}')


def _probe(found: Survey, options: StaticOptions) -> Tier0:
    return Tier0(
        budget=options.budget,
        probes=("static-cost",),
        skills=tuple(map(skill_cost, found.package.skills)),
        set_aside=tuple(SetAside(path=path, reason=why) for path, why in found.set_aside.items()),
    )


def _probe_revision(path: Path, ref: str, options: StaticOptions) -> Tier0:
    from upliftbench.skills.revision import at_revision

    with at_revision(path, ref) as folder:
        return _probe(survey(folder, options.exclude), options) if folder else Tier0()


def static_card(path: Path, options: StaticOptions = StaticOptions()) -> Card:
    """Probe one skill, a plugin or a whole repository."""
    _check_names("probe", options.only, STATIC_PROBES)
    _check_names("rule", options.ignore_rules, RULES)
    found = survey(path, options.exclude)
    before = _probe_revision(path, options.against, options) if options.against else None
    # A change may delete the last skill.
    if not found.main_files and not (before and before.skills):
        raise no_skills(path, found)
    static = _probe(found, options)
    if before and options.against:
        change = change_between(before, static, options.against)
        static = static.model_copy(update={"change": change})
    repository, commit = origin(found.listing.root, (m.path for m in found.main_files.values()))
    package = PackageInfo(
        name=found.package.name, digest=found.package.digest, repository=repository, commit=commit
    )
    return Card(package=package, tier0=static)
