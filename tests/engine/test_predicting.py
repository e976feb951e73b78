import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
import torch

import seldbench as api
from seldbench.engine import segments
from seldbench.results.event_list import event_list
from tests.support import events, predictions_of

CLIP = "fold1_room1_mix002_ov2"


@pytest.fixture
def samples(tiny_data):
    return soundfile.read(tiny_data / f"foa_dev/{CLIP}.wav", dtype="float32")[0]


@pytest.fixture(scope="module")
def model(tiny_run):
    return api.load(tiny_run.folder, device="cpu", precision="float32")


def test_the_weights_file_alone_gives_the_runs_predictions(seldbench, tiny_run, tiny_data, empty_cache):
    shutil.copy(tiny_run.folder / "weights.safetensors", "mine")
    result = seldbench("predict", "mine", tiny_data / "foa_dev", "--out", "out", "--events", "--raw", "--device", "cpu")
    assert {name: Path("out", name).read_bytes() for name in predictions_of(tiny_run)} == predictions_of(tiny_run)
    raw = np.load(f"out/{CLIP}.npy")
    assert (len(result.stdout.split()), raw.shape) == (36, (60, 14, 4))
    assert (raw[..., 0] > 0.5).sum() == predictions_of(tiny_run)[f"{CLIP}.csv"].count(b"\n")


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "gain", "fuma"),
    [
        ("a.flac", "PCM_24", 48_000, 1, False),
        ("a.wav", "FLOAT", 44_100, 0.1, False),
        ("a.WAV", "PCM_32", 24_000, 0.02, True),
    ],
)
def test_rate_depth_level_and_channel_order_hardly_matter(model, samples, tmp_path, name, subtype, rate, gain, fuma):
    # Resampling loses the very top of the band, so start from audio that has none.
    samples = soxr.resample(soxr.resample(samples, 24_000, 22_000), 22_000, 24_000)
    samples = samples * model.peaks[1] / abs(samples).max()
    saved = soxr.resample(samples, 24_000, rate) * gain
    soundfile.write(tmp_path / name, saved[:, [0, 3, 1, 2]] * [0.5**0.5, 1, 1, 1] if fuma else saved, rate, subtype)
    expected, other = model.activations(samples), model.activations(samples[:, [0, 3, 1, 2]])
    gap = (model.activations(tmp_path / name, fuma=fuma) - expected).abs().mean()
    assert gap < 0.05 * (other - expected).abs().mean()


def test_an_amb_file_is_b_format_without_being_told(model, samples, tmp_path):
    soundfile.write(tmp_path / "a.amb", samples, 24_000, format="WAVEX")
    assert torch.equal(model.activations(tmp_path / "a.amb"), model.activations(samples, fuma=True))


