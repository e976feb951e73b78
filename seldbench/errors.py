"""The error that users see."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

PLUGIN_FILES: set[str] = set()  # of the plugins that have been loaded


class InputError(ValueError):
    """A fault that the user can mend. The message names the file or value, the cause and the remedy."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> InputError:
    choices = sorted(known)
    hint = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name.lower(), choices, n=1))
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")


def failure(source: str, error: BaseException, is_theirs: Callable[[str], bool]) -> InputError:
    """Someone's code has failed. The message gives the last line that ran in one of their files."""
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if is_theirs(frame.filename)]
    place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
    cause = " ".join(str(error).split())[:300]
    return InputError(f"{source} failed{place} with {type(error).__name__}: {cause}")


@contextmanager
def blaming_plugins() -> Iterator[None]:
    """An error that came through a plugin's code is told by its line there. Any other is ours, and stays whole."""
    try:
        yield
    except Exception as error:
        files = {frame.filename for frame in traceback.extract_tb(error.__traceback__)}
        if isinstance(error, InputError) or not files & PLUGIN_FILES:
            raise
        raise failure("The plugin", error, PLUGIN_FILES.__contains__) from error


def some_of(names: Iterable[object], limit: int = 3) -> str:
    """The first few names and a count of the rest, for a message."""
    listed = [str(name) for name in names]
    return ", ".join(listed[:limit]) + (f" and {len(listed) - limit} more" if len(listed) > limit else "")
