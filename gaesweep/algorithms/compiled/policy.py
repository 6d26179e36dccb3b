"""A copy of an SB3 policy and its optimiser in the layout that the compiled kernels use."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import distributions as sb3_distributions
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import get_action_dim
from torch import nn

from gaesweep.algorithms.compiled import activations, distributions, gsde
from gaesweep.algorithms.compiled.actor_critic import ActorCritic, RolloutArrays, prepare_policy
from gaesweep.algorithms.compiled.adam import EXP_AVG, EXP_AVG_SQ, GRADIENTS, PARAMETERS, Adam
from gaesweep.algorithms.compiled.distributions import Distribution
from gaesweep.algorithms.compiled.encoder import Encoder, ObservationLayout, list_class_counts
from gaesweep.algorithms.compiled.jit import Kernel, load_kernels
from gaesweep.algorithms.compiled.matmul import (
    LONG_LANES,
    allocate_aligned,
    get_row_stride,
    pad_width,
)
from gaesweep.algorithms.compiled.mlp import CHUNK_SIZE, Layer, Network


class DistributionKernels(NamedTuple):
    prepare: Kernel
    draw_noise: Kernel
    sample_actions: Kernel
    compute_log_probs: Kernel
    backpropagate: Kernel


_CATEGORICAL = DistributionKernels(
    distributions.prepare_std,
    distributions.draw_gumbel_noise,
    distributions.sample_categorical,
    distributions.compute_categorical_log_probs,
    distributions.backpropagate_categorical,
)
DISTRIBUTIONS: dict[type, DistributionKernels] = {
    sb3_distributions.CategoricalDistribution: _CATEGORICAL,
    sb3_distributions.MultiCategoricalDistribution: _CATEGORICAL,
    sb3_distributions.DiagGaussianDistribution: DistributionKernels(
        distributions.prepare_std,
        distributions.draw_normal_noise,
        distributions.sample_gaussian,
        distributions.compute_gaussian_log_probs,
        distributions.backpropagate_gaussian,
    ),
    sb3_distributions.BernoulliDistribution: DistributionKernels(
        distributions.prepare_std,
        distributions.draw_logistic_noise,
        distributions.sample_bernoulli,
        distributions.compute_bernoulli_log_probs,
        distributions.backpropagate_bernoulli,
    ),
    sb3_distributions.StateDependentNoiseDistribution: DistributionKernels(
        gsde.prepare_gsde,
        distributions.draw_normal_noise,
        gsde.sample_gsde,
        gsde.compute_gsde_log_probs,
        gsde.backpropagate_gsde,
    ),
}
ACTIVATIONS: dict[type, Kernel] = {
    nn.Tanh: activations.apply_tanh,
    nn.ReLU: activations.apply_relu,
    nn.LeakyReLU: activations.apply_leaky_relu,
    nn.ELU: activations.apply_elu,
    nn.SiLU: activations.apply_silu,
    nn.GELU: activations.apply_gelu,
}
_MOMENT_ROWS = {"exp_avg": EXP_AVG, "exp_avg_sq": EXP_AVG_SQ}
_EMPTY = np.zeros((0, 0), np.float32)


def list_network_modules(policy: ActorCriticPolicy) -> tuple[list[Any], list[Any]]:
    """The actor's and the critic's modules, in order."""
    hidden = policy.mlp_extractor
    return [*hidden.policy_net, policy.action_net], [*hidden.value_net, policy.value_net]


def list_policy_kernels(policy: ActorCriticPolicy) -> list[Kernel]:
    """The kernels that are specific to the activation and distribution of `policy`."""
    return [ACTIVATIONS[policy.activation_fn], *DISTRIBUTIONS[type(policy.action_dist)]]


class CompiledPolicy:
    """The Torch policy stays the original: copy from it before use, and to it after training.

    Args:
        policy: One that `eligibility.find_unsupported_feature` accepts.

    Attributes:
        actor_critic: The policy, for kernels.
        adam: Its parameters and optimiser state, for kernels.
        layout: The columns of an observation's row.
        env_action_dtype: The type of the actions that SB3 gives an environment.
    """

    def __init__(self, policy: ActorCriticPolicy) -> None:
        load_kernels([prepare_policy, *list_policy_kernels(policy)])
        self._kernels = list_policy_kernels(policy)
        self.torch_policy, self.torch_parameters = policy, list(policy.parameters())
        self.layout = ObservationLayout(policy.observation_space)
        self._views: dict[torch.Tensor, np.ndarray] = {}
        self._blocks, vectors = self._allocate_parameters()
        self.adam = Adam(
            vectors=vectors,
            step_count=0,
            learning_rate=0,
            beta1=0,
            beta2=0,
            eps=0,
            max_grad_norm=0,
            gradient_scale=1,
        )

        inputs = allocate_aligned(CHUNK_SIZE, pad_width(policy.features_dim))
        actor, critic = (self._make_network(x[::2], inputs) for x in list_network_modules(policy))
        space, action_count = policy.action_space, get_action_dim(policy.action_space)
        low, high = (space.low, space.high) if isinstance(space, spaces.Box) else (0, math.inf)
        self.actor_critic = ActorCritic(
            encoder=Encoder(
                segments=self.layout.make_segments(),
                inputs=inputs,
                has_invalid_value=False,
                invalid_value=0,
            ),
            actor=actor,
            critic=critic,
            distribution=self._make_distribution(actor),
            values=critic.layers[-1].outputs,
            value_gradients=critic.layers[-1].deltas,
            action_low=np.full(action_count, np.ravel(low), np.float64),
            action_high=np.full(action_count, np.ravel(high), np.float64),
        )
        self.env_action_dtype: Any = np.int64 if list_class_counts(space) else np.float32
        if isinstance(space, spaces.Box):
            self.env_action_dtype = np.result_type(space.dtype, np.float32)
        self.copy_from_torch()

    def is_copy_of(self, policy: ActorCriticPolicy) -> bool:
        """Whether this was built from `policy` with the tensors and kernels that it has now."""
        return (
            policy is self.torch_policy
            and list_policy_kernels(policy) == self._kernels
            and list(map(id, policy.parameters())) == list(map(id, self.torch_parameters))
        )

    def _allocate_parameters(self) -> tuple[dict[torch.Tensor, np.ndarray], np.ndarray]:
        """Give each parameter a padded block of Adam's four vectors, in its layer's orientation."""
        policy = self.torch_policy
        shapes: dict[torch.Tensor, tuple[int, int]] = {}
        transposed = set()
        for modules in list_network_modules(policy):
            for index, linear in enumerate(modules[::2]):
                width = pad_width(linear.out_features)
                shapes[linear.bias] = (1, width)
                if linear is modules[-1]:
                    shapes[linear.weight] = (linear.out_features, pad_width(linear.in_features))
                else:
                    height = pad_width(linear.in_features) if index else linear.in_features
                    shapes[linear.weight] = (height, get_row_stride(width))
                    transposed.add(linear.weight)
        if policy.use_sde:
            shapes[policy.log_std] = (policy.log_std.shape[1], pad_width(len(policy.log_std)))
            transposed.add(policy.log_std)
        elif hasattr(policy, "log_std"):
            shapes[policy.log_std] = (1, len(policy.log_std))

        ends = np.cumsum([math.prod(shape) for shape in shapes.values()]).tolist()
        vectors = allocate_aligned(4, pad_width(ends[-1], LONG_LANES))
        blocks = {}
        for (parameter, shape), end in zip(shapes.items(), ends, strict=True):
            block = blocks[parameter] = vectors[:, end - math.prod(shape) : end].reshape(4, *shape)
            view = block.swapaxes(1, 2) if parameter in transposed else block
            view = view[:, 0] if parameter.ndim == 1 else view
            self._views[parameter] = view[:, *map(slice, parameter.shape)]
        return blocks, vectors

    def _make_network(self, linears: list[nn.Linear], inputs: np.ndarray) -> Network:
        layers: list[Layer] = []
        for linear in linears:
            weights, biases = self._blocks[linear.weight], self._blocks[linear.bias]
            outputs, deltas = allocate_aligned(2, CHUNK_SIZE, pad_width(linear.out_features))
            if linear is linears[-1]:
                weights_by_output = weights[PARAMETERS]
            else:
                weights = weights[..., : outputs.shape[1]]
                _, height, width = weights.shape
                weights_by_output = allocate_aligned(width if layers else 0, get_row_stride(height))
                weights_by_output = weights_by_output[:, :height]
            layers.append(
                Layer(
                    output_count=linear.out_features,
                    inputs=layers[-1].outputs if layers else inputs[:, : linear.in_features],
                    weights=weights[PARAMETERS],
                    weight_gradients=weights[GRADIENTS],
                    weights_by_output=weights_by_output,
                    biases=np.broadcast_to(biases[PARAMETERS], outputs.shape),
                    bias_gradients=biases[GRADIENTS],
                    outputs=outputs,
                    deltas=deltas,
                    input_deltas=layers[-1].deltas if layers else _EMPTY,
                    flat_outputs=outputs.ravel(),
                    flat_deltas=deltas.ravel(),
                )
            )
        return Network(
            layers=layers,
            inputs=inputs,
            activate=ACTIVATIONS[self.torch_policy.activation_fn],
            ones=np.ones((1, CHUNK_SIZE), np.float32),
        )

    def _make_distribution(self, actor: Network) -> Distribution:
        policy, head = self.torch_policy, actor.layers[-1]
        action_count = get_action_dim(policy.action_space)
        has_std = hasattr(policy, "log_std")
        log_std = self._blocks[policy.log_std] if has_std else np.zeros((4, 0, 0), np.float32)
        latents = actor.layers[-2].outputs if len(actor.layers) > 1 else actor.inputs
        std_shape = (action_count if policy.use_sde else 1, log_std.shape[2])
        return Distribution(
            **DISTRIBUTIONS[type(policy.action_dist)]._asdict(),
            outputs=head.outputs,
            output_gradients=head.deltas,
            actions=np.zeros((CHUNK_SIZE, action_count), np.float32),
            log_probs=np.zeros(CHUNK_SIZE),
            entropies=np.zeros(CHUNK_SIZE),
            log_prob_gradients=np.zeros(CHUNK_SIZE),
            residuals=np.zeros((CHUNK_SIZE, head.output_count)),
            scales=np.zeros((CHUNK_SIZE, head.output_count)),
            class_offsets=np.cumsum([0, *list_class_counts(policy.action_space)]),
            log_std=log_std[PARAMETERS],
            log_std_gradients=log_std[GRADIENTS],
            std=allocate_aligned(*std_shape),
            latent_count=len(policy.log_std) if policy.use_sde else 0,
            latents=latents,
            squared_latents=allocate_aligned(*latents.shape),
            variances=allocate_aligned(*std_shape),
            variance_derivatives=allocate_aligned(*std_shape),
            uses_expln=getattr(policy.action_dist, "use_expln", False),
            squashes_actions=policy.squash_output,
        )

    def make_rollout_arrays(self, step_count: int, env_count: int) -> RolloutArrays:
        """Arrays for a rollout. After its steps come the last observations, then one spare row."""
        size, action_count = step_count * env_count, self.actor_critic.action_low.size
        row_count, distribution = size + env_count + 1, self.actor_critic.distribution
        noise_width = self.actor_critic.actor.layers[-1].output_count
        noise_width *= distribution.latent_count if self.torch_policy.use_sde else 1
        return RolloutArrays(
            rows=np.arange(row_count),
            observations=np.zeros((row_count, self.layout.width), np.float32),
            values=np.zeros(row_count, np.float32),
            actions=np.zeros((size, action_count), np.float32),
            log_probs=np.zeros(size, np.float32),
            advantages=np.zeros(size, np.float32),
            returns=np.zeros(size, np.float32),
            env_actions=np.zeros((env_count, action_count)),
            noise=np.zeros((env_count, noise_width), np.float32),
        )

    def check_encoded_observations(self) -> None:
        """Raise if any observation so far has had a Discrete value that is out of range."""
        if (encoder := self.actor_critic.encoder).has_invalid_value:
            encoder.has_invalid_value, space = False, self.torch_policy.observation_space
            raise ValueError(
                f"the environment returned {encoder.invalid_value:g}, which is not in {space}"
            )

    def get_parameter(self, parameter: torch.Tensor) -> np.ndarray:
        """The compiled copy of `parameter`, in its shape."""
        return self._views[parameter][PARAMETERS]

    def copy_from_torch(self) -> None:
        """Copy the weights in."""
        for parameter, view in self._views.items():
            view[PARAMETERS] = parameter.detach().numpy()
        prepare_policy(self.actor_critic)

    def copy_optimizer_from_torch(self) -> None:
        """Copy Adam's state and settings in, except for the learning rate."""
        optimizer = self.torch_policy.optimizer
        for parameter, view in self._views.items():
            state = optimizer.state.get(parameter)
            for name, row in _MOMENT_ROWS.items():
                view[row] = state[name].numpy() if state else 0
        group = optimizer.param_groups[0]
        self.adam.step_count = state["step"] if state else 0
        self.adam.beta1, self.adam.beta2 = group["betas"]
        self.adam.eps = group["eps"]

    def copy_to_torch(self) -> None:
        """Copy the weights, the last gradient and Adam's state back."""
        for parameter, view in self._views.items():
            state = self.torch_policy.optimizer.state[parameter]
            if not state:
                state["step"] = torch.tensor(0.0)
                state.update({name: torch.zeros_like(parameter) for name in _MOMENT_ROWS})
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
            parameter.detach().numpy()[...] = view[PARAMETERS]
            np.multiply(view[GRADIENTS], self.adam.gradient_scale, out=parameter.grad.numpy())
            state["step"].fill_(self.adam.step_count)
            for name, row in _MOMENT_ROWS.items():
                state[name].numpy()[...] = view[row]
