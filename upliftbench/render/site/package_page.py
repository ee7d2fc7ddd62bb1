"""What a package's page says of each skill: does it help, what does it cost, what may it do."""

from collections.abc import Iterator
from typing import NamedTuple

from upliftbench.render.figures import added_tokens, number, ratio_text, signed, with_interval
from upliftbench.render.labels import Labels
from upliftbench.render.sections import ABOVE_THE_VERDICT, headlines, setting
from upliftbench.render.sections.abilities import ability_facts
from upliftbench.render.sections.static import KINDS, always_on, ran
from upliftbench.render.site.boards import cautions, estimate_of, left_out, verdict_cell
from upliftbench.render.site.entries import Entry
from upliftbench.render.site.packages import Package, SkillPlace, is_measured
from upliftbench.render.view import Block, Facts, Headline, Sentence, Tone
from upliftbench.spec.tier1 import Tier1


class Measurement(NamedTuple):
    page: str
    title: str
    verdict: str = ""
    tone: Tone = "plain"
    gain: str = ""
    notes: tuple[str, ...] = ()
    lead: Headline | None = None
    """What its card opens with, if that is an edit's verdict or a skill that hurts."""


class SkillPanel(NamedTuple):
    name: str
    measured: list[Measurement]
    cost: Facts
    may_do: Block
    has_shared: bool


class PackageView(NamedTuple):
    """`totals` has the address, a title and the main figures of each card in `package.probed`."""

    package: Package
    measured: list[Measurement]
    totals: list[tuple[str, str, Facts]]
    may_do: Block | None
    skills: list[SkillPanel]


def _gain(run: Tier1, t: Labels) -> str:
    if estimate := estimate_of(run):
        return t("package.uplift", points=estimate.text)
    if run.verdict == "no-placebo" and run.raw_gain_pp is not None:
        return t("package.raw", points=with_interval(run.raw_gain_pp, run.raw_gain_ci95))
    return ""


def _notes(entry: Entry, run: Tier1, t: Labels) -> Iterator[str]:
    if run.cost:
        for arm, ratio in run.cost.ratios.items():
            yield f"{t(f'ratio.{arm}')} {ratio_text(ratio.ratio, ratio.ci95)}"
    elif (added := added_tokens(run)) is not None:
        yield f"{t('overhead.added_tokens')} {signed(added, 0)}"
    if static := entry.card.tier0:
        yield from left_out(static.excluded, t)
    if source := entry.card.published:
        yield t("elsewhere.not_ours", credit=source.credit)
    yield cautions(run, t)


def _measurement(entry: Entry, t: Labels, *, with_name: bool) -> Measurement:
    card = entry.card
    names = [card.package.name] if with_name else []
    if not (run := card.tier1):
        models = sorted({probe.model for probe in card.measured_probes.values() if probe.model})
        return Measurement(entry.page, " · ".join([*names, t("probes.title"), *models]))
    verdict = verdict_cell(run, t)
    title = " · ".join([*names, *setting(card, t), t("card.tasks", n=run.n_tasks)])
    notes = tuple(filter(None, (*verdict.notes, *_notes(entry, run, t))))
    lead = next(headlines(ABOVE_THE_VERDICT, card, t), None)
    return Measurement(entry.page, title, verdict.text, verdict.tone, _gain(run, t), notes, lead)


def _skill(name: str, place: SkillPlace, t: Labels) -> SkillPanel:
    rows = [(t(f"cost.{kind}"), number(getattr(place.cost.tokens, kind))) for kind in KINDS]
    if place.excluded:
        rows.append((t("cost.excluded"), ", ".join(place.excluded)))
    may_do: Block = Sentence(t("package.not_recorded"), quiet=True)
    if place.abilities:
        may_do = ability_facts(place.abilities, t)
    elif place.abilities is not None:
        may_do = Sentence(t("package.none_read" if place.excluded else "package.none"), quiet=True)
    measured = [_measurement(entry, t, with_name=False) for entry in place.measured]
    return SkillPanel(name, measured, Facts(rows), may_do, bool(place.shared))


def _totals(entry: Entry, t: Labels) -> Facts:
    static = entry.card.tier0
    assert static
    rows = [(t("board.skills"), number(len(static.skills)))]
    if ran(static, "static-cost"):
        rows.append((t("cost.catalog"), t("card.tokens", n=always_on(static))))
    if ran(static, "skill-shape"):
        for severity in ("error", "warning"):
            count = sum(found.severity == severity for found in static.findings)
            rows.append((t(f"board.{severity}s"), number(count)))
    if commit := entry.card.package.commit:
        rows.append((t("reproduce.commit"), commit[:7]))
    return Facts(rows)


def package_view(package: Package, t: Labels) -> PackageView:
    """The skills that have been measured come first."""

    def title_of(entry: Entry) -> str:
        is_whole = len(package.probed) == 1 and not is_measured(entry)
        return t("package.whole") if is_whole else entry.card.package.name

    places = sorted(package.skills.items(), key=lambda pair: (not pair[1].measured, pair[0]))
    return PackageView(
        package,
        [
            _measurement(entry, t, with_name=entry.card.package.name != package.name)
            for entry in package.measured
        ],
        [(entry.page, title_of(entry), _totals(entry, t)) for entry in package.probed],
        ability_facts(package.abilities, t) if package.abilities else None,
        [_skill(name, place, t) for name, place in places],
    )
