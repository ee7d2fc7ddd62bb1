"""Tier 0: run the static probes, and make their card."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from upliftbench.probes.static.abilities import Scanner, abilities, findings_of
from upliftbench.probes.static.change import Side, change_between
from upliftbench.probes.static.cost import TokenCounter, catalog_overflow, duplicated, over_budget
from upliftbench.probes.static.plugins import plugin_cost
from upliftbench.probes.static.rules import RULES
from upliftbench.probes.static.secrets import without_secrets
from upliftbench.probes.static.shape import check_shape
from upliftbench.probes.static.uninstall import Uninstall, check_uninstall, same_scripts
from upliftbench.render.labels import english
from upliftbench.skills.git import origin
from upliftbench.skills.listing import ancestors, globs, join
from upliftbench.skills.private import left_out_line
from upliftbench.skills.read import Survey, no_skills, survey
from upliftbench.spec.card import Card, PackageInfo
from upliftbench.spec.errors import InputError
from upliftbench.spec.probes import MODEL_PROBES
from upliftbench.spec.protocol import DEFAULT_BUDGET
from upliftbench.spec.tier0 import Finding, SetAside, Tier0

STATIC_PROBES = ("static-cost", "skill-shape", "uninstall-clean")


@dataclass(frozen=True)
class StaticOptions:
    only: Sequence[str] = ()
    """The probes to run; all of them when empty."""
    budget: int | None = None
    """The tokens allowed for each skill.

    If it is given, a skill over it always gets a warning, not a note.
    """
    against: str | None = None
    """A git revision. The card then says what changed since."""
    ignore_rules: Sequence[str] = ()
    """Each is `RULE`, or `RULE:PLACE` with a skill's name or a glob. `*` is every rule."""
    exclude: Sequence[str] = ()
    run_scripts: bool = True
    """Whether install scripts may run. They only ever run in the sandbox."""


def _check_names(kind: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            choices = ", ".join(get_close_matches(name, known, n=1) or known)
            raise InputError(f'unknown {kind} "{name}"; use {choices}')


def model_probes(only: Sequence[str], *, has_model: bool) -> tuple[str, ...]:
    """Name the behavioural probes to run after the static ones."""
    named = tuple(name for name in MODEL_PROBES if name in only)
    if named and not has_model:
        raise InputError(f"{named[0]} needs a model; add --model, such as --model local:3B")
    if has_model and not only:
        return MODEL_PROBES
    return named


def _in_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda found: (found.file, found.line or 0, found.rule)))


def rules_turned_off(entries: Sequence[str]) -> list[tuple[str, str]]:
    """Pair each rule with the place where it is off. An empty place means everywhere."""
    pairs = []
    for entry in entries:
        rules, colon, place = (part.strip() for part in entry.partition(":"))
        if colon and not (rules and place):
            raise InputError(f'cannot ignore "{entry}"; write RULE, RULE:SKILL or RULE:GLOB')
        names = rules.lower().replace(",", " ").split()
        _check_names("rule", [name for name in names if not (place and name == "*")], RULES)
        pairs += [(name, place) for name in names]
    return pairs


def _silenced(static: Tier0, ignored: Sequence[tuple[str, str]]) -> Tier0:
    names = {skill.path: skill.name for skill in static.skills}
    everywhere = {rule for rule, place in ignored if not place}
    places: list[tuple[str, str, Callable[[str], bool]]] = [
        (rule, place, globs([place], "--ignore").match_file) for rule, place in ignored if place
    ]

    def is_silenced(found: Finding) -> bool:
        # A finding about two skills is silenced for either.
        files = [found.file]
        if found.phrase and found.phrase.values.get("path"):
            files.append(str(found.phrase.values["path"]))
        for file in files:
            skill = next((names[at] for at in ancestors(file) if at in names), None)
            for rule, place, matches in places:
                if rule in ("*", found.rule) and (place == skill or matches(file)):
                    return True
        return False

    def kept(findings: Iterable[Finding]) -> tuple[Finding, ...]:
        return tuple(x for x in findings if x.rule not in everywhere and not is_silenced(x))

    if change := static.change:
        new, fixed = kept(change.new_findings), kept(change.fixed_findings)
        change = change.model_copy(update={"new_findings": new, "fixed_findings": fixed})
    findings = kept(static.findings)
    silenced = sum(found.rule not in everywhere for found in static.findings) - len(findings)
    return static.model_copy(update={"findings": findings, "silenced": silenced, "change": change})


