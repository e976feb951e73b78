"""What one pass through a recording finds out about its level, and the excerpts by which its channels are judged."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, SAMPLE_RATE, Samples, label_frames

WINDOW = 240  # short enough to tell a sound's start from its echoes
BIN_HZ = SAMPLE_RATE // WINDOW
_TAPER = np.hanning(WINDOW).astype(np.float32)
_MOST_EXCERPTS = 60
_BLOCK_FRAMES = 100
_BAND_HZ, _FAINTEST_BAND = 500, 10**-2.5
# A peak is no sound's if it stands this far above the level of any 4 of a frame's 20 slices, or far above its own
# frame's twelfth sample. Recorded knocks and crashes reach about 12 and 4.
_SLICES, _FEWEST_SLICES, _MOST_CREST = 20, 4, 15
_FEWEST_SAMPLES, _MOST_SAMPLE_CREST = 12, 5

Spectra = NDArray[np.complex64]  # excerpt, channel, window, bin


def in_frames(stream: Iterable[Samples]) -> Iterator[Samples]:
    """Blocks of frame, sample, channel, cut alike however the stream is. The last frame is filled with silence."""
    rest, size = np.empty((0, CHANNELS), np.float32), _BLOCK_FRAMES * FRAME_SAMPLES
    for block in stream:
        rest = np.concatenate([rest, block]) if len(rest) else block
        while len(rest) >= size:
            yield rest[:size].reshape(-1, FRAME_SAMPLES, CHANNELS)
            rest = rest[size:]
    if missing := label_frames(len(rest)) * FRAME_SAMPLES - len(rest):
        rest = np.pad(rest, ((0, missing), (0, 0)))
    if len(rest):
        yield rest.reshape(-1, FRAME_SAMPLES, CHANNELS)


def spectra_of(windows: Samples) -> Spectra:
    # Without a norm NumPy works in float64, and takes eight times as long.
    return np.fft.rfft(windows, norm="ortho")


def bandwidth(spectra: Spectra) -> float:
    """In Hz: where the last band ends that is not far below those from 500 to 3,500 Hz."""
    powers = (
        np.square(spectra[:, 0, :, :-1].view(np.float32)).sum((0, 1)).reshape(SAMPLE_RATE // 2 // _BAND_HZ, -1).sum(1)
    )
    return _BAND_HZ * (1.0 + np.flatnonzero(powers >= _FAINTEST_BAND * np.sort(powers[1:7])[2:4].sum() / 2)[-1])


class Measurement:
    """An excerpt is the loudest frame of a stretch of at least `spacing` frames, among those `preferred` most."""

    def __init__(self, frames: int, spacing: int = 1, preferred: Sequence[int] = ()) -> None:
        self._spacing, self._preferred = max(spacing, -(-frames // _MOST_EXCERPTS)), preferred
        self._peaks: list[Samples] = []
        self._sustained = 0.0
        self._excerpts: dict[int, tuple[tuple[int, float], int, Samples]] = {}
        self.frames = 0

    def add(self, block: Samples) -> None:
        slices = block.reshape(len(block), _SLICES, -1)
        peaks = np.sort(np.maximum(slices.max(-1), -slices.min(-1)))
        self._peaks.append(highest := peaks[:, -1].copy())
        for frame in np.flatnonzero(highest > _MOST_SAMPLE_CREST * peaks[:, -_FEWEST_SLICES]).tolist():
            level = np.sort(np.abs(block[frame]).max(1))[-_FEWEST_SAMPLES]
            highest[frame] = level if highest[frame] > _MOST_SAMPLE_CREST * level else highest[frame]
        self._sustained = max(self._sustained, float(peaks[:, -_FEWEST_SLICES].max()))
        for frame, level in enumerate(peaks[:, -_FEWEST_SLICES].tolist(), self.frames):
            rank = self._preferred[frame] if frame < len(self._preferred) else 0, level
            stretch = frame // self._spacing
            if level and (stretch not in self._excerpts or rank > self._excerpts[stretch][0]):
                self._excerpts[stretch] = rank, frame, block[frame - self.frames].T.copy()
        self.frames += len(block)

    def frame_peaks(self) -> Samples:
        return np.concatenate([np.empty(0, np.float32), *self._peaks])

    def peak(self) -> float:
        """Without clicks and spikes."""
        peaks = self.frame_peaks()
        return max(self._sustained, float(peaks[peaks <= _MOST_CREST * self._sustained].max(initial=0)))

    def excerpts(self) -> tuple[list[int], Spectra]:
        """Their frames and their spectra."""
        samples = np.array([each for _, _, each in self._excerpts.values()], np.float32)
        windows = samples.reshape(-1, CHANNELS, FRAME_SAMPLES // WINDOW, WINDOW)
        windows *= _TAPER / np.float32(self._sustained or 1)
        return [frame for _, frame, _ in self._excerpts.values()], spectra_of(windows)
