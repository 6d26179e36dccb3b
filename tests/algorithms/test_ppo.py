"""GaePPO against stock SB3, which is the oracle throughout."""

import copy
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from ppo_training import SMALL, get_max_weight_error, train_model
from spaced_envs import RandomEnv
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.utils import LinearSchedule
from torch import nn
from toy_envs import Constant, Guess

from gaesweep import GaePPO, gae
from gaesweep.errors import DivergedError, InputError

pytestmark = pytest.mark.filterwarnings("ignore:You have specified a mini-batch size")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"spaces": ("dict", "multi_discrete"), "n_envs": 2},
        {"spaces": ("image", "multi_binary"), "n_epochs": 1},
    ],
)
def test_sb3_engine_matches_stock_ppo(options):
    subject = train_model(GaePPO, rollouts=3, engine="sb3", **options)
    stock = train_model(PPO, rollouts=3, **options)
    assert get_max_weight_error(subject, stock) < 2e-5
    expected = stock.rollout_buffer.advantages
    assert subject.rollout_buffer.advantages == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fault", ["ignores episode ends", "wrong lambda"])
def test_weight_comparison_detects_a_faulty_gae(monkeypatch, fault):
    def faulty_gae(rewards, values, next_values, terminated, truncated, *, gamma, gae_lambda):
        if fault == "wrong lambda":
            gae_lambda *= 0.9
        else:
            terminated = truncated
        steps = rewards, values, next_values, terminated, truncated
        return gae(*steps, gamma=gamma, gae_lambda=gae_lambda)

    monkeypatch.setattr("gaesweep.algorithms.buffers.gae", faulty_gae)
    subject, stock = (train_model(model_class, rollouts=3) for model_class in (GaePPO, PPO))
    assert get_max_weight_error(subject, stock) > 2e-4


SDE = {"use_sde": True, "ent_coef": 0.1}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"spaces": ("discrete", "discrete"), "ent_coef": 0.1},
        {"spaces": ("matrix", "discrete"), "n_envs": 3, "batch_size": 50},
        {"spaces": ("discrete", "matrix"), "ent_coef": 0.1, "vf_coef": 0.9},
        {"spaces": ("dict", "multi_discrete"), "n_envs": 2, "ent_coef": 0.1},
        {"spaces": ("multi_discrete", "multi_binary"), "n_envs": 7, "ent_coef": 0.1, "n_steps": 8},
        {"spaces": ("multi_binary", "multi_binary")},
        {"frames": 3, "n_envs": 2},
        SDE,
        SDE | {"sde_sample_freq": 4, "n_envs": 2, "policy_kwargs": {"net_arch": [20]}},
        SDE | {"policy_kwargs": {"full_std": False, "net_arch": []}},
        SDE | {"policy_kwargs": {"use_expln": True, "log_std_init": 0.3}},
        SDE | {"policy_kwargs": {"squash_output": True, "log_std_init": -2}},
        {"batch_size": 47},  # the last minibatch has one step
        {"n_envs": 4, "batch_size": 500, "normalize_advantage": False, "max_grad_norm": 100},
        {"clip_range": 0.01, "clip_range_vf": 0.01, "learning_rate": 1e-3},
        {"target_kl": 2e-4, "n_epochs": 10},
        {"target_kl": 2e-4, "n_epochs": 10, "learning_rate": 1e-3, "rollouts": 3},
        {"rollouts": 3, "learning_rate": LinearSchedule(1e-3, 0, 1)},
        {"rollouts": 3, "clip_range": LinearSchedule(0.05, 0.001, 1)},
        {"policy_kwargs": {"activation_fn": nn.ReLU, "net_arch": [100, 7]}},
        *(
            {"policy_kwargs": {"activation_fn": x}}
            for x in (nn.LeakyReLU, nn.ELU, nn.SiLU, nn.GELU)
        ),
        {"policy_kwargs": {"net_arch": {"pi": [], "vf": [17, 80, 3]}, "log_std_init": -1}},
        {"policy_kwargs": {"net_arch": [256, 250, 9]}},
        {"policy_kwargs": {"share_features_extractor": False}},
    ],
    ids=str,
)
def test_compiled_engine_matches_sb3_buffer_weights_adam_state_and_log(options):
    subject, stock = train_model(GaePPO, **options), train_model(PPO, **options)
    assert subject.engine_used == "compiled"
    for name in ("actions", "values", "log_probs", "advantages", "returns"):
        actual = subject.rollout_buffer.swap_and_flatten(getattr(subject.rollout_buffer, name))
        np.testing.assert_allclose(actual, getattr(stock.rollout_buffer, name), 1e-4, 5e-5, name)
    assert get_max_weight_error(subject, stock) < 1e-5
    for a, b in zip(subject.policy.parameters(), stock.policy.parameters(), strict=True):
        for name, value in stock.policy.optimizer.state[b].items():
            error = (subject.policy.optimizer.state[a][name] - value).abs().max()
            assert error <= min(1e-5, 1e-3 * value.abs().max() + 1e-12)  # moments can be tiny
        if "target_kl" not in options:
            torch.testing.assert_close(a.grad, b.grad, atol=2e-5, rtol=1e-3)
    logged = dict(stock.logger.name_to_value)
    assert dict(subject.logger.name_to_value) == pytest.approx(logged, abs=1e-4, rel=1e-4)
    if "target_kl" in options:
        assert 0 < stock.policy.optimizer.state[b]["step"] < 30


