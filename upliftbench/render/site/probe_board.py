"""The table of behavioural probes: one row for each card that has any."""

from collections.abc import Iterator, Sequence

from upliftbench.render.labels import Labels
from upliftbench.render.sections.probes import TONES
from upliftbench.render.site.board import Board, Cell, Column, Part, Row
from upliftbench.render.site.entries import Entry
from upliftbench.spec.probes import MODEL_PROBES


def parts(entries: Sequence[Entry], t: Labels) -> Iterator[Part]:
    columns = [Column(t("board.package"), "name"), *(Column(name, "pill") for name in MODEL_PROBES)]
    if rows := [_row(entry, t) for entry in entries if entry.card.measured_probes]:
        yield Part("behaviour", t("probes.title"), t("probes.board_intro"), [Board(columns, rows)])


def _row(entry: Entry, t: Labels) -> Row:
    card = entry.card
    models = tuple(sorted({probe.model for probe in card.measured_probes.values() if probe.model}))
    cells = [Cell(card.package.name, card.package.name, models)]
    for status in (card.probes[name].status for name in MODEL_PROBES):
        cells.append(Cell(t(f"probes.{status}"), status, tone=TONES.get(status, "plain")))
    return Row(entry.page, cells)
