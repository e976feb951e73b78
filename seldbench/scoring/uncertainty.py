"""95% intervals and a paired test. Recordings are what is resampled, through their counts, so nothing is rescored."""

from collections.abc import Callable, Iterator

import numpy as np

from seldbench.errors import InputError
from seldbench.geometry import Floats
from seldbench.scoring.formulas import Metrics
from seldbench.scoring.matching import Counts

RESAMPLES = 10_000
_MAX_RESAMPLES = 1_000_000
_WEIGHTS_AT_ONCE = 1 << 18
_ROUNDING = 1e-12

Statistic = Callable[[Counts], Metrics]
Intervals = dict[str, tuple[float, float] | None]


def summed(counts: Counts) -> Counts:
    """Over the recordings. Sorting first makes the last bit independent of their order."""
    return {name: np.sort(values, axis=0).sum(axis=0) for name, values in counts.items()}


def jackknife(statistic: Statistic, counts: Counts) -> Intervals:
    """The organisers' interval: centred on the bias-corrected estimate, and not clipped to the metric's range."""
    from scipy.special import stdtrit

    size, totals = _size(counts), summed(counts)
    left_out = statistic({name: totals[name] - values for name, values in counts.items()})
    intervals = {}
    for name, whole in statistic(totals).items():
        centre = whole - (size - 1) * (left_out[name].mean() - whole)
        reach = stdtrit(size - 1, 0.975) * np.sqrt((size - 1) * left_out[name].var())
        intervals[name] = None if np.isnan(centre) else (float(centre - reach), float(centre + reach))
    return intervals


def bootstrap(statistic: Statistic, counts: Counts, resamples: int = RESAMPLES, seed: int = 0) -> Intervals:
    """The percentile interval over recordings drawn with replacement."""
    return _percentiles([statistic(_weighted(counts, weights)) for weights in _draws(counts, resamples, seed)])


def bootstrap_difference(statistic: Statistic, one: Counts, other: Counts, resamples: int, seed: int) -> Intervals:
    """As `bootstrap`, for one system minus another, with both given the same draws."""
    draws = _draws(one, resamples, seed)
    return _percentiles([difference(statistic, _weighted(one, each), _weighted(other, each)) for each in draws])


def randomization_test(
    statistic: Statistic, one: Counts, other: Counts, resamples: int, seed: int
) -> dict[str, float | None]:
    """Two-sided p-values: how often swapping the systems on random recordings gives as large a gap as the real one."""
    size, totals = _size(one), (summed(one), summed(other))
    is_exact = 2**size <= resamples
    if is_exact:
        swaps: Iterator[Floats] = iter([(np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(np.float64)])
    else:
        rng = np.random.default_rng(seed)
        swaps = (rng.integers(2, size=(rows, size)).astype(np.float64) for rows in _batches(one, resamples))
    steps, gaps = {name: other[name] - one[name] for name in one}, []
    for moved in (_weighted(steps, swap) for swap in swaps):
        sides = (
            {name: total[name] + sign * moved[name] for name in moved}
            for total, sign in zip(totals, (1, -1), strict=True)
        )
        gaps.append(difference(statistic, *sides))
    p_values = {}
    for name, observed in difference(statistic, *totals).items():
        drawn = _defined(gaps, name)
        extreme = np.count_nonzero(np.abs(drawn) >= np.abs(observed) - _ROUNDING)
        # A sample counts the real assignment too, so that it never claims a p-value of zero.
        p_values[name] = (
            None if np.isnan(observed) else float((extreme + (not is_exact)) / (len(drawn) + (not is_exact)))
        )
    return p_values


def difference(statistic: Statistic, one: Counts, other: Counts) -> Metrics:
    theirs = statistic(other)
    return {name: values - theirs[name] for name, values in statistic(one).items()}


def _size(counts: Counts) -> int:
    if len(counts["N_ref"]) < 2:
        raise InputError("Intervals and tests resample whole recordings. Score at least two.")
    return len(counts["N_ref"])


def _batches(counts: Counts, resamples: int) -> list[int]:
    if resamples not in range(1, _MAX_RESAMPLES + 1):
        raise InputError(f"The number of resamples must be from 1 to {_MAX_RESAMPLES}, not {resamples!r}.")
    step = max(16, _WEIGHTS_AT_ONCE // max(counts["N_ref"].shape))
    return [min(step, resamples - first) for first in range(0, resamples, step)]


def _draws(counts: Counts, resamples: int, seed: int) -> Iterator[Floats]:
    """How often each recording is drawn, for a batch of resamples at a time."""
    size, rng = _size(counts), np.random.default_rng(seed)
    for rows in _batches(counts, resamples):
        drawn = rng.integers(size, size=(rows, size)) + size * np.arange(rows)[:, None]
        yield np.bincount(drawn.ravel(), minlength=rows * size).reshape(rows, size).astype(np.float64)


def _weighted(counts: Counts, weights: Floats) -> Counts:
    return {name: weights @ values for name, values in counts.items()}


def _defined(batches: list[Metrics], name: str) -> Floats:
    values = np.concatenate([batch[name] for batch in batches])
    return values[~np.isnan(values)]


def _percentiles(batches: list[Metrics]) -> Intervals:
    intervals: Intervals = {}
    for name in batches[0]:
        values = _defined(batches, name)
        intervals[name] = tuple(np.percentile(values, [2.5, 97.5]).tolist()) if len(values) else None
    return intervals
