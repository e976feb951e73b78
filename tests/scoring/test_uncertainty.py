import numpy as np
import pytest
from scipy import stats

import seldbench
from seldbench.scoring.uncertainty import estimates, holm


def system(spread, recordings=12, seed=0):
    """References, and predictions whose azimuth is off by about `spread` degrees."""
    rng, truth = np.random.default_rng(seed), np.random.default_rng(99)
    references, predictions = {}, {}
    for index in range(recordings):
        seconds = truth.integers(5, 30)
        rows = np.column_stack([np.arange(seconds) * 10 + 1, truth.integers(3, size=seconds), np.zeros((seconds, 2))])
        references[f"r{index:02}"], predictions[f"r{index:02}"] = rows, rows.copy()
        predictions[f"r{index:02}"][:, 2] += rng.normal(0, spread, seconds)
    return references, predictions


def f_score(score):
    """F of any choice of recordings, worked out apart from the scorer's formulas."""
    hits, cells = np.array([(each["TP"], each["N_ref"] + each["N_sys"]) for each in score.recordings.values()]).T
    return hits, cells


@pytest.mark.parametrize("protocol", ["dcase2020", "dcase2022"])
def test_the_jackknife_is_that_of_rescoring_without_each_recording(protocol):
    sides = system(20, recordings=6)
    score = seldbench.score(*sides, protocol=protocol, classes=3)
    others = [[{key: rows for key, rows in side.items() if key != name} for side in sides] for name in sides[0]]
    left_out = np.array([seldbench.score(*each, protocol=protocol, classes=3).metrics["SELD"] for each in others])
    pseudo_values = 6 * score.metrics["SELD"] - 5 * left_out
    assert score.intervals()["SELD"] == pytest.approx(tuple(stats.ttest_1samp(pseudo_values, 0).confidence_interval()))


def test_the_bootstrap_agrees_with_scipys_and_repeats():
    score = seldbench.score(*system(20))
    theirs = stats.bootstrap(
        f_score(score),
        lambda hits, cells, axis: 2 * hits.sum(axis) / cells.sum(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    assert score.intervals("bootstrap")["F"] == pytest.approx(tuple(theirs.confidence_interval), abs=0.005)
    assert score.intervals("bootstrap") == score.intervals("bootstrap") != score.intervals("bootstrap", seed=1)


@pytest.mark.parametrize(("resamples", "tolerance"), [(10_000, 1e-9), (4000, 0.02)], ids=["exact", "sampled"])
def test_the_paired_test_agrees_with_scipys(resamples, tolerance):
    one, other = seldbench.score(*system(18)), seldbench.score(*system(23, seed=1))
    (ours, cells), (theirs, _) = f_score(one), f_score(other)

    def gap(a, b, axis):
        return 2 * (a - b).sum(axis) / cells.sum()

    expected = stats.permutation_test((ours, theirs), gap, permutation_type="samples", n_resamples=np.inf)
    assert 0.01 < expected.pvalue < 0.99
    found = one.against(other, resamples=resamples)["F"]
    assert found.value == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, abs=tolerance)


def test_a_clear_lead_is_significant_and_a_system_equals_itself():
    good, bad = (seldbench.score(*system(spread, recordings=30)) for spread in (5, 40))
    lead, same = good.against(bad)["SELD"], good.against(good)["SELD"]
    assert lead.interval[0] < lead.value < lead.interval[1] < 0
    assert lead.p_value == pytest.approx(1 / 10_001)
    assert (same.value, same.interval, same.p_value) == (0, (0, 0), 1)


def test_what_cannot_be_resampled_or_paired_is_refused():
    score = seldbench.score(*system(20))
    with pytest.raises(seldbench.InputError, match="at least two"):
        seldbench.score(*system(20, recordings=1)).intervals()
    with pytest.raises(seldbench.InputError, match="same references"):
        score.against(seldbench.score(*system(20, recordings=11)))
    with pytest.raises(seldbench.InputError, match="Score both alike"):
        score.against(seldbench.score(*system(20), protocol="dcase2021"))


def test_an_interval_that_is_undefined_is_none():
    score = seldbench.score({"a": [[0, 0, 0, 0]], "b": []}, {"a": [], "b": [[0, 0, 0, 0]]})
    assert score.intervals()["ER"] is None
    assert score.intervals("bootstrap")["ER"] == pytest.approx((1, 2))


def mean_per_reference(counts):
    return {"mean": (counts["sum"] / counts["N_ref"])[..., 0]}


def estimate_of(runs):
    counts = [{"sum": np.array(run, float)[:, None], "N_ref": np.ones((len(run), 1))} for run in runs]
    return estimates(mean_per_reference, counts)["mean"]


def test_a_gap_between_single_runs_gets_the_paired_t_test():
    one, other = np.random.default_rng(0).normal(size=(2, 12))
    assert (estimate_of([one]) - estimate_of([other])).p_value() == pytest.approx(stats.ttest_rel(one, other).pvalue)


def test_a_gap_that_only_seeds_blur_gets_welchs_test():
    one, other = [1, 2, 6], [3, 8, 9, 14]
    gap = estimate_of([[value] * 5 for value in one]) - estimate_of([[value] * 5 for value in other])
    assert gap.p_value() == pytest.approx(stats.ttest_ind(one, other, equal_var=False).pvalue)


def test_equal_systems_are_seldom_told_apart_when_both_seeds_and_recordings_vary():
    rng = np.random.default_rng(0)

    def system():
        return estimate_of(rng.normal(size=16) + rng.normal(size=(3, 1)) * 0.3 + rng.normal(size=(3, 16)) * 0.3)

    assert 0.02 < np.mean([(system() - system()).p_value() < 0.05 for _ in range(1000)]) < 0.07


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
