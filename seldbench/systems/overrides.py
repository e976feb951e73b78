"""Stages as plain settings and back: what `--set` changes, and what records and weights store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from seldbench.errors import InputError, unknown_name
from seldbench.systems.system import Stage

_SECTIONS = ("input", "earlier", "network", "output", "augmentation", "recipe")
_WRONG_SHAPES = ("missing", "too_long", "too_short", "tuple_type")


def describe(stages: Sequence[Stage]) -> dict[str, Any]:
    """Every setting, under the key "stage.section.name"."""
    return {
        f"{stage.name}.{section}.{name}": value
        for stage in stages
        for section, settings in _sections(stage).items()
        for name, value in settings.model_dump(mode="json").items()
    }


def override(stages: Sequence[Stage], changes: Mapping[str, Any]) -> tuple[Stage, ...]:
    """Change settings. A key may leave out its stage and section, and then applies wherever that name is found."""
    current = describe(stages)
    resolved: dict[str, Any] = {}
    for key, value in changes.items():
        *scope, name = _words(key)
        matches = [full for full in current if _words(full)[-1] == name and set(scope) <= set(_words(full))]
        if not matches:
            known = {full.rpartition(".")[2] for full in current}
            if name in known:  # so its stage or section is what is wrong
                known = {full for full in current if full.endswith(f".{name}")}
            raise unknown_name("setting", key, known)
        resolved |= {full: _parsed(value, current[full]) for full in matches}
    return tuple(_changed(stage, resolved) for stage in stages)


def _words(key: str) -> list[str]:
    return key.strip().lower().replace("-", "_").split(".")


def _sections(stage: Stage) -> dict[str, Any]:
    return {section: settings for section in _SECTIONS if (settings := getattr(stage, section)) is not None}


def _parsed(value: Any, current: Any) -> Any:
    """Text as typed on a command line. Numbers and truth values are left for pydantic to read."""
    if not isinstance(value, str):
        return value
    text = value.strip()
    if isinstance(current, list):
        listed = text.replace("(", "[").replace(")", "]")
        try:
            return json.loads(listed if listed.startswith("[") else f"[{listed}]")
        except json.JSONDecodeError:
            return text.split(",")
    if isinstance(current, int | float) and text.lower() in ("false", "off"):
        return 0
    return None if text.lower() in ("none", "null") else text


def _changed(stage: Stage, resolved: Mapping[str, Any]) -> Stage:
    for section, settings in _sections(stage).items():
        prefix = f"{stage.name}.{section}."
        changes = {key.removeprefix(prefix): value for key, value in resolved.items() if key.startswith(prefix)}
        # Steps override epochs, so a number of epochs given alone would otherwise do nothing.
        if changes.get("epochs") is not None:
            changes.setdefault("steps", None)
        try:
            stage = replace(stage, **{section: settings.but(**changes)})
        except ValidationError as error:
            fault = error.errors()[0]
            blamed = [name for name in changes if name in fault["loc"]] or list(changes)
            given = ", ".join(f"{name}={changes[name]}" for name in blamed)
            cause = fault["msg"].removeprefix("Value error, ")
            if fault["type"] in _WRONG_SHAPES and isinstance(
                usual := settings.model_dump(mode="json").get(blamed[0]), list
            ):
                example = json.dumps(usual, separators=(",", ":"))[1:-1]
                cause = f"it takes {len(usual)} values, as in {blamed[0]}={example}"
            raise InputError(f"Cannot set {given}: {cause}.") from error
    return stage
