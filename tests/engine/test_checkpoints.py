import hashlib
import random
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch

import seldbench
from seldbench import InputError
from seldbench.data.audio import read_audio
from seldbench.systems import general, registry
from tests.support import BRIEF, LeavesAMark

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture
def server(cnn14):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=cnn14.parent)) as server:
        threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def published_at(server, cnn14, monkeypatch):
    def published_at(name, checksum=None):
        url = f"http://127.0.0.1:{server.server_port}/{name}"
        checkpoint = replace(general.CNN14, url=url, sha256=checksum or hashlib.sha256(cnn14.read_bytes()).hexdigest())
        first, *rest = general.SELD_T.stages("quick")
        system = replace(general.SELD_T, presets={"quick": (replace(first, pretrained=checkpoint), *rest)})
        monkeypatch.setattr(registry, "get", lambda name: system)

    return published_at


def test_sed_t_starts_from_all_48_tensors_and_a_file_of_ones_own_is_marked(run, cnn14):
    finished = run("seld-t", settings=BRIEF["settings"] | {"learning_rate": 1e-12})
    given = torch.load(cnn14, weights_only=False)["model"]
    given = [values for name, values in given.items() if name[:11] in {f"conv_block{n}" for n in "1234"}]
    blocks = seldbench.load(finished.folder, device="cpu").stages["detection"].network.body.layers[0]
    assert (len(given), sum(each.numel() for each in blocks.parameters())) == (48, 4_686_144)
    for (name, ours), theirs in zip(blocks.state_dict().items(), given, strict=True):
        assert "running" in name or "batches" in name or torch.allclose(ours, theirs)
    assert finished.record.outside_data == ("PANNs Cnn14 (AudioSet)",)
    assert finished.record.started_from[0].startswith("unofficial checkpoint")


def test_the_checkpoint_is_downloaded_once(run, published_at, cnn14, empty_cache):
    published_at(cnn14.name)
    assert run("seld-t", pretrained=None).record.started_from == ()
    published_at("gone")
    assert run("seld-t", pretrained=None).record.outside_data == ("PANNs Cnn14 (AudioSet)",)


@pytest.mark.parametrize(
    ("name", "checksum", "cause"), [("gone", None, "HTTPError"), ("Cnn14.pth", "0" * 64, "checksum")]
)
def test_without_the_checkpoint_nothing_is_trained(run, published_at, tmp_path, empty_cache, name, checksum, cause):
    published_at(name, checksum)
    with pytest.raises(InputError, match=f"{cause}.*Get it from http.*--pretrained FILE"):
        run("seld-t", pretrained=None)
    assert not [*tmp_path.glob("runs/*"), *empty_cache.glob("pretrained/*")]


@pytest.mark.parametrize("option", ["pretrained", "weights"])
@pytest.mark.parametrize("is_zip", [False, True])
def test_code_in_a_checkpoint_is_never_run(run, tmp_path, option, is_zip):
    content = {"model": {}, "extra": LeavesAMark(tmp_path / "mark")}
    torch.save(content, tmp_path / "a.pth", _use_new_zipfile_serialization=is_zip)
    with pytest.raises(InputError, match="holds more than data"):
        run("seld-t" if option == "pretrained" else "einv2", **{option: tmp_path / "a.pth"})
    assert not (tmp_path / "mark").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [({"model": {}}, "lacks the tensor 'conv_block1"), ([1], "no tensors"), (b"", "damaged"), (b"<html>", "damaged")],
)
def test_other_files_are_refused(run, tmp_path, content, message):
    (tmp_path / "a.pth").write_bytes(content) if isinstance(content, bytes) else torch.save(content, tmp_path / "a.pth")
    with pytest.raises(InputError, match=message):
        run("seld-t", pretrained=tmp_path / "a.pth")


def test_a_system_that_starts_from_nothing_refuses_a_checkpoint(run, cnn14):
    with pytest.raises(InputError, match="Leave --pretrained out"):
        run("seld-m", pretrained=cnn14)


