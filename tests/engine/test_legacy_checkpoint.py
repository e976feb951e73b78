import io
import pickle
import random
import tracemalloc
from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from seldbench import InputError
from seldbench.engine.checkpoints import read_checkpoint
from tests.support import LeavesAMark

DTYPES = [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.int16]
DTYPES += [torch.int8, torch.uint8, torch.bool]
FORMATS = pytest.mark.parametrize("is_zip", [False, True], ids=["before 1.6", "zip"])


def saved(content, is_zip=False, **options):
    torch.save(content, file := io.BytesIO(), _use_new_zipfile_serialization=is_zip, **options)
    return file.getvalue()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "a.pth"

    def read(content):
        path.write_bytes(content)
        return read_checkpoint(path, dict, "another")

    return read


@given(
    strategies.lists(strategies.integers(0, 4), max_size=4),
    strategies.sampled_from(DTYPES),
    strategies.sampled_from([2, 3, 4]),
)
def test_tensors_and_views_of_them_are_read_as_saved(read, shape, dtype, protocol):
    whole = (100 * torch.rand(3, 2, *shape, generator=torch.Generator().manual_seed(0))).floor().to(dtype)
    tensors = {"whole": whole, "part": whole[1, 1], "turned": whole.transpose(0, 1), "every other": whole[::2]}
    torch.testing.assert_close(read(saved({"model": tensors}, pickle_protocol=protocol)), tensors, atol=0, rtol=0)


@FORMATS
def test_the_rest_of_a_training_state_is_passed_over(read, is_zip):
    network = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))
    rest = {
        "optimiser": torch.optim.Adam(network.parameters()).state_dict(),
        "random": (random.getstate(), np.random.RandomState(0).get_state(), torch.get_rng_state()),
        "sampler": [np.int64(3), np.arange(3.0), {1, 2}, Counter("aab"), b"\xff", torch.Size([2]), torch.device("cpu")],
    }
    tensors = network.state_dict(keep_vars=True)
    torch.testing.assert_close(read(saved({"model": tensors, **rest}, is_zip)), tensors, atol=0, rtol=0)


@FORMATS
def test_a_file_that_is_cut_anywhere_is_called_damaged(read, is_zip):
    whole = saved({"model": {"a": torch.ones(3), "b": torch.ones(2, dtype=torch.int64)}}, is_zip)
    for length in range(len(whole)):
        with pytest.raises(InputError, match="damaged or not a PyTorch checkpoint"):
            read(whole[:length])


def test_a_tensor_never_shows_memory_that_the_file_did_not_fill(read):
    tensor = torch.ones(7)
    whole = saved({"model": {"a": tensor}})
    keys = pickle.dumps([str(tensor.untyped_storage()._cdata)], 2)
    content, values = whole.split(keys)
    for damaged in (
        content + pickle.dumps([], 2) + values,
        content + keys + (6).to_bytes(8, "little") + values[8:],
        content.replace(b"K\x07\x85", b"K\x08\x85") + keys + values,  # the shape, longer than its storage
        content.replace(b"K\x07N", b"J\xff\xff\xff\x7fN") + keys + values,  # the storage, longer than the file
    ):
        with pytest.raises(InputError, match="damaged"):
            read(damaged)


@pytest.mark.parametrize(
    "opcode", [pickle.LONG_BINPUT + b"\0\0\0\4", pickle.BYTEARRAY8 + (2**30).to_bytes(8, "little")]
)
def test_a_damaged_number_takes_no_memory(read, opcode):
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        read(b"\x80\2N" + opcode + pickle.STOP)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize("place", range(5))
def test_code_is_not_run_from_any_of_the_five_pickles(read, tmp_path, place):
    whole = io.BytesIO(saved({"model": {}}))
    parts = [pickle.dumps(pickle.load(whole), 2) for _ in range(5)]
    assert read(b"".join(parts)) == {}
    parts[place] = pickle.dumps(LeavesAMark(tmp_path / "mark"), 2)
    with pytest.raises(InputError, match="holds more than data"):
        read(b"".join(parts))
    assert not (tmp_path / "mark").exists()
