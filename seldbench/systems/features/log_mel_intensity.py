"""Log-mel spectra and mel-band intensity vectors of first-order ambisonics."""

from typing import ClassVar, Self

import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor
from torch.nn import functional

from seldbench.data.audio import CHANNELS, FRAME_SAMPLES, SAMPLE_RATE, label_frames
from seldbench.systems.features.mel import mel_bank
from seldbench.systems.settings import Settings

LOG_MEL = slice(0, CHANNELS)
INTENSITY = slice(CHANNELS, CHANNELS + 3)
_LEAST_POWER = 1e-10
# A processor is fastest when a block's spectra stay in its cache; a GPU wants few, large launches.
_CPU_BLOCK_FRAMES, _GPU_BLOCK_FRAMES = 96, 8192


class LogMelIntensity(Settings):
    """Seven channels: the levels of W, Y, Z, X in dB, then the intensity along Y, Z, X."""

    channels: ClassVar[int] = 7
    version: ClassVar[int] = 1  # part of the cache key: raise it when `extract` changes its values

    bands: int = Field(gt=0, le=1024)
    hop: PositiveInt
    window: PositiveInt = 1024
    fft: int = Field(default=1024, gt=0, le=4096, multiple_of=2)
    low_hz: NonNegativeFloat = 0
    high_hz: float = Field(default=SAMPLE_RATE / 2, le=SAMPLE_RATE / 2)
    range_db: PositiveFloat | None = None  # levels are floored this far below each channel's peak
    epsilon: PositiveFloat = 1e-8

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if FRAME_SAMPLES % self.hop:
            raise ValueError(f"hop must divide the {FRAME_SAMPLES} samples of a label frame")
        if self.window > self.fft or self.low_hz >= self.high_hz:
            raise ValueError("window must be at most fft, and low_hz below high_hz")
        return self

    @property
    def frames_per_label(self) -> int:
        return FRAME_SAMPLES // self.hop

    def extract(self, audio: Tensor) -> Tensor:
        """From samples by channels to time, band, channel, covering a whole number of label frames."""
        labels = label_frames(len(audio))
        frames = labels * self.frames_per_label
        whole = functional.pad(audio.T, (0, labels * FRAME_SAMPLES - len(audio)))
        segments = functional.pad(whole, (self.fft // 2, self.fft // 2), mode="reflect").unfold(1, self.fft, self.hop)
        margin = self.fft - self.window
        taper = functional.pad(torch.hann_window(self.window), (margin // 2, margin - margin // 2)).to(audio)
        bank = torch.from_numpy(mel_bank(self.fft, self.bands, self.low_hz, self.high_hz)).to(audio)
        block = _CPU_BLOCK_FRAMES if audio.is_cpu else _GPU_BLOCK_FRAMES
        blocks = [self._per_bin(part * taper) @ bank for part in segments[:, :frames].split(block, dim=1)]
        features = torch.cat(blocks, dim=1)
        levels = features[LOG_MEL].clamp_(min=_LEAST_POWER).log10_().mul_(10)
        if self.range_db is not None:
            levels.clamp_(min=levels.amax(dim=(1, 2), keepdim=True) - self.range_db)
        return features.permute(1, 2, 0).contiguous()

    def _per_bin(self, segments: Tensor) -> Tensor:
        spectra = torch.fft.rfft(segments)
        real, imaginary = spectra.real.contiguous(), spectra.imag.contiguous()
        power = (real * real).addcmul_(imaginary, imaginary)
        intensity = (real[0] * real[1:]).addcmul_(imaginary[0], imaginary[1:])
        y, z, x = intensity * intensity
        # Adding x and y first keeps the result the same, to the bit, when they are swapped.
        length = (x + y).add_(z).sqrt_()
        return torch.cat([power, intensity.div_(length.add_(self.epsilon))])
