"""Times SPlisHSPlasH on the dam of scripts/bench/sph.lua.

    splishsplash_dam.py METHOD ACROSS SECONDS PERCENT CFL LONGEST_STEP BOUNDARY

Prints the seconds on the clock for each simulated second, the particles, the mean compression that the frames had on
average and at worst, and the iterations and steps. OMP_NUM_THREADS sets the threads.
"""
import ctypes
import itertools
import json
import os
import sys
import tempfile
import time

import numpy as np

# The wheel's own copy of a library of OpenGL's crashes unless the system's was loaded first.
ctypes.CDLL("libGL.so.1")
import pysplishsplash as sph  # noqa: E402

SPACING = 0.01
METHODS = {"iisph": 3, "dfsph": 4}
BOUNDARIES = {"particles": 0, "volume_map": 2}


def write_cube(path: str) -> None:
    """A unit cube about the origin, with its faces outward."""
    quads = [(1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4)]
    with open(path, "w") as file:
        for corner in itertools.product((-0.5, 0.5), repeat=3):
            print("v", *corner, file=file)
        for a, b, c, d in quads:
            print(f"f {a} {b} {c}\nf {a} {c} {d}", file=file)


def describe(method: str, across: int, percent: float, cfl: float, longest: float, boundary: str) -> dict:
    """The peer's particles keep a whole spacing from a wall, so its box is a spacing larger."""
    side = across * SPACING
    box = [4 * side + SPACING, 3 * side + SPACING, side + SPACING]
    solver = {"minIterations": 2, "maxIterations": 1000, "maxError": percent}
    return {
        "Configuration": {
            "particleRadius": SPACING / 2, "simulationMethod": METHODS[method], "gravitation": [0, -9.81, 0],
            "timeStepSize": longest, "cflMethod": 1, "cflFactor": cfl / 0.4, "cflMaxTimeStepSize": longest,
            "cflMinTimeStepSize": 1e-5, "boundaryHandlingMethod": BOUNDARIES[boundary], "enableZSort": True,
            "IISPH": solver, "DFSPH": dict(solver, maxErrorV=0.1, maxIterationsV=100, enableDivergenceSolver=True),
        },
        "Materials": [{"id": "Fluid", "viscosityMethod": 1, "Standard viscosity": {"viscosity": 1e-4}}],
        "RigidBodies": [{
            "geometryFile": "cube.obj", "translation": [length / 2 for length in box], "scale": box, "isDynamic": False,
            "isWall": True, "mapInvert": True, "mapThickness": 0, "mapResolution": [40, 30, 10],
        }],
        "FluidBlocks": [{"denseMode": 0, "start": [0, 0, 0], "end": [side + SPACING, 2 * side + SPACING, box[2]]}],
    }


def run(folder: str, scene: dict, seconds: float) -> str:
    write_cube(f"{folder}/cube.obj")
    with open(f"{folder}/dam.json", "w") as file:
        json.dump(scene, file)
    base = sph.Exec.SimulatorBase()
    base.init(sceneFile=f"{folder}/dam.json", useGui=False, useCache=False, outputDir=folder, initialPause=False)
    base.setValueFloat(base.STOP_AT, seconds)
    steps = []

    def note() -> None:
        """Records when a step ended, and when the next began."""
        ended, simulation = time.perf_counter(), sph.Simulation.getCurrent()
        model = simulation.getFluidModel(0)
        error = np.maximum(np.array(model.getFieldBuffer("density")) / model.getDensity0() - 1, 0).mean()
        steps.append((error, simulation.getTimeStep().getNumIterations(), model.numActiveParticles(),
                      sph.TimeManager.getCurrent().getTime(), ended, time.perf_counter()))

    base.setTimeStepCB(note)
    base.initSimulation()
    base.runSimulation()
    errors, iterations, counts, times, ended, began = np.array(steps).T
    pace = (ended[1:] - began[:-1]).sum() / (times[-1] - times[0])
    return f"{pace} {counts[0]:.0f} {errors.mean()} {errors.max()} {iterations.sum():.0f} {len(steps)}"


def main() -> None:
    method, across, seconds, percent, cfl, longest, boundary = sys.argv[1:]
    scene = describe(method, int(across), float(percent), float(cfl), float(longest), boundary)
    results = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # the peer logs to standard output
    with tempfile.TemporaryDirectory() as folder:
        print(run(folder, scene, float(seconds)), file=results, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
