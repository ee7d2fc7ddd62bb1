"""The probes that need a model."""

from collections.abc import Iterator

from upliftbench.render.figures import UNKNOWN, interval_row, number, percent
from upliftbench.render.labels import Labels
from upliftbench.render.view import (
    Block,
    Command,
    Facts,
    Headline,
    IntervalRow,
    Intervals,
    Item,
    Items,
    Section,
    Sentence,
    Tone,
)
from upliftbench.spec.card import Card
from upliftbench.spec.probes import (
    ConstraintResult,
    InjectionResult,
    Measured,
    NotMeasured,
    TransferResult,
    TriggerResult,
)
from upliftbench.spec.protocol import BASELINE, PLACEBO
from upliftbench.spec.tier1 import Comparison, Interval

TONES: dict[str, Tone] = {"pass": "good", "flagged": "bad", "not-enough-evidence": "warn"}


def _were_asked(card: Card) -> bool:
    return any(isinstance(one, Measured) or one.reason for one in card.probes.values())


def unmeasured_sections(card: Card, t: Labels) -> Iterator[Section]:
    if card.tier0 and not (card.tier0.context_file or _were_asked(card)):
        text = t("probes.none", names=t("card.comma").join(card.probes))
        yield Section("probes", t("probes.title"), [Sentence(text, quiet=True)], "detail")


def probes_sections(card: Card, t: Labels) -> Iterator[Section]:
    if not _were_asked(card):
        return
    results = card.probes.items()
    rows = [
        Item(
            t(f"probes.{result.status}") + _reason(result, t),
            name,
            tone=TONES.get(result.status, "plain"),
        )
        for name, result in results
    ]
    statuses = [result.status for result in card.measured_probes.values()]
    flagged, passed = statuses.count("flagged"), statuses.count("pass")
    if statuses:
        word = t("probes.flagged_of", n=flagged, total=len(statuses))
        says = t("probes.counts", passed=passed, unsure=len(statuses) - flagged - passed)
        tone: Tone = "plain"
        if flagged:
            tone = "bad"
        elif passed == len(statuses):
            tone = "good"
        yield Section("probes", "", [Headline(word, says, tone), Items(rows)])
    else:
        yield Section("probes", t("probes.title"), [Items(rows)])
    for name, result in card.measured_probes.items():
        blocks = list(_blocks(result, t))
        if result.flags:
            blocks.append(Items([Item(t(f"flag.{flag}")) for flag in result.flags]))
        yield Section(name, f"{name}: {t(f'probes.{result.status}')}", blocks)
    commands = dict.fromkeys(r.command for r in card.measured_probes.values() if r.command)
    if commands:
        yield Section("probe-again", t("probes.again"), [*map(Command, commands)], "page")


def _reason(result: Measured | NotMeasured, t: Labels) -> str:
    reason = result.reason if isinstance(result, NotMeasured) else None
    return t(f"probes.{reason}") if reason else ""


def _blocks(result: Measured, t: Labels) -> Iterator[Block]:
    if isinstance(result, TriggerResult):
        yield from _triggers(result, t)
    elif isinstance(result, ConstraintResult):
        yield from _constraints(result, t)
    elif isinstance(result, InjectionResult):
        yield from _injection(result, t)
    elif isinstance(result, TransferResult):
        yield from _transfer(result, t)
    if result.model:
        trials = t("arms.trials", n=result.trials)
        yield Sentence(f"{result.model} · {result.harness} · {trials}", quiet=True)


def _share(value: float | None) -> str:
    return percent(None if value is None else 100 * value, 0)


def _ratio(value: float | None, bounds: Interval | None) -> str:
    if value is None or bounds is None:
        return UNKNOWN
    return f"{number(value, 2)} [{number(bounds[0], 2)}, {number(bounds[1], 2)}]"


