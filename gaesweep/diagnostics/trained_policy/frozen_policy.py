"""Batched, read-only use of an SB3 policy and its normaliser."""

from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.vec_env import StackedObservations, VecNormalize

from gaesweep.errors import InputError

MAX_PARAMETERS = 300_000
_CHUNK_SIZE = 512  # steps in one forward pass, which bounds its memory

type ObservationBatch = Any  # an array, or a dict of arrays, with one row for each observation


def stack_observations(observations: list[Any]) -> ObservationBatch:
    """Return a copy of `observations` as one batch."""
    if isinstance(observations[0], dict):
        return {key: stack_observations([x[key] for x in observations]) for key in observations[0]}
    return np.array(observations)


def select_rows(batch: ObservationBatch, rows: int | slice) -> Any:
    """Return `batch[rows]`, for each key if `batch` is a dict."""
    if isinstance(batch, dict):
        return {key: array[rows] for key, array in batch.items()}
    return batch[rows]


def count_bytes(batch: ObservationBatch) -> int:
    """Return the size of the arrays in `batch`."""
    return sum(map(count_bytes, batch.values())) if isinstance(batch, dict) else batch.nbytes


def stack_frames(
    stacker: StackedObservations, batch: ObservationBatch, is_first: np.ndarray
) -> ObservationBatch:
    """Append `batch` to the frames in `stacker`, after clearing the rows where `is_first`."""
    # SB3 warns without a terminal observation. Its stacked form is not used here.
    infos = [
        {"terminal_observation": select_rows(batch, index)} if first else {}
        for index, first in enumerate(is_first)
    ]
    return stacker.update(batch, is_first, infos)[0]


class FrozenPolicy:
    """Actions, values and gradients of a policy whose parameters and statistics never change.

    Args:
        policy: The actor and the critic.
        normalizer: The `VecNormalize` that the policy was trained with, if any.
    """

    def __init__(self, policy: ActorCriticPolicy, normalizer: VecNormalize | None) -> None:
        if policy.use_sde:
            raise InputError(
                "With ppo.use_sde, many steps share one noise sample, so Â · ∇ log π is a biased "
                "reference. Diagnose a run trained without it."
            )
        self._policy, self._normalizer = policy, normalizer
        policy.set_training_mode(False)
        distribution = self._get_distribution(
            stack_observations([policy.observation_space.sample()])
        )
        log_prob = distribution.log_prob(distribution.mode().detach())
        parameters = [parameter for parameter in policy.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(log_prob.sum(), parameters, allow_unused=True)
        self._actor_parameters = [
            parameter
            for parameter, gradient in zip(parameters, gradients, strict=True)
            if gradient is not None
        ]
        if (size := sum(map(torch.numel, self._actor_parameters))) > MAX_PARAMETERS:
            raise InputError(
                f"The actor has {size:,} parameters; the limit is {MAX_PARAMETERS:,}. "
                "Diagnose a run with a smaller ppo.net_arch."
            )

    def normalize_observations(self, observations: list[Any], space: Space) -> ObservationBatch:
        """Return raw `observations`, which belong to `space`, as the policy's input."""
        batch = _convert_to_space(stack_observations(observations), space)
        return self._normalizer.normalize_obs(batch) if self._normalizer else batch

    def make_frame_stacker(
        self, env_count: int, frame_count: int, space: Any
    ) -> StackedObservations:
        """Return `VecFrameStack`'s buffer for the normalised observations of the raw `space`.

        Args:
            env_count: The number of environments.
            frame_count: The number of observations in a stack.
            space: The environments' observation space.
        """
        space = self._normalizer.observation_space if self._normalizer else space
        return StackedObservations(env_count, frame_count, space)

    def normalize_rewards(self, rewards: np.ndarray) -> np.ndarray:
        """Return raw `rewards` in the critic's units."""
        _check_finite(rewards)
        scaled = self._normalizer.normalize_reward(rewards) if self._normalizer else rewards
        return scaled.astype(np.float64)

    def sample_actions(self, batch: ObservationBatch) -> tuple[np.ndarray, np.ndarray]:
        """Return the actions sampled for `batch`, and the same actions within the action space."""
        with torch.no_grad():
            actions = self._get_distribution(batch).sample().numpy()
        space = self._policy.action_space
        env_actions = actions.reshape(-1, *(space.shape or ()))
        if isinstance(space, spaces.Box):
            env_actions = env_actions.clip(space.low, space.high)
        return actions, env_actions.astype(space.dtype)

    def predict_values(self, batch: ObservationBatch) -> np.ndarray:
        """Return the critic's value of each observation in `batch`."""
        row_count = len(next(iter(batch.values())) if isinstance(batch, dict) else batch)
        with torch.no_grad():
            chunks = (self._to_tensor(select_rows(batch, rows)) for rows in _split_rows(row_count))
            return np.concatenate([self._policy.predict_values(x).numpy()[:, 0] for x in chunks])

    def compute_gradients(
        self, batch: ObservationBatch, actions: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """Return Σ weight · ∇ log π(action) in the actor's parameters, for each row of `weights`.

        Args:
            batch: The observation of each step.
            actions: The sampled action of each step.
            weights: An array with shape (rows, steps).
        """
        total = torch.zeros(())
        for rows in _split_rows(len(actions)):
            distribution = self._get_distribution(select_rows(batch, rows))
            log_prob = distribution.log_prob(torch.as_tensor(actions[rows]))
            gradients = torch.autograd.grad(
                log_prob,
                self._actor_parameters,
                torch.as_tensor(weights[:, rows], dtype=log_prob.dtype),
                is_grads_batched=True,
            )
            total = total + torch.cat([gradient.flatten(1) for gradient in gradients], dim=1)
        return total.numpy()

    def _to_tensor(self, batch: ObservationBatch) -> Any:
        return self._policy.obs_to_tensor(batch)[0]

    def _get_distribution(self, batch: ObservationBatch) -> Distribution:
        return self._policy.get_distribution(self._to_tensor(batch))


def _convert_to_space(batch: ObservationBatch, space: Space) -> ObservationBatch:
    if isinstance(space, spaces.Dict):
        return {key: _convert_to_space(batch[key], subspace) for key, subspace in space.items()}
    _check_finite(batch)
    return batch.astype(space.dtype).reshape(-1, *(space.shape or ()))


def _check_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise InputError(
            "The environment returned NaN or infinity. `gaesweep diagnose` steps it past its time "
            "limit, so it must stay finite there too."
        )


def _split_rows(row_count: int) -> list[slice]:
    return [slice(start, start + _CHUNK_SIZE) for start in range(0, row_count, _CHUNK_SIZE)]