@pytest.fixture(scope="module")
def einv2_checkpoint(tmp_path_factory):
    """In the authors' layout. Its first track always says class 5, to the left."""
    nn, folder = torch.nn, tmp_path_factory.mktemp("einv2")
    model = nn.Module()
    for task, channels, outputs in (("sed", 4, 14), ("doa", 7, 3)):
        for number, (inputs, width) in enumerate(zip([channels, 64, 128, 256], [64, 128, 256, 512], strict=True), 1):
            halves = [
                [nn.Conv2d(each, width, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU()] for each in (inputs, width)
            ]
            double = nn.ModuleDict({"double_conv": nn.Sequential(*halves[0], *halves[1])})
            model.add_module(f"{task}_conv_block{number}", nn.Sequential(double))
        for track in (1, 2):
            layers = nn.ModuleList(nn.TransformerEncoderLayer(512, 8, 1024) for _ in range(2))
            model.add_module(f"{task}_trans_track{track}", nn.ModuleDict({"layers": layers}))
            model.add_module(f"fc_{task}_track{track}", head := nn.Linear(512, outputs))
            head.weight.data.zero_()
            head.bias.data.fill_(-9 * (task == "sed"))
    model.stitch = nn.ParameterList(torch.rand(width, 2, 2) for width in (64, 128, 256))
    model.fc_sed_track1.bias.data[5] = model.fc_doa_track1.bias.data[1] = 9
    state = {"random": random.getstate(), "np_random": np.random.RandomState(0).get_state(), "pointer": np.int64(3)}
    torch.save({"model": model.state_dict(), **state}, folder / "epoch_90.pth")
    return folder / "epoch_90.pth"


@pytest.fixture
def h5py():
    return pytest.importorskip("h5py", reason="needs h5py, which has no build for Python 3.15")


@pytest.fixture
def einv2_files(einv2_checkpoint, h5py, tmp_path):
    with h5py.File(tmp_path / "scaler.h5", "w") as file:
        file["mean"], file["std"] = np.arange(7 * 256).reshape(1, 7, 1, 256), np.full((1, 7, 1, 256), 2)
    return {"weights": einv2_checkpoint, "scaler": tmp_path / "scaler.h5"}


def test_the_einv2_authors_checkpoint_is_scored_on_the_evaluation_set(run, einv2_files):
    finished = run("einv2", **einv2_files)
    assert (finished.folder / "predictions/mix001.csv").read_text() == "".join(f"{n},5,0,90,0\n" for n in range(60))
    stage = seldbench.load(finished.folder, device="cpu").stages["seld"]
    assert (stage.mean[3, 2], stage.deviation[3, 2], finished.record.split) == (2 * 256 + 3, 2, "eval")
    assert "the authors' code" in finished.record.started_from[0]
    assert run("einv2", **einv2_files).folder == finished.folder


def test_without_a_file_the_scaler_is_fitted_on_the_official_development_audio(
    run, einv2_checkpoint, tiny_data, as_official
):
    with pytest.raises(InputError, match="needs its scaler"):
        run("einv2", weights=einv2_checkpoint)
    as_official(tiny_data)
    finished = run("einv2", weights=einv2_checkpoint)
    stage = seldbench.load(finished.folder, device="cpu").stages["seld"]
    heard = [stage.stage.input.extract(torch.from_numpy(read_audio(path))) for path in tiny_data.glob("foa_dev/*")]
    torch.testing.assert_close(stage.mean, torch.cat(heard).mean(0))
    assert finished.record.data.official
    with pytest.raises(InputError, match="was trained or selected on"):
        run("einv2", weights=finished.folder, split="dev")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "dev"}, "--split eval"),
        ({"model": "msdfnet"}, "msdfnet cannot read"),
    ],
)
def test_misuse_of_the_authors_checkpoint_is_refused(run, einv2_checkpoint, options, message):
    with pytest.raises(InputError, match=message):
        run(**{"model": "einv2", "weights": einv2_checkpoint} | options)


@pytest.mark.usefixtures("h5py")
@pytest.mark.parametrize(
    ("scaler", "message"), [(__file__, "not an HDF5"), ("gone.h5", "does not exist")], ids=range(2)
)
def test_other_scalers_are_refused(run, einv2_checkpoint, scaler, message):
    with pytest.raises(InputError, match=message):
        run("einv2", weights=einv2_checkpoint, scaler=scaler)


def test_without_h5py_the_extra_is_named(run, einv2_checkpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(InputError, match=r"--scaler needs the scaler extra.*3\.14.*pip install '\.\[scaler\]'"):
        run("einv2", weights=einv2_checkpoint, scaler="scaler.h5")
