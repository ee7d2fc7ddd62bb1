"""Read a CSV as spreadsheets save it, and write one whose cells stay text."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from upliftbench.files.documents import read_text
from upliftbench.spec.errors import InputError

MAX_TABLE_BYTES = 50_000_000
MAX_LINES_TO_HEADER = 100
SEPARATORS = ",;\t|"

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,3})?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(\1\d{3})*")
# Spreadsheets write TRUE and FALSE in the language of their menus.
_YES = "true pass passed yes wahr vrai verdadero verdadeiro vero waar 是 通过"
_NO = "false fail failed no falsch faux falso onwaar 否 失败"
TRUTH = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(("=", "+", "-", "@")) or bare != bare.strip()


def _guarded(text: str) -> str:
    """A leading apostrophe stops a formula, and tells `Row.text` to keep outer spaces."""
    text = re.sub(r"\r\n?", "\n", text)  # the writer leaves a bare \r unquoted, which ends a row
    return f"'{text}" if _needs_guard(text) else text


def table_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Write a table as CSV, with None as an empty cell.

    No text becomes a formula, and `Row.text` reads each text back as it was.
    """
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow([_guarded(cell) if isinstance(cell, str) else cell for cell in row])
    return out.getvalue()


def as_it_looks(text: str) -> str:
    """Remove the differences that no eye can see: kinds of space, and ways to encode an accent."""
    visible = re.sub("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "", text)
    return re.sub(r"[^\S\t\n]", " ", unicodedata.normalize("NFC", visible))


def shown(text: str) -> str:
    """Quote a cell for an error message, shortened and with no control characters."""
    printable = "".join(char if char.isprintable() else " " for char in text[:60])
    return f'"{printable}…"' if len(text) > 60 else f'"{printable}"'


@dataclass(frozen=True, slots=True)
class Row:
    """Cells by column name, in lower case with underscores. An absent cell reads as empty."""

    path: Path
    line: int
    separator: str
    cells: dict[str, str]
    spellings: dict[tuple[str, str], str] = field(default_factory=dict)
    """The first spelling of each name in each column. All rows of a file share this dict."""

    def error(self, message: str) -> InputError:
        return InputError.at(self.path, self.line, message)

    def bad(self, column: str, fix: str) -> InputError:
        text = self.text(column)
        return self.error(f"{column} is {shown(text) if text else 'empty'}; {fix}")

    def text(self, column: str) -> str:
        cell = self.cells.get(column, "")
        return cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()

    def name(self, column: str) -> str:
        """Names that look the same are one, spelt as the file first spelt it."""
        text = self.text(column)
        return self.spellings.setdefault((column, as_it_looks(text)), text)

    def number(self, column: str, fix: str = "write a number, such as 0.5") -> float | None:
        """Read a number, with a decimal point or a decimal comma. 50% is 0.5."""
        if not (text := self.text(column)):
            return None
        digits = text.removesuffix("%").strip()
        if not _NUMBER.fullmatch(digits):
            raise self.bad(column, fix)
        if self.separator == "," and "," in digits and _GROUPED.fullmatch(digits):
            raise self.bad(
                column, "the comma could mark thousands or decimals; remove it, or use a point"
            )
        return float(digits.replace(",", ".")) / (100 if text.endswith("%") else 1)

    def count(self, column: str) -> int | None:
        """Read a whole number, 0 or more. 3.0 is 3, and 1,234 is 1234."""
        if not (text := self.text(column)):
            return None
        if _GROUPED.fullmatch(text):
            # A file that is separated by commas has decimal points, and any other may have commas.
            decimal_mark = "." if self.separator == "," else ","
            if re.fullmatch(r"\d+[.,]000", text) and text[-4] == decimal_mark:
                raise self.bad(column, "that could be thousands or decimals; write digits only")
            text = re.sub(r"\D", "", text)
        if not (whole := re.fullmatch(r"\+?(\d{1,15})([.,]0*)?", text)):
            raise self.bad(column, "write a whole number, such as 1")
        return int(whole[1])

    def truth(self, column: str) -> bool | None:
        if not (text := self.text(column).casefold()):
            return None
        if text in TRUTH:
            return TRUTH[text]
        number = self.number(column, "write true or false")
        if number not in (0, 1):
            raise self.bad(column, "write true or false")
        return bool(number)


def column_names(cells: Sequence[str]) -> list[str]:
    return [re.sub(r"[\s_-]+", "_", cell.strip("\ufeff").strip().casefold()) for cell in cells]


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def _possible_headers(lines: io.StringIO) -> Iterator[_Header]:
    """Read each of the first lines as a header, once with each separator."""
    for number, line in enumerate(islice(lines, MAX_LINES_TO_HEADER), 1):
        for separator in SEPARATORS:
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                continue
            yield _Header(number, separator, column_names(cells))


def _find_header(path: Path, lines: io.StringIO, required: Sequence[str]) -> _Header:
    """Find the first line that names every required column, and leave `lines` just below it."""
    nearest_line = 1
    fewest_missing = required
    for header in _possible_headers(lines):
        missing = [name for name in required if name not in header.names]
        if not missing:
            return header
        if len(missing) < len(fewest_missing):
            nearest_line, fewest_missing = header.line, missing
    if len(fewest_missing) == len(required):
        problem = "no header row"
    else:
        problem = f"no column {' or '.join(fewest_missing)}"
    raise InputError.at(path, nearest_line, f"{problem}; the header needs {','.join(required)}")


def header_with_any(text: str, *choices: Sequence[str]) -> list[str] | None:
    """Return the names in the first header that has a column from each of the `choices`.

    It serves tables whose columns may go by several names. None means that there is no such header.
    """
    for header in _possible_headers(io.StringIO(text)):
        if all(set(choice).intersection(header.names) for choice in choices):
            return [name for name in header.names if name]
    return None


def _records(
    path: Path, lines: io.StringIO, separator: str, above: int
) -> Iterator[tuple[int, list[str]]]:
    # Strict, or a quote left open would swallow the rows below it without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise InputError.at(path, line, f"invalid CSV ({error}); check this row's quotes") from None


def header_of(path: Path, required: Sequence[str]) -> list[str] | None:
    """Return the names in the header that `read_rows` would find, or None if there is none."""
    lines = io.StringIO(read_text(path, MAX_TABLE_BYTES))
    try:
        return [name for name in _find_header(path, lines, required).names if name]
    except InputError:
        return None


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[Row]:
    """Yield the rows below the first line that names every required column, in any case and order.

    Titles above the header, empty rows, repeats of the header and other columns are passed over.
    """
    lines = io.StringIO(read_text(path, MAX_TABLE_BYTES))
    header_line, separator, names = _find_header(path, lines, required)
    columns = {name: names.index(name) for name in (*required, *optional) if name in names}
    if twice := [name for name in columns if names.count(name) > 1]:
        raise InputError.at(path, header_line, f"two columns are named {twice[0]}; keep one")
    width = max(index for index, name in enumerate(names) if name) + 1
    needed = max(columns[name] for name in required) + 1
    spellings: dict[tuple[str, str], str] = {}
    for line, cells in _records(path, lines, separator, header_line):
        if not "".join(cells).strip():
            continue
        is_short = len(cells) < needed
        if is_short or "".join(cells[width:]).strip():
            problem = f"the header has {width} cells and this row {len(cells)}"
            fix = f'quote any cell that holds "{separator}"'
            if is_short:
                fix = "fill in or remove the row"
            raise InputError.at(path, line, f"{problem}; {fix}")
        # One cell is compared first, since comparing all of them is slow.
        may_be_header = cells[needed - 1].strip().casefold() == names[needed - 1]
        if may_be_header and column_names(cells)[:width] == names[:width]:
            continue
        named = {name: cells[index] for name, index in columns.items() if index < len(cells)}
        yield Row(path, line, separator, named, spellings)
