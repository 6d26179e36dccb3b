"""`gae` against SB3's buffer: python tests/benchmarks/advantage.py"""

import timeit
from functools import partial

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer

from gaesweep import gae


def measure_seconds(function):
    function()
    return min(timeit.repeat(function, number=10, repeat=7)) / 10


for shape in [(2048, 1), (2048, 1024), (16, 1), (128, 8), (100_000, 3)]:
    rng, box = np.random.default_rng(0), spaces.Box(-1, 1, (1,))
    rewards, values, next_values = rng.normal(size=(3, *shape)).astype(np.float32)
    terminated, truncated = rng.random((2, *shape)) < 0.005
    buffer = RolloutBuffer(shape[0], box, box, gamma=0.99, gae_lambda=0.95, n_envs=shape[1])
    buffer.rewards, buffer.values, buffer.episode_starts[:] = rewards, values, terminated

    steps = rewards, values, next_values, terminated, truncated
    gae_time = measure_seconds(partial(gae, *steps, gamma=0.99, gae_lambda=0.95))
    last = torch.from_numpy(next_values[-1])
    sb3_time = measure_seconds(partial(buffer.compute_returns_and_advantage, last, terminated[-1]))
    print(
        f"{shape[0]:>7,} × {shape[1]:<5,} {gae_time * 1e6:8.1f} µs  {sb3_time / gae_time:6.1f}× SB3"
    )
