"""The ways in which four channels can hold one ambisonic sound field."""

import numpy as np
from numpy.typing import NDArray

from seldbench.geometry import FOA_AXES, Floats

# A-format's cardioids point front-left-up, front-right-down, back-left-down and back-right-up.
_CARDIOIDS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / 3**0.5
# Each row gives one of W, Y, Z, X with SN3D gains from a file's channels.
TO_AMBIX = {
    "ambix": np.eye(4),
    "fuma": np.diag([2**0.5, 1, 1, 1])[[0, 2, 3, 1]],
    "n3d": np.diag([1, *[3**-0.5] * 3]),
    "a-format": np.linalg.inv(np.column_stack([np.ones(4), _CARDIOIDS[:, FOA_AXES]]) / 2),
}
DESCRIPTIONS = {
    "ambix": "AmbiX (W, Y, Z, X with SN3D gains)",
    "fuma": "B-format in FuMa order (W, X, Y, Z, with W 3 dB down)",
    "n3d": "ambisonics with N3D gains (Y, Z and X 4.8 dB up)",
    "a-format": "A-format (the four capsules of an ambisonic microphone)",
    "mic": "the MIC format (four capsules of an array)",
}


def conversion(given: str, wanted: str) -> Floats:
    return np.linalg.solve(TO_AMBIX[wanted], TO_AMBIX[given])


def converted(samples: NDArray[np.float32], given: str, wanted: str = "ambix") -> NDArray[np.float32]:
    return samples if given == wanted else samples @ conversion(given, wanted).T.astype(np.float32)
