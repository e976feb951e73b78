"""`dataset.toml`, in which users say what a data folder holds."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from seldbench.errors import InputError, unknown_name
from seldbench.paths import is_file
from seldbench.scoring.protocols import MAX_CLASSES

DESCRIPTION_FILE = "dataset.toml"

_LOWER = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    like: Annotated[Literal["tau2020", "tau2021", "starss"], _LOWER] | None = None
    classes: Annotated[tuple[str, ...], Field(min_length=1, max_length=MAX_CLASSES)] | None = None
    protocol: Annotated[Literal["dcase2020", "dcase2021", "dcase2022", "dcase2023"], _LOWER] | None = None
    check_directions: bool = True
    # For a folder that is laid out in the user's own way.
    audio: Annotated[Literal["foa", "mic"], _LOWER] = "foa"
    labels: str | None = None
    train: Patterns = ()
    validation: Patterns = ()
    test: Patterns = ()


def read_description(root: Path) -> Description:
    path = child(root, DESCRIPTION_FILE)
    if not is_file(path):
        return Description()
    try:
        given: dict[str, Any] = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(
            f'{path} is not valid TOML in UTF-8: {error}. Write lines such as train = "train/*".'
        ) from error
    given = {key.lower().replace("-", "_"): value for key, value in given.items()}
    if unknown := [key for key in given if key not in Description.model_fields]:
        raise unknown_name(f"key in {path}:", unknown[0], Description.model_fields)
    try:
        description = Description(**given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"{path}, {fault['loc'][0]}: {fault['msg']}.") from error
    for key in ("labels", "train", "validation", "test"):
        value = getattr(description, key)
        if any(not text.strip() for text in ([value] if isinstance(value, str) else value or ())):
            raise InputError(f"{path}: {key} holds an empty name. Write a folder or pattern, or remove the line.")
    own = given.keys() & {"audio", "labels", "train", "validation", "test"}
    if own and (description.like or not (description.classes and description.train and description.test)):
        raise InputError(
            f"{path} must give either classes, train and test, or like with none of {', '.join(sorted(own))}."
        )
    if description.classes and len(set(description.classes)) < len(description.classes):
        raise InputError(f"{path} names a class twice. Give each its own name.")
    return description


def child(folder: Path, name: str) -> Path:
    """In any letter case."""
    return next((path for path in folder.iterdir() if path.name.lower() == name.lower()), folder / name)
