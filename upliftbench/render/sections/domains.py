"""The result in each domain of the task set."""

from collections.abc import Iterator

from upliftbench.render.figures import interval, number, percent, signed
from upliftbench.render.labels import Labels
from upliftbench.render.view import Block, Section, Sentence, Table
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import BASELINE, PLACEBO, TREATMENT


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1) or not run.domains:
        return
    placebo = PLACEBO in run.arms
    arms = (PLACEBO if placebo else BASELINE, TREATMENT)
    gain = t("tasks.uplift" if placebo else "uplift.raw_gain")
    header = [t("domains.domain"), t("domains.tasks"), *map(t.arm, arms), gain]
    rows = [
        [
            name,
            number(domain.n_tasks),
            *(percent(domain.mean_pct.get(arm), 0) for arm in arms),
            signed(domain.difference_pp),
            interval(domain.ci95),
        ]
        for name, domain in run.domains.items()
    ]
    blocks: list[Block] = [Table(header, [row[:-1] for row in rows])]
    if any(domain.ci95 for domain in run.domains.values()):
        note = Sentence(t("domains.corrected"), quiet=True)
        blocks = [Table([*header, t("domains.interval")], rows), note]
    yield Section("domains", t("domains.title"), blocks, "detail")
