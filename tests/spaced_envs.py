"""An environment for every kind of space that the compiled engine takes."""

import copy

import numpy as np
from gymnasium import spaces
from toy_envs import Noise

OBSERVATION_SPACES = {
    "constant": spaces.Discrete(1),
    "box": spaces.Box(-50, 50, (5,)),
    "matrix": spaces.Box(-50, 50, (2, 3), np.float64),
    "discrete": spaces.Discrete(6),
    "multi_discrete": spaces.MultiDiscrete([3, 2, 20]),
    "multi_binary": spaces.MultiBinary((2, 2)),
    "image": spaces.Box(0, 255, (36, 36, 1), np.uint8),
    "dict": spaces.Dict(
        stock=spaces.Box(0, 20, (2,)),
        flags=spaces.MultiBinary(3),
        weekday=spaces.Discrete(7),
        grid=spaces.Box(-1, 1, (2, 2)),
        cell=spaces.MultiDiscrete([2, 3]),
    ),
    "dict_of_boxes": spaces.Dict(b=spaces.Box(0, 20, (2,)), a=spaces.Box(-1, 1, (2, 3))),
}
ACTION_SPACES = {
    "box": spaces.Box(-0.5, 0.5, (3,)),
    "matrix": spaces.Box(np.array([[-1.0, 0], [-2, 1]]), 2, (2, 2), np.float64),
    "discrete": spaces.Discrete(4),
    "multi_discrete": spaces.MultiDiscrete([2, 5, 3]),
    "multi_binary": spaces.MultiBinary(3),
}


class RandomEnv(Noise):
    """`Noise` with the spaces above."""

    def __init__(self, observations="box", actions="box"):
        self.observation_space = copy.deepcopy(OBSERVATION_SPACES[observations])
        self.action_space = copy.deepcopy(ACTION_SPACES[actions])
