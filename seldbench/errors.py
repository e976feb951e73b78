"""The error that users see."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A fault that the user can mend. The message names the file or value, the cause and the remedy."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = sorted(known)
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name.lower(), choices, n=1))
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def some_of(names: Iterable[object], limit: int = 3) -> str:
    """The first few names and a count of the rest, for a message."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")
