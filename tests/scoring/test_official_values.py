import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import seldbench
from tests.support import SHARED, needs_shared

CONSTRUCTED = sorted(Path(__file__).with_name("cases").glob("t*"))
REAL = ["r01_tau2020_papafil", "r02_tau2020_perturbed", "r03_tau2021_perturbed", "r04_starss22_accdoa"]
REAL += ["r05_starss_distance"]
TIED = SHARED / "scoring/cases/t26_tied_pairing"
CASES = [*CONSTRUCTED, *(pytest.param(SHARED / "scoring/cases" / name, marks=needs_shared) for name in REAL)]


def exactly(expected):
    return pytest.approx(expected, abs=1e-9)


def test_the_cases_were_found():
    assert len(CONSTRUCTED) == 25


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
@pytest.mark.parametrize("declared", [True, False], ids=["declared", "detected"])
def test_every_value_of_the_official_scorers(case, declared):
    assert_official(case, declared)


@needs_shared
def test_a_tie_falls_as_it_does_for_the_official_scorers_on_this_processor():
    # Two references coincide, and the last bit of arccos decides SciPy's choice. NumPy's differs between processors.
    a1, e1, a2, e2 = (np.array(angle) * np.pi / 180 for angle in (5, -6, [-1.76, 17.15], [-5.66, 1.07]))
    angles = np.arccos(np.sin(e1) * np.sin(e2) + np.cos(e1) * np.cos(e2) * np.cos(abs(a1 - a2))) * 180 / np.pi
    if linear_sum_assignment([angles, angles])[1][0] == 1:
        assert_official(TIED, declared=True)
        return
    # What seld-dcase2021 at f8e09db gives where the tie falls the other way, as on an AMD EPYC without AVX-512.
    other_way = {"ER": 0, "F": 1, "LE": 11.243714137864213, "LR": 1, "SELD": 11.243714137864213 / 180 / 4}
    score = partial(seldbench.score, TIED / "ref", TIED / "pred", average="micro")
    assert score(protocol="dcase2021").metrics == exactly(other_way)
    assert score(protocol="dcase2022").metrics == exactly(other_way)
    official = json.loads((TIED / "expected.json").read_text())["dcase2020"]
    assert score().counts.items() >= official.pop("counts").items()
    assert score().metrics == exactly(official)


def assert_official(case, declared):
    expected = json.loads((case / "expected.json").read_text())
    formats = {key: expected[key] for key in ("ref_format", "pred_format") if declared}

    def checked(protocol, **options):
        score = seldbench.score(
            case / "ref", case / "pred", protocol=protocol, classes=expected["n_classes"], **formats, **options
        )
        assert score.counts.items() >= expected[protocol]["counts"].items()
        return score

    for protocol in ("dcase2020", "dcase2021"):
        official = {name: value for name, value in expected[protocol].items() if name != "counts"}
        assert checked(protocol, frames=600).metrics == exactly(official)
    for protocol in expected.keys() & {"dcase2022", "dcase2024"}:
        official = expected[protocol]
        for average in ("macro", "micro"):
            score = checked(protocol, average=average)
            assert score.metrics == exactly(official[average])
            for name, values in official["per_class"].items():
                assert [row[name] for row in score.by_class().values()] == exactly(values)
            for name, interval in official.get("jackknife95", {}).get(average, {}).items():
                assert list(score.intervals()[name]) == exactly(interval)
