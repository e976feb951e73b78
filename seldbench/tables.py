"""Tables of numbers in text files, as scripts, spreadsheets and people write them."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from seldbench.errors import InputError
from seldbench.geometry import Floats

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
_COMMENT = re.compile("#(?![A-Z]+[/!?])")  # but not a spreadsheet's #N/A or #REF!
_BLANK = " \t\xa0,;|\"'"


@dataclass(frozen=True)
class Table:
    source: str
    values: Floats
    lines: Sequence[int]  # each row's line in the source, from 1
    header: tuple[str, ...] = ()
    # For each column that holds something other than numbers: the first such row and its text. Its value is NaN.
    words: Mapping[int, tuple[int, str]] = field(default_factory=dict)
    padded: bool = False  # whether empty columns on the right were dropped

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.source}, line {self.lines[row]}: {problem}")

    def column(self, index: int) -> Floats:
        if index in self.words:
            row, text = self.words[index]
            raise self.fault(row, f"column {index + 1} holds {text[:40]!r}. Write a number there.")
        return self.values[:, index]


def read_table(path: Path) -> Table:
    """The rows of numbers in a file. The last line of text above them is the header."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8).")
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(_BLANK)]
    if "#" in text:
        numbers = [number for number in numbers if not _COMMENT.match(lines[number - 1])]
    start = next((index for index, number in enumerate(numbers) if _holds_numbers(lines[number - 1])), len(numbers))
    numbers = numbers[start:]
    above = [line for line in lines[: numbers[0] - 1 if numbers else None] if line.strip(_BLANK)]
    header = tuple(_fields(above[-1].lstrip("# "))) if above else ()
    table = Table(str(path), np.empty((0, 0)), numbers, header)
    rows = [lines[number - 1] for number in numbers]
    try:
        return replace(table, values=np.loadtxt(rows, delimiter=",", comments=None, ndmin=2)) if rows else table
    except ValueError:
        return _parsed(table, rows)


def _fields(line: str) -> list[str]:
    line = line.replace("\xa0", " ").rstrip()
    separator = next((mark for mark in ";\t|" if mark in line.strip()), None)
    if separator is None and ("," not in line or re.search(r"\d +[-+\d]", line)):
        return line.split()
    fields = [text.strip() for text in next(csv.reader([line], delimiter=separator or ",", skipinitialspace=True))]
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
    is_delimited = len(fields) > 2 and fields != line.split()
    return 2 * sum(numeric) > len(fields) or (is_delimited and numeric[0])


def _parsed(table: Table, rows: list[str]) -> Table:
    cells = [_fields(row) for row in rows]
    width = len(cells[0])
    words: dict[int, tuple[int, str]] = {}
    # Under a header, a row may leave its last columns empty.
    is_named = len(table.header) == max(map(len, cells))
    values = np.full((len(rows), len(table.header) if is_named else width), np.nan)
    for row, texts in enumerate(cells):
        if len(texts) != width and not is_named:
            raise table.fault(row, f"{len(texts)} columns, but line {table.lines[0]} has {width}. Make them alike.")
        for column, text in enumerate(texts + [""] * (values.shape[1] - len(texts))):
            if (number := _number(text)) is None:
                words.setdefault(column, (row, text))
            else:
                values[row, column] = number
    return replace(table, values=values, words=words, padded=rows[0].rstrip(' "').endswith(tuple(",;\t")))
