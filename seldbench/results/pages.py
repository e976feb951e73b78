"""Self-contained HTML pages. Every value is escaped."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seldbench.results.charts.chart import Chart
from seldbench.results.display import plain_text
from seldbench.results.generated import MARK
from seldbench.results.sheets import Sheet


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    sheets: Sequence[Sheet] = ()
    charts: Sequence[Chart] = ()
    folded: Mapping[str, Sheet] = field(default_factory=dict)  # long tables, by the line that opens each
    side_by_side: bool = False  # where the window is wide enough


def page(template: str, **values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("seldbench.results"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters["plain"] = plain_text
    return environment.get_template(template).render(mark=MARK, **values)
