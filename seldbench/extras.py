"""The libraries that only some commands need."""

from importlib.util import find_spec

from seldbench.errors import InputError

_MODULES = {"onnx": ("onnx", "onnxscript", "onnxruntime"), "scaler": ("h5py",), "slurm": ("submitit",)}
_WITHOUT_BUILD = {"onnxruntime", "h5py"}


def require_extra(extra: str, wanted_by: str) -> None:
    if missing := {module for module in _MODULES[extra] if not find_spec(module)}:
        limit = "".join(f" Use Python 3.14, since {name} has no build for 3.15." for name in missing & _WITHOUT_BUILD)
        raise InputError(
            f"{wanted_by} needs the {extra} extra.{limit} In seldbench's folder, run: pip install '.[{extra}]'"
        )
