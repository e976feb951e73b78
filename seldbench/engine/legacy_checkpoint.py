"""PyTorch's file format from before 1.6, which `torch.load` reads only if it may run the code in the file.

Such a file is five pickles (a magic number, a version, facts of the machine, the content and its storages' keys),
followed by each storage's length and values.
"""

import pickle
import pickletools
from collections import OrderedDict
from io import BytesIO
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any, BinaryIO, cast

import torch
from torch import Tensor

_MAGIC_NUMBER, _VERSION = 0x1950A86A20F9469CFC6C, 1001
_LENGTH_BYTES = 8
_STORAGE_TYPES = {
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ShortStorage": torch.int16,
    "torch.CharStorage": torch.int8,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}
# Plain data that the states of samplers, optimisers and random generators are made of. We need none of it.
_SKIPPED = {
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
    *(f"{module}.{name}" for module in ("builtins", "__builtin__") for name in ("set", "bytearray", "complex")),
    *("numpy.ndarray", "numpy.dtype", "_codecs.encode", "collections.Counter", "torch.Size", "torch.device"),
}


class HoldsCode(pickle.UnpicklingError):
    pass


def load_legacy(path: Path) -> Any:
    """The content, with its tensors on the CPU. Nothing that the file names is imported or called."""
    # Mapped, so that no read asks for more memory than the file has bytes.
    with path.open("rb") as opened, mmap(opened.fileno(), 0, access=ACCESS_READ) as file:
        if (_Reader(file).load(), _Reader(file).load()) != (_MAGIC_NUMBER, _VERSION):
            raise ValueError("not a checkpoint")
        _Reader(file).load()
        reader = _Reader(file, room=len(file))
        content, keys = reader.load(), _Reader(file).load()
        if sorted(keys) != sorted(reader.storages):
            raise ValueError("the storages are not those of the tensors")
        for storage in map(reader.storages.__getitem__, keys):
            length, values = int.from_bytes(file.read(_LENGTH_BYTES), "little"), file.read(storage.nbytes)
            if (length, len(values)) != (len(storage), storage.nbytes):
                raise EOFError("a storage is cut short")
            storage.view(torch.uint8).numpy().data[:] = values
    return content


def _next_pickle(file: mmap) -> BytesIO:
    """Checked first, since an unpickler fills as much memory as a damaged length or index asks for."""
    start = file.tell()
    for opcode, index, _ in pickletools.genops(cast(BinaryIO, file)):
        if opcode.name.endswith("PUT") and cast(int, index) > file.tell():
            raise ValueError("an index lies past all that was pickled")
    length = file.tell() - start
    file.seek(start)
    return BytesIO(file.read(length))


class _Reader(pickle.Unpickler):
    def __init__(self, file: mmap, room: int = 0) -> None:
        super().__init__(_next_pickle(file), encoding="latin-1")  # Python 2 pickled bytes as text
        self.storages: dict[str, Tensor] = {}
        self._room = room

    def find_class(self, module: str, name: str) -> Any:
        match f"{module}.{name}":
            case "collections.OrderedDict":
                return OrderedDict
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2":
                return lambda storage, offset, shape, strides, *_: torch.as_strided(storage, shape, strides, offset)
            case "torch._utils._rebuild_parameter":
                return lambda tensor, *_: tensor
            case named if named in _STORAGE_TYPES:
                return _STORAGE_TYPES[named]
            case named if named in _SKIPPED:
                return _Skipped
        raise HoldsCode(f"{module}.{name}")

    def persistent_load(self, saved: Any) -> Tensor:
        _, dtype, key, _, length, view = saved
        if key not in self.storages:
            self._room -= length * dtype.itemsize
            if self._room < 0:
                raise EOFError("the storages are larger than the file")
            self.storages[key] = torch.empty(length, dtype=dtype)
        if view is not None:
            raise ValueError("a part of a storage, as only PyTorch 0.3 and earlier saved")
        return self.storages[key]


class _Skipped:
    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass
