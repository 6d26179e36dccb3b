"""Acting through the compiled policy inside SB3's own collecting loop."""

from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy

from gaesweep.algorithms.compiled.actor_critic import (
    ActorCritic,
    RolloutArrays,
    compute_values,
    sample_actions,
)
from gaesweep.algorithms.compiled.jit import Kernel
from gaesweep.algorithms.compiled.policy import CompiledPolicy
from gaesweep.algorithms.compiled.structs import Struct
from gaesweep.errors import DivergedError


class Step(Struct):
    policy: ActorCritic
    arrays: RolloutArrays


@Kernel
def evaluate_step(step: Step) -> bool:
    """Fill the values and actions of one step. Return whether they are valid."""
    compute_values(step.policy, step.arrays, 0, step.arrays.env_actions.shape[0])
    return sample_actions(step.policy, step.arrays, 0) and not step.policy.encoder.has_invalid_value


class CompiledActor:
    """Does the work of the Torch policy's `forward` and `predict_values`, for `env_count` rows.

    It draws noise from Torch's generator exactly as that policy would, so one seed gives stock
    SB3's actions.
    """

    def __init__(self, policy: CompiledPolicy, env_count: int) -> None:
        self._policy, self._torch_policy = policy, policy.torch_policy
        self._arrays = arrays = policy.make_rollout_arrays(1, env_count)
        self._observations = arrays.observations[:env_count]
        self._values = arrays.values[:env_count]
        self._evaluate_step = evaluate_step.bind(Step(policy=policy.actor_critic, arrays=arrays))
        self._noise = torch.from_numpy(arrays.noise)
        space = self._torch_policy.action_space
        self._actions = arrays.actions.reshape(env_count, *(space.shape or ()))
        self._env_actions = arrays.env_actions.reshape(self._actions.shape)
        offsets = policy.actor_critic.distribution.class_offsets.tolist()
        self._class_noises = [
            (exponentials, exponentials.numpy(), arrays.noise[:, start:stop])
            for start, stop in pairwise(offsets)
            for exponentials in [torch.empty(env_count, stop - start, dtype=torch.float32)]
        ]
        self._action_dtype = np.int64 if self._class_noises else np.float32
        self._is_binary = isinstance(space, spaces.MultiBinary)
        self._is_box = isinstance(space, spaces.Box)
        self._parameters = policy.torch_parameters
        # Live views, which cost far less to read at each step than a walk over the modules.
        self._member_views = [
            members.values()
            for x in self._torch_policy.modules()
            for members in (x._parameters, x._modules, x._forward_hooks, x._forward_pre_hooks)
        ]
        self._members = list(chain.from_iterable(self._member_views))  # keeps their ids unique
        self._member_ids = list(map(id, self._members))
        self._shared_sde_noise: torch.Tensor | None = None
        self._copy_weights()

    def is_copy_of(self, policy: ActorCriticPolicy) -> bool:
        """Whether this was built from `policy` with the tensors, layers and hooks it has now."""
        member_ids = list(map(id, chain.from_iterable(self._member_views)))
        return policy is self._torch_policy and member_ids == self._member_ids

    def _copy_weights(self) -> None:
        self._policy.copy_from_torch()
        self._addresses = list(map(torch.Tensor.data_ptr, self._parameters))
        self._weights = [parameter.detach().numpy() for parameter in self._parameters]
        self._weight_bytes = list(map(np.ndarray.tobytes, self._weights))
        if self._torch_policy.use_sde:
            distribution: Any = self._torch_policy.action_dist
            self._sde_std = distribution.get_std(self._torch_policy.log_std.detach())

    def refresh_weights(self) -> None:
        """Copy the Torch policy's weights and gSDE noise again, if a callback changed them."""
        if (
            list(map(torch.Tensor.data_ptr, self._parameters)) != self._addresses
            or list(map(np.ndarray.tobytes, self._weights)) != self._weight_bytes
        ):
            self._copy_weights()
            self._shared_sde_noise = None  # the noise in use keeps the scale that it was drawn with
        distribution: Any = self._torch_policy.action_dist
        if (
            self._torch_policy.use_sde
            and distribution.exploration_mat is not self._shared_sde_noise
        ):
            self._copy_sde_noise()

    def _copy_sde_noise(self) -> None:
        """The kernel multiplies its noise by the current standard deviation."""
        distribution: Any = self._torch_policy.action_dist
        noise = self._shared_sde_noise = distribution.exploration_mat
        if len(distribution.exploration_matrices) == len(self._noise) > 1:
            noise = distribution.exploration_matrices
        standardized = (noise.detach() / self._sde_std).nan_to_num(0, 0, 0)
        self._noise.view(-1, *self._sde_std.shape).copy_(standardized)

    def reset_sde_noise(self) -> None:
        """Draw gSDE's noise, and give it to the Torch policy too, for a callback's `predict`."""
        distribution: Any = self._torch_policy.action_dist
        shared = torch.randn(self._sde_std.shape)
        separate = self._noise.normal_().view(-1, *shared.shape)
        distribution.exploration_mat = self._shared_sde_noise = shared * self._sde_std
        distribution.exploration_matrices = separate * self._sde_std
        if len(separate) == 1:
            separate.copy_(shared)

    def select_actions(
        self, observations: Any
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return new arrays: actions, clipped actions, values and log-probabilities."""
        self._draw_noise()
        self._policy.layout.write_rows(observations, self._observations)
        if not self._evaluate_step():
            self._policy.check_encoded_observations()
            raise DivergedError("the policy gave NaN or infinity; an observation may hold either")
        # As in SB3, discrete actions that a VecEnv corrects in place are stored as corrected.
        actions = env_actions = self._actions.astype(self._action_dtype)
        if self._is_box:
            env_actions = self._env_actions.astype(self._policy.env_action_dtype)
        return actions, env_actions, self._values.copy(), self._arrays.log_probs.copy()

    def predict_values(self, observations: Any, row_count: int) -> np.ndarray:
        """Return the values of `row_count` observations, at most one for each environment."""
        self._policy.layout.write_rows(observations, self._observations[:row_count])
        compute_values(self._policy.actor_critic, self._arrays, 0, row_count)
        self._policy.check_encoded_observations()
        return self._values[:row_count].copy()

    def _draw_noise(self) -> None:
        if self._class_noises:
            # Torch takes the class with the largest probability / Exp(1).
            for exponentials, array, columns in self._class_noises:
                exponentials.exponential_()
                np.negative(np.log(array, array), columns)
        elif self._is_binary:
            # Torch gives 1 where a uniform draw is below the probability.
            self._noise.uniform_().logit_().neg_()
        elif not self._torch_policy.use_sde:
            self._noise.normal_()
