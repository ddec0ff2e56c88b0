#!/usr/bin/python3
"""Measures retiming on a Blender cache with a fixed domain, through pyopenvdb and NumPy.

  retime_quality.py CACHE

Errors are the mean relative L2 error of density, on the frames from 8 on that were left out. Neap is given only the
frames that are kept, with no config files. Pulsing is the largest departure from the line between the keys, at 10x.
"""
import os
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import pyopenvdb

FIRST = 8
RUNS = {"blend": ["--method", "blend"], "advect, fitted": ["--method", "advect"], "flow": [],
        "flow, no velocity": ["--velocity", "none"]}


def density(path: pathlib.Path) -> np.ndarray:
    grid = pyopenvdb.read(str(path), "density")
    values = np.zeros(grid["file_base_resolution"], "f4")
    grid.copyToArray(values)
    return values


def retimed(frames: list[pathlib.Path], times: int, words: list[str]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for number, frame in enumerate(frames):
            (folder / f"in.{number}.vdb").symlink_to(frame.resolve())
        command = [os.environ.get("NEAP", "build/neap"), "retime", folder / "in.#.vdb", folder / "out.####.vdb"]
        subprocess.run([*command, "--speed", f"1/{times}", *words], check=True, capture_output=True)
        return [density(path) for path in sorted(folder.glob("out.*"))]


def error(frames: list[pathlib.Path], keep: int, words: list[str]) -> float:
    pairs = zip(retimed(frames[::keep], keep, words), map(density, frames))
    return np.mean([np.linalg.norm(a - b) / np.linalg.norm(b) for i, (a, b) in enumerate(pairs) if i % keep])


def measures(values: np.ndarray) -> list[float]:
    slope = np.linalg.norm(np.gradient(values), axis=0)
    return [values.sum(dtype="f8"), slope.mean(dtype="f8"), slope[values > 0].mean(dtype="f8")]


def pulsing(frames: list[pathlib.Path]) -> np.ndarray:
    found = np.array([measures(values) for values in retimed(frames, 10, [])])
    steps = np.arange(len(found))
    line = np.transpose([np.interp(steps, steps[::10], column[::10]) for column in found.T])
    return np.abs(found / line - 1).max(axis=0)


def main() -> None:
    frames = sorted(pathlib.Path(sys.argv[1]).glob("data/*.vdb"))
    for keep in 2, 4:
        errors = (f"{name} {error(frames[FIRST - 1:], keep, words):.3f}" for name, words in RUNS.items())
        print(f"1 in {keep} kept:", "   ".join(errors), flush=True)
    print("pulsing: mass {:.2%}   mean gradient {:.1%} over the domain, {:.1%} over the smoke".format(*pulsing(frames)))


if __name__ == "__main__":
    main()
