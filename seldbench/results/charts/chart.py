"""A chart that can be drawn in any format, and the look that all share."""

import io
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

from seldbench.results.charts.fonts import drawable, families
from seldbench.results.display import plain_text
from seldbench.results.generated import MARK
from seldbench.results.record import safe_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#1f77b4", "#d95f02", "#777777"
_METADATA: dict[str, dict[str, Any]] = {"png": {"Software": MARK}, "pdf": {"Creator": MARK, "CreationDate": None}}
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "savefig.dpi": 170,
    "text.parse_math": False,  # users' names stay text
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "agg.path.chunksize": 20_000,
}
_TITLE_LETTERS_AN_INCH, _LONGEST_LABEL = 14, 36


@dataclass(frozen=True)
class Chart:
    name: str  # of its files
    title: str
    caption: str
    size: tuple[float, float]  # inches
    draw: Callable[[Figure], None]
    source: str = ""  # what was measured, so that a saved chart cannot pass for more

    def _image(self, suffix: str) -> bytes:
        """The same whatever the user's own matplotlib settings are."""
        from matplotlib import style
        from matplotlib.figure import Figure
        from matplotlib.text import Text

        with style.context(["default", _STYLE]):
            figure = Figure(self.size, layout="constrained")
            width = int(self.size[0] * _TITLE_LETTERS_AN_INCH)
            lines = [fill(drawable(plain_text(text)), width, max_lines=2) for text in (self.title, self.source) if text]
            figure.suptitle("\n".join(lines), x=0.01, ha="left", size=9)
            self.draw(figure)
            for text in figure.findobj(Text):
                if not text.get_text().isascii():
                    text.set_fontfamily(families(text.get_text()))
            figure.savefig(content := io.BytesIO(), format=suffix, metadata=_METADATA[suffix])
        return content.getvalue()

    @cached_property
    def _png(self) -> bytes:
        """Drawn once for both the page and the file."""
        return self._image("png")

    def files(self) -> dict[str, bytes]:
        """By suffix."""
        return {"png": self._png, "pdf": self._image("pdf")}

    def data_url(self) -> str:
        return f"data:image/png;base64,{b64encode(self._png).decode()}"


def chart_files(charts: Iterable[Chart], folder: Path) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    taken: Counter[str] = Counter()
    for chart in charts:
        name = safe_name(chart.name.lower())[:100]
        taken[name] += 1
        stem = name if taken[name] == 1 else f"{name}.{taken[name]}"
        files |= {folder / f"{stem}.{suffix}": content for suffix, content in chart.files().items()}
    return files


def label(text: str) -> str:
    """Short enough to leave room for the chart."""
    return drawable(plain_text(text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"))


def class_label(classes: Sequence[str], number: int) -> str:
    """Its number, where no installed font can draw its name."""
    name = plain_text(classes[number])
    return label(name) if drawable(name) == name else f"class {number}"
