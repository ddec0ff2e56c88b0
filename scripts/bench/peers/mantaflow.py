#!/usr/bin/python3
"""Runs the mantaflow inside Debian's Blender: a peer to time against, and a source of real datasets.

Needs: apt-get install --no-install-recommends blender python3-h5py python3-numpy

  mantaflow.py smoke 256x256 [--warm 100] [--steps 10] [--threads 2] [--sphere]
      prints the median milliseconds per step, and the divergence left over the largest speed
  mantaflow.py flip 64 [--warm 100] [--steps 10] [--threads 2]
      a dam break by FLIP; prints the median milliseconds per step, the same in processor time, and the particles
  mantaflow.py dataset OUT.h5 [--sequences 110] [--frames 200] [--seed 123]
      a wandering source at 48x64, at about 20 ms a frame
  mantaflow.py bake FOLDER [--res 64] [--frames 40] [--fps 24] [--shift 0] [--adaptive] [--noise]
      Blender's own smoke and fire, cached as OpenVDB; --shift moves the emitter along x, in domain widths

The smoke's scene, in cell units: dt 0.5; a ball of density 1 and radius 0.08 widths at 0.1 of the height; clamped
MacCormack; buoyancy 0.256; slip walls two cells thick; open top. --sphere adds a solid of radius 0.15 widths at the
centre.
"""
import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from typing import Any, NoReturn

import numpy as np

OBSTACLE, EMPTY, OUTFLOW = 2, 4, 16
MIC, MULTIGRID_DYNAMIC, MULTIGRID_STATIC = 1, 2, 3
RUNGE_KUTTA_2 = 1


def arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["smoke", "flip", "dataset", "bake"])
    parser.add_argument("target")
    for name, default in dict(threads=2, warm=100, steps=10, sequences=110, frames=0, seed=123, res=64, fps=24).items():
        parser.add_argument("--" + name, type=int, default=default)
    parser.add_argument("--shift", type=float, default=0)
    for name in "sphere", "adaptive", "noise":
        parser.add_argument("--" + name, action="store_true")
    args = parser.parse_args(argv)
    args.frames = args.frames or (40 if args.job == "bake" else 200)
    return args


def load_manta() -> Any:
    """The classes of `manta` get their inherited methods only once Blender has set up a fluid domain."""
    import bpy
    bpy.ops.object.quick_smoke()
    domain = bpy.context.object.modifiers["Fluid"].domain_settings
    domain.resolution_max = 8
    domain.cache_directory = tempfile.mkdtemp(dir=bpy.app.tempdir)
    bpy.context.scene.frame_set(1)
    import manta
    return manta


