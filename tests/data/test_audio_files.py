import os

import numpy as np
import pytest
import soundfile

from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.engine.predicting import find_recordings

SAMPLES = np.random.default_rng(0).integers(-9000, 9000, (48_000, 9)) / 2**15
KINDS = {"wav": "WAV", "rf64": "RF64", "w64": "W64", "aiff": "AIFF", "caf": "CAF", "au": "AU", "flac": "FLAC"}
B_FORMAT = bytes.fromhex("010000002107d3118644c8c1ca000000")


def saved(path, samples=SAMPLES[:, :4], kind=None):
    lossy = {".ogg": "VORBIS", ".opus": "OPUS"}.get(path.suffix)
    soundfile.write(path, samples, 24_000, lossy, format=kind or KINDS.get(path.suffix[1:], "OGG"))
    return path


@pytest.mark.parametrize("suffix", [*KINDS, "ogg", "opus"])
def test_every_type_is_found_in_a_folder_and_refused_when_it_is_cut(tmp_path, suffix):
    path = saved(tmp_path / f"a.{suffix}")
    assert (find_recordings([tmp_path]), read_audio(path).shape) == ([path], (48_000, 4))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=r"is cut short|Check that it is whole"):
        read_audio(path)


@pytest.mark.parametrize("suffix", ["wav", "rf64", "aiff"])
def test_audio_past_the_headers_length_is_refused_and_tags_and_padding_are_not(tmp_path, suffix):
    content = (path := saved(tmp_path / f"a.{suffix}")).read_bytes()
    size = (9000).to_bytes(4, "big" if suffix == "aiff" else "little")
    for harmless in (bytes(9000), b"ID3" + content[-9000:], b"iXML" + size + content[-9000:]):
        path.write_bytes(content + harmless)
        assert np.array_equal(read_audio(path), SAMPLES[:, :4])
    path.write_bytes(content + bytes(9000) + content[-9000:])
    with pytest.raises(InputError, match="goes on past the length in its header"):
        read_audio(path)


def test_a_file_written_to_a_pipe_is_read_to_its_end(tmp_path):
    content = (path := saved(tmp_path / "a.wav")).read_bytes()
    path.write_bytes(b"RIFF" + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:])
    assert np.array_equal(read_audio(path), SAMPLES[:, :4])


def test_a_b_format_header_is_followed(tmp_path):
    content = (path := saved(tmp_path / "a.wav", kind="WAVEX")).read_bytes()
    path.write_bytes(content[:44] + B_FORMAT + content[60:])
    np.testing.assert_allclose(read_audio(path), SAMPLES[:, [0, 2, 3, 1]] * [2**0.5, 1, 1, 1], rtol=1e-6)


def test_higher_orders_give_their_first_and_surround_sound_is_refused(tmp_path):
    assert np.array_equal(read_audio(saved(tmp_path / "a.caf", SAMPLES)), SAMPLES[:, :4])
    with pytest.raises(InputError, match="9 channel"):
        read_audio(tmp_path / "a.caf", "mic")
    with pytest.raises(InputError, match="6 channel") as refusal:
        read_audio(saved(tmp_path / "a.wav", SAMPLES[:, :6]))
    assert "first four" not in str(refusal.value)


def test_what_cannot_be_read_is_not_passed_over(tmp_path):
    saved(tmp_path / "a.wav")
    (tmp_path / "b.m4a").write_bytes(b"....ftypM4A ")
    with pytest.raises(InputError, match=r"b\.m4a cannot be read as audio"):
        find_recordings([tmp_path])


def test_links_that_lead_in_a_circle_are_followed_once(tmp_path):
    for name in ("data/a", "elsewhere"):
        (tmp_path / name).mkdir(parents=True)
    for link, target in {"data/a/up": "data", "data/top": ".", "data/out": "elsewhere", "elsewhere/in": "data"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    saved(tmp_path / "elsewhere/b.wav")
    assert find_recordings([tmp_path / "data"]) == [tmp_path / "data/out/b.wav"]


def test_latin_1_names_work_from_data_to_report(seldbench, own_data, tmp_path):
    name = os.fsdecode(b"caf\xe9")
    for path in list(own_data.glob("*/fold1*ov2*")):
        path.rename(path.with_stem(f"fold1_{name}_ov2"))
    data = own_data.rename(tmp_path / name)
    trained = seldbench(
        "run", "seldnet", "--data", data, "--preset", "quick", "--set", "steps=1", "--out", data / "runs"
    )
    assert (trained.exit_code, "café" in trained.stdout_bytes.decode(errors="replace")) == (0, True)
    (folder,) = (data / "runs").iterdir()
    for command in (
        ["report", folder],
        ["score", data / "metadata_dev", folder / "predictions", "--only", "fold1*"],
        ["predict", folder, *data.glob("foa_dev/fold1_c*"), "--out", data / "out", "--plot"],
    ):
        assert seldbench(*command).exit_code == 0
