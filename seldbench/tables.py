"""Tables of numbers in text files, as scripts, spreadsheets and people write them."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import batched
from typing import Protocol

import numpy as np

from seldbench.errors import InputError
from seldbench.geometry import Floats, Integers

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
_COMMENT = re.compile("#(?![A-Z]+[/!?])")  # but not a spreadsheet's #N/A or #REF!
_SPACED = re.compile(r"\d +[-+\d]")
# Parsing many small files as one text is several times faster than parsing each.
_FILES_AT_ONCE = 200
_BLANK = " \t\xa0,;|\"'"


class TextFile(Protocol):
    """A path on disk or in an archive."""

    def read_text(self, encoding: str, errors: str) -> str: ...


@dataclass(frozen=True)
class Table:
    source: str
    values: Floats
    lines: Sequence[int]  # each row's line in the source, from 1
    header: tuple[str, ...] = ()
    titles: Sequence[tuple[str, ...]] = ()  # the lines of text above that
    cells: Sequence[Sequence[str]] = ()  # each row's texts, where not all are numbers. The others' value is NaN.
    first_line: str = ""
    padded: bool = False  # whether empty columns on the right were dropped
    row_name: str = "line"

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.row_name} {self.lines[row]}: {problem}")

    def column(self, index: int) -> Floats:
        for row in np.flatnonzero(np.isnan(self.values[:, index])).tolist() if self.cells else ():
            if _number(text := self.cells[row][index]) is None:
                raise self.fault(row, f"column {index + 1} holds {text[:40]!r}. Write a number there.")
        return self.values[:, index]

    def texts(self, index: int) -> list[str]:
        return [row[index] for row in self.cells] or [f"{value:.15g}" for value in self.values[:, index].tolist()]

    def first_cells(self) -> Sequence[str]:
        return self.cells[0] if self.cells else _fields(self.first_line)

    def rows(self, picked: Integers) -> Table:
        rows = picked.tolist()
        cells = [self.cells[row] for row in rows] if self.cells else ()
        return replace(self, values=self.values[picked], lines=[self.lines[row] for row in rows], cells=cells)

    def without_first_column(self) -> Table:
        return replace(self, values=self.values[:, 1:], header=self.header[1:], cells=[row[1:] for row in self.cells])


def read_tables(paths: Sequence[TextFile]) -> list[Table]:
    """The rows of numbers in each file. The last line of text above them is the header."""
    return [table for batch in batched(paths, _FILES_AT_ONCE, strict=False) for table in _read_together(batch)]


def _read_together(paths: Sequence[TextFile]) -> list[Table]:
    files = [_split_file(path) for path in paths]
    tables = [table for table, _ in files]
    alike: dict[int, dict[int, str]] = defaultdict(dict)
    for index, (_, body) in enumerate(files):
        if body:
            text = _with_commas(body)
            alike[_first_line(text).count(",")][index] = text
    for texts in alike.values():
        values, start = _parsed_at_once("\n".join(texts.values())), 0
        for index in texts:
            table, body = files[index]
            end = start + len(table.lines)
            tables[index] = _parsed_alone(table, body) if values is None else replace(table, values=values[start:end])
            start = end
    return tables


def _split_file(path: TextFile) -> tuple[Table, str]:
    """A table without its values yet, and the text from its first row on."""
    text = path.read_text(encoding="utf-8-sig", errors="replace").replace("\N{MINUS SIGN}", "-").rstrip()
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8).")
    rows = (line for line in re.finditer(".+", text) if _is_content(line[0]) and _holds_numbers(line[0]))
    start = next((line.start() for line in rows), len(text))
    above, body = text[:start].split("\n"), text[start:]
    titles = [tuple(_fields(line.lstrip("# "))) for line in above if line.strip(_BLANK)] or [()]
    lines = range(len(above), len(above) + body.count("\n") + bool(body))
    return Table(str(path), np.empty((0, 0)), lines, titles[-1], titles[:-1], first_line=_first_line(body)), body


def _first_line(text: str) -> str:
    return text[: end if (end := text.find("\n")) >= 0 else None]


def _is_content(line: str) -> bool:
    return bool(line.strip(_BLANK)) and not _COMMENT.match(line)


def _separator(line: str) -> str | None:
    """None stands for spaces."""
    mark = next((mark for mark in ";\t|" if mark in line.strip()), None)
    return mark or (None if "," not in line or _SPACED.search(line) else ",")


def _with_commas(body: str) -> str:
    """With commas between the columns, and decimal points."""
    separator = _separator(_first_line(body))
    if separator == ",":
        return body
    if separator is None:
        return "\n".join(",".join(line.split()) for line in body.replace(",", ".").split("\n"))
    return body.replace(",", ".").replace(separator, ",")


def _parsed_at_once(text: str) -> Floats | None:
    """A row for every line, or None unless the text holds numbers and nothing else."""
    import pyarrow
    from pyarrow import csv as arrow_csv

    names = [str(column) for column in range(_first_line(text).count(",") + 1)]
    numbers = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pyarrow.float64()), null_values=[])
    try:
        parsed = arrow_csv.read_csv(
            pyarrow.BufferReader(text.encode()), arrow_csv.ReadOptions(column_names=names), convert_options=numbers
        )
    except pyarrow.ArrowInvalid:
        return None
    if len(parsed) != text.count("\n") + 1:  # empty lines were passed over
        return None
    # Arrow's own conversion would import pandas, where that is installed.
    return np.array([np.concatenate(list(map(np.from_dlpack, column.chunks))) for column in parsed.columns]).T


def _parsed_alone(table: Table, body: str) -> Table:
    rows = {number: line for number, line in zip(table.lines, body.split("\n"), strict=True) if _is_content(line)}
    table, values = replace(table, lines=list(rows)), _parsed_at_once(_with_commas("\n".join(rows.values())))
    return _parsed_by_cell(table, list(rows.values())) if values is None else replace(table, values=values)


def _fields(line: str) -> list[str]:
    line = line.replace("\xa0", " ").rstrip()
    separator = _separator(line)
    if separator is None:
        return line.split()
    fields = [text.strip() for text in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _number(text: str) -> float | None:
    text = text.removesuffix(",").removesuffix("°").replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def _holds_numbers(line: str) -> bool:
    """Whether a line is data, even if damaged. A damaged first row must not pass for a title and be dropped."""
    fields = _fields(line)
    numeric = [_number(text) is not None for text in fields]
    is_delimited = len(fields) > 2 and _separator(line) is not None
    return 2 * sum(numeric) > len(fields) or (is_delimited and (numeric[0] or sum(numeric) > 1))


def _parsed_by_cell(table: Table, rows: list[str]) -> Table:
    cells = [_fields(row) for row in rows]
    width = len(cells[0])
    # Under a header, a row may leave its last columns empty.
    is_named = len(table.header) == max(map(len, cells))
    values = np.empty((len(rows), len(table.header) if is_named else width))
    for row, texts in enumerate(cells):
        if len(texts) != width and not is_named:
            raise table.fault(row, f"{len(texts)} columns, but line {table.lines[0]} has {width}. Make them alike.")
        texts += [""] * (values.shape[1] - len(texts))
        values[row] = [np.nan if (number := _number(text)) is None else number for text in texts]
    return replace(table, values=values, cells=cells, padded=rows[0].rstrip(' "').endswith(tuple(",;\t")))
