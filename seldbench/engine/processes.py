"""Calling a function in a fresh process. Unlike multiprocessing, this never imports the caller's script again."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from seldbench.errors import InputError, blaming_plugins


def in_own_process[Result](action: Callable[[], Result], environment: Mapping[str, str]) -> Result:
    with TemporaryDirectory() as folder:
        exchange = Path(folder, "exchange")
        exchange.write_bytes(pickle.dumps(action))
        variables = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment}
        # Our standard output is for results, so whatever a plugin prints goes with the messages.
        ended = subprocess.run([sys.executable, "-P", "-m", __name__, exchange], env=variables, stdout=2)
        if ended.returncode:
            raise InputError(f"A process ended with status {ended.returncode}; -9 often means too little memory.")
        outcome = pickle.loads(exchange.read_bytes())
    if isinstance(outcome, BaseException):
        raise outcome
    return outcome


def _serve(exchange: Path) -> None:
    try:
        with blaming_plugins():
            outcome = pickle.loads(exchange.read_bytes())()
    except (InputError, OSError, KeyboardInterrupt) as error:
        outcome = error
    exchange.write_bytes(pickle.dumps(outcome))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
