"""What a model's training audio was like, and whether other audio is like it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from seldbench.data.audio import SAMPLE_RATE
from seldbench.data.clips import Clip

_LEAST_BAND_SHARE = 0.85


@dataclass(frozen=True)
class Profile:
    """By default, that of weights which do not say."""

    sounds_like: str | None = None  # the format that most of its clips seem to have
    bandwidth: float = SAMPLE_RATE / 2

    @classmethod
    def of(cls, clips: Sequence[Clip]) -> Profile:
        if not (sounding := [clip for clip in clips if clip.sound.peak]):
            return cls()
        usual = median(clip.sound.bandwidth for clip in sounding)
        return cls(usual_format(clips), min(usual, *(clip.rate / 2 for clip in sounding)))

    @property
    def convention(self) -> str:
        """The gains that ambisonics are to have."""
        return "n3d" if self.sounds_like == "n3d" else "ambix"

    def is_unlike(self, likely_format: str | None, audio: str) -> bool:
        if likely_format in (None, self.sounds_like):
            return False
        # Capsules that lie further apart than ours give the ratios of FuMa and N3D.
        return likely_format != self.convention if audio == "foa" else likely_format in ("ambix", "a-format")

    def missing_band(self, rate: int) -> str | None:
        if rate / 2 >= _LEAST_BAND_SHARE * self.bandwidth:
            return None
        return (
            f"is sampled at {rate} Hz and has nothing above {rate / 2000:g} kHz, but the training audio reaches "
            f"{self.bandwidth / 1000:g} kHz, so many events would be missed"
        )


def usual_format(clips: Sequence[Clip]) -> str | None:
    """That of most clips. Clips that are in doubt count half, since few alone must not decide."""
    votes = Counter(clip.sound.likely_format for clip in clips)
    total = len(clips) - votes.pop(None, 0) / 2
    return next((name for name, count in votes.most_common(1) if count > total / 2), None)
