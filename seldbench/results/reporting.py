"""`report`: one page on one run."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from seldbench.errors import InputError
from seldbench.paths import is_folder
from seldbench.results.charts.chart import chart_files
from seldbench.results.generated import refuse_foreign, write_generated
from seldbench.results.outcome import is_entry, read_outcome
from seldbench.results.pages import page
from seldbench.results.record import Run, runs_at
from seldbench.results.report_page import ReportPage

PathName = str | PathLike[str]
REPORT_FILE = "report.html"


def report(
    run: Run | PathName,
    *,
    out: PathName | None = None,
    clips: Sequence[str] = (),
    figures: PathName | None = None,
    data: PathName | None = None,
) -> Path:
    """Write the page of one run or entry, and return its path. The options are those of `seldbench report`."""
    found, *others = [run] if isinstance(run, Run) else runs_at(Path(run).expanduser())
    if others:
        raise InputError(f"{run} holds {len(others) + 1} runs. Give one of them, such as {found.folder}.")
    target = _target(found, Path(out).expanduser() if out else None)
    refuse_foreign([target])
    outcome = read_outcome(found, Path(data).expanduser() if data else None)
    content = ReportPage(found, outcome, [clips] if isinstance(clips, str) else clips)
    sections = content.sections()
    text = page("report.html", title=content.title, summary=content.summary(), tiles=content.tiles(), sections=sections)
    charts = [chart for section in sections for chart in section.charts]
    write_generated({target: text.encode()} | (chart_files(charts, Path(figures).expanduser()) if figures else {}))
    return target


def names_a_page(out: Path) -> bool:
    return out.suffix.lower() in (".html", ".htm")


def _target(run: Run, out: Path | None) -> Path:
    if out and names_a_page(out):
        return out
    if out and out.suffix.lower() in (".pdf", ".png") and not is_folder(out):
        raise InputError(f"A report is an HTML page, not {out}. Use --figures DIR for its charts as PNG and PDF.")
    # An entry's folder must hold nothing else.
    return (out or Path()) / f"{run.folder.resolve().name}.html" if out or is_entry(run) else run.folder / REPORT_FILE