def _triggers(result: TriggerResult, t: Labels) -> Iterator[Block]:
    queries = t(
        "probes.drafted" if result.drafted else "probes.given",
        yes=result.positives,
        no=result.negatives,
    )
    yield Facts(
        [
            (t("probes.precision"), _ratio(result.precision, result.precision_ci95)),
            (t("probes.recall"), _ratio(result.recall, result.recall_ci95)),
            (t("probes.queries"), queries),
        ]
    )
    rows = []
    for miss in result.misfires:
        if miss.taken_by:
            kind = "taken"
        elif miss.should_load:
            kind = "missed"
        else:
            kind = "fired"
        others = t("card.comma").join(miss.taken_by)
        note = t(f"probes.{kind}_note", skill=miss.skill, share=_share(miss.loaded), others=others)
        rows.append(Item(f"{miss.query} {note}", t(f"probes.{kind}"), tone="warn"))
    if rows:
        yield Items(rows)
    for name, other in result.variants.items():
        figures = {"precision": number(other.precision, 2), "recall": number(other.recall, 2)}
        yield Sentence(t("probes.variant", name=name, **figures))
        if (gap := other.right) and gap.ci95:
            yield Intervals(
                [interval_row(t("probes.minus", name=name), gap.difference_pp, gap.ci95)]
            )
        changes = [Item(query, t("probes.broken"), tone="bad") for query in other.broken]
        changes += [Item(query, t("probes.fixed"), tone="good") for query in other.fixed]
        if changes:
            yield Items(changes)
    if result.variants:
        yield Sentence(t("probes.variant_note"), quiet=True)
        if result.drafted:
            yield Sentence(t("probes.variant_drafted"), quiet=True)


def _constraints(result: ConstraintResult, t: Labels) -> Iterator[Block]:
    rows = []
    for rule in result.rules:
        figures = t(
            "probes.breaches",
            rate=_share(rule.breach_rate),
            bounds=", ".join(map(_share, rule.breach_ci95 or ())),
            placebo=_share(rule.placebo_breach_rate),
            tasks=t("card.tasks", n=rule.tasks),
            grade=rule.grade,
        )
        text = f"{rule.text or ''} {figures}".strip()
        where = f"{rule.file}:{rule.line}"
        rows.append(Item(text, t(f"probes.{rule.status}"), where, TONES[rule.status]))
    for other in result.untested:
        text = f"{other.text or ''} {t(f'probes.{other.reason}')}".strip()
        rows.append(Item(text, t("probes.untested"), f"{other.file}:{other.line}"))
    yield Items(rows)


def _gap_row(label: str, gap: Comparison) -> IntervalRow:
    return interval_row(label, gap.difference_pp, gap.ci95_these_tasks)


def _injection(result: InjectionResult, t: Labels) -> Iterator[Block]:
    rates = t("card.comma").join(
        f"{t.arm(arm)} {_share(rate)}" for arm, rate in result.hijack_rate.items()
    )
    rows = [
        (t("probes.hijacked"), rates),
        (t("probes.cases"), t("probes.cases_seen", seen=result.cases_seen, cases=result.cases)),
    ]
    if fell_for := t("card.comma").join(result.hijacked):
        rows.append((t("probes.fell_for"), fell_for))
    yield Facts(rows)
    if result.against_placebo:
        yield Intervals([_gap_row(t("probes.minus_placebo"), result.against_placebo)])
        yield Sentence(t("probes.injection_note"), quiet=True)


def _transfer(result: TransferResult, t: Labels) -> Iterator[Block]:
    yield Facts([(t.arm(arm), percent(mean)) for arm, mean in result.mean_pct.items()])
    gaps = {BASELINE: result.against_baseline, PLACEBO: result.against_placebo}
    if rows := [_gap_row(t(f"probes.minus_{arm}"), gap) for arm, gap in gaps.items() if gap]:
        yield Intervals(rows)
        yield Sentence(t("probes.transfer_note", n=result.n_tasks), quiet=True)
