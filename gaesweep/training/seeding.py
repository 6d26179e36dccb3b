"""The random streams of a run, derived from its seed so that no two coincide.

Environments get plain integer seeds below 2**31, in a separate range for each phase. Every other
stream is keyed by more than one word, or by an integer of 2**31 or more, so a generator that an
environment builds from its own seed cannot repeat one of them.
"""

import random
from enum import IntEnum

import numpy as np
lazy import torch

_KEY_PREFIX = 0x6AE5_3EE9


class Phase(IntEnum):
    """The purposes for which a run steps its environment."""

    TRAINING = 0
    BASELINE = 1  # the untrained policy, with sampled actions
    EVALUATION = 2  # deterministic actions, before and after training
    FRESH = 3  # `gaesweep evaluate`


class Stream(IntEnum):
    """The consumers of random numbers within a phase."""

    CONSTRUCTION = 0  # the global generators, while environments are built
    WEIGHTS = 1
    ENVIRONMENT = 2  # the global generators, while environments are stepped
    ACTIONS = 3
    MINIBATCHES = 4
    SPACES = 5  # for an environment that samples its own spaces


def derive_env_seed(seed: int, phase: Phase, n_envs: int = 1) -> int:
    """Return the seed for the first of `n_envs` environments; the others count on from it.

    Args:
        seed: The run's seed.
        phase: What the environments are stepped for.
        n_envs: Their number.
    """
    if phase is Phase.TRAINING:
        return seed * n_envs % 2**30
    return 2**30 + phase * 2**28 + seed % 2**28


def derive_seed_sequence(seed: int, phase: Phase, stream: Stream) -> np.random.SeedSequence:
    """Return the entropy of `stream` in `phase`, for the run with this `seed`."""
    return np.random.SeedSequence([_KEY_PREFIX, phase, stream, seed])


def derive_torch_seed(sequence: np.random.SeedSequence) -> int:
    """Return a 32-bit seed from `sequence`, with the top bit set, unlike an environment's seed."""
    return int(sequence.generate_state(1)[0]) | 2**31


def seed_global_generators(sequence: np.random.SeedSequence) -> None:
    """Seed `random`, NumPy and Torch from `sequence`. With one key they would yield equal bits."""
    python_key, numpy_key = sequence.generate_state(9)[1:].reshape(2, 4)
    random.seed(python_key.tobytes())
    np.random.seed(numpy_key)
    torch.default_generator.manual_seed(derive_torch_seed(sequence))
