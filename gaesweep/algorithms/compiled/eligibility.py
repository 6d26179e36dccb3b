"""Whether the kernels would compute what SB3 does. Checking a space alone imports no Torch."""

from functools import cache
from typing import Any

from gymnasium import Space, spaces
lazy import torch
lazy from stable_baselines3.common.distributions import make_proba_distribution
lazy from stable_baselines3.common.policies import ActorCriticPolicy, MultiInputActorCriticPolicy
lazy from stable_baselines3.common.torch_layers import (
    CombinedExtractor,
    FlattenExtractor,
    MlpExtractor,
)
lazy from torch import nn

from gaesweep.envs.space_adapter import is_image
from gaesweep.envs.spaces import list_space_parts
lazy from gaesweep.algorithms.compiled.policy import ACTIVATIONS, list_network_modules


def find_unsupported_feature(
    observation_space: Space, policy: ActorCriticPolicy | None = None
) -> str | None:
    """Return why PPO cannot be compiled, or None if it can.

    Args:
        observation_space: The environment's.
        policy: A policy that a user may have changed. A sweep's settings build only supported ones.
    """
    if any(map(is_image, list_space_parts(observation_space))):
        return "observations are images"
    return None if policy is None else _find_unsupported_policy_feature(policy)


def _find_unsupported_policy_feature(policy: ActorCriticPolicy) -> str | None:
    if type(policy) not in (ActorCriticPolicy, MultiInputActorCriticPolicy):
        return f"the policy is a {type(policy).__name__}"
    extractors = (
        policy.features_extractor,
        policy.pi_features_extractor,
        policy.vf_features_extractor,
    )
    if not all(_is_flattening(extractor, policy.observation_space) for extractor in extractors):
        return "the policy has a custom features extractor"
    if policy.activation_fn not in ACTIVATIONS:
        return f"the activation is not one of {', '.join(x.__name__ for x in ACTIVATIONS)}"
    parameters = list(policy.parameters())
    if not (_has_standard_distribution(policy) and _has_standard_layers(policy, parameters)):
        return "the policy's layers or distribution were changed"
    if any(not p.is_cpu or p.dtype != torch.float32 for p in parameters):
        return "the policy is not in float32 on the CPU"
    if any(not p.requires_grad for p in parameters):
        return "some parameters are frozen"
    if any(p._backward_hooks or p._post_accumulate_grad_hooks for p in parameters) or any(
        map(is_patched, [*policy.modules(), policy.action_dist, policy.optimizer])
    ):
        return "the policy or its optimiser has hooks or replaced methods"
    return _find_unsupported_optimizer_feature(policy.optimizer, parameters)


def _is_flattening(extractor: nn.Module, space: Space) -> bool:
    if type(extractor) is FlattenExtractor:
        return type(extractor.flatten) is nn.Flatten
    return (
        type(extractor) is CombinedExtractor
        and isinstance(space, spaces.Dict)
        and [(key, type(part)) for key, part in extractor.extractors.items()]
        == [(key, nn.Flatten) for key in space]
    )


def _has_standard_distribution(policy: ActorCriticPolicy) -> bool:
    actual = policy.action_dist
    expected = make_proba_distribution(policy.action_space, policy.use_sde, policy.dist_kwargs)
    options = ("action_dim", "action_dims", "full_std", "use_expln", "epsilon", "learn_features")
    return (
        type(actual) is type(expected)
        and all(getattr(actual, name, None) == getattr(expected, name, None) for name in options)
        and (getattr(actual, "bijector", None) is not None) == policy.squash_output
    )


def _has_standard_layers(policy: ActorCriticPolicy, parameters: list[nn.Parameter]) -> bool:
    """The kernels check no bounds, so every shape is checked here."""
    hidden = policy.mlp_extractor
    if type(hidden) is not MlpExtractor or any(
        type(network) is not nn.Sequential for network in (hidden.policy_net, hidden.value_net)
    ):
        return False
    output_count, activation = spaces.flatdim(policy.action_space), policy.activation_fn()
    used_parameters = []
    for modules, head_width in zip(list_network_modules(policy), (output_count, 1), strict=True):
        expected_types = [*[nn.Linear, type(activation)] * (len(modules) // 2), nn.Linear]
        if list(map(type, modules)) != expected_types:
            return False
        width = spaces.flatdim(policy.observation_space)
        for linear in modules[::2]:
            if linear.weight.shape != (linear.out_features, width) or linear.in_features != width:
                return False
            used_parameters += [linear.weight, linear.bias]
            width = linear.out_features
        if width != head_width or any(repr(module) != repr(activation) for module in modules[1::2]):
            return False
    if isinstance(policy.action_space, spaces.Box):
        shape: tuple = (output_count,)
        if policy.use_sde:
            full_std = getattr(policy.action_dist, "full_std", True)
            shape = (policy.action_net.in_features, output_count if full_std else 1)
        if policy.log_std.shape != shape:
            return False
        used_parameters.append(policy.log_std)
    return sorted(map(id, used_parameters)) == sorted(map(id, parameters))


def is_patched(instance: Any) -> bool:
    """Whether `instance` has Torch hooks, or an attribute that replaces one of its methods."""
    attributes = vars(instance)
    return any(map(attributes.get, _list_patch_names(instance.__class__, tuple(attributes))))


@cache
def _list_patch_names(instance_class: Any, attribute_names: tuple[str, ...]) -> list[str]:
    return [
        name
        for name in attribute_names
        if (name.endswith("_hooks") and "state_dict" not in name)
        or callable(getattr(instance_class, name, None))
    ]


def _find_unsupported_optimizer_feature(
    optimizer: torch.optim.Optimizer, parameters: list[nn.Parameter]
) -> str | None:
    group, *other_groups = optimizer.param_groups
    if (
        type(optimizer) is not torch.optim.Adam
        or other_groups
        or set(map(id, group["params"])) != set(map(id, parameters))
        or any(group[option] for option in ("weight_decay", "amsgrad", "maximize"))
        or 0 in (group["eps"], group["betas"][1])
    ):
        return "the optimiser is not plain Adam"
    if len({float(optimizer.state.get(p, {}).get("step", 0)) for p in parameters}) > 1:
        return "some parameters have had fewer updates than others"
    return None