class LocalsRecorder(BaseCallback):
    """Records SB3's locals at every step, and calls `intervene(model, locals)` at the tenth."""

    NAMES = ("n_steps", "obs_tensor", "actions", "values", "log_probs", "clipped_actions")
    NAMES += ("new_obs", "rewards", "dones")

    def __init__(self, intervene=lambda *_: None):
        super().__init__()
        self.steps, self.intervene = [], intervene

    def _on_step(self):
        self.steps.append({name: copy.deepcopy(self.locals[name]) for name in self.NAMES})
        self.steps[-1]["position"] = self.locals["rollout_buffer"].pos
        assert self.locals["self"] is self.model
        assert len(self.locals["infos"]) == self.locals["env"].num_envs
        return self.n_calls != 10 or self.intervene(self.model, self.locals) is not False


def replace_bias(model, _):
    model.policy.action_net.bias.data = torch.ones_like(model.policy.action_net.bias)


def reduce_log_std(model, _):
    model.policy.log_std.data.fill_(-2)


def replace_log_std(model, _):
    model.policy.log_std = nn.Parameter(model.policy.log_std.detach() - 2)


def replace_policy(model, _):
    model.policy = type(model.policy)(model.observation_space, model.action_space, lambda _: 1e-3)


def add_forward_hook(model, _):
    model.policy.value_net.register_forward_hook(lambda _, __, values: values + 1)


@pytest.mark.filterwarnings("ignore:GaePPO uses SB3's slower")
@pytest.mark.parametrize(
    ("intervene", "options"),
    [
        (reduce_log_std, SDE),
        (reduce_log_std, SDE | {"n_envs": 2, "sde_sample_freq": 16}),
        (lambda model, _: model.policy.reset_noise(2), SDE | {"n_envs": 2}),
        (lambda model, _: model.policy.reset_noise(), SDE | {"n_envs": 2}),
        (replace_log_std, {}),
        (replace_log_std, SDE | {"sde_sample_freq": 4, "policy_kwargs": {"squash_output": True}}),
        (replace_policy, {"spaces": ("dict", "multi_discrete")}),
        (add_forward_hook, {"spaces": ("discrete", "discrete"), "n_envs": 2}),
        (lambda model, _: setattr(model, "lr_schedule", lambda _: 1e-3), {}),
        (
            lambda _, variables: variables["clipped_actions"].fill(1),
            {"spaces": ("box", "discrete"), "n_envs": 4},
        ),
    ],
)
def test_callback_changes_within_a_rollout_give_sb3s_run(intervene, options):
    subject, stock = (
        train_model(model_class, callback=LocalsRecorder(intervene), **options)
        for model_class in (GaePPO, PPO)
    )
    assert subject.rollout_buffer.rewards == pytest.approx(stock.rollout_buffer.rewards, abs=1e-4)
    assert get_max_weight_error(subject, stock) < 1e-5


