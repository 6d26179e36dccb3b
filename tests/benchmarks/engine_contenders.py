"""One contender of `engine.py`: reads task names, and prints CPU microseconds per step for each.

It also runs under an older Python for SBX, so it imports gaesweep only where it times gaesweep.
"""

import os
import sys
import time
from dataclasses import replace
from functools import cache, partial
from importlib import import_module

import gymnasium
import numpy as np
import torch
from engine_tasks import TASKS
from gymnasium import spaces
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

ACTIVATION_NAMES = {"relu": "ReLU", "leaky_relu": "LeakyReLU", "silu": "SiLU"}
POLICY_KEYS = ("net_arch", "activation_fn", "log_std_init")
MIN_SECONDS = 0.4
SWEEP_STEPS = {}  # by task: the length of run that takes at least MIN_SECONDS


def time_sweep_run(name):
    """The training of a sweep's run, doubled in length until it takes long enough to time."""
    task = TASKS[name]
    settings = {"env": task.env, "n_envs": task.n_envs, "normalize": task.normalize}
    settings |= {"gamma": 0.99, "frame_stack": task.frame_stack or "null"}
    settings |= {f"ppo.{key}": value for key, value in task.ppo.items()}
    grid = import_module("gaesweep.config.grid")
    [cell] = grid.expand_grid([f"{key}={value}" for key, value in settings.items()]).cells
    make_env = partial(
        import_module("gaesweep.envs.building").make_env,
        cell.env,
        import_module("gaesweep.envs.source").Source(),
    )
    while True:
        steps = SWEEP_STEPS.setdefault(name, task.sb3_steps)
        cell = replace(cell, steps=steps, engine="sb3" if name == "CNN" else "compiled")
        run = import_module("gaesweep.config.settings").Run(cell, 0)
        open_model = import_module("gaesweep.training.evaluation").open_model
        with open_model(run, make_env, task.n_envs) as model:
            model.dynamics = None if task.is_python_step else model.dynamics
            seconds = time_call(model.fit)
        if seconds >= MIN_SECONDS:
            return seconds / steps
        SWEEP_STEPS[name] *= 2


@cache
def get_warm_model(contender, name):
    task = TASKS[name]
    settings = dict(task.ppo)
    policy_kwargs = {key: settings.pop(key) for key in POLICY_KEYS if key in settings}
    if activation := policy_kwargs.get("activation_fn"):
        policy_kwargs["activation_fn"] = (
            getattr(import_module("flax.linen"), activation)
            if contender == "sbx"
            else getattr(torch.nn, ACTIVATION_NAMES.get(activation, activation.upper()))
        )
    env = make_vec_env(partial(gymnasium.make, task.env), task.n_envs)
    is_dict = isinstance(env.observation_space, spaces.Dict)
    if task.normalize:
        norm_obs = not isinstance(env.observation_space, spaces.Discrete)
        env = VecNormalize(env, norm_obs=norm_obs, norm_obs_keys=["stock"] if is_dict else None)
    if task.frame_stack:
        env = VecFrameStack(env, task.frame_stack)
    module, class_name = {"script": ("gaesweep", "GaePPO"), "sbx": ("sbx", "PPO")}.get(
        contender, ("stable_baselines3", "PPO")
    )
    policy = "CnnPolicy" if name == "CNN" else "MultiInputPolicy" if is_dict else "MlpPolicy"
    model = getattr(import_module(module), class_name)(
        policy, env, policy_kwargs=policy_kwargs, seed=0, device="cpu", **settings
    )
    # SBX compiles in its second rollout as well as its first.
    warmup_steps = task.sb3_steps * {"script": 1, "sbx": 2}.get(contender, 0)
    return model.learn(warmup_steps, log_interval=None)


def time_learn(contender, name):
    model, steps = get_warm_model(contender, name), TASKS[name].sb3_steps
    steps *= 2 if contender == "script" else 1
    learn = partial(model.learn, steps, reset_num_timesteps=False, log_interval=None)
    return time_call(learn) / steps


def time_bare_env(name):
    """Random actions, no wrapper but the time limit, and no profiling by MuJoCo."""
    env, steps = gymnasium.make(TASKS[name].env), 2048
    env = gymnasium.wrappers.TimeLimit(env.unwrapped, env.spec.max_episode_steps or sys.maxsize)
    import_module("gaesweep.envs.mujoco_hooks").stop_profiling()
    space = env.action_space
    space.seed(0)
    actions = [space.sample() for _ in range(steps)]
    if isinstance(space, spaces.Box):  # like an untrained policy's
        noise = np.random.default_rng(0).standard_normal((steps, *space.shape), np.float32)
        actions = noise.clip(space.low, space.high)
    env.reset(seed=0)

    def step_all():
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return time_call(step_all) / steps


def time_call(function):
    start = time.process_time()
    function()
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1)])  # the first optimiser imports a second's worth of modules
    contender = sys.argv[1]
    timers = {"bare": time_bare_env, "sweep": time_sweep_run}
    time_step = timers.get(contender, partial(time_learn, contender))
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    for line in sys.stdin:
        print(time_step(line.strip()) * 1e6, file=replies, flush=True)
