"""What stands around a label file's columns: remarks, a row of units, and the numbering of pandas and R."""

from dataclasses import replace
from itertools import zip_longest

import numpy as np

from seldbench.headers import column_name, is_unit
from seldbench.tables import Table


def tidied(table: Table) -> Table:
    """With the line that names its columns as its header, and without any numbering."""
    return _without_numbering(_with_header(table)) if len(table.values) and table.first_line else table


def _with_header(table: Table) -> Table:
    """A row of units or a remark may stand between the names and the numbers."""
    lines, width = [*table.titles, table.header], table.values.shape[1]
    for at in reversed(range(len(lines))):
        if len(lines[at]) == width and len({*map(column_name, lines[at])} - {""}) > 2:
            below = lines[at + 1] if at + 1 < len(lines) else ()
            units = [text if is_unit(text) else "" for text in below[:width]]
            header = (f"{name} {unit}".strip() for name, unit in zip_longest(lines[at], units, fillvalue=""))
            return replace(table, header=tuple(header), titles=())
    return table


def _without_numbering(table: Table) -> Table:
    first, width = table.values[0], table.values.shape[1]
    skipped = int(bool(table.cells) and _is_index(table.cells[0][0]))
    is_numbered = width > 3 and first[skipped] in (0, 1) and (np.diff(first[skipped:]) == 1).all()
    if is_numbered and len(table.header) != width and (skipped or not _goes_on(table)):
        table, has_index = table.rows(np.arange(1, len(table.values))), bool(skipped)
    else:
        has_index = len(table.header) == width and _is_index(table.header[0])
    return table.without_first_column() if has_index else table


def _is_index(heading: str) -> bool:
    return heading.lower() in ("", "unnamed: 0")


def _goes_on(table: Table) -> bool:
    """Whether 0,1,2,3,4 is a source of class 1 in frame 0 after all, which the next frame would have nearby."""
    gaps = np.abs(table.values[1:] - table.values[0])
    return bool(((gaps[:, 0] == 1) & (gaps[:, 1] == 0) & (gaps[:, 2:] <= 5).all(1)).any())
