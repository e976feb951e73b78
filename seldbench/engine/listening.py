"""Anyone's audio, checked against what a model was trained on and made like it."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from seldbench.data import audio as audio_io
from seldbench.data.audio import SAMPLE_RATE, Samples
from seldbench.data.channels import Tiles
from seldbench.data.conventions import DESCRIPTIONS, converted
from seldbench.data.measuring import Measurement, in_frames
from seldbench.data.profiles import Profile
from seldbench.errors import InputError, unknown_name
from seldbench.events import FRAMES_PER_SECOND, MAX_FRAMES
from seldbench.progress import say

Audio = str | PathLike[str] | ArrayLike
Peaks = tuple[float, float, float]  # the least, median and greatest among the training clips
_SLACK_DB, _MOST_RAISED_DB, _MOST_GAIN_DB = 3, 40, 200
_SPIKE = 2  # times the peak, at which a click is cut off when the level is changed
_UNCHECKED = "To predict all the same, add --no-check."


@dataclass(frozen=True)
class Listening:
    """The options of `predict` that say how to take a recording."""

    rate: int = SAMPLE_RATE  # of samples that come without a file
    input_format: str | None = None
    gain_db: float | None = None
    check: bool = True

    def __post_init__(self) -> None:
        if self.gain_db is not None and not abs(self.gain_db) <= _MOST_GAIN_DB:
            raise InputError(f"The gain must be within {_MOST_GAIN_DB} dB of 0, not {self.gain_db}.")
        if self.input_format is not None and self.input_format not in DESCRIPTIONS:
            raise unknown_name("input format", self.input_format, DESCRIPTIONS)


def listened(audio: Audio, options: Listening, array: str, profile: Profile, peaks: Peaks | None) -> Iterator[Samples]:
    """Blocks at our rate, in the training audio's convention and at its level. `array` is "foa" or "mic"."""
    stated, wanted = options.input_format, profile.convention if array == "foa" else "mic"
    if stated and (stated == "mic") != (array == "mic"):
        raise InputError(
            f"This model hears {array.upper()} audio, and {stated} is not that. Use a model of that format."
        )
    with ExitStack() as stack:
        read: Callable[[], Iterable[Samples]]
        if isinstance(audio, str | PathLike):
            file = stack.enter_context(audio_io.opened(Path(audio), array))
            name, rate, frames, read = str(audio), file.rate, file.frames, file.blocks
            stated = "fuma" if file.is_fuma else stated
            given = "ambix" if file.is_fuma else stated  # it is converted as it is read
            if frames > MAX_FRAMES:
                raise InputError(f"{name} lasts more than a week, or its end is missing. Split or mend it.")
        else:
            samples, name, rate = audio_io.checked_samples(np.asarray(audio), array), "The audio", options.rate
            audio_io.check_rate(rate, name)
            given = stated
            frames, parts = len(samples) * FRAMES_PER_SECOND // rate, np.array_split(samples, len(samples) // 2**20 + 1)

            def read() -> Iterable[Samples]:
                return audio_io.resampled(parts, rate)

        def blocks() -> Iterator[Samples]:
            return (converted(block, given or wanted, wanted) for block in read())

        measurement, gain_db, limit = Measurement(frames), options.gain_db, math.inf
        for block in in_frames(blocks()) if options.check or gain_db is None else ():
            measurement.add(block)
        if options.check and (fault := _fault(measurement, rate, stated, wanted, array, profile)):
            raise InputError(f"{name} {fault}")
        if gain_db is None and (gain_db := _levelling_db(measurement, peaks)):
            limit, change = _SPIKE * measurement.peak(), "raised" if gain_db > 0 else "lowered"
            say(f"{name} is {change} by {abs(gain_db):.0f} dB, to the level of the training audio.")
        for block in blocks():
            yield block.clip(-limit, limit) * np.float32(10 ** (gain_db / 20)) if gain_db else block


def _fault(heard: Measurement, rate: int, stated: str | None, wanted: str, array: str, profile: Profile) -> str | None:
    tiles = Tiles(heard.excerpts()[1], heard.frames / FRAMES_PER_SECOND)
    if not tiles.has_sound:
        return None
    if fault := profile.missing_band(rate):
        return f"{fault}. Give audio of a higher rate, or train on audio of this one. {_UNCHECKED}"
    if fault := tiles.broken_channel(wanted, stated or wanted):
        return f"{fault}. Check the recorder and the file. {_UNCHECKED}"
    likely = None if stated else tiles.likely_format()
    if likely and profile.is_unlike(likely, array):
        is_convertible = array == "foa" and likely != "mic"
        remedy = f"Add --input-format {likely}" if is_convertible else "Use a model that was trained on that"
        return (
            f"sounds like {DESCRIPTIONS[likely]}, but this model hears {DESCRIPTIONS[wanted]}. {remedy}, or if that "
            "guess is wrong, give the real format as --input-format."
        )
    return None


def _levelling_db(measurement: Measurement, peaks: Peaks | None) -> float:
    """Nothing for a level that training had. The limit keeps a recording of mere noise from being made loud."""
    if not peaks or not (peak := measurement.peak()):
        return 0
    least, median, most = (20 * math.log10(each / peak) for each in peaks)
    return 0 if least - _SLACK_DB <= 0 <= most + _SLACK_DB else min(median, _MOST_RAISED_DB)
