"""The 14 classes as procedural sounds. Each draw is another source: another voice, bell, floor or engine.

The ranges of neighbouring classes overlap on purpose, so that no single cue tells them apart.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import RandomState

from seldbench.data.audio import SAMPLE_RATE
from seldbench.data.simulation.synthesis import (
    band,
    contour,
    decay,
    fade,
    formants,
    log_uniform,
    noise,
    repeated,
    samples,
    struck,
    times,
    tone,
    unit,
    wander,
)
from seldbench.geometry import Floats

Range = tuple[float, float]
_VOWELS = np.array([[730, 1090, 2440], [530, 1840, 2480], [270, 2290, 3010], [570, 840, 2410], [300, 870, 2240]])


def alarm(rng: RandomState, length: int) -> Floats:
    pitch, tilt = log_uniform(rng, 600, 3200), rng.uniform(0.7, 2.5)
    if rng.uniform() < 0.5:
        sweep = np.sin(2 * np.pi * log_uniform(rng, 0.4, 4) * times(length))
        return tone(pitch * 0.6 * (1 + rng.uniform(0.15, 0.35) * sweep), lambda hz: hz**-tilt)
    size, pause = samples(rng.uniform(0.06, 0.3)), samples(rng.uniform(0.04, 0.15))
    beep = tone(np.full(size, pitch), lambda hz: hz**-tilt) * fade(size, 0.004, 0.004)
    return repeated(length, lambda: beep, lambda _: size + pause)


def cries(
    rng: RandomState, length: int, *, pitch: Range, tract: Range, seconds: Range, pause: Range, roughness: Range
) -> Floats:
    """Open-mouthed calls whose pitch rises and falls: crying, screaming and barking."""
    base, rough = log_uniform(rng, *pitch), rng.uniform(*roughness)
    spectrum = formants(_VOWELS[0] * rng.uniform(*tract) * rng.uniform(0.9, 1.1, 3), tilt=rng.uniform(0.3, 1.1))

    def call() -> Floats:
        size = samples(rng.uniform(*seconds))
        arch = contour(rng.uniform([0.75, 0.95, 0.95, 0.65], [0.95, 1.15, 1.1, 0.9]), size)
        jitter = 1 + 0.02 * wander(rng, size, 14) + 0.1 * rough * wander(rng, size, 200)
        voice = tone(base * arch * jitter, spectrum) * (1 + rough * wander(rng, size, 120))
        return (voice + rough * noise(rng, size, spectrum)) * fade(size, seconds[0] / 8, seconds[0] / 2)

    return repeated(length, call, lambda part: len(part) + samples(rng.uniform(*pause)))


def speech(rng: RandomState, length: int, *, pitch: Range, tract: Range) -> Floats:
    base, scale, tilt = log_uniform(rng, *pitch), rng.uniform(*tract), rng.uniform(0.6, 1.3)

    def syllable() -> Floats:
        size = samples(rng.uniform(0.1, 0.28))
        spectrum = formants(_VOWELS[rng.randint(len(_VOWELS))] * scale, tilt)
        vowel = tone(base * contour(rng.uniform(0.85, 1.2, 3), size), spectrum) * fade(size, 0.02, 0.05)
        size, centre = samples(rng.uniform(0.02, 0.08)), log_uniform(rng, 2000, 6000)
        consonant = noise(rng, size, band(centre, 1.5 * centre)) * fade(size, 0.01, 0.01) * rng.uniform(0, 0.3)
        return np.concatenate([consonant, vowel * rng.uniform(0.5, 1)])

    return repeated(length, syllable, lambda part: len(part) + samples(rng.uniform(0, 0.05)))


def crash(rng: RandomState, length: int) -> Floats:
    low, ring = log_uniform(rng, 300, 2500), rng.uniform(0.06, 0.25)

    def impact() -> Floats:
        size = samples(0.7)
        burst = unit(noise(rng, size, band(low, 9000)) * decay(size, ring))
        return (burst + struck(rng, size, rng.uniform(low, 9000, 6), ring)) * rng.uniform(0.3, 1)

    return repeated(length, impact, lambda _: samples(rng.uniform(0.05, 0.35))) * contour([1, 0.4, 0.2], length)


def engine(rng: RandomState, length: int) -> Floats:
    firing = log_uniform(rng, 22, 90) * (1 + rng.uniform(0.02, 0.2) * wander(rng, length, 0.7))
    beat = 1 + rng.uniform(0.3, 0.9) * np.sin(2 * np.pi * np.cumsum(firing) / SAMPLE_RATE)
    rattle = noise(rng, length, band(100, log_uniform(rng, 500, 2500), order=1)) * beat
    return tone(firing, band(60, log_uniform(rng, 200, 900), order=1)) + rng.uniform(0.3, 1) * rattle


def fire(rng: RandomState, length: int) -> Floats:
    roar = noise(rng, length, band(40, log_uniform(rng, 150, 900), order=1)) * (1 + 0.4 * wander(rng, length, 5))
    hiss, rate = noise(rng, length, band(log_uniform(rng, 800, 3000), 9000)), rng.uniform(8, 35)
    pops = repeated(
        length,
        lambda: decay(samples(0.02), rng.uniform(0.001, 0.004)) * rng.exponential(),
        lambda _: samples(rng.exponential(1 / rate)),
    )
    return rng.uniform(0.3, 1.2) * roar + unit(hiss * (pops + 0.02))


def footsteps(rng: RandomState, length: int) -> Floats:
    pace, floor, grit = rng.uniform(0.3, 0.55), log_uniform(rng, 120, 600), log_uniform(rng, 900, 5000)
    scuff, size = rng.uniform(0.3, 1.2), samples(0.3)

    def step() -> Floats:
        heel = unit(noise(rng, size, band(50, floor)) * decay(size, 0.03))
        sole = unit(noise(rng, size, band(grit / 3, grit)) * decay(size, 0.06) * fade(size, 0.04, 0.05))
        return (heel + scuff * sole) * rng.uniform(0.6, 1)

    return repeated(length, step, lambda _: samples(pace * rng.uniform(0.92, 1.08)))


def knocking(rng: RandomState, length: int) -> Floats:
    modes = log_uniform(rng, 90, 320) * np.cumprod([1, *rng.uniform(1.2, 1.7, 6)])
    pace, ring, size = rng.uniform(0.13, 0.28), rng.uniform(0.02, 0.06), samples(0.25)

    def knock() -> Floats:
        click = unit(noise(rng, size, band(300, 3000)) * decay(size, 0.004))
        return (struck(rng, size, modes, ring) + 0.3 * click) * rng.uniform(0.6, 1)

    return repeated(length, knock, lambda _: samples(pace * rng.uniform(0.9, 1.1)))


def phone(rng: RandomState, length: int) -> Floats:
    pitch, rate = log_uniform(rng, 700, 2200), rng.uniform(10, 25)
    if rng.uniform() < 0.5:
        upper, tilt = np.floor(2 * rate * times(length)) % 2, rng.uniform(1, 2.5)
        return tone(pitch * (1 + rng.uniform(0.15, 0.35) * upper), lambda hz: hz**-tilt)
    bell = struck(rng, samples(0.3), pitch * np.cumprod([1, *rng.uniform(1.1, 1.7, 5)]), 0.1)
    return repeated(length, lambda: bell, lambda _: samples(rng.uniform(0.95, 1.05) / rate))


def piano(rng: RandomState, length: int) -> Floats:
    key, pace, stiffness = log_uniform(rng, 110, 520), rng.uniform(0.2, 0.6), rng.uniform(1e-4, 8e-4)
    partials, size = np.arange(1, 10), samples(1.2)

    def note() -> Floats:
        pitch = key * 2 ** (rng.choice([0, 2, 4, 5, 7, 9, 11, 12]) / 12)
        string = struck(rng, size, pitch * partials * np.sqrt(1 + stiffness * partials**2), 0.5)
        return string * fade(size, 0.003, 0.2) * rng.uniform(0.5, 1)

    return repeated(length, note, lambda _: samples(pace * rng.choice([0.5, 1, 1])))


@dataclass(frozen=True)
class Sound:
    make: Callable[[RandomState, int], Floats]
    frames: tuple[int, int]  # the shortest and the longest


_baby = partial(
    cries, pitch=(360, 600), tract=(1.4, 1.9), seconds=(0.35, 0.9), pause=(0.05, 0.2), roughness=(0.03, 0.2)
)
_dog = partial(
    cries, pitch=(200, 600), tract=(0.7, 1.3), seconds=(0.12, 0.22), pause=(0.08, 0.25), roughness=(0.4, 0.9)
)
_scream = partial(cries, seconds=(0.9, 2), pause=(0.02, 0.1), roughness=(0.15, 0.5))

# In the order of the class numbers.
SOUNDS = (
    Sound(alarm, (20, 50)),
    Sound(_baby, (20, 50)),
    Sound(crash, (10, 25)),
    Sound(_dog, (10, 40)),
    Sound(engine, (25, 55)),
    Sound(partial(_scream, pitch=(650, 1400), tract=(1.2, 1.6)), (10, 30)),
    Sound(partial(speech, pitch=(160, 270), tract=(1.08, 1.25)), (12, 40)),
    Sound(fire, (25, 55)),
    Sound(footsteps, (20, 50)),
    Sound(knocking, (8, 22)),
    Sound(partial(_scream, pitch=(230, 520), tract=(0.95, 1.25)), (10, 30)),
    Sound(partial(speech, pitch=(85, 165), tract=(0.88, 1.08)), (12, 40)),
    Sound(phone, (15, 40)),
    Sound(piano, (20, 50)),
)