@pytest.mark.parametrize("action", [-1, 4, 10**12])
def test_stored_action_out_of_range_is_refused(action):
    callback = LocalsRecorder(lambda _, variables: variables["actions"].fill(action))
    with pytest.raises(ValueError, match=r"Discrete\(4\)"):
        train_model(GaePPO, ("box", "discrete"), callback=callback)


def test_update_from_a_partial_rollout_is_refused():
    model = GaePPO("MlpPolicy", RandomEnv(), **SMALL)
    model.n_steps = 16
    with pytest.raises(ValueError, match="16 of its 48"):
        model.learn(16)


@pytest.mark.parametrize(
    ("spaces", "intervene"),
    [
        (("box", "box"), reduce_log_std),
        (("discrete", "discrete"), lambda _, variables: variables["rewards"].fill(9)),
        (("dict", "multi_discrete"), replace_bias),
        (("matrix", "multi_binary"), lambda *_: False),
    ],
)
def test_callbacks_see_sb3_locals_and_their_changes_take_effect(spaces, intervene):
    callbacks = LocalsRecorder(intervene), LocalsRecorder(intervene)
    subject, stock = (
        train_model(model_class, spaces, n_envs=2, callback=callback)
        for model_class, callback in zip((GaePPO, PPO), callbacks, strict=True)
    )
    assert len(callbacks[0].steps) >= 10
    # This compares types, dtypes and shapes too.
    torch.testing.assert_close(callbacks[0].steps, callbacks[1].steps, atol=5e-5, rtol=1e-4)
    assert get_max_weight_error(subject, stock) < 1e-5
    assert subject.num_timesteps == stock.num_timesteps
    assert [x["l"] for x in subject.ep_info_buffer] == [x["l"] for x in stock.ep_info_buffer]


def test_saturated_units_pass_no_gradient():
    def make_env():
        return gymnasium.wrappers.TransformObservation(RandomEnv(), lambda x: x * 1e7, None)

    subject, stock = (x("MlpPolicy", make_env(), **SMALL).learn(48) for x in (GaePPO, PPO))
    assert get_max_weight_error(subject, stock) < 1e-5


def test_deep_copy_continues_learning():
    subject, stock = (x("MlpPolicy", RandomEnv(), **SMALL).learn(48) for x in (GaePPO, PPO))
    subject = copy.deepcopy(subject)
    for model in (subject, stock):
        model.set_random_seed(2)
        model.learn(48)
    assert get_max_weight_error(subject, stock) < 1e-5


def test_value_lambda_set_after_construction_is_refused():
    model = GaePPO("MlpPolicy", RandomEnv(), **SMALL)
    model.value_lambda = 1
    with pytest.raises(InputError, match="value_lambda"):
        model.learn(48)


def test_value_lambda_changes_only_the_returns():
    split = train_model(GaePPO, gae_lambda=0.5, value_lambda=1).rollout_buffer
    actor, critic = (train_model(PPO, gae_lambda=x).rollout_buffer for x in (0.5, 1))
    assert split.advantages == pytest.approx(actor.advantages, abs=1e-4)
    assert split.returns == pytest.approx(critic.returns, abs=1e-4)


