import pytest

from seldbench.engine import environment


@pytest.mark.parametrize(
    ("edited", "matters"),
    [("events.py", True), ("systems/results/a.py", True), ("cli/run.py", False), ("results/charts/a.py", False)],
)
def test_only_code_that_can_change_a_result_makes_a_new_run(tmp_path, monkeypatch, edited, matters):
    monkeypatch.setattr(environment, "__file__", str(tmp_path / "engine/environment.py"))
    (tmp_path / edited).parent.mkdir(parents=True, exist_ok=True)
    digests = set()
    for text in ("before", "after"):
        (tmp_path / edited).write_text(text)
        digests.add(environment._own_digest.__wrapped__())
    assert len(digests) == 1 + matters
