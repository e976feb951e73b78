import pytest

from seldbench.results.comparison import compare
from seldbench.results.record import write_json
from seldbench.scoring.protocols import choose_rules


@pytest.fixture
def check(seldbench, tmp_path):
    def check(runs, baseline, *options):
        for side, records in {"new": runs, "old": baseline}.items():
            for index, record in enumerate(records):
                (tmp_path / side / str(index)).mkdir(parents=True, exist_ok=True)
                write_json(tmp_path / side / str(index) / "result.json", record)
        return seldbench("check", "new", "--against", "old", *options)

    return check


@pytest.mark.parametrize(("metric", "step"), [("ER", 0.01), ("F", -0.01), ("LE", 1.8), ("LR", -0.01), ("SELD", 0.01)])
@pytest.mark.parametrize(("steps", "status"), [(-5, 0), (0, 0), (1, 0), (1.1, 1)])
def test_only_a_loss_beyond_the_tolerance_fails(check, record, metric, step, steps, status):
    old = record()
    result = check([record(metrics=old.metrics | {metric: old.metrics[metric] + steps * step})], [old])
    assert (result.exit_code, result.stdout.count("WORSE")) == (status, status)


@pytest.mark.parametrize(
    ("tolerances", "status"),
    [(["LE=5.1"], 0), (["le_cd = 5,1°"], 0), (["LE=4.9"], 1), (["0.03"], 0), (["3%"], 0), (["LE=1", "0.03"], 1)],
)
def test_tolerances_as_people_type_them(check, record, tolerances, status):
    options = [f"--tolerance={text}" for text in tolerances]
    assert check([record(angle=15)], [record(angle=10)], *options).exit_code == status


@pytest.mark.parametrize("option", ["F=2", "2", "-0.1", "nan", "LE=", "LE=3%", "MAP=0.1"])
def test_a_tolerance_that_could_hide_anything_or_is_unclear_is_refused(check, record, option):
    assert check([record()], [record()], f"--tolerance={option}").exit_code == 2


@pytest.mark.parametrize(("angle", "status"), [(15.9, 0), (16.1, 1)])
def test_the_tolerance_can_come_from_the_baselines_spread(check, record, angle, status):
    baseline = [record(angle=each, seed=seed) for seed, each in enumerate([8, 10, 12])]
    assert check([record(angle=angle)], baseline, "--deviations", 3).exit_code == status


def test_a_spread_needs_three_runs(check, record):
    assert "at least 3 runs" in check([record()], [record(), record(seed=1)], "--deviations", 3).stderr


def test_other_settings_and_code_are_compared_and_listed(check, record):
    old = record()
    environment = old.environment.model_copy(update={"code": "feedface"})
    result = check([record(settings=old.settings | {"seld.recipe.steps": 9}, environment=environment)], [old])
    assert (result.exit_code, result.stdout.startswith("No regression"), "feedface" in result.stdout) == (0, True, True)
    assert "- seld.recipe.steps: 4 in the baseline, 9 now" in result.stdout


@pytest.mark.parametrize("is_baseline", [True, False])
def test_runs_of_old_and_new_code_on_one_side_are_never_averaged(check, record, is_baseline):
    mixed = [record(), record(seed=1, environment=record().environment.model_copy(update={"code": "feedface"}))]
    result = check([record()], mixed) if is_baseline else check(mixed, [record()])
    assert (result.exit_code, "different versions of the code" in result.stderr) == (2, True)


def test_a_released_record_is_linked_by_its_files_to_runs_on_the_same_sound(check, record):
    def on(fingerprint, files=None, **changes):
        data = record().data.model_copy(update={"fingerprint": fingerprint, "file_fingerprint": files})
        return record(data=data, **changes)

    released, same_files, same_sound = on("bytes"), on("sound", "bytes", seed=1), on("sound", "other bytes", seed=2)
    assert check([same_files], [released]).exit_code == 0
    groups = compare([released, same_sound, same_files, on("other")])
    assert [group.rows[0].seeds for group in groups] == [(0, 1, 2), (0,)]


@pytest.mark.parametrize("what", ["data", "split", "protocol"])
def test_other_data_split_or_protocol_is_an_error(check, record, what):
    changes = {
        "data": {"data": record().data.model_copy(update={"fingerprint": "other"})},
        "split": {"split": "eval"},
        "protocol": {"signature": choose_rules(frames=600).signature},
    }
    result = check([record(**changes[what])], [record()])
    assert (result.exit_code, result.stdout, f"differ in their {what}" in result.stderr) == (2, "", True)


def test_different_systems_are_never_averaged(check, record):
    assert "different systems" in check([record("a"), record("b")], [record()]).stderr
