"""Runs JAX-CFD or PhiFlow, compiled by JAX, on the flow of eddies.lua.

  jax_eddies.py jax-cfd|phiflow SCHEME CELLS STEPS OUT.h5

It prints the seconds of the quickest of three runs, compiling apart, and saves the last velocity as a frame.
"""
import sys
import time
from typing import Any, Callable

import h5py
import jax
import jax.numpy as jnp
import numpy as np

SIDE, VISCOSITY, SECONDS = 2 * np.pi, 0.005, 2.0

# Takes the two components on low faces, by [x, y], and any arrays of its own, through one step.
Step = Callable[[tuple[Any, ...]], tuple[Any, ...]]


def start(cells: int) -> tuple[Any, ...]:
    half = SIDE / cells / 2
    x, y = np.meshgrid(np.arange(cells) * 2 * half, np.arange(cells) * 2 * half, indexing="ij")
    u = 1 + np.cos(3 * x) * np.cos(4 * (y + half)) + np.sin(5 * (y + half))
    v = 0.3 + 0.75 * np.sin(3 * (x + half)) * np.sin(4 * y) + np.cos(5 * (x + half))
    return tuple(jnp.asarray(array, jnp.float32) for array in (u, v, 0 * u))


def jax_cfd(scheme: str, cells: int, dt: float) -> Step:
    from jax_cfd.base import advection, boundaries, equations, grids, time_stepping
    grid = grids.Grid((cells, cells), domain=((0, SIDE), (0, SIDE)))
    sides, (stepper, flux) = boundaries.periodic_boundary_conditions(2), scheme.split("+")
    convect = {"linear": advection.convect_linear, "van_leer": None}[flux]
    advance = equations.semi_implicit_navier_stokes(
        1, VISCOSITY, dt, grid, convect=convect, time_stepper=getattr(time_stepping, stepper))

    def step(arrays: tuple[Any, ...]) -> tuple[Any, ...]:
        velocity = (grids.GridVariable(grids.GridArray(arrays[a], grid.cell_faces[a], grid), sides) for a in (0, 1))
        return *(component.data for component in advance(tuple(velocity))), arrays[2]

    return step


def phiflow(scheme: str, cells: int, dt: float) -> Step:
    from phi.jax import flow as phi
    box = {"boundary": phi.extrapolation.PERIODIC, "bounds": phi.Box(x=SIDE, y=SIDE), "x": cells, "y": cells}

    def step(arrays: tuple[Any, ...]) -> tuple[Any, ...]:
        u, v, p = (phi.tensor(array, phi.spatial("x,y")) for array in arrays)
        before = after = phi.StaggeredGrid(phi.stack([u, v], phi.dual(vector="x,y")), **box)
        pressure = phi.CenteredGrid(p, **box)
        # Each stage solves only for the change of pressure.
        for share in (1,) if scheme == "mac_cormack" else (1 / 3, 1 / 2, 1):
            rate = phi.diffuse.differential(after, VISCOSITY) - pressure.gradient(at="face")
            if scheme == "mac_cormack":
                after = phi.advect.mac_cormack(before, before, dt) + rate * dt
            else:
                after = before + (rate + phi.advect.differential(after, after)) * (share * dt)
            solve = phi.Solve("CG", 1e-2, 1e-5, suppress=[phi.math.NotConverged, phi.math.Diverged])
            after, change = phi.fluid.make_incompressible(after, solve=solve)
            pressure += change / (share * dt)
        return tuple(field.values.native("x,y") for field in (after.vector["x"], after.vector["y"], pressure))

    return step


def main(peer: str, scheme: str, cells: int, steps: int, out: str) -> None:
    step = {"jax-cfd": jax_cfd, "phiflow": phiflow}[peer](scheme, cells, SECONDS / steps)
    shift = -1 if peer == "jax-cfd" else 0  # its faces are the high ones
    first = tuple(jnp.roll(array, shift, axis % 2) for axis, array in enumerate(start(cells)))
    run = jax.jit(lambda arrays: jax.lax.fori_loop(0, steps, lambda _, now: step(now), arrays)).lower(first).compile()
    times: list[float] = []
    while len(times) < 3 and sum(times) < 5:
        begin = time.perf_counter()
        last = jax.block_until_ready(run(first))
        times.append(time.perf_counter() - begin)
    with h5py.File(out, "w") as file:
        file["velocity"] = np.stack([np.roll(last[axis], -shift, axis).T for axis in (0, 1)], -1)
    print(min(times))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
