"""The time-frequency bins of ambisonics that one source dominates, and that source's direction in each.

A bin must stand above the noise floor, and the largest eigenvalue of its covariance over seven frames must be over
five times the second (Nguyen et al., SALSA, arXiv:2110.00275).
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seldbench.data.audio import CHANNELS, SAMPLE_RATE
from seldbench.systems.features.base import block_frames, power_of

_LOW_HZ, _HIGH_HZ = 50, 9000
_REACH = 3  # frames on each side
_DOMINANCE = 5
_ABOVE_FLOOR = 1.5
_LEAST_FLOOR = 1e-6
# The floor's factor, by how many frames in a row have been above it.
_FLOOR_STEPS = np.array([0.98, 1.02, 1.02, 1.02, 1.002], dtype=np.float32)
_NEWTON_STEPS = 3


def directional_bins(fft: int, high_hz: float = _HIGH_HZ) -> slice:
    return slice(max(1, _LOW_HZ * fft // SAMPLE_RATE), int(high_hz * fft // SAMPLE_RATE))


def single_sources(spectra: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """From channel, time, bin to blocks of the chosen frames, their bins, and unit vectors as Y, Z, X by bin."""
    frames, bins = spectra.shape[1:]
    loud = _above_floor(power_of(spectra[0].real, spectra[0].imag))
    padded = functional.pad(spectra, (0, 0, _REACH, _REACH))
    step = block_frames(spectra)
    for first in range(0, frames, step):
        cells = loud[first : first + step].flatten().nonzero()[:, 0]
        covariances = _covariances(padded[:, first : first + step + 2 * _REACH], cells)
        is_single, vectors = _principal(covariances)
        cells, vectors = cells[is_single], vectors[:, is_single]
        directions = (vectors[1:] * vectors[0].conj()).real
        y, z, x = directions * directions
        yield first + cells // bins, cells % bins, directions * (x + y + z).clamp(min=1e-30).rsqrt()


def _above_floor(power: Tensor) -> Tensor:
    """Each frame's floor depends on the last, and for so many tiny steps NumPy is the faster."""
    history = torch.cat([power[:1], power[:1], power])
    levels = ((history[2:] + history[1:-1] + history[:-2]) / 3).sqrt().cpu().numpy()
    floors = np.empty_like(levels)
    floor, run = levels[:5].mean(0) / 2, np.zeros(levels.shape[1], dtype=np.intp)
    for level, updated in zip(levels, floors, strict=True):
        run += 1
        run *= level > floor
        floor = np.maximum(floor * _FLOOR_STEPS.take(run, mode="clip"), _LEAST_FLOOR, out=updated)
    return torch.from_numpy(levels > _ABOVE_FLOOR * floors).to(power.device)


def _covariances(spectra: Tensor, cells: Tensor) -> Tensor:
    """Of some cells of a block, as row, column, cell, scaled to a trace of one."""
    conjugates, upper = spectra.conj_physical(), []
    for row in range(CHANNELS):
        ones = spectra[row] * conjugates[row:]
        twos = ones[:, :-1] + ones[:, 1:]
        sevens = (twos[:, :-5] + twos[:, 2:-3]).add_(twos[:, 4:-1]).add_(ones[:, 6:])
        upper.append(sevens.flatten(1).gather(1, cells.expand(CHANNELS - row, -1)))
    scale = 1 / torch.stack([entries[0].real for entries in upper]).sum(0)
    matrices = spectra.new_empty(CHANNELS, CHANNELS, len(cells))
    for row, entries in enumerate(upper):
        matrices[row, row:] = entries.mul_(scale)
        matrices[row + 1 :, row] = entries[1:].conj()
    return matrices


def _principal(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Whether the first eigenvalue dominates, and there its vector at any scale.

    An eigensolver takes microseconds for each matrix, and a clip has a million. The traces of a matrix's powers give
    its characteristic polynomial, which settles the test; and where that passes, a few powers find the vector.
    """
    squares = _product(matrices, matrices)
    # The sums of the eigenvalues' second to fourth powers, and from them the coefficients by Newton's identities.
    p2, p3, p4 = (_trace(*pair) for pair in ((matrices, matrices), (squares, matrices), (squares, squares)))
    e2 = (1 - p2) / 2
    e3 = (e2 - p2 + p3) / 3
    e4 = (e3 - e2 * p2 + p3 - p4) / 4
    largest = p4.sqrt().sqrt()
    for _ in range(_NEWTON_STEPS):
        # Dividing by x - largest leaves the cubic x^3 + a x^2 + b x + c, whose roots are the other eigenvalues.
        a = largest - 1
        b = a * largest + e2
        c = b * largest - e3
        largest = largest - (c * largest + e4) / (((largest + a) * largest + b) * largest + c)
    # Real roots all lie below a limit just where the cubic and its derivatives are positive.
    limit = largest / _DOMINANCE
    is_single = (
        (((limit + a) * limit + b) * limit + c > 0) & ((3 * limit + 2 * a) * limit + b > 0) & (3 * limit + a > 0)
    )
    return is_single, _product(squares, _product(squares, squares[:, :1]))[:, 0]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Of matrices whose first two axes are row and column."""
    total = left[:, :1] * right[0]
    for inner in range(1, CHANNELS):
        total.addcmul_(left[:, inner, None], right[inner])
    return total


def _trace(left: Tensor, right: Tensor) -> Tensor:
    """Of the product of Hermitian matrices."""
    parts = (torch.view_as_real(left) * torch.view_as_real(right)).flatten(0, 1).sum(0)
    return parts[:, 0] + parts[:, 1]