def _probe(found: Survey, options: StaticOptions, counter: TokenCounter, scanner: Scanner) -> Side:
    probes = tuple(name for name in STATIC_PROBES if name in (options.only or STATIC_PROBES))
    costs = counter.costs(found.package.skills)
    parts, hook_tokens, hook_findings = plugin_cost(found)
    findings: list[Finding] = []
    duplicate_pct = 0.0
    uninstall = Uninstall()
    if "static-cost" in probes:
        duplicate_pct, findings = duplicated(found)
        findings += [*over_budget(found, costs, options.budget), *catalog_overflow(found)]
        findings += hook_findings
    if "skill-shape" in probes:
        findings += check_shape(found, costs)
    if "uninstall-clean" in probes:
        uninstall = check_uninstall(found, options.run_scripts)
        findings += uninstall.findings
    static = Tier0(
        budget=options.budget or DEFAULT_BUDGET,
        probes=probes,
        uninstall=uninstall.result,
        uninstall_reason=uninstall.reason,
        uninstall_details=tuple(map(english, uninstall.details)),
        uninstall_phrases=tuple(uninstall.details),
        skills=costs,
        excluded=tuple(options.exclude),
        hook_tokens=hook_tokens,
        plugin_parts=parts,
        duplicate_pct=duplicate_pct,
        set_aside=tuple(SetAside(path=path, reason=why) for path, why in found.set_aside.items()),
        findings=_in_order(findings),
    )
    # The scan also finds the secrets that must stay out of the card, so it always runs.
    facts = scanner.facts(found)
    return Side(found, static, facts if "skill-shape" in probes else ())


def _probe_now(path: Path, options: StaticOptions, scanner: Scanner) -> tuple[Survey, Tier0]:
    found = survey(path, options.exclude)
    if not found.main_files:
        raise no_skills(path, found)
    _, static, facts = _probe(found, options, TokenCounter(), scanner)
    if "skill-shape" not in static.probes:
        return found, static
    findings = _in_order([*static.findings, *findings_of(facts, are_new=False)])
    allowed = abilities(facts, with_grants=True)
    return found, static.model_copy(update={"findings": findings, "abilities": allowed})


def _probe_change(
    path: Path, ref: str, options: StaticOptions, scanner: Scanner
) -> tuple[Survey, Tier0]:
    from upliftbench.skills.revision import survey_at, survey_now

    counter = TokenCounter()
    found = survey_now(path, options.exclude)
    after = _probe(found, options, counter, scanner)
    with survey_at(path, ref, options.exclude) as earlier:
        # Scripts are slow. Unchanged ones run again only to see whether today's residue is new.
        if after.static.uninstall != "residue" and same_scripts(found, earlier):
            options = replace(options, run_scripts=False)
        before = _probe(earlier, options, counter, scanner)
    # A change may delete the last skill.
    if not found.main_files and not earlier.main_files:
        raise no_skills(path, found)
    change, risks = change_between(before, after, ref)
    findings = _in_order([*after.static.findings, *risks])
    known: dict[str, object] = {"change": change, "findings": findings}
    if "skill-shape" in after.static.probes:
        known["abilities"] = abilities(after.facts, with_grants=True)
    return found, after.static.model_copy(update=known)


def _package_info(found: Survey) -> PackageInfo:
    package, listing = found.package, found.listing
    paths = [join(skill.path, path) for skill in package.skills for path in skill.resources]
    paths += [main.path for main in found.main_files.values()]
    repository, commit = origin(listing.root, filter(None, map(listing.resolve, paths)))
    return PackageInfo(
        name=package.name, digest=package.digest, repository=repository, commit=commit
    )


def static_card(
    path: Path, options: StaticOptions = StaticOptions(), say: Callable[[str], None] | None = None
) -> Card:
    """Probe one skill, a plugin or a whole repository."""
    _check_names("probe", options.only, (*STATIC_PROBES, *MODEL_PROBES))
    ignored = rules_turned_off(options.ignore_rules)
    scanner = Scanner()
    if options.against:
        found, static = _probe_change(path, options.against, options, scanner)
    else:
        found, static = _probe_now(path, options, scanner)
    # Private files are not named on the card, since it may be published.
    if say and found.package.private:
        say(f"note: {left_out_line(found.package.private)}")
    static = without_secrets(_silenced(static, ignored), scanner.secrets)
    return Card(package=_package_info(found), tier0=static)


def installed_card(ignore_rules: Sequence[str] = ()) -> Card:
    """Probe what is installed for this user's agents."""
    from upliftbench.probes.static.installed import probe_installed

    ignored = rules_turned_off(ignore_rules)
    return Card(package=PackageInfo(name="~"), tier0=_silenced(probe_installed(), ignored))
