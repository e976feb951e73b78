"""How metrics and users' text are written in tables."""

import re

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


def heading(metric: str) -> str:
    return _STYLES[metric][0]


def shown(metric: str, value: float | None) -> str:
    return "n/a" if value is None else _STYLES[metric][1].format(value)


def plain_text(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!])", r"\\\1", plain_text(text))
