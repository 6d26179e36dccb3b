"""Rejax as a contender of `engine.py`: SB3's default settings, with 12 runs under `vmap`."""

import sys
import time
from functools import cache

import jax
import rejax

RUN_COUNT, STEPS = 12, 4096


@cache
def compile_training(task):
    algorithm = rejax.PPO.create(
        env=f"{task}-v1",
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (64, 64)},
        num_envs=1,
        num_steps=2048,
        num_minibatches=32,
        num_epochs=10,
        ent_coef=0.0,
        max_grad_norm=0.5,
        normalize_observations=True,
        normalize_rewards=True,
        total_timesteps=STEPS,
        eval_freq=STEPS,
        skip_initial_evaluation=True,
    ).replace(eval_callback=lambda *_: 0)
    train = jax.jit(jax.vmap(algorithm.train))
    keys = jax.random.split(jax.random.PRNGKey(0), RUN_COUNT)
    jax.block_until_ready(train(keys))
    return lambda: jax.block_until_ready(train(keys))


for line in sys.stdin:
    train_all = compile_training(line.strip())
    start = time.process_time()
    train_all()
    print((time.process_time() - start) / (RUN_COUNT * STEPS) * 1e6, flush=True)
