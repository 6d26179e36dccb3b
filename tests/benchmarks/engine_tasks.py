"""The work that `engine.py` times, with settings under gaesweep's names."""

from dataclasses import dataclass, field

import gymnasium
import numpy as np
from gymnasium import spaces


class Shop(gymnasium.Env):
    """Order two goods against random demand: a Dict observation and a MultiDiscrete action."""

    observation_space = spaces.Dict(stock=spaces.Box(0, np.inf, (2,)), weekday=spaces.Discrete(7))
    action_space = spaces.MultiDiscrete([5, 5])

    def get_observation(self):
        return {"stock": self.stock.astype(np.float32), "weekday": self.day % 7}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.stock, self.day = np.full(2, 10.0), 0
        return self.get_observation(), {}

    def step(self, action):
        self.day += 1
        balance = self.stock + 2 * action - self.np_random.poisson(3, 2)
        self.stock = balance.clip(min=0)
        cost = 0.1 * self.stock.sum() + 2 * (self.stock - balance).sum()
        return self.get_observation(), -float(cost), self.day == 56, False, {}


class Screen(gymnasium.Env):
    """Random 36 × 36 images."""

    observation_space, action_space = spaces.Box(0, 255, (1, 36, 36), np.uint8), spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=(1, 36, 36), dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], float(action == 0), False, False, {}


gymnasium.register("Shop-v0", Shop)
gymnasium.register("Screen-v0", Screen, max_episode_steps=64)


@dataclass(frozen=True)
class Task:
    env: str
    ppo: dict = field(default_factory=dict)
    n_envs: int = 1
    normalize: bool = True
    frame_stack: int | None = None
    sb3_steps: int = 2048  # in one timing of SB3; the faster contenders take a multiple
    is_python_step: bool = False  # whether to leave out the compiled dynamics


# RL Zoo's entries, without the discounts and schedules, which do not affect speed.
ZOO_CAR = {"n_steps": 8, "batch_size": 256, "use_sde": True, "log_std_init": -3.29}
MAIN_TASKS = {
    "CartPole": Task("CartPole-v1"),
    "Pendulum": Task("Pendulum-v1"),
    "Pendulum-python": Task("Pendulum-v1", is_python_step=True),
    "HalfCheetah": Task("HalfCheetah-v5"),
    "Hopper": Task("Hopper-v5"),
    "Dict-MultiDiscrete": Task("Shop-v0"),
    "zoo-Pendulum-gSDE": Task(
        "Pendulum-v1",
        {"n_steps": 1024, "use_sde": True, "sde_sample_freq": 4},
        n_envs=4,
        normalize=False,
        sb3_steps=4096,
    ),
    "zoo-MountainCarContinuous": Task("MountainCarContinuous-v0", ZOO_CAR, sb3_steps=256),
    "zoo-CartPole": Task(
        "CartPole-v1", {"n_steps": 32, "batch_size": 256, "n_epochs": 20}, 8, normalize=False
    ),
    "zoo-MountainCar": Task("MountainCar-v0", {"n_steps": 16, "n_epochs": 4}, 16, sb3_steps=4096),
    **{
        f"Pendulum-{name}": Task("Pendulum-v1", {"activation_fn": name})
        for name in ("gelu", "elu", "silu", "leaky_relu")
    },
    # Eight times its cost per step is an upper bound on a rollout's fixed cost.
    "Pendulum-8steps": Task(
        "Pendulum-v1", {"n_steps": 8, "batch_size": 8, "n_epochs": 1}, sb3_steps=512
    ),
    "CartPole-unnormalized": Task("CartPole-v1", normalize=False),
}
OTHER_TASKS = {
    "Acrobot": Task("Acrobot-v1"),
    "LunarLander": Task("LunarLander-v3"),
    "Humanoid": Task("Humanoid-v5"),
    "Taxi": Task("Taxi-v4"),
    "HalfCheetah-256": Task("HalfCheetah-v5", {"net_arch": [256, 256], "activation_fn": "relu"}),
    "Pendulum-400-300": Task("Pendulum-v1", {"net_arch": [400, 300], "batch_size": 256}),
    "Pendulum-1024": Task("Pendulum-v1", {"net_arch": [1024, 1024], "n_steps": 512}, sb3_steps=512),
    "Pendulum-batch512": Task("Pendulum-v1", {"batch_size": 512}),
    "Pendulum-4frames": Task("Pendulum-v1", frame_stack=4),
    "CartPole-64envs": Task("CartPole-v1", {"n_steps": 32, "batch_size": 512}, 64, sb3_steps=8192),
    "CNN": Task("Screen-v0", {"n_steps": 512, "n_epochs": 2}, normalize=False, sb3_steps=512),
}
TASKS = MAIN_TASKS | OTHER_TASKS
