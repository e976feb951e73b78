import json
from pathlib import Path

import pytest

import seldbench
from tests.support import SHARED, needs_shared

CONSTRUCTED = sorted(Path(__file__).with_name("cases").glob("t*"))
REAL = ["r01_tau2020_papafil", "r02_tau2020_perturbed", "r03_tau2021_perturbed", "r04_starss22_accdoa"]
REAL += ["r05_starss_distance", "t26_tied_pairing"]


def test_the_cases_were_found():
    assert len(CONSTRUCTED) == 25


@pytest.mark.parametrize(
    "case",
    [*CONSTRUCTED, *(pytest.param(SHARED / "scoring/cases" / name, marks=needs_shared) for name in REAL)],
    ids=lambda case: case.name,
)
@pytest.mark.parametrize("declared", [True, False], ids=["declared", "detected"])
def test_matches_the_official_scorer(case, declared):
    expected = json.loads((case / "expected.json").read_text())
    formats = {key: expected[key] for key in ("ref_format", "pred_format") if declared}
    score = seldbench.score(case / "ref", case / "pred", classes=expected["n_classes"], frames=600, **formats)
    official = expected["dcase2020"]
    counts = official.pop("counts")
    assert score.metrics == pytest.approx(official, abs=1e-9, rel=0)
    assert {name: score.counts[name] for name in counts} == counts
