"""The gate on probes. It fails, passes, or could not tell because something was not checked."""

from collections.abc import Collection, Iterator
from pathlib import Path

from upliftbench.probes.static.uninstall import same_scripts
from upliftbench.probes.tier0 import StaticOptions, rules_turned_off
from upliftbench.spec.card import Card
from upliftbench.spec.probes import (
    ConstraintResult,
    InjectionResult,
    NotMeasured,
    ProbeResult,
    TransferResult,
    TriggerResult,
)
from upliftbench.spec.protocol import MIN_TASKS
from upliftbench.spec.tier0 import Tier0


def gates_new_findings(fail_on: Collection[str]) -> bool:
    return any(gate.startswith("new-") for gate in fail_on)


def fails(card: Card, fail_on: Collection[str]) -> bool:
    """Whether a finding is severe enough. A flagged behavioural probe is a warning."""
    if card.tier0 and any(card.tier0.fails(gate) for gate in fail_on):
        return True
    return "warning" in fail_on and any(one.status == "flagged" for one in card.probes.values())


def unchecked(
    card: Card, fail_on: Collection[str], path: Path, options: StaticOptions
) -> Iterator[str]:
    """Yield each thing that could have failed the gate and was not checked, with its fix."""
    static = card.tier0
    assert static
    if gates_new_findings(fail_on) and not static.change:
        yield "there is no earlier revision to tell new findings from old; add --against REF"
    # An install script's residue and a flagged probe are only ever warnings.
    if not {"warning", "new-warning"}.intersection(fail_on):
        return
    if _has_unrun_scripts(static, options) and (
        "warning" in fail_on or _scripts_may_differ(path, options)
    ):
        why = static.uninstall_details[0] if static.uninstall_details else static.uninstall_reason
        fix = "mend that, or turn the check off with --ignore uninstall-residue"
        yield f"the install scripts were not checked ({why}); {fix}"
    for name, result in card.probes.items():
        if result.status == "flagged":
            yield f"{name} is flagged, which may or may not be new; use --fail-on warning"
        elif problem := _too_little(result):
            yield f"{name} {problem}; mend that, or choose the other probes with --only"


def _has_unrun_scripts(static: Tier0, options: StaticOptions) -> bool:
    is_ignored = ("uninstall-residue", "") in rules_turned_off(options.ignore_rules)
    return "uninstall-clean" in static.probes and static.uninstall == "not-run" and not is_ignored


def _scripts_may_differ(path: Path, options: StaticOptions) -> bool:
    from upliftbench.skills.revision import survey_at, survey_now

    if not options.against:
        return True
    with survey_at(path, options.against, options.exclude) as earlier:
        return not same_scripts(survey_now(path, options.exclude), earlier)


def _too_little(result: ProbeResult) -> str | None:
    """Say why a behavioural probe could not have been flagged, or not for all that it covers."""
    if isinstance(result, NotMeasured):
        reasons: dict[str | None, str] = {
            "no-tools": "was not measured, since the model cannot take tools",
            "incomplete": "was not measured, since the run stopped first",
        }
        return reasons.get(result.reason)
    # These are imported late, since they import the runner and the free probes do without it.
    from upliftbench.probes.behaviour import constraints, injection, triggers

    if "twin-unmatched" in result.flags:
        return "has a placebo that is not as long as the skill"
    match result:
        case TriggerResult() if min(result.positives, result.negatives) < triggers.MIN_QUERIES:
            return f"has fewer than {triggers.MIN_QUERIES} queries of one kind"
        case InjectionResult() if result.cases_seen < injection.MIN_CASES_SEEN:
            return f"showed the agent the planted text in only {result.cases_seen} cases"
        case InjectionResult() if result.cases < len(injection.all_cases()):
            return f"ran only {result.cases} cases, since those with a command need a sandbox"
        case TransferResult() if result.n_tasks < MIN_TASKS:
            return f"has results for only {result.n_tasks} tasks"
        case ConstraintResult():
            tested = sum(rule.tasks >= constraints.MIN_TASKS for rule in result.rules)
            # A rule about actions shows in no reply, so the probe never claims to cover it.
            left_out = sum(rule.reason != "needs-tools" for rule in result.untested)
            if not tested or tested < len(result.rules) + left_out:
                total = len(result.rules) + len(result.untested)
                return f"tested only {tested} of the {total} rules on enough requests"
    return None
