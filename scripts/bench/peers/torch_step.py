"""Prints PyTorch's median milliseconds per Adam step on an autoencoder, at its fastest setting for a precision.

  torch_step.py SHAPE FILTERS STEPS PRECISION

SHAPE is a batch without its channels: 8x64x48, or 2x32x32x24 in 3D. PRECISION is float32, or bfloat16 for autocast.
"""
import math
import statistics
import sys
import time

import torch
from torch import nn

LEVELS, CODE, WARM_UP = 3, 16, 5


def autoencoder(grid: list[int], filters: int) -> nn.Module:
    conv = nn.Conv2d if len(grid) == 2 else nn.Conv3d

    def block(inputs: int = filters, stride: int = 1) -> list[nn.Module]:
        return [conv(inputs, filters, 3, stride, 1), nn.LeakyReLU(0.2)]

    layers = block(len(grid))
    for _ in range(LEVELS):
        layers += block() + block(stride=2)
    coarse = [filters] + [cells // 2**LEVELS for cells in grid]
    size = math.prod(coarse)
    layers += [nn.Flatten(), nn.Linear(size, CODE), nn.Linear(CODE, size), nn.Unflatten(1, coarse)]
    for _ in range(LEVELS):
        layers += [nn.Upsample(scale_factor=2), *block(), *block()]
    return nn.Sequential(*layers, conv(filters, len(grid), 3, 1, 1))


def median_ms(network: nn.Module, fields: torch.Tensor, steps: int, precision: str) -> float:
    optimizer, times = torch.optim.Adam(network.parameters(), 1e-4, fused=True), []
    for _ in range(WARM_UP + steps):
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            loss = nn.functional.l1_loss(network(fields), fields)
        loss.backward()
        optimizer.step()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[WARM_UP:])


def main(shape: str, filters: str, steps: str, precision: str) -> None:
    batch, *grid = map(int, shape.split("x"))
    network, fields = autoencoder(grid, int(filters)), torch.randn(batch, len(grid), *grid)
    layouts = torch.contiguous_format, torch.channels_last if len(grid) == 2 else torch.channels_last_3d
    print(min(median_ms(network.to(memory_format=layout), fields.contiguous(memory_format=layout), int(steps),
                        precision) for layout in layouts))


if __name__ == "__main__":
    main(*sys.argv[1:])
