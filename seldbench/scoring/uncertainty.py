"""95% intervals and a paired test. Recordings are what is resampled, through their counts, so nothing is rescored."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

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


def in_parts(statistic: Statistic, counts: Counts) -> Metrics:
    """Of each recording, a few at a time, since a formula makes many arrays of the counts' size."""
    recordings, classes = counts["N_ref"].shape
    step = max(1, _WEIGHTS_AT_ONCE // classes)
    parts = [
        statistic({key: each[at : at + step] for key, each in counts.items()}) for at in range(0, recordings, step)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Estimate:
    """One metric's mean over runs on the same recordings, or a gap between two such means."""

    value: float
    left_out: Floats  # the value without each recording in turn
    seed_variances: tuple[tuple[float, int], ...] = ()  # what training adds, each with its degrees of freedom

    def __sub__(self, other: Estimate) -> Estimate:
        variances = self.seed_variances + other.seed_variances
        return Estimate(self.value - other.value, self.left_out - other.left_out, variances)

    def interval(self) -> tuple[float, float] | None:
        """For one run it is the organisers': centred on the bias-corrected estimate, and not clipped."""
        from scipy.special import stdtrit

        centre = self.value - (len(self.left_out) - 1) * (self.left_out.mean() - self.value)
        error, freedom = self._standard_error()
        reach = stdtrit(freedom, 0.975) * error
        return None if np.isnan(centre) else (float(centre - reach), float(centre + reach))

    def p_value(self) -> float | None:
        """Two-sided, against a true value of zero."""
        from scipy.special import stdtr

        error, freedom = self._standard_error()
        return None if np.isnan(error) else float(2 * stdtr(freedom, -abs(self.value) / max(error, _ROUNDING)))

    def _standard_error(self) -> tuple[float, float]:
        """With Welch and Satterthwaite's degrees of freedom."""
        freedom = len(self.left_out) - 1
        parts = [(freedom * self.left_out.var(), freedom), *self.seed_variances]
        total = sum(variance for variance, _ in parts)
        return np.sqrt(total), 1 / sum((part / total) ** 2 / degrees for part, degrees in parts) if total else freedom


def estimates(statistic: Statistic, runs: Sequence[Counts]) -> dict[str, Estimate]:
    """By the jackknife over recordings, with the variance between runs where there are several."""
    _size(runs[0])
    totals = [summed(counts) for counts in runs]
    wholes = [statistic(total) for total in totals]

    def without(total: Counts, part: Counts) -> Metrics:
        return statistic({name: total[name] - values for name, values in part.items()})

    left_out = [in_parts(partial(without, total), counts) for total, counts in zip(totals, runs, strict=True)]
    found = {}
    for name in wholes[0]:
        values = np.array([whole[name] for whole in wholes])
        seeds = ((values.var(ddof=1) / len(runs), len(runs) - 1),) if len(runs) > 1 else ()
        found[name] = Estimate(values.mean(), np.mean([each[name] for each in left_out], axis=0), seeds)
    return found


def jackknife(statistic: Statistic, counts: Counts) -> Intervals:
    return {name: estimate.interval() for name, estimate in estimates(statistic, [counts]).items()}


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all stays at the level of one test."""
    order = np.argsort(p_values)
    rising = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return rising.clip(max=1)[np.argsort(order)].tolist()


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
