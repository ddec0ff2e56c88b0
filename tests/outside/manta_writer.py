"""Run inside Blender: mantaflow saves grids whose numbers tell their places, into the working folder."""
import os
import pathlib
import sys

import numpy as np

sys.path.append(str(pathlib.Path(__file__).parents[2] / "scripts/bench/peers"))
from mantaflow import load_manta, view  # noqa: E402

manta, kept = load_manta(), []
for folder, (nz, ny, nx) in ("plane", (1, 6, 8)), ("space", (5, 6, 8)):
    os.mkdir(folder)
    solver = manta.Solver(name=folder, gridSize=manta.vec3(nx, ny, nz), dim=3 if nz > 1 else 2)
    velocity, density, flags = map(solver.create, (manta.MACGrid, manta.RealGrid, manta.FlagGrid))
    flags.initDomain(boundaryWidth=0)
    flags.fillGrid()
    for frame in range(3):
        # One cell is set by mantaflow's own coordinates, which ties the layout to its axes.
        view(velocity, (nz * ny * nx * 3,))[:] = np.arange(nz * ny * nx * 3) + 1000 * frame
        density.clear()
        box = manta.Box(parent=solver, p0=manta.vec3(5, 2, 0), p1=manta.vec3(6, 3, 1))
        box.applyToGrid(grid=density, value=frame + 1)
        for name, grid in ("vel", velocity), ("density", density), ("flags", flags):
            grid.save(f"{folder}/{name}_{frame:04d}.uni")
    particles = solver.create(manta.BasicParticleSystem)
    for x in 1.5, 2.5:
        particles.addParticle(manta.vec3(x, 3.5, 0.5))
    particles.save(f"{folder}.uni")
    kept.append(dict(globals()))  # Freeing a solver before its grids aborts.
os._exit(0)  # A normal exit aborts in mantaflow's destructors.
