"""Runs PhiFlow, compiled by JAX, on the problem of gradient.lua.

  phiflow_control.py CELLS STEPS

It prints the seconds of the quickest run forwards and with the gradient, compiling apart, then the loss, and the
gradient's slope along the forces.
"""
import sys
import time
from typing import Any, Callable

import jax
import jax.numpy as jnp
import numpy as np
from phi.jax import flow as phi

# Of each solve, relative to its divergence. At ten times this, the slope is off by 7%.
TOLERANCE = 1e-2


def best(run: Callable[[], Any]) -> float:
    seconds = []
    for _ in range(4):
        started = time.perf_counter()
        jax.block_until_ready(run())
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def main(cells: int, steps: int) -> None:
    dt, centres = 2 / steps, (np.arange(cells) + 0.5) / cells
    x, y = np.meshgrid(centres, centres, indexing="ij")
    box = {"bounds": phi.Box(x=1, y=1), "x": cells, "y": cells}
    key = np.exp(-((x - 0.4) ** 2 + (y - 0.6) ** 2) / 0.03)
    smoke = np.exp(-((x - 0.5) ** 2 + (y - 0.4) ** 2) / 0.03)
    push = (0.1 * np.sin(7 * y[1:]), 0.3 * np.exp(-(x[:, 1:] - 0.5) ** 2 / 0.05))
    forces = tuple(jnp.asarray(np.stack([part] * (steps // 4)), jnp.float32) for part in push)

    def named(array: Any) -> Any:
        return phi.tensor(array, phi.spatial("x,y"))

    def staggered(parts: tuple[Any, ...]) -> Any:
        return phi.StaggeredGrid(phi.stack([named(part) for part in parts], phi.dual(vector="x,y")), 0, **box)

    def step(arrays: tuple[Any, ...], force: tuple[Any, ...]) -> tuple[tuple[Any, ...], None]:
        velocity = staggered(arrays[:2])
        density = phi.CenteredGrid(named(arrays[2]), phi.extrapolation.ZERO_GRADIENT, **box)
        density = phi.advect.mac_cormack(density, velocity, dt)
        velocity = phi.advect.mac_cormack(velocity, velocity, dt) + staggered(force) * dt
        solve = phi.Solve("CG", TOLERANCE, 0, suppress=[phi.math.NotConverged, phi.math.Diverged])
        velocity, _ = phi.fluid.make_incompressible(velocity, solve=solve)
        fields = (velocity.vector["x"], velocity.vector["y"], density)
        return tuple(field.values.native("x,y") for field in fields), None

    def loss(given: tuple[Any, ...]) -> Any:
        first = (0 * given[0][0], 0 * given[1][0], jnp.asarray(smoke, jnp.float32))
        last, _ = jax.lax.scan(step, first, tuple(jnp.repeat(part, 4, 0) for part in given))
        return jnp.mean((last[2] - key) ** 2)

    forwards, both = jax.jit(loss), jax.jit(jax.value_and_grad(loss))
    value, slopes = both(forces)
    slope = sum(float(jnp.sum(a * b)) for a, b in zip(slopes, forces))
    print(best(lambda: forwards(forces)), best(lambda: both(forces)), float(value), slope)


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
