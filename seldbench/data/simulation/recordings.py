"""Users' own sounds, room responses and noise for the simulator, with each source kept to one part of the data."""

import csv
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.random import RandomState

from seldbench.data.audio import AUDIO_SUFFIXES, FRAME_SAMPLES, Samples, label_frames, read_audio
from seldbench.errors import InputError, some_of
from seldbench.paths import plain_name, visible_files, visible_folders
from seldbench.splits import EVALUATION
from seldbench.storage import digest, file_digest

# The part of the data that each fold's sources come from. The first groups go to the parts that need them most.
PARTS = {"1": "test", "2": "validation", EVALUATION: "evaluation"} | dict.fromkeys("3456", "training")
_DEALING = ("training", "test", "validation", "evaluation", "training", "training", "training")
_LONGEST_SOUND, _LONGEST_RESPONSE, _LONGEST_NOISE = 30, 4, 120  # seconds
_MOST_CANCELLED = 10
_VERSION = 2  # of how the files are read, as a part of the key

# The files of each part.
Shares = dict[str, list[Path]]


@dataclass(frozen=True)
class Recordings:
    sounds: dict[str, Shares]  # by class
    responses: Shares
    noise: Shares
    key: str = ""  # a digest of the files and of the part that each plays

    def notes(self) -> list[str]:
        return [
            f"{name} has too few separate sources to be in the {' or '.join(lacking)} data."
            for name, shares in self.sounds.items()
            if (lacking := [part for part in dict.fromkeys(_DEALING) if part not in shares])
        ]


def gather(
    sounds: Path | None, responses: Path | None, noise: Path | None, groups: Path | None, seed: int
) -> Recordings:
    """`sounds` has a folder for each class."""
    classes = {plain_name(folder.name): folder for folder in visible_folders(sounds)} if sounds else {}
    folders = [*classes.values(), *filter(None, (responses, noise))]
    files = {folder: sorted(visible_files(folder, AUDIO_SUFFIXES)) for folder in folders}
    classes = {name: folder for name, folder in classes.items() if files[folder]}
    if sounds and not classes:
        raise InputError(f"{sounds} has no folders of audio. Give --sounds a folder with one for each class.")
    named = _read_groups(groups, [path for each in files.values() for path in each]) if groups else {}
    # One source may have given sounds of several classes, so its part is remembered.
    parts: dict[str, str] = {}
    shares = {
        folder: _dealt(folder, paths, named, parts, seed)
        for folder, paths in sorted(files.items(), key=lambda entry: len(entry[1]))
    }
    for folder in filter(None, (responses, noise)):
        if len(shares[folder]) < len(set(_DEALING)):
            raise InputError(f"{folder} needs audio of at least four separate sources, one for each part of the data.")
    by_class = {name: shares[folder] for name, folder in classes.items()}
    if sounds and len({part for each in by_class.values() for part in each}) < len(set(_DEALING)):
        raise InputError(f"{sounds} needs a class with at least four separate sources, one for each part of the data.")
    key = digest(
        _VERSION,
        list(classes),
        [{part: list(map(file_digest, paths)) for part, paths in shares[folder].items()} for folder in folders],
    )
    return Recordings(by_class, shares[responses] if responses else {}, shares[noise] if noise else {}, key)


def read_sound(path: Path) -> Samples:
    """Mono, in whole frames."""
    channels = _audible(path, None, _LONGEST_SOUND)
    sound, loudest = channels.mean(1), _loudest(channels)
    if sound.std() < loudest.std() / _MOST_CANCELLED / channels.shape[1]:
        sound = loudest
    sound = sound[np.flatnonzero(np.abs(sound) > np.abs(sound).max() / 100)[0] :]
    return np.pad(sound, (0, label_frames(len(sound)) * FRAME_SAMPLES - len(sound)))


def read_response(path: Path) -> Samples:
    response = _audible(path, "foa", _LONGEST_RESPONSE).T
    if not response[0].any():
        raise InputError(f"{path} has no sound on its first channel, W. Remove or replace it.")
    return response


def read_noise(path: Path) -> Samples:
    channels = _audible(path, None, _LONGEST_NOISE)
    loudest = _loudest(channels)
    noise = channels[:, 0] if channels[:, 0].std() > loudest.std() / _MOST_CANCELLED else loudest
    return noise / max(np.sqrt(np.mean(noise**2)), np.float32(1e-30))


def _audible(path: Path, audio: str | None, seconds: int) -> Samples:
    """Without any constant offset, which is no sound. The median is that of the pauses, where there are many."""
    samples = read_audio(path, audio, seconds)
    samples -= np.median(samples, axis=0)
    if not samples.any():
        raise InputError(f"{path} is silent in its first {seconds} s. Remove or trim it.")
    return samples


def _loudest(channels: Samples) -> Samples:
    return channels[:, channels.std(0).argmax()]


def _dealt(folder: Path, paths: Sequence[Path], named: dict[Path, str], parts: dict[str, str], seed: int) -> Shares:
    """A group is a name from the table, a subfolder, or else one file with its copies."""
    groups = defaultdict(list)
    for path in paths:
        top = folder / path.relative_to(folder).parts[0]
        groups[named.get(path) or (file_digest(path) if top == path else f"{folder.name}/{top.name}")].append(path)
    order = RandomState([seed, zlib.crc32(plain_name(folder.name).encode())]).permutation(sorted(groups)).tolist()
    waiting = list(_DEALING) * len(order)
    for group in order:
        if group in parts:
            waiting.remove(parts[group])
    shares: Shares = defaultdict(list)
    for group in order:
        if group not in parts:
            parts[group] = waiting.pop(0)
        shares[parts[group]] += groups[group]
    return dict(shares)


def _read_groups(table: Path, paths: Sequence[Path]) -> dict[Path, str]:
    lines = [
        line for line in table.read_text(encoding="utf-8-sig", errors="replace").splitlines() if line.strip(' ,;\t"')
    ]
    for start, line in enumerate(lines[:10]):
        for separator in ",;\t":
            header = [name.strip().lower() for name in next(csv.reader([line], delimiter=separator))]
            if {"file", "group"} <= set(header):
                rows = csv.DictReader(lines[start + 1 :], header, restval="", delimiter=separator)
                found = {
                    (table.parent / row["file"].strip().replace("\\", "/")).resolve(): row["group"].strip().lower()
                    for row in rows
                }
                if missing := [path for path in paths if not found.get(path.resolve())]:
                    raise InputError(
                        f"{table} gives no group for {some_of(missing)}. List each file by its path from there."
                    )
                return {path: found[path.resolve()] for path in paths}
    raise InputError(f"{table} has no header with the columns file and group. Add one.")
