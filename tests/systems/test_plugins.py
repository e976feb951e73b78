import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import seldbench as api
from seldbench import InputError
from seldbench.systems import loading, registry
from tests.support import BRIEF, predictions_of

EXAMPLE = re.search("```python\n(.*?)```", (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8"), re.S)[1]
BRIEFLY = ["--preset", "quick", "--set", "steps=2", "--set", "batch=2"]


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes the docs' example, with some text replaced, and gives its MODEL."""
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def plugin(old="", new=""):
        assert old in EXAMPLE
        (tmp_path / "tiny.py").write_text(EXAMPLE.replace(old, new) if old else EXAMPLE)
        return f"{tmp_path / 'tiny.py'}:system"

    return plugin


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Registers entry points, as an installed package's metadata does."""

    def installed(*lines):
        (tmp_path / "mine-1.dist-info").mkdir()
        (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
        (tmp_path / "mine-1.dist-info/entry_points.txt").write_text("\n".join(["[seldbench.systems]", *lines]))
        monkeypatch.syspath_prepend(tmp_path)
        registry._entries.cache_clear()

    yield installed
    registry._entries.cache_clear()
    sys.modules.pop("tiny", None)


@pytest.mark.parametrize("name", registry.names())
def test_every_registered_system_keeps_the_contract(name):
    api.check_system(name)


def test_the_docs_example_runs_as_a_file(seldbench, plugin, tiny_data):
    model = plugin()
    assert len(EXAMPLE.splitlines()) <= 30
    api.check_system(model)
    assert seldbench("run", model, "seldnet", "--data", tiny_data, *BRIEFLY).exit_code == 0
    (group,) = json.loads(seldbench("compare", "--format", "json").stdout)
    assert {row["system"] for row in group["rows"]} == {"tiny", "seldnet"}
    assert json.loads(seldbench("info", model, "--json").stdout)["gflops"] > 0


def test_the_docs_example_runs_as_an_installed_package(plugin, tiny_data, tmp_path):
    plugin()
    docs = (Path(__file__).parents[2] / "docs/plugins.md").read_text("utf-8")
    (tmp_path / "pyproject.toml").write_text(re.search("```toml\n(.*?)```", docs, re.S)[1])
    site = tmp_path / "elsewhere/site"
    install = ["-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", site, tmp_path]
    subprocess.run([sys.executable, *install], check=True, capture_output=True)
    command = [sys.executable, "-m", "seldbench", "run", "tiny", "--data", tiny_data, *BRIEFLY]
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = subprocess.run(command, cwd=site.parent, env=environment, check=True, capture_output=True)
    assert b"\ntiny (" in result.stdout


def test_sizes_are_settings_and_a_loss_replaces_the_formats(run, plugin):
    model = plugin("sizes=", "loss=lambda outputs, targets: outputs.sum() * 0 + 42, sizes=")
    small, usual = (run(model, settings=BRIEF["settings"] | change) for change in ({"width": "8"}, {}))
    assert small.record.parameters < usual.record.parameters
    assert json.loads((small.folder / "history.json").read_text())["stages"]["seld"]["checkpoints"][0]["loss"] == 42


def test_a_plugins_own_features_are_never_stale(run, plugin, tiny_data):
    own = """
class Loudness(plugin.Features):
    channels = 1
    bands: int = 4
    def extract(self, audio):
        return audio.unflatten(0, (-1, self.hop)).abs().mean(1)[..., None] + OFFSET
system = plugin.system("own", Tiny, Loudness(hop=600), plugin.ACCDOA(), sizes={"width": 8}) or plugin.system("""
    means = []
    for offset in ("0", "5"):
        model = plugin("\nsystem = plugin.system(", own.replace("OFFSET", offset))
        means.append(api.load(run(model).folder, model=model, device="cpu").stages["seld"].mean)
    assert (means[1] - means[0]).flatten().tolist() == pytest.approx([5] * 4)


def test_an_edit_to_the_file_or_to_what_it_imports_makes_a_new_run(run, plugin, tmp_path):
    model, helper = (
        plugin("from torch import nn", "from torch import nn\nimport my_constants"),
        tmp_path / "my_constants.py",
    )
    helper.write_text("A = 1")
    first, again = run(model).folder, run(model).folder
    helper.write_text("A = 22")
    with pytest.raises(InputError, match=r"my_constants\.py has changed since Python imported it"):
        run(model)
    del sys.modules["my_constants"]
    loading._imported.cache_clear()  # as in a new process
    assert first == again != run(model).folder != run(plugin()).folder


def test_a_comment_or_another_place_makes_no_new_run(run, plugin, tmp_path):
    first = run(plugin()).folder
    (tmp_path / "moved.py").write_text(EXAMPLE.replace("import math", '"""Mine."""\n\nimport math  # for prod'))
    assert run(f"{tmp_path / 'moved.py'}:system").folder == first


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (".relu()", ".tanh()"),
        (".tanh()", ".tanh().roll(1, -1)"),
        ("plugin.ACCDOA(", "type('A', (plugin.ACCDOA,), {'decode': lambda s, a: plugin.ACCDOA.decode(s, -a)})("),
        (
            "plugin.LogMelIntensity(",
            "type('F', (F := plugin.LogMelIntensity,), {'extract': lambda s, a: F.extract(s, a.flip(1))})(",
        ),
    ],
)
def test_weights_are_refused_once_the_code_makes_something_else_of_them(run, plugin, old, new):
    folder = run(plugin()).folder
    assert api.load(folder, model=plugin("# batch", "# a batch"), precision="bf16").classes
    with pytest.raises(InputError, match="gives other outputs in today's tiny"):
        api.load(folder, model=plugin(old, new))
    for option in ("weights", "init"):
        with pytest.raises(InputError, match="gives other outputs"):
            run(plugin(old, new), **{option: folder})


def test_random_features_break_the_contract_and_are_never_cached(run, plugin):
    noisy = (
        "type('F', (F := plugin.LogMelIntensity,), {'extract': lambda s, a: F.extract(s, a + a.clone().normal_())})("
    )
    model = plugin("plugin.LogMelIntensity(", noisy)
    with pytest.raises(InputError, match="the same each time"):
        api.check_system(model)
    with pytest.raises(InputError, match="the same each time"):
        run(model)


def test_an_error_in_training_is_told_by_the_plugins_own_line(seldbench, plugin, tiny_data):
    model = plugin("        frames = ", "        frames = 1 / (not self.training) and False or ")
    result = seldbench("run", model, "--data", tiny_data, *BRIEFLY)
    line = next(number for number, text in enumerate(EXAMPLE.splitlines(), 1) if "frames = " in text)
    assert (result.exit_code, f"tiny.py, line {line} with ZeroDivisionError" in result.stderr) == (2, True)


def test_weights_never_say_which_file_to_run(run, plugin, tmp_path):
    (tmp_path / "trap.py").write_text(f"open({str(tmp_path / 'mark')!r}, 'w')")
    model = plugin('"tiny"', repr(f"{tmp_path / 'trap.py'}:system"))
    trained = run(model)
    with pytest.raises(InputError, match="not installed"):
        api.load(trained.folder)
    assert not (tmp_path / "mark").exists()
    assert predictions_of(run(model, weights=trained.folder)) == predictions_of(trained)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("from torch import nn", "import nothing", r"tiny.py, line \d+ with ModuleNotFoundError"),
        ("class Tiny", "klass Tiny", "SyntaxError"),
        ("system = ", "my_system = ", "Did you mean 'my_system'"),
        ("system = ", "system = Tiny or ", "is not a system"),
        ('"tiny"', '"SELDnet"', "already registered"),
        (".unflatten(-1, self.shape)", "", r"gives the shape \(2, 3, 126\), but ACCDOA needs \(2, 3, 14, 3, 3\)"),
        ("2 * width", "3 * width", r"tiny.py, line \d+ with RuntimeError"),
        ("sizes=", "loss=lambda a, b: a - b, sizes=", "one number"),
        ("sizes=", "quick={'widht': 2}, sizes=", "Did you mean 'width'"),
    ],
)
def test_a_fault_in_a_plugin_is_one_message_before_any_work(seldbench, plugin, old, new, message):
    result = seldbench("run", plugin(old, new))
    assert (result.exit_code, result.stderr.count("\n"), Path("runs").exists()) == (2, 1, False)
    assert re.search(message, result.stderr)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("        return ", "        return (1 + features[-1].mean()) * ", "depend on it alone"),
        ("        return ", "        return features.std().item() ** 0 * ", "other devices"),
        ("        return ", "        return 0 * ", "must fall"),
        ("math.prod(self.shape)", "126", "3 classes|any length"),
        ("sizes=", "loss=lambda a, b: (a - b).square().sum() / b.abs().sum(), sizes=", "silent batch"),
    ],
)
def test_the_contract_catches_what_a_brief_run_would_not(plugin, old, new, message):
    with pytest.raises(InputError, match=message):
        api.check_system(plugin(old, new))


def test_an_installed_plugins_weights_load_however_its_name_is_spelt(run, plugin, installed):
    plugin('"tiny"', '"My_Net"')
    installed("My_Net = tiny:system")
    assert len(api.load(run("My_Net").folder, device="cpu").classes) == 14


def test_broken_and_duplicate_plugins_are_reported_and_leave_the_others_working(seldbench, plugin, installed):
    plugin()
    installed("tiny = tiny:system", "broken = nowhere:system", "Phan = tiny:system", "other = tiny:system")
    result = seldbench("list", "--json")
    listed = {row["name"] for row in json.loads(result.stdout)}
    assert (result.exit_code, listed & {"tiny", "seldnet", "broken", "phan", "other"}) == (0, {"tiny", "seldnet"})
    for name, message in {"broken": "No module named", "phan": "registered by", "other": "one name for both"}.items():
        assert message in result.stderr
        assert message in seldbench("info", name).stderr
    assert "Did you mean 'tiny'" in seldbench("info", "tinny").stderr