def test_a_given_gain_replaces_the_levelling(model, samples):
    assert not torch.allclose(model.activations(samples / 10, gain_db=0), model.activations(samples), atol=1e-3)
    torch.testing.assert_close(
        model.activations(samples / 10, gain_db=20), model.activations(samples), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("length", [1, 2400, 2401])
def test_digital_silence_of_any_length_is_ordinary(model, length):
    assert len(model.activations(np.zeros((length, 4)))) == -(-length // 2400)
    assert len(model.activations(np.zeros((1, 4)), rate=96_000)) == 1


@pytest.mark.parametrize("name", ["einv2", "seld-m"])
def test_long_audio_is_heard_in_pieces_with_the_result_of_the_whole(run, samples, monkeypatch, name):
    model, audio = api.load(run(name).folder, precision="float32"), np.tile(samples, (5, 1))[:-5000]
    whole = model.activations(audio)
    monkeypatch.setattr(segments, "SEGMENT_FRAMES", 35)
    torch.testing.assert_close(model.activations(audio), whole, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (np.zeros((99, 2)), "2 channel"),
        (np.zeros((99, 6)), "6 channel"),
        (np.zeros((0, 4)), "no samples"),
        (np.full((99, 4), np.nan), "NaN"),
        (b"text", "cannot be read"),
    ],
)
def test_unfit_audio_is_refused_with_the_cause(seldbench, tiny_run, content, message):
    Path("a.wav").write_bytes(content) if isinstance(content, bytes) else soundfile.write(
        "a.wav", content, 48_000, "FLOAT"
    )
    result = seldbench("predict", tiny_run.folder, "a.wav", "--out", "out")
    assert (result.exit_code, message in result.stderr, Path("out").exists()) == (2, True, False)


def test_labels_and_like_named_recordings_are_never_overwritten(seldbench, tiny_run, own_data):
    audio, labels = own_data / "foa_eval", own_data / "metadata_eval/mix001.csv"
    before = labels.read_bytes()
    assert "--overwrite" in seldbench("predict", tiny_run.folder, audio, "--out", labels.parent).stderr
    assert labels.read_bytes() == before
    assert (
        "same recording" in seldbench("predict", tiny_run.folder, audio, own_data / "mic_eval", "--out", "out").stderr
    )
    assert [seldbench("predict", tiny_run.folder, audio, "--out", "out").exit_code for _ in range(2)] == [0, 0]


def test_rows_are_joined_into_events():
    moving = [(frame, 0, 170 + 4 * frame, 10) for frame in (0, 1, 2, 4, 5, 6)]
    rows = [*moving, (1, 0, 0, 0), (2, 0, 0, 0), (10, 0, -166, 10), (1, 1, 0, -20)]
    assert event_list(events(rows), ["dog", "=door"]).splitlines()[1:] == [
        "dog\t0.0\t0.7\t-178\t10",
        "dog\t0.1\t0.3\t0\t0",
        "'=door\t0.1\t0.2\t0\t-20",
        "dog\t1.0\t1.1\t-166\t10",
    ]


@pytest.fixture
def onnxruntime():
    return pytest.importorskip("onnxruntime", reason="needs onnxruntime, which has no build for Python 3.15")


@pytest.mark.parametrize(
    ("name", "audio"), [("msdfnet", "foa"), ("seld-m", "mic"), ("salsa", "mic"), ("bearing", "foa")]
)
def test_the_export_gives_pytorchs_outputs_on_other_audio(onnxruntime, seldbench, run, tiny_data, name, audio):
    import onnx

    folder = run(name, audio=audio).folder
    assert seldbench("export", folder, *["--seconds", 2] * (name == "bearing")).exit_code == 0
    heard = soundfile.read(tiny_data / f"{audio}_dev/{CLIP}.wav", dtype="float32")[0][48_000:96_000]
    (outputs,) = onnxruntime.InferenceSession(folder / "model.onnx").run(None, {"audio": heard})
    expected = api.load(folder, device="cpu", precision="float32").activations(heard, gain_db=0)
    np.testing.assert_allclose(outputs, expected, atol=1e-3)
    facts = {each.key: each.value for each in onnx.load(folder / "model.onnx").metadata_props}
    assert json.loads(facts["seldbench"])["classes"][0] == "alarm"
    assert str(Path(api.__file__).parent).encode() not in (folder / "model.onnx").read_bytes()
    assert "exists" in seldbench("export", folder).stderr


def test_an_export_that_differs_or_cannot_be_made_is_not_saved(onnxruntime, seldbench, run, tiny_run, monkeypatch):
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", lambda *arguments: [np.float32(0.5)])
    assert "differs from PyTorch" in seldbench("export", tiny_run.folder, "--out", "a.onnx", "--seconds", 0.2).stderr
    assert "ONNX cannot follow" in seldbench("export", run("salsa").folder, "--out", "a.onnx").stderr
    assert not Path("a.onnx").exists()


def test_without_onnxruntime_the_extra_is_named(seldbench, tiny_run, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install '.[onnx]'" in seldbench("export", tiny_run.folder, "--out", "a.onnx").stderr
