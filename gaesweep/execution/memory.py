"""Refusing cells whose runs cannot fit in this machine's memory."""

import math
import os
import resource
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from gymnasium import Space, spaces

from gaesweep.config.settings import Cell
from gaesweep.envs.records import ProbeResult
from gaesweep.envs.space_adapter import is_cnn_image
from gaesweep.envs.spaces import list_space_parts
from gaesweep.errors import InputError

_FLOAT_BYTES, _GIB = 4, 2**30
# The weights, their gradients and Adam's two moments, then the saved model and its copy.
_PARAMETER_COPIES = 4 + 2 * 3
# A rollout is copied when it is flattened, and an activation has a gradient.
_ARRAY_COPIES = 2
_SCALARS_PER_STEP = 6
_CNN_FEATURES = 512
_KEYS = {
    "network": "ppo.net_arch",
    "rollout": "ppo.n_steps or n_envs",
    "minibatch": "ppo.batch_size",
}
_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class MemoryEstimate(NamedTuple):
    """The bytes that one run needs, by purpose."""

    network: int
    rollout: int
    minibatch: int


def estimate_memory(cell: Cell, probe: ProbeResult) -> MemoryEstimate:
    """Return what a run of the resolved `cell` needs beyond its libraries and environments."""
    parts, frame_count = list_space_parts(probe.observation_space), cell.frame_stack or 1
    inputs = frame_count * sum(map(spaces.flatdim, parts))
    features = sum(
        _CNN_FEATURES if is_cnn_image(p) else frame_count * spaces.flatdim(p) for p in parts
    )
    architecture = cell.ppo.net_arch or []
    stacks = architecture.values() if isinstance(architecture, dict) else [architecture] * 2
    outputs = spaces.flatdim(probe.action_space)
    layers = [layer for widths in stacks for layer in pairwise([features, *widths, outputs])]
    rollout_size = cell.ppo.n_steps * cell.n_envs
    step_bytes = frame_count * sum(map(_count_bytes, parts)) + _count_bytes(probe.action_space)
    activations = inputs + sum(width for _, width in layers)
    return MemoryEstimate(
        _PARAMETER_COPIES * _FLOAT_BYTES * sum(rows * columns for rows, columns in layers),
        _ARRAY_COPIES * rollout_size * (step_bytes + _SCALARS_PER_STEP * _FLOAT_BYTES),
        _ARRAY_COPIES * _FLOAT_BYTES * min(cell.ppo.batch_size, rollout_size) * activations,
    )


def check_memory(runs: Iterable[tuple[Cell, MemoryEstimate]], worker_count: int) -> None:
    """Raise InputError if the largest of `runs` cannot train on `worker_count` workers at once."""
    largest = sorted(runs, key=lambda run: sum(run[1]), reverse=True)[:worker_count]
    if not largest:
        return
    (cell, estimate), total = largest[0], get_total_memory()
    address_space = resource.getrlimit(resource.RLIMIT_AS)[0]
    limit = total if address_space == resource.RLIM_INFINITY else min(total, address_space)
    purpose = estimate._fields[estimate.index(max(estimate))]
    keys = _KEYS[purpose]
    need = f"{cell.env}: a run needs about {sum(estimate) / _GIB:,.1f} GiB, most for its {purpose}"
    if sum(estimate) > limit:
        raise InputError(f"{need}, and the memory limit is {limit / _GIB:,.1f} GiB; reduce {keys}")
    if sum(sum(estimate) for _, estimate in largest) > total:
        raise InputError(
            f"{need}, and {len(largest)} at once exceed the {total / _GIB:,.1f} GiB of memory; "
            f"pass -j {total // sum(estimate)}, or reduce {keys}"
        )


def get_total_memory() -> int:
    """Return the machine's memory in bytes, within a container's limit."""
    texts = [path.read_text().strip() for path in map(Path, _CGROUP_LIMITS) if path.exists()]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(text) for text in texts if text.isdigit())])


def _count_bytes(space: Space) -> int:
    return math.prod(space.shape or ()) * getattr(space.dtype, "itemsize", _FLOAT_BYTES)
