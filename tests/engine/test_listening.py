"""Audio as users bring it gives the clean file's outputs, or a refusal that names the cause."""

import numpy as np
import pytest
import soundfile
import soxr
import torch

import seldbench as api
from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.geometry import to_vectors
from tests.support import SHARED, as_a_format, as_fuma, as_n3d, needs_shared, rewrite_audio

CLIP = "fold1_room1_mix002_ov2"
NOISE = np.random.default_rng(0).normal(size=(48_000, 4)) / 10


@pytest.fixture(scope="module")
def model(tiny_run):
    return api.load(tiny_run.folder, device="cpu", precision="float32")


@pytest.fixture(scope="module")
def samples(tiny_data):
    return read_audio(tiny_data / f"foa_dev/{CLIP}.wav")


@pytest.mark.parametrize(("name", "change"), [("fuma", as_fuma), ("n3d", as_n3d), ("a-format", as_a_format)])
def test_another_convention_is_named_and_then_read_as_the_clean_file(model, samples, name, change):
    with pytest.raises(InputError, match=f"Add --input-format {name}"):
        model.activations(change(samples))
    read = model.activations(change(samples), input_format=name)
    torch.testing.assert_close(read, model.activations(samples), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda samples: samples[:, [0, 0, 0, 0]], "one and the same signal on channels 1"),
        (lambda samples: samples[:, [0, 1, 0, 1]], "one and the same signal"),
        (lambda samples: samples * [1, 1, 0, 1], r"no sound on channel 3 \(Z\)"),
        (lambda samples: samples * [1, 0, 1, 1] + NOISE[:1] / 1e4, r"no sound on channel 2 \(Y\)"),
    ],
)
def test_a_dead_or_copied_channel_is_named(model, samples, change, message):
    with pytest.raises(InputError, match=message):
        model.predict(change(samples))
    assert len(model.activations(change(samples), check=False)) == 60


def test_foa_and_mic_audio_are_told_apart(model, run, samples, tiny_data):
    capsules, other = tiny_data / f"mic_dev/{CLIP}.wav", api.load(run(audio="mic").folder)
    with pytest.raises(InputError, match="sounds like the MIC format"):
        model.predict(capsules)
    with pytest.raises(InputError, match="sounds like AmbiX"):
        other.predict(samples)
    assert len(other.activations(capsules)) == 60


@pytest.mark.parametrize(
    "audio",
    [
        *(
            NOISE[:, :1] * [1, *to_vectors(*angles)[[1, 2, 0]]]
            for angles in np.array([[0, 0], [45, 35], [90, 0], [0, 90]])
        ),
        np.sin(np.arange(48_000) / 5)[:, None] * (np.arange(48_000)[:, None] > 20_000) * [1, 0.6, 0, 0.8] + NOISE / 5,
        NOISE,
        NOISE * np.linspace(0, 1, len(NOISE))[:, None] ** 4,
        NOISE[:100, [0, 0, 0, 0]],
        0 * NOISE,
    ],
)
def test_exact_fields_hiss_and_too_little_sound_are_never_refused(model, audio):
    assert len(model.activations(audio)) == -(-len(audio) // 2400)


def test_a_model_trained_on_n3d_takes_that_and_converts_ambix(run, own_data, samples):
    rewrite_audio(own_data.glob("foa_*/*"), lambda samples: as_n3d(samples) / 2)
    model = api.load(run(data=own_data).folder, precision="float32")
    with pytest.raises(InputError, match="Add --input-format ambix"):
        model.predict(samples)
    expected = model.activations(as_n3d(samples))
    torch.testing.assert_close(model.activations(samples, input_format="ambix"), expected, atol=1e-3, rtol=0)


def test_a_low_rate_is_refused_only_by_a_model_that_needs_more(model, run, own_data, samples):
    narrow = soxr.resample(samples, 24_000, 16_000)
    with pytest.raises(InputError, match="nothing above 8 kHz"):
        model.predict(narrow, rate=16_000)
    rewrite_audio(own_data.glob("foa_*/*"), lambda each: soxr.resample(soxr.resample(each, 3, 2), 2, 3))
    other = api.load(run(data=own_data).folder)
    assert len(other.activations(narrow, rate=16_000)) == 60
    with pytest.raises(InputError, match="nothing above 4 kHz"):
        other.predict(narrow[::2], rate=8000)


@pytest.mark.parametrize(("clicks", "height"), [(0, 0.1), (np.s_[1000::24_000], 0.99), (np.s_[50_000:50_100], 0.99)])
def test_clicks_do_not_set_the_level(model, samples, clicks, height):
    clicked = samples / 50
    clicked[clicks] = height
    gaps = (model.activations(clicked) - model.activations(samples / 50)).abs().mean((1, 2))
    unraised = (model.activations(clicked, gain_db=0) - model.activations(samples / 50)).abs().mean((1, 2))
    assert gaps.median() < 0.1 * unraised.median()


def test_a_short_knock_is_no_click(model, samples):
    knocked = samples / 8
    knocked[50_000:50_480] += (
        0.6 * (np.cos(np.arange(480) / 5) * np.exp(-np.arange(480) / 60))[:, None] * [1, 0.6, 0, 0.8]
    )
    assert torch.equal(model.activations(knocked), model.activations(knocked, gain_db=0))


@needs_shared
def test_real_recordings_are_accepted_and_their_other_conventions_are_not(model):
    recordings = SHARED / "audio/recordings"
    for path in (*recordings.glob("starss22/*.wav"), *recordings.glob("tau2020/*.wav")):
        assert len(model.activations(path))
    for path in recordings.glob("starss22/*.wav"):
        for name, change in {"fuma": as_fuma, "n3d": as_n3d, "a-format": as_a_format}.items():
            with pytest.raises(InputError, match=f"Add --input-format {name}"):
                model.predict(change(soundfile.read(path)[0]))
    assert len(model.activations(recordings / "tau2019/split1_ir0_ov1_1.wav", input_format="n3d")) == 10
    with pytest.raises(InputError, match="MIC format"):
        model.predict(recordings / "tau2019/mic_split1_ir0_ov1_3.wav")


@needs_shared
def test_the_shared_faulty_audio_has_its_right_results(model):
    folder = SHARED / "faults/audio"
    clean = model.activations(folder / "ambix.wav")
    scale = (model.activations(folder / "fuma-unmarked.wav", check=False) - clean).abs().mean()
    for name, stated in {
        "fuma-by-header.wav": None,
        "nine-channels.caf": None,
        "soft-with-click.flac": None,
        "fuma-unmarked.wav": "fuma",
        "n3d.wav": "n3d",
        "a-format.wav": "a-format",
    }.items():
        assert (model.activations(folder / name, input_format=stated) - clean).abs().mean() < scale / 3, name
    for name, message in {
        "fuma-unmarked.wav": "--input-format fuma",
        "n3d.wav": "--input-format n3d",
        "a-format.wav": "--input-format a-format",
        "longer-than-header.wav": "past the length",
        "mono-four-times.wav": "same signal",
        "silent-z.wav": r"\(Z\)",
        "eight-khz.wav": "4 kHz",
        "cut-short.rf64": "cut short",
    }.items():
        with pytest.raises(InputError, match=message):
            model.predict(folder / name)
