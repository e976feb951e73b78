"""Tables of numbers in text files, as scripts, spreadsheets and people write them."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldbench.errors import InputError
from seldbench.geometry import Floats

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
_BLANK = " \t\xa0,;|\"'"


@dataclass(frozen=True)
class Table:
    source: str
    values: Floats
    lines: Sequence[int]  # each row's line in the source, from 1
    header: tuple[str, ...] = ()

    def fault(self, row: int, problem: str) -> InputError:
        return _fault(self.source, self.lines[row], problem)


def read_table(path: Path) -> Table:
    """The rows of numbers in a file. The last line of text above them is the header."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as CSV (UTF-8).")
    lines = text.replace("\N{MINUS SIGN}", "-").split("\n")
    numbers = [number for number, line in enumerate(lines, 1) if line.strip(_BLANK) and line[0] != "#"]
    start = next((index for index, number in enumerate(numbers) if _holds_numbers(lines[number - 1])), len(numbers))
    numbers = numbers[start:]
    above = [line for line in lines[: numbers[0] - 1 if numbers else None] if line.strip(_BLANK)]
    header = tuple(_fields(above[-1].lstrip("# "))) if above else ()
    if not numbers:
        return Table(str(path), np.empty((0, 0)), [], header)
    rows = [lines[number - 1] for number in numbers]
    try:
        values = np.loadtxt(rows, delimiter=",", comments=None, ndmin=2)
    except ValueError:
        values = _parse_rows(str(path), rows, numbers)
    return Table(str(path), values, numbers, header)


def _fields(line: str) -> list[str]:
    line = line.replace("\xa0", " ").rstrip()
    separator = next((mark for mark in ";\t|" if mark in line.strip()), None)
    if separator is None and ("," not in line or re.search(r"\d +[-+\d]", line)):
        return line.split()
    fields = [field.strip() for field in next(csv.reader([line], delimiter=separator or ",", skipinitialspace=True))]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _number(field: str) -> float | None:
    field = field.removesuffix(",").removesuffix("°").replace(",", ".")
    return float(field) if _NUMBER.fullmatch(field) else None


def _holds_numbers(line: str) -> bool:
    """Whether a line is data, even if damaged. A damaged first row must not pass for a title and be dropped."""
    fields = _fields(line)
    numeric = [_number(field) is not None for field in fields]
    is_delimited = len(fields) > 2 and fields != line.split()
    return 2 * sum(numeric) > len(fields) or (is_delimited and numeric[0])


def _parse_rows(source: str, rows: list[str], lines: list[int]) -> Floats:
    parsed: list[list[float | None]] = []
    for row, line in zip(rows, lines, strict=True):
        fields = _fields(row)
        values = [_number(field) for field in fields]
        if None in values:
            column = values.index(None)
            raise _fault(source, line, f"column {column + 1} holds {fields[column][:40]!r}. Write a number there.")
        if parsed and len(values) != len(parsed[0]):
            problem = f"{len(values)} columns, but line {lines[0]} has {len(parsed[0])}. Give every row the same ones."
            raise _fault(source, line, problem)
        parsed.append(values)
    return np.array(parsed, dtype=np.float64)


def _fault(source: str, line: int, problem: str) -> InputError:
    return InputError(f"{source}, line {line}: {problem}")
