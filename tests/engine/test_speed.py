import json
from itertools import count

import pytest

from seldbench.engine import speed
from seldbench.engine.hardware import CPU
from seldbench.results.record import read_run
from seldbench.systems import quick, registry
from tests.support import BRIEF_OPTIONS


def test_bench_gives_every_figure_for_both_sides(seldbench):
    result = seldbench("bench", "SELDnet", "--batch", 2, "--seconds", 0, "--plain", "--device", "cpu", "--json")
    (ours,), size = json.loads(result.stdout), json.loads(seldbench("info", "seldnet", "--json").stdout)
    for side in (ours, ours["plain"]):
        assert (side["name"], side["preset"], side["batch"], side["hears_seconds"]) == ("seldnet", "paper", 2, 6)
        assert (side["parameters"], side["gflops"]) == (size["parameters"], size["gflops"])
        assert min(side["train_chunks_per_s"], side["infer_chunks_per_s"], side["real_time_factor"]) > 0
        assert side["environment"]["device"] == "cpu"
    assert ours["plain"]["precision"] == "float32"


def test_bench_times_stages_that_train_together(seldbench):
    result = seldbench("bench", "seld-m", "--preset", "quick", "--set", "frozen=false", "--seconds", 0, "--batch", 1)
    assert result.exit_code == 0, result.stderr
    assert "Latency" in result.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["nothing"], "Unknown system"),
        (["--set", "bands"], "has no value"),
        (["--batch", 2, "--set", "batch=4"], "both give the batch"),
        (["--device", "gpu"], "cannot be used"),
    ],
)
def test_bench_refuses_before_it_times_anything(seldbench, options, message):
    result = seldbench("bench", "msdfnet", *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert "Timing" not in result.stderr


def test_calls_are_timed_after_warming_up_until_both_count_and_time_are_reached(monkeypatch):
    calls, clock = count(), count()
    monkeypatch.setattr(speed.time, "perf_counter", lambda: next(clock))
    assert speed.timed(lambda: next(calls), CPU, speed.Effort(warm_ups=2, least_calls=3, seconds=5)) == [1] * 5
    assert next(calls) == 7
    assert len(speed.timed(lambda: None, CPU, speed.Effort(0, least_calls=3, seconds=0))) == 3


def test_percentiles_need_enough_samples():
    found = speed.latency([ms / 1000 for ms in range(101)])
    assert (found.median, found.p95, found.p99) == pytest.approx((50, 95, 99))
    assert (speed.latency([1] * 99).p99, speed.latency([1] * 19).p95) == (None, None)


def test_throughput_counts_four_second_chunks_through_every_stage():
    recipe = quick.recipe(5)  # sixteen chunks of 2 s
    assert speed.training_rate([(recipe, 1)]) == pytest.approx(8)
    assert speed.training_rate([(recipe, 1), (recipe, 3)]) == pytest.approx(2)
    assert speed.training_rate([]) is None


def test_a_later_stage_waits_for_those_that_feed_it():
    assert speed.hears_seconds(registry.get("msdfnet").stages("paper")) == 4
    assert speed.hears_seconds(registry.get("seld-m").stages("quick")) == 3.9


def test_a_record_carries_its_speed_and_compare_shows_it(seldbench, tiny_data, tmp_path):
    seldbench("run", "seldnet", "--data", tiny_data, *BRIEF_OPTIONS)
    run = read_run(*(tmp_path / "runs").iterdir())
    seconds = json.loads((run.folder / "history.json").read_text())["stages"]["seld"]["checkpoints"][-1]["seconds"]
    assert run.record.speed.train_chunks_per_s == pytest.approx(4 * 4 * 2 / 4 / seconds)
    assert f"Speed on {run.record.environment.hardware}" in seldbench("compare").stdout
    (group,) = json.loads(seldbench("compare", "--format", "json").stdout)
    assert group["rows"][0]["speed"] == run.record.speed.model_dump()
    assert str(run.record.speed.infer_chunks_per_s) in seldbench("compare", "--format", "csv").stdout
