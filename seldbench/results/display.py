"""How metrics and users' text are written in tables."""

import re
from collections.abc import Mapping, Sequence

# The heading of each metric, and the format of its values.
_STYLES = {
    "ER": ("ER20", "{:.3f}"),
    "F": ("F20", "{:.1%}"),
    "LE": ("LE_CD", "{:.1f}°"),
    "LR": ("LR_CD", "{:.1%}"),
    "SELD": ("SELD", "{:.3f}"),
    "DE": ("DE_CD", "{:.2f} m"),
    "RDE": ("RDE_CD", "{:.3f}"),
}
_LATEX = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    # Braces stop ligatures, and stop a row's first character from being read as an option of the row before.
    | {active: f"{{{active}}}" for active in '[]*`"'}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "°": r"$^\circ$", "±": r"$\pm$", "†": r"$^\dagger$"}
)


def heading(metric: str) -> str:
    return _STYLES[metric][0]


def shown(metric: str, value: float | None) -> str:
    return "n/a" if value is None else _STYLES[metric][1].format(value)


def shown_span(metric: str, interval: Sequence[float] | None) -> str:
    return "n/a" if interval is None else " to ".join(shown(metric, end) for end in interval)


def marked_name(system: str, fidelity: str) -> str:
    return system + " (a reconstruction)" * (fidelity == "reconstruction")


def dropped_label_notes(shares: Mapping[str, float]) -> list[str]:
    causes = {
        "sources": "its output format cannot hold {} of the training labels' rows, where too many sources overlap.",
        "distances": "{} of the training labels' rows have a distance, which its output format cannot hold.",
    }
    return [text.format(f"{100 * shares[name]:.3g}%") for name, text in causes.items() if name in shares]


def plain_text(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", plain_text(text))


def latex_text(text: str) -> str:
    return re.sub(r"([-,'])(?=\1)", r"\1{}", plain_text(text).translate(_LATEX))


def spreadsheet_text(text: str) -> str:
    """An apostrophe stops a formula, also after a semicolon, at which many spreadsheets start a new cell."""
    return re.sub(r"""(^|;)(?=[\s"]*[-=+@])""", r"\1'", plain_text(text))
