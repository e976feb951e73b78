"""Scores on TAU-NIGENS 2020 that others have published."""

import csv
from importlib.resources import files

from seldbench import official
from seldbench.results.rows import PUBLISHED, Group, Row, ranked
from seldbench.scoring.formulas import seld_score
from seldbench.scoring.protocols import choose_rules
from seldbench.scoring.scores import METRICS
from seldbench.splits import SPLITS

_SIGNATURE = choose_rules().signature
_UNSTATED = "?"
_UNITS = {"F": "%", "LE": "°", "LR": "%"}


def published_groups() -> list[Group]:
    return [
        Group(official.NAME, split or "unconfirmed", "paper", _SIGNATURE, ranked(_rows(split)))
        for split in ("eval", "dev", "")
    ]


def published_rivals(split: str, preset: str, signature: str) -> list[Row]:
    """The rows among which a run on the official data may be ranked: those with its test set."""
    if (preset, signature) != ("paper", _SIGNATURE) or split not in SPLITS:
        return []
    return _rows("dev" if SPLITS[split].test == SPLITS["dev"].test else "eval")


def msdfnet_table() -> Group:
    rows = [
        Row(
            line["system"],
            PUBLISHED,
            _metrics(line),
            printed=_printed(line),
            source=line["finding"],
            flagged=tuple(line["flagged"].split()),
        )
        for line in _read("msdfnet_table_2.csv")
    ]
    caption = (
        "Table 2 of the MSDFnet paper (Sensors 25(20):6479), as printed. It is not a valid ranking: it mixes splits, "
        "and leaves out EINV2, which under the same protocol is better on every metric (SELD 0.185), and the "
        "challenge's first and third teams."
    )
    return Group(official.NAME, "mixed", "paper", _SIGNATURE, tuple(rows), quoted_from=caption)


def _rows(split: str) -> list[Row]:
    return [_row(line) for line in _read("published.csv") if line["split"] == split]


def _row(line: dict[str, str]) -> Row:
    stated = {name: text for name, text in line.items() if text != _UNSTATED}
    metrics = _metrics(line)
    return Row(
        system=line["system"],
        fidelity=PUBLISHED,
        # Several sources print a SELD that their own columns do not give.
        metrics=metrics | {"SELD": seld_score(*metrics.values())},
        printed=_printed(line),
        parameters=int(line["parameters"]) if line["parameters"] else None,
        audio=stated.get("audio"),
        train_folds=tuple(stated["train_folds"]) if "train_folds" in stated else None,
        augmentation=_listed(stated["augmentation"]) if "augmentation" in stated else None,
        outside_data=_listed(line["outside_data"]),
        ensemble=stated["ensemble"] == "yes" if "ensemble" in stated else None,
        source=line["source"],
    )


def _metrics(line: dict[str, str]) -> dict[str, float]:
    return {name: float(line[name] + "e-2" * (_UNITS.get(name) == "%")) for name in METRICS if name in line}


def _printed(line: dict[str, str]) -> dict[str, str]:
    return {name: line[name] + _UNITS.get(name, "") for name in METRICS if name in line}


def _listed(text: str) -> tuple[str, ...]:
    return tuple(filter(None, text.split("; ")))


def _read(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((files("seldbench.results") / name).read_text("utf-8").splitlines()))
