"""Small environments for tests, also named to sweeps as toy_envs.py:Class."""

import ctypes
import os
import signal
import time

import gymnasium
import numpy as np
from gymnasium import spaces

OBSERVATIONS = {
    "box": lambda: spaces.Box(-50, 50, (5,)),
    "matrix": lambda: spaces.Box(-50, 50, (2, 3), np.float64),
    "counts": lambda: spaces.Box(0, 3, (2,), np.int64),
    "dict_of_counts": lambda: spaces.Dict(a=spaces.Box(0, 3, (2,), np.int64)),
    "discrete": lambda: spaces.Discrete(6),
    "binary": lambda: spaces.MultiBinary(4),
    "image": lambda: spaces.Box(0, 255, (36, 36, 1), np.uint8),
    "dict": lambda: spaces.Dict(a=spaces.Box(-1, 1, (2,)), b=spaces.Discrete(3)),
}
ACTIONS = {
    "box": lambda: spaces.Box(-0.5, 0.5, (3,)),
    "discrete": lambda: spaces.Discrete(4),
    "multi": lambda: spaces.MultiDiscrete([2, 3]),
    "binary": lambda: spaces.MultiBinary(2),
}


class Noise(gymnasium.Env):
    """Random observations in any space. Episodes terminate, time out, or do both at once."""

    def __init__(self, observations="box", actions="box"):
        self.observation_space, self.action_space = OBSERVATIONS[observations](), ACTIONS[actions]()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        if seed is not None:
            self.observation_space.seed(seed)
        self.step_count = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(np.asarray(action, self.action_space.dtype))
        self.step_count += 1
        reward = float(np.sum(action)) + 3 * self.np_random.normal()
        terminated = self.np_random.random() < 0.1
        return self.observation_space.sample(), reward, terminated, self.step_count == 7, {}


class Constant(gymnasium.Env):
    """A reward of 1 a step, for `length` steps that end in a termination or a time-out."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, length=1, times_out=False):
        self.length, self.times_out = length, times_out

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return 0, {}

    def step(self, action):
        self.step_count += 1
        is_done = self.step_count == self.length
        state = 0 if self.times_out else 1
        return state, 1.0, is_done and not self.times_out, is_done and self.times_out, {}


class Guess(gymnasium.Env):
    """One step, which pays 1 for naming the observation."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(2))
        return self.state, {}

    def step(self, action):
        return 0, float(action == self.state), True, False, {}


class Slider(gymnasium.Env):
    """Move to `goal`. It has no time limit, and its `fault` strikes at its 100th step."""

    observation_space, action_space = spaces.Box(-9, 9, (1,)), spaces.Box(-1, 1, (1,))

    def __init__(self, goal=1.0, fault=None, delay=0.0):
        self.goal, self.fault, self.delay, self.steps = goal, fault, delay, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-1, 1) + np.random.uniform(-0.1, 0.1)
        return np.array([self.position], np.float32), {}

    def step(self, action):
        self.steps += 1
        if self.delay:
            time.sleep(self.delay)
        self.position = min(max(self.position + 0.2 * float(action[0]), -9), 9)
        observation = np.array([self.position], np.float32)
        reward = -abs(self.position - self.goal)
        if self.steps == 100:
            match self.fault:
                case "nan_reward":
                    reward = float("nan")
                case "nan_observation":
                    observation[0] = np.nan
                case "raise":
                    raise ZeroDivisionError("the slider jammed")
                case "exit":
                    os._exit(9)
                case "segfault":
                    ctypes.string_at(0)
                case "killed":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "hang":
                    ctypes.PyDLL(None).sleep(1000)  # holds the GIL
        return observation, reward, False, False, {}


class AsFloats(gymnasium.ObservationWrapper):
    """The same integer observations, declared as float32."""

    def __init__(self, env):
        super().__init__(env)
        box = spaces.Box(0, 3, (2,))
        in_dict = isinstance(env.observation_space, spaces.Dict)
        self.observation_space = spaces.Dict(a=box) if in_dict else box

    def observation(self, observation):
        return observation


