"""The file that the simulator leaves beside its output, which says what each clip depicts.

Simulated audio differs in its last bit between processors and libraries, so it is identified by that.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from seldbench.data import sketches
from seldbench.data.clips import Clip
from seldbench.geometry import Floats
from seldbench.paths import exists

MANIFEST_FILE = "simulated.txt"


def manifest_lines(checksum: str, depicts: str, scene: str, frames: int, sketch: Floats, labels: str) -> str:
    """Of one clip. What it depicts ends in a slash and its name."""
    audio = " ".join(map(str, [checksum, depicts, scene, frames, *sketch]))
    return f"{audio}\n{labels} labels of {depicts.split('/')[-1]}\n"


class Manifest:
    def __init__(self, root: Path) -> None:
        path = root / MANIFEST_FILE
        lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if exists(path) else []
        self.entries = {words[0]: words[1:] for words in map(str.split, lines) if len(words) > 1}
        self._by_name = defaultdict(list)
        for entry in self.entries.values():
            self._by_name[entry[0].split("/")[-1]].append(entry)

    def described(self, clip: Clip) -> Clip:
        alike = (entry for entry in self._by_name.get(clip.name, ()) if _has_sketch(clip, entry[2:]))
        entry = self.entries.get(clip.audio_digest) or next(alike, None)
        return replace(clip, depicts=entry[0], scene=entry[1] if entry[1:] else None) if entry else clip


def _has_sketch(clip: Clip, words: list[str]) -> bool:
    with suppress(ValueError):
        return sketches.are_alike(np.array([clip.frames, *clip.sound.sketch]), np.array(words, float))
    return False
