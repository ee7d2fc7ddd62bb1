"""What a trial took in each arm."""

from collections.abc import Iterator

from upliftbench.render.figures import UNKNOWN, number, percent, signed
from upliftbench.render.labels import Labels
from upliftbench.render.sections.arms import in_order
from upliftbench.render.view import Block, Section, Sentence, Table
from upliftbench.spec.card import Card
from upliftbench.spec.protocol import BASELINE, TREATMENT

_DIGITS = {"input_tokens": 0, "output_tokens": 0, "turns": 1, "seconds": 1}


def sections(card: Card, t: Labels) -> Iterator[Section]:
    if not (run := card.tier1):
        return
    arms = in_order(run)
    columns = {}
    for field, digits in _DIGITS.items():
        means = {name: getattr(arm, field) for name, arm in arms.items()}
        if any(mean is not None for mean in means.values()):
            before, after = means.get(BASELINE), means.get(TREATMENT)
            added = None if before is None or after is None else round(after - before, digits)
            columns[field] = [*(number(x, digits) for x in means.values()), signed(added, digits)]
    rates = [arm.activation_rate for arm in arms.values()]
    if run.activation != "forced" and any(rate is not None for rate in rates):
        columns["activation_rate"] = [*(percent(x and 100 * x, 0) for x in rates), UNKNOWN]
    blocks: list[Block] = []
    if columns:
        names = [*map(t.arm, arms), t("overhead.added")]
        rows = [list(row) for row in zip(names, *columns.values(), strict=True)]
        header = [t("arms.arm"), *(t(f"overhead.{field}") for field in columns)]
        blocks.append(Table(header, rows if {BASELINE, TREATMENT} <= set(arms) else rows[:-1]))
    for name, arm in arms.items():
        if faults := t("card.comma").join(f"{kind} × {n}" for kind, n in arm.faults.items()):
            blocks.append(Sentence(t("overhead.faults", arm=t.arm(name), faults=faults), True))
    if blocks:
        yield Section("overhead", t("overhead.title"), blocks, "detail")
