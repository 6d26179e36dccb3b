"""No two streams of a run, or of neighbouring runs, coincide."""

import random
from itertools import product

import numpy as np
import pytest
import torch
from in_process import ENGINES, TOYS, make_run, train_run
from toy_envs import Lottery

from gaesweep.training.evaluation import open_model
from gaesweep.training.seeding import (
    Phase,
    Stream,
    derive_env_seed,
    derive_seed_sequence,
    seed_global_generators,
)


def draw_first_word(rng):
    return int(rng.randint(2**32, dtype=np.uint32))


def test_streams_start_differently():
    words = []
    for seed, phase in product(range(6), Phase):
        for index in range(4 if phase is Phase.TRAINING else 1):
            env_seed = derive_env_seed(seed, phase, 4)
            assert 0 <= env_seed + index < 2**31
            words += [
                np.random.PCG64(env_seed + index).random_raw(),
                draw_first_word(np.random.RandomState(env_seed + index)),
                random.Random(env_seed + index).getrandbits(32),
            ]
        for stream in Stream:
            sequence = derive_seed_sequence(seed, phase, stream)
            seed_global_generators(sequence)
            words += [
                np.random.PCG64(sequence).random_raw(),
                draw_first_word(np.random),
                random.getrandbits(32),
                draw_first_word(np.random.RandomState(torch.initial_seed())),  # the same algorithm
            ]
    assert len(set(words)) == len(words)


@pytest.mark.parametrize("engine", ENGINES)
def test_environment_that_reseeds_the_globals_changes_no_other_stream(engine):
    class Reseeding(Lottery):
        def reset(self, *, seed=None, options=None):
            np.random.seed(0)
            torch.manual_seed(0)
            return super().reset(seed=seed)

    weights = []
    for env_class in (Lottery, Reseeding):
        with open_model(make_run("steps=256", engine=engine), env_class) as model:
            model.fit()
            weights.append(model.policy.parameters_to_vector())
    assert np.array_equal(*weights)


def test_evaluation_does_not_disturb_training(monkeypatch):
    options = (f"env={TOYS}:Slider", "env.max_episode_steps=5")
    usual = train_run(*options)
    monkeypatch.setattr("gaesweep.training.evaluation._MIN_BASELINE_STEPS", 70)
    other = train_run(*options)
    assert other.curve == usual.curve
    assert other.scores["initial_sampled_return"] != usual.scores["initial_sampled_return"]