@pytest.mark.parametrize(
    ("env", "values"),
    [
        (Constant(), [1]),
        (Constant(length=2), [1.5, 1]),
        (Constant(length=3, times_out=True), [2]),  # 1 / (1 − γ): truncation is no termination
        (Guess(), [1, 1]),
    ],
)
def test_probe_environments_learn_their_known_values(env, values):
    settings = SMALL | {"gamma": 0.5, "learning_rate": 3e-3, "n_epochs": 10}
    # Once a probe is solved its advantages are rounding errors. Normalised, they can undo the
    # policy, in SB3 too, and whether they do depends on the CPU.
    model = GaePPO("MlpPolicy", env, normalize_advantage=False, **settings).learn(1000)
    learned_values = model.policy.predict_values(torch.arange(len(values)))
    assert learned_values.ravel().tolist() == pytest.approx(values, abs=0.05)


@pytest.mark.parametrize("engine", ["auto", "sb3"])
def test_nan_reward_raises_diverged_error(engine):
    env = gymnasium.wrappers.TransformReward(RandomEnv(), lambda _: float("nan"))
    with pytest.raises(DivergedError):
        GaePPO("MlpPolicy", env, engine=engine, **SMALL).learn(48)


def test_diverged_model_learns_again_from_a_checkpoint():
    subject, stock = (x("MlpPolicy", RandomEnv(), **SMALL) for x in (GaePPO, PPO))
    checkpoint = copy.deepcopy(subject.get_parameters())
    with pytest.raises(DivergedError):
        subject.learn(48, LocalsRecorder(lambda _, variables: variables["rewards"].fill(np.nan)))
    subject.set_parameters(checkpoint)
    for model in (subject, stock):
        model.set_random_seed(2)
        model.learn(48)
    assert get_max_weight_error(subject, stock) < 1e-5


@pytest.mark.parametrize("activation", [nn.Tanh, nn.ReLU, nn.ELU, nn.SiLU, nn.GELU, nn.LeakyReLU])
def test_nan_observation_raises_before_the_environment_gets_an_action(activation):
    env = gymnasium.wrappers.TransformObservation(RandomEnv(), lambda x: x * np.nan, None)
    with pytest.raises(DivergedError):
        GaePPO("MlpPolicy", env, policy_kwargs={"activation_fn": activation}, **SMALL).learn(48)
    assert env.unwrapped.step_count == 0


@pytest.mark.parametrize("value", [-1, 6])
def test_discrete_observation_out_of_range_is_refused(value):
    env = gymnasium.wrappers.TransformObservation(RandomEnv("discrete"), lambda _: value, None)
    with pytest.raises(ValueError, match=rf"returned {value}, which is not in Discrete\(6\)"):
        GaePPO("MlpPolicy", env, **SMALL).learn(48)


def test_saved_model_continues_training_like_sb3(tmp_path):
    results = []
    for model_class in (GaePPO, PPO):
        callback = EvalCallback(make_vec_env(RandomEnv, seed=0), eval_freq=48, verbose=0)
        model_class("MlpPolicy", RandomEnv(), **SMALL).learn(96, callback).save(tmp_path / "model")
        model = model_class.load(tmp_path / "model", RandomEnv())
        results.append((model.learn(96, reset_num_timesteps=False), callback))
    (subject, subject_callback), (stock, stock_callback) = results
    assert subject.num_timesteps == stock.num_timesteps == 192
    assert get_max_weight_error(subject, stock) < 2e-5
    assert subject_callback.last_mean_reward == pytest.approx(
        stock_callback.last_mean_reward, abs=1e-3
    )


def test_saved_model_loads_in_stock_sb3_without_gaesweep(tmp_path):
    model = train_model(GaePPO, value_lambda=1)
    model.save(tmp_path / "model")
    script = (
        "import sys; sys.modules['gaesweep'] = None\n"
        "from stable_baselines3 import PPO\n"
        "print(*PPO.load('model').predict([1., 2, 3, 4, 5], deterministic=True)[0])"
    )
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    action, _ = model.predict(np.arange(1.0, 6), deterministic=True)
    assert list(map(float, output.split())) == pytest.approx(action, abs=1e-6)
