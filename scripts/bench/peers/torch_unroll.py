"""Prints the median milliseconds of an Adam step of the network of unroll.bench, at the best thread count."""
import statistics
import time

import torch
from torch import nn

STEPS, WARM_UP, REPEATS = 100, 5, 30


def median_ms(threads: int) -> float:
    torch.set_num_threads(threads)
    network = nn.Sequential(nn.Linear(17, 50), nn.Tanh(), nn.Linear(50, 16))
    start, action = torch.randn(1, 16), torch.randn(1, 1)
    optimizer, times = torch.optim.Adam(network.parameters(), 1e-4, fused=True), []
    for _ in range(WARM_UP + REPEATS):
        started, state = time.perf_counter(), start
        optimizer.zero_grad()
        for _ in range(STEPS):
            state = torch.add(state, network(torch.cat([state, action], 1)), alpha=0.01)
        (state * state).mean().backward()
        optimizer.step()
        times.append(time.perf_counter() - started)
    return 1e3 * statistics.median(times[WARM_UP:])


if __name__ == "__main__":
    print(min(median_ms(threads) for threads in {1, torch.get_num_threads()}))
