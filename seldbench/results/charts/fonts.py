"""Fonts for letters that matplotlib's own lacks, such as Chinese ones."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

_DEFAULT = "DejaVu Sans"


def families(text: str) -> list[str]:
    """Those that together draw it, in the order in which they are to be tried."""
    return list(dict.fromkeys([_DEFAULT, *filter(None, map(_family, sorted(set(text))))]))


def drawable(text: str) -> str:
    """With a question mark for each letter that no installed font has."""
    return "".join(letter if _family(letter) else "?" for letter in text)


@cache
def _family(letter: str) -> str | None:
    from matplotlib import font_manager

    if letter.isascii():
        return _DEFAULT
    for path in _font_files():
        with suppress(OSError, RuntimeError, NotImplementedError):  # not every font can be read, or scaled
            if (font := font_manager.get_font(path)).get_char_index(ord(letter)) and font.scalable:
                if font.family_name not in font_manager.get_font_names():
                    font_manager.fontManager.addfont(path)
                return str(font.family_name)
    return None


def _font_files() -> Iterator[str]:
    from matplotlib import font_manager

    yield font_manager.findfont(_DEFAULT)
    yield from _installed()


@cache
def _installed() -> list[str]:
    """Looked for now, since matplotlib's own list is from its first use. Its last resort draws only boxes."""
    from matplotlib import font_manager

    paths = (path for path in font_manager.findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=lambda path: ("regular" not in path.lower(), "sans" not in path.lower(), path))
