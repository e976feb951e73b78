"""The leaderboard's pages, which depend on nothing but the submissions and the published scores."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from seldbench.paths import exists
from seldbench.results.comparison import compare
from seldbench.results.display import markdown_text
from seldbench.results.generated import MARK, write_generated
from seldbench.results.pages import Section, page
from seldbench.results.published import published_groups
from seldbench.results.record import linked
from seldbench.results.rendering import markdown, sheets_of
from seldbench.results.verification import KEPT_REFERENCES, SUBMISSIONS, Verdict

FOLDER = "leaderboard"
_MARKDOWN, _HTML, _NOTES = "README.md", "index.html", "notes.txt"
_BANNER = f"<!-- {MARK} from submissions/. Renew it with `seldbench verify --update`. -->"


def paths(root: Path) -> list[Path]:
    return [root / FOLDER / name for name in (_MARKDOWN, _HTML)]


def mismatch(root: Path, verdicts: Sequence[Verdict]) -> str | None:
    for path, expected in _pages(root, verdicts).items():
        for number, (has, needs) in enumerate(zip_longest(_text(path).splitlines(), expected.splitlines()), 1):
            if has != needs:
                return f"{path}, line {number}, is not what the entries give. Run `seldbench verify --update`."
    return None


def update(root: Path, verdicts: Sequence[Verdict]) -> None:
    write_generated({path: text.encode() for path, text in _pages(root, verdicts).items()})


def _pages(root: Path, verdicts: Sequence[Verdict]) -> dict[Path, str]:
    notes = [" ".join(each.split()) for each in re.split(r"\n\s*\n", _text(root / SUBMISSIONS / _NOTES))]
    paragraphs = ["Rows are ranked by SELD, and only within one table.", *filter(None, notes)]
    sections = _sections(verdicts)
    parts = [_BANNER, "# Leaderboard", *map(markdown_text, paragraphs)]
    parts.append(f"[{_HTML}]({_HTML}) has the same tables, and sorts them in a browser.")
    for section in sections:
        parts += [f"## {markdown_text(section.title)}", markdown_text(section.text), *map(markdown, section.sheets)]
    texts = "\n\n".join(filter(None, parts)), page("leaderboard.html", paragraphs=paragraphs, sections=sections)
    return {path: text + "\n" for path, text in zip(paths(root), texts, strict=True)}


def _sections(verdicts: Sequence[Verdict]) -> list[Section]:
    entries = [(verdict, verdict.record) for verdict in verdicts if verdict.record]
    groups = compare([record for _, record in entries], [record for each, record in entries if not each.is_public])
    records = linked(record for _, record in entries)
    by_data = {record.data.fingerprint: verdict for (verdict, _), record in zip(entries, records, strict=True)}
    built_in = {fingerprint for fingerprint, verdict in by_data.items() if verdict.is_built_in}
    groups.sort(key=lambda group: (group.fingerprint not in built_in, group.caption()))
    sections = [
        Section(
            f"{group.data}: {group.split} split, {group.preset} preset",
            _access(by_data[group.fingerprint]) if group.fingerprint else "",
            sheets_of(group),
        )
        for group in groups
    ]
    # A table with entries on the official data already holds the published rows.
    taken = {group.caption() for group in groups}
    published = [sheet for group in published_groups() if group.caption() not in taken for sheet in sheets_of(group)]
    return [*sections, Section("Published", "These are other people's figures, not measured here.", published)]


def _access(verdict: Verdict) -> str:
    if verdict.is_built_in:
        return "seldbench simulates this data itself, so anyone can repeat these runs and enter their own."
    if verdict.has_built_in_labels:
        return "This is not the built-in set: it has that set's test labels, but other audio or other training clips."
    kept = f" Its test labels are kept in {SUBMISSIONS}/{KEPT_REFERENCES}, so anyone can verify the scores."
    return "This data's audio does not ship with seldbench." + kept * verdict.is_public


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace") if exists(path) else ""
