import gymnasium as gym
import numpy as np


class Corridor(gym.Env):
    """Five steps, each of which pays its action."""

    observation_space = gym.spaces.Box(0, 1, (1,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.step_count += 1
        observation = np.array([self.step_count / 5], np.float32)
        return observation, float(action), self.step_count == 5, False, {}
