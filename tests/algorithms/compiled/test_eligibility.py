"""What the kernels do not cover takes SB3's loops, and gives SB3's result."""

import warnings

import pytest
import torch
from ppo_training import SMALL, get_max_weight_error, train_model
from spaced_envs import RandomEnv
from stable_baselines3 import PPO
from stable_baselines3.common.distributions import SquashedDiagGaussianDistribution
from torch import nn

from gaesweep import GaePPO


def train_critic_alone(model):
    model.policy.action_net.requires_grad_(False)
    with warnings.catch_warnings(action="ignore"):
        model.learn(48)
    model.policy.action_net.requires_grad_(True)
    model._has_warned = False


def rebuild_adam_after(change):
    def change_model(model):
        change(model.policy)
        model.policy.optimizer = torch.optim.Adam(model.policy.parameters(), eps=1e-5)

    return change_model


def double_stored_rewards(model):
    add = model.rollout_buffer.add
    model.rollout_buffer.add = lambda obs, action, reward, *rest: add(
        obs, action, 2 * reward, *rest
    )


@pytest.mark.parametrize(
    "change",
    [
        train_critic_alone,
        double_stored_rewards,
        lambda m: m.policy.optimizer.register_step_post_hook(
            lambda *_: m.policy.log_std.data.clamp_(max=-1)
        ),
        lambda m: m.policy.log_std.register_post_accumulate_grad_hook(
            lambda p: p.grad.fill_(0).grad
        ),
        lambda m: m.policy.value_net.register_full_backward_pre_hook(lambda _, g: (-g[0],)),
        lambda m: setattr(m.policy, "action_dist", SquashedDiagGaussianDistribution(3)),
        lambda m: setattr(
            m.policy.mlp_extractor, "forward_critic", lambda x: x.new_ones(len(x), 64)
        ),
        lambda m: setattr(m.policy.mlp_extractor.policy_net[1], "negative_slope", 0.3),
        rebuild_adam_after(
            lambda p: setattr(p.mlp_extractor, "value_net", p.mlp_extractor.policy_net)
        ),
        rebuild_adam_after(lambda p: setattr(p, "log_std", nn.Parameter(torch.zeros(1)))),
    ],
)
def test_model_changed_after_construction_uses_sb3_loops(change):
    def train_changed_model(model_class):
        policy_kwargs = {"activation_fn": nn.LeakyReLU}
        change(model := model_class("MlpPolicy", RandomEnv(), policy_kwargs=policy_kwargs, **SMALL))
        return model.learn(48)

    with pytest.warns(UserWarning, match="SB3's slower"):
        subject = train_changed_model(GaePPO)
    assert get_max_weight_error(subject, train_changed_model(PPO)) < 1e-5


def test_unsupported_activation_uses_sb3_loops_and_warns_once():
    options = {"rollouts": 2, "policy_kwargs": {"activation_fn": nn.Softplus}}
    with pytest.warns(UserWarning, match="activation") as recorded_warnings:
        subject = train_model(GaePPO, **options)
    assert (len(recorded_warnings), subject.engine_used) == (1, "sb3")
    assert get_max_weight_error(subject, train_model(PPO, **options)) < 1e-5
