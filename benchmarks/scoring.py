"""Time scoring: the whole `seldbench score` process, the API call, intervals, and ten times the files."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import seldbench


def seconds(action):
    return statistics.median(timeit.repeat(action, number=1, repeat=7))


def command(*arguments):
    return partial(subprocess.run, [sys.executable, "-m", "seldbench", *arguments], check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs=2, type=Path, metavar="FOLDER", help="references, then predictions")
    parser.add_argument("--protocol", default="dcase2020")
    options = parser.parse_args()
    score = partial(seldbench.score, protocol=options.protocol)
    process = partial(command, "score", *options.folders, "--protocol", options.protocol)
    result = score(*options.folders)
    with tempfile.TemporaryDirectory() as scratch:
        tenfold = [Path(scratch, side) for side in ("ref", "pred")]
        for source, target in zip(options.folders, tenfold, strict=True):
            target.mkdir()
            for path in source.rglob("*.csv"):
                for copy in range(10):
                    shutil.copyfile(path, target / f"{copy}_{path.name}")
        for name, action in {
            "process, --help": command("--help"),
            "process": process(),
            "process, --intervals jackknife": process("--intervals", "jackknife"),
            "process, --intervals bootstrap": process("--intervals", "bootstrap"),
            "API": partial(score, *options.folders),
            "API, ten times the files": partial(score, *tenfold),
            "API, the jackknife alone": result.intervals,
            "API, the bootstrap alone": partial(result.intervals, "bootstrap"),
            "API, the paired test alone": partial(result.against, result),
        }.items():
            print(f"{name:32} {seconds(action):.3f} s")


if __name__ == "__main__":
    main()