class OutOfRange(gymnasium.ObservationWrapper):
    def observation(self, observation):
        return observation + 6 * (self.unwrapped.step_count == 4)


class Bonus(gymnasium.RewardWrapper):
    def __init__(self, env, amount=0.0):
        super().__init__(env)
        self.amount = amount

    def reward(self, reward):
        return reward + self.amount


class Blind(gymnasium.Env):
    """Episodes of 100 steps with a constant observation. Subclasses override the two hooks."""

    observation_space, action_space = spaces.Box(-1, 1, (1,)), spaces.Discrete(2)

    def compute_reward(self, action):
        return 1.0

    def is_terminal(self, action):
        return self.step_count == 100

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.step_count += 1
        reward, terminated = self.compute_reward(action), bool(self.is_terminal(action))
        return np.zeros(1, np.float32), reward, terminated, False, {}


class Lottery(Blind):
    """Each action pays 1 with probability 0.5, drawn from a generator of the kind `source`."""

    def __init__(self, source="np_random"):
        self.source = source

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.legacy_rng = np.random.RandomState(seed)
        return super().reset(seed=seed)

    def compute_reward(self, action):
        rng = {"np_random": self.np_random, "legacy": self.legacy_rng, "global": np.random}
        return float(rng[self.source].random(2)[action] < 0.5)


class Geometric(Blind):
    """Costs 1 a step, and ends with `probability` at each: the expected return is its -1/p."""

    def __init__(self, probability=0.06):
        self.probability = probability

    def compute_reward(self, action):
        return -1.0

    def is_terminal(self, action):
        return self.np_random.random() < self.probability


class Cliff(Blind):
    """Pays 1 a step until an action is negative."""

    action_space = spaces.Box(-1, 1, (1,))

    def is_terminal(self, action):
        return action[0] < 0


class Exclusive(Blind):
    """Allows one open instance at a time."""

    is_open = False

    def __init__(self):
        assert not Exclusive.is_open
        Exclusive.is_open = True

    def close(self):
        Exclusive.is_open = False


class Arcade(Blind):
    """Pays 7 a step for three lives of 10 steps, with the interface that Atari wrappers read."""

    ale = property(lambda self: self)

    def lives(self):
        return 3 - self.step_count // 10

    def compute_reward(self, action):
        return 7.0

    def is_terminal(self, action):
        return self.lives() == 0


class Ledger(Blind):
    """Reuses one `info` and one observation. Every fourth episode succeeds; each costs 250."""

    def __init__(self, copies=False):
        self.copies, self.episode_count = copies, 0
        self.info, self.observation = {}, np.zeros(1, np.float32)

    def get_observation(self):
        self.observation[0] = self.step_count / 100
        return self.observation.copy() if self.copies else self.observation

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode_count += 1
        self.info.clear()
        return self.get_observation(), {}

    def step(self, action):
        _, reward, is_done, _, _ = super().step(action)
        self.info.update(cost=2.5 * self.step_count, label="text")
        if is_done and self.episode_count % 4 == 0:
            self.info["is_success"] = True
        return self.get_observation(), reward, False, is_done, self.info


class Scale(gymnasium.RewardWrapper):
    def __init__(self, env, factor=0.01):
        super().__init__(env)
        self.factor = factor

    def reward(self, reward):
        return reward * self.factor


class Center(gymnasium.ObservationWrapper):
    """A normaliser as users write one."""

    def __init__(self, env):
        super().__init__(env)
        self.running_mean, self.count = np.zeros(env.observation_space.shape), 0

    def observation(self, observation):
        self.count += 1
        self.running_mean += (observation - self.running_mean) / self.count
        return np.float32(observation - self.running_mean)


def make_normalized_blind():
    env = gymnasium.wrappers.RecordEpisodeStatistics(Scale(Blind(), 2))
    return gymnasium.wrappers.NormalizeReward(gymnasium.wrappers.NormalizeObservation(env))