def view(grid: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Valid until the next advection, which swaps buffers."""
    return np.ctypeslib.as_array(ctypes.cast(int(grid.getDataPointer(), 16), ctypes.POINTER(ctypes.c_float)), shape)


class Plume:
    def __init__(self, nx: int, ny: int, nz: int = 1, sphere: bool = False) -> None:
        m = self.manta = load_manta()
        self.shape, self.size, self.radius = (nz, ny, nx), m.vec3(nx, ny, nz), 0.08 * nx
        self.dim = 3 if nz > 1 else 2
        self.gravity = m.vec3(0, -0.256 / max(nx, ny, nz), 0)
        self.solver = m.Solver(name="plume", gridSize=self.size, dim=self.dim)
        self.solver.timestep = 0.5
        self.flags, self.velocity, self.density, self.pressure = map(
            self.solver.create, (m.FlagGrid, m.MACGrid, m.RealGrid, m.RealGrid))
        self.flags.initDomain(boundaryWidth=1)
        self.flags.fillGrid()
        m.setOpenBound(self.flags, 1, "Y", OUTFLOW | EMPTY)
        if sphere:
            solid = m.Sphere(parent=self.solver, center=self.size * m.vec3(0.5, 0.5, 0.5), radius=0.15 * nx)
            solid.applyToGrid(grid=self.flags, value=OBSTACLE)

    def step(self, x: float, accuracy: float, preconditioner: int) -> None:
        m, flags, velocity, density = self.manta, self.flags, self.velocity, self.density
        source = m.Sphere(parent=self.solver, center=self.size * m.vec3(x, 0.1, 0.5), radius=self.radius)
        source.applyToGrid(grid=density, value=1)
        for grid in density, velocity:
            m.advectSemiLagrange(flags=flags, vel=velocity, grid=grid, order=2, clampMode=2)
        m.resetOutflow(flags=flags, real=density)
        m.setWallBcs(flags=flags, vel=velocity)
        m.addBuoyancy(density=density, vel=velocity, gravity=self.gravity, flags=flags)
        m.solvePressure(flags=flags, vel=velocity, pressure=self.pressure, cgMaxIterFac=10.0,
                        cgAccuracy=accuracy, preconditioner=preconditioner)
        m.setWallBcs(flags=flags, vel=velocity)
        self.solver.step()

    def divergence(self) -> float:
        """The largest in a cell, over the largest component of the velocity.

        Cells beside the border are left out, since mantaflow changes their faces after the solve.
        """
        velocity = view(self.velocity, (*self.shape, 3))
        inner = (..., *[slice(3, -3)] * self.dim)
        outflow = sum(np.roll(velocity[..., c], -1, 2 - c) - velocity[..., c] for c in range(self.dim))
        return float(np.abs(outflow[inner]).max() / np.abs(velocity).max())


def finish(result: str) -> NoReturn:
    print("RESULT", result, flush=True)
    os._exit(0)  # A normal exit aborts in mantaflow's destructors.


def smoke(plume: Plume, args: argparse.Namespace) -> str:
    times, divergences = [], []
    for step in range(args.warm + args.steps):
        start = time.perf_counter()
        plume.step(0.5, 1e-3, MULTIGRID_STATIC)
        if step >= args.warm:
            times.append(time.perf_counter() - start)
            divergences.append(plume.divergence())
    return f"{1e3 * np.median(times):.4g} {max(divergences):.3g}"


def flip(args: argparse.Namespace) -> NoReturn:
    """By the midpoint rule, as Neap moves its particles, which is quicker than the usual fourth order."""
    m, res = load_manta(), int(args.target)
    size = m.vec3(res, res, res)
    solver = m.Solver(name="dam", gridSize=size, dim=3)
    solver.timestep = 0.5
    flags, vel, old, pressure, weight, parts = map(
        solver.create, (m.FlagGrid, m.MACGrid, m.MACGrid, m.RealGrid, m.VecGrid, m.BasicParticleSystem))
    carried, times = parts.create(m.PdataVec3), []
    flags.initDomain(boundaryWidth=0)
    flags.updateFromLevelset(m.Box(parent=solver, p0=m.vec3(0, 0, 0), p1=size * m.vec3(0.4, 0.6, 1)).computeLevelset())
    m.sampleFlagsWithParticles(flags=flags, parts=parts, discretization=2, randomness=0.2)
    for _ in range(args.warm + args.steps):
        start, used = time.perf_counter(), time.process_time()
        parts.advectInGrid(flags=flags, vel=vel, integrationMode=RUNGE_KUTTA_2, deleteInObstacle=False)
        m.mapPartsToMAC(vel=vel, flags=flags, velOld=old, parts=parts, partVel=carried, weight=weight)
        m.extrapolateMACFromWeight(vel=vel, distance=2, weight=weight)
        m.markFluidCells(parts=parts, flags=flags)
        m.addGravity(flags=flags, vel=vel, gravity=(0, -0.002, 0))
        m.setWallBcs(flags=flags, vel=vel)
        m.solvePressure(flags=flags, vel=vel, pressure=pressure, cgAccuracy=1e-3, preconditioner=MULTIGRID_DYNAMIC)
        m.setWallBcs(flags=flags, vel=vel)
        m.extrapolateMACSimple(flags=flags, vel=vel)
        m.flipVelocityUpdate(vel=vel, velOld=old, flags=flags, parts=parts, partVel=carried, flipRatio=0.97)
        solver.step()
        times.append((time.perf_counter() - start, time.process_time() - used))
    wall, busy = 1e3 * np.median(times[args.warm:], 0)
    finish(f"{wall:.4g} {busy:.4g} {parts.pySize()}")


def source_path(rng: np.random.Generator, frames: int) -> np.ndarray:
    """Gradient noise with a lattice point every 100 frames, as a fraction of the width."""
    x = rng.random() + 0.01 * np.arange(frames)
    cell, u = x.astype(int), x % 1
    slope = rng.uniform(-1, 1, cell.max() + 2)
    blend = u**3 * (u * (6 * u - 15) + 10)
    return 0.5 + 0.8 * ((1 - blend) * slope[cell] * u + blend * slope[cell + 1] * (u - 1))


def dataset(plume: Plume, args: argparse.Namespace) -> str:
    import h5py
    rng = np.random.default_rng(args.seed)
    with h5py.File(args.target, "w") as file:
        velocity = file.create_dataset("velocity", (args.sequences, args.frames, 64, 48, 2), "f4")
        density = file.create_dataset("density", (args.sequences, args.frames, 64, 48), "f4")
        actions = file.create_dataset("actions", (args.sequences, args.frames, 1), "f4")
        for sequence in range(args.sequences):
            for grid in plume.velocity, plume.density, plume.pressure:
                grid.clear()
            for frame, x in enumerate(source_path(rng, args.frames)):
                plume.step(float(x), 1e-4, MIC)
                velocity[sequence, frame] = view(plume.velocity, (64, 48, 3))[..., :2]
                density[sequence, frame] = view(plume.density, (64, 48))
                actions[sequence, frame] = x
    return args.target


def bake(args: argparse.Namespace) -> str:
    import bpy

    def add_fluid(kind: str) -> Any:
        modifier = bpy.context.object.modifiers.new("Fluid", "FLUID")
        modifier.fluid_type = kind
        return modifier

    bpy.context.scene.render.fps, bpy.context.scene.frame_end = args.fps, args.frames
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.object.delete()
    bpy.ops.mesh.primitive_uv_sphere_add(radius=0.4, location=(4 * args.shift, 0, 0.6))
    flow = add_fluid("FLOW").flow_settings
    flow.flow_type, flow.flow_behavior = "BOTH", "INFLOW"
    bpy.ops.mesh.primitive_cube_add(size=4, location=(0, 0, 2))
    domain = add_fluid("DOMAIN").domain_settings
    domain.domain_type, domain.resolution_max = "GAS", args.res
    domain.cache_directory, domain.cache_type = os.path.abspath(args.target), "ALL"
    domain.cache_frame_end, domain.cache_data_format = args.frames, "OPENVDB"
    domain.use_noise, domain.use_adaptive_domain = args.noise, args.adaptive
    bpy.ops.fluid.bake_all()
    return args.target


def run_inside_blender() -> None:
    args = arguments(sys.argv[sys.argv.index("--") + 1:])
    if args.job == "flip":
        flip(args)
    elif args.job == "bake":
        result = bake(args)
    else:
        job, cells = (smoke, args.target) if args.job == "smoke" else (dataset, "48x64")
        plume = Plume(*map(int, cells.split("x")), sphere=args.sphere)  # It must live until the exit below.
        result = job(plume, args)
    finish(result)


def start_blender() -> None:
    args = arguments(sys.argv[1:])
    threads = 1 if args.job == "dataset" else args.threads
    command = ["blender", "-b", "--factory-startup", "-t", str(threads), "--python", __file__, "--", *sys.argv[1:]]
    try:
        log = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    except FileNotFoundError:
        sys.exit("mantaflow comes with Blender: apt-get install --no-install-recommends blender python3-h5py")
    if "RESULT " not in log:
        sys.exit(log)
    print(log.rsplit("RESULT ", 1)[1].splitlines()[0])


if __name__ == "__main__":
    run_inside_blender() if "bpy" in sys.modules else start_blender()
