import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.random import RandomState

from seldbench.data.simulation import scenes
from seldbench.data.simulation.recordings import gather, read_noise, read_sound
from seldbench.data.simulation.rooms import MeasuredRoom
from seldbench.geometry import to_vectors
from tests.support import open_folds

SMALL = ["--clips", 2, "--seconds", 8, "--rooms", 1]


@pytest.fixture
def material(tmp_path):
    """Sounds of two bursts a second apart, responses from the left with an echo from above, and noise."""
    rng = np.random.default_rng(0)
    for number in range(7):
        burst = np.zeros(32_000)
        burst[:8000], burst[24_000:] = rng.uniform(-0.5, 0.5, (2, 8000))
        response = rng.normal(size=(4800, 4)) * 0.002
        response[100], response[900] = (0.8, 0.8, 0, 0), (0.2, 0, 0.2, 0)
        files = {
            "sounds/hiss": (burst, 16_000),
            "rooms": (response, 24_000),
            "noise": (rng.uniform(-0.5, 0.5, 48_000), 24_000),
        }
        for folder, content in (files | ({"sounds/rare": (burst[::-1], 16_000)} if number < 2 else {})).items():
            (tmp_path / folder).mkdir(parents=True, exist_ok=True)
            soundfile.write(tmp_path / folder / f"{number}.flac", *content)
    return [
        each
        for option, folder in {"sounds": "sounds", "responses": "rooms", "noise": "noise"}.items()
        for each in (f"--{option}", tmp_path / folder)
    ]


def test_the_command_gives_any_size_and_format_and_the_seed_decides(seldbench):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        seldbench(
            "data",
            "simulate",
            name,
            *SMALL,
            "--eval-clips",
            3,
            "--variants",
            1,
            "--seed",
            seed,
            "--audio",
            "both" if name == "a" else "foa",
        )
    a, b, c = (open_folds(Path(name), ["1", "eval"]) for name in "abc")
    assert [(clip.fold, clip.frames) for clip in open_folds(Path("a"), ["1", "eval"], "mic").clips] == [
        ("1", 80)
    ] * 2 + [("eval", 80)] * 3
    assert a.fingerprint("1") == b.fingerprint("1") != c.fingerprint("1")
    assert "is not empty" in seldbench("data", "simulate", "a").stderr


def test_own_material_gives_a_sound_data_set_with_its_classes_and_pauses(seldbench, material):
    result = seldbench("data", "simulate", "out", *SMALL, *material)
    assert "rare has too few separate sources to be in the validation or evaluation data" in result.stderr
    (report,) = json.loads(seldbench("data", "check", "out", "--json").stdout)
    assert (report["faults"], report["simulated"], report["agreement"] > 0.8) == ([], True, True)
    assert {part: counts["rows_by_class"]["rare"] for part, counts in report["parts"].items()}["validation"] == 0
    frames = open_folds(Path("out"), "2").clips[0].events.frame
    assert (frames[:10] - frames[0]).tolist() == [0, 1, 2, 3, 4, 15, 16, 17, 18, 19]


@pytest.mark.parametrize(
    "saved",
    [
        lambda sound: sound + 0.2,
        lambda sound: np.column_stack([0 * sound, sound]),
        lambda sound: np.column_stack([sound, -sound]),
    ],
)
def test_an_offset_or_a_sound_on_one_side_leaves_the_pauses_where_they_are(tmp_path, saved):
    sound = np.random.default_rng(0).uniform(-0.5, 0.5, 48_000) * np.repeat([1, 0, 0, 1], 12_000)
    soundfile.write(tmp_path / "a.wav", saved(sound), 24_000)
    assert scenes._pauses(read_sound(tmp_path / "a.wav")) == tuple(range(5, 15))
    assert read_noise(tmp_path / "a.wav").std() == pytest.approx(1, abs=0.01)


def test_a_group_stays_in_one_part_across_classes(material, tmp_path):
    paths = sorted(tmp_path.glob("sounds/*/*"))
    groups = {path: f"speaker {int(path.stem) % 5}" for path in paths}
    rows = "".join(f"{group};{path.relative_to(tmp_path)}\r\n" for path, group in groups.items())
    (tmp_path / "groups.csv").write_text(f"\ufeffMy sounds\r\nGroup;File\r\n;\r\n{rows}", "utf-8")
    for seed in range(5):
        sounds = gather(tmp_path / "sounds", None, None, tmp_path / "groups.csv", seed).sounds
        placed = {
            (groups[path], part) for shares in sounds.values() for part, files in shares.items() for path in files
        }
        assert (len(placed), len({part for _, part in placed})) == (5, 4)


def test_a_measured_room_is_turned_with_its_source():
    response = np.zeros((4, 1000), np.float32)
    response[:, 100], response[:, 900] = (
        (0.5, 0.5, 0, 0),
        (0.1, -0.1, 0, 0),
    )  # from the left, and its echo from the right
    direction, click = to_vectors(np.array([30.0]), np.array([40.0])), np.eye(1, 2400, dtype=np.float32)[0]
    wet = MeasuredRoom(RandomState(0), response).play(RandomState(0), click, direction.repeat(100, axis=0))
    x, y, z = direction[0]
    np.testing.assert_allclose(wet[:, [0, 800]].T, [[1, y, z, x], [0.2, -0.2 * y, -0.2 * z, -0.2 * x]], atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--audio", "mic"], "cannot give MIC"),
        (["--noise", "sounds/rare"], "at least four"),
        (["--sounds", "noise"], "no folders of audio"),
        (["--responses", "noise"], "1 channel"),
    ],
)
def test_unfit_material_is_refused_and_leaves_nothing(seldbench, material, tmp_path, options, message):
    assert message in seldbench("data", "simulate", "out", *SMALL, *material, *options).stderr
    assert not list(tmp_path.glob("out/*"))
