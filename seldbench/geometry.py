"""Directions. x points to the front, y to the left and z up; azimuth turns from x to y; angles are in degrees."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# First-order ambisonic files are in ACN order, W Y Z X: the axes of their last three channels.
FOA_AXES = [1, 2, 0]


def to_vectors(azimuth: Floats, elevation: Floats) -> Floats:
    """Unit vectors, with x, y, z on a new last axis."""
    azimuth, elevation = azimuth * np.pi / 180, elevation * np.pi / 180
    level = np.cos(elevation)
    return np.stack([np.cos(azimuth) * level, np.sin(azimuth) * level, np.sin(elevation)], axis=-1)


# The directions of the MIC format's channels.
CAPSULES = to_vectors(np.array([45.0, -45, 135, -135]), np.array([35.0, -35, -35, 35]))


def to_angles(vectors: Floats) -> tuple[Floats, Floats]:
    """Azimuth and elevation of vectors of any length. The zero vector points to the front."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.arctan2(y, x) * 180 / np.pi, np.arctan2(z, np.sqrt(x**2 + y**2)) * 180 / np.pi


def angle_between(azimuth_a: Floats, elevation_a: Floats, azimuth_b: Floats, elevation_b: Floats) -> Floats:
    """The great-circle angle.

    The order of operations belongs to the protocol: it decides on which side of the threshold an exact 20° falls.
    """
    a1, e1, a2, e2 = (angle * np.pi / 180 for angle in (azimuth_a, elevation_a, azimuth_b, elevation_b))
    cosine = np.sin(e1) * np.sin(e2) + np.cos(e1) * np.cos(e2) * np.cos(np.abs(a1 - a2))
    return np.arccos(np.clip(cosine, -1, 1)) * 180 / np.pi


def angle_between_vectors(azimuth_a: Floats, elevation_a: Floats, azimuth_b: Floats, elevation_b: Floats) -> Floats:
    """The angle as the 2024 scorer has it. Its guard against zero length puts equal directions 0.0008° apart."""
    a, b = to_vectors(azimuth_a, elevation_a), to_vectors(azimuth_b, elevation_b)
    a, b = (vector / np.sqrt((vector**2).sum(axis=-1, keepdims=True) + 1e-10) for vector in (a, b))
    return np.arccos(np.clip((a * b).sum(axis=-1), -1, 1)) * 180 / np.pi
