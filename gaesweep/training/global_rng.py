"""Giving SB3, which draws from the global generators, streams that an environment cannot touch."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def use_numpy_stream(stream: np.random.BitGenerator) -> Iterator[None]:
    """Make `np.random`'s functions draw from `stream` within the block."""
    previous = np.random.get_bit_generator()
    np.random.set_bit_generator(stream)
    try:
        yield
    finally:
        np.random.set_bit_generator(previous)


def swap_torch_stream(stream: torch.Generator) -> None:
    """Exchange the states of `stream` and of Torch's global generator."""
    state = torch.get_rng_state()
    torch.set_rng_state(stream.get_state())
    stream.set_state(state)


@contextmanager
def use_torch_stream(stream: torch.Generator) -> Iterator[None]:
    """Make Torch's functions draw from `stream` within the block.

    Meanwhile `stream` holds the global state, so a nested block draws from that again.
    """
    swap_torch_stream(stream)
    try:
        yield
    finally:
        swap_torch_stream(stream)


@contextmanager
def preserve_rng_state() -> Iterator[None]:
    """Restore the states of `random`, NumPy and Torch after the block."""
    states = random.getstate(), np.random.get_state(), torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        np.random.set_state(states[1])
        torch.set_rng_state(states[2])
